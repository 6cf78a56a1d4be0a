package main

import (
	"time"

	"github.com/spf13/cobra"

	"sluice.dev/sluice/internal/cli"
	"sluice.dev/sluice/internal/handover"
)

// handoverFlags adds the flags that takeover and release share.
func handoverFlags(cmd *cobra.Command, o *cli.HandoverOptions) {
	flags := cmd.Flags()
	flags.BoolVarP(&o.Yes, "yes", "y", false, "do not ask")
	flags.BoolVar(&o.DryRun, "dry-run", false, "show the plan, and change nothing")
	flags.DurationVar(&o.Timeout, "timeout", 5*time.Minute,
		"how long each phase may take, beyond the waits whose length is known")
}

func takeoverCommand(c *cluster) *cobra.Command {
	var o cli.HandoverOptions
	var request handover.Request
	cmd := &cobra.Command{
		Use:   "takeover",
		Short: "Stop the Cluster Autoscaler, and make the Pools Active",
		Long: `Takeover finds the Cluster Autoscaler, shows a plan and asks. It then scales the
autoscaler to 0, waits until its pods are gone, turns off the provider's own
autoscaler, lifts leftover taints and makes the Pools Active. Progress is stored
in the cluster: run it again to resume, or run sluice release to go back.`,
		Example: `  sluice takeover --dry-run
  sluice takeover --retire old-workers
  sluice takeover --autoscaler kube-system/cluster-autoscaler --pool general --yes`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return c.env(cmd).Takeover(cmd.Context(), o, request) },
	}
	flags := cmd.Flags()
	flags.StringArrayVar(&request.Autoscalers, "autoscaler", nil,
		"Deployment to stop, as `namespace/name`; may be repeated (default: the only candidate)")
	flags.StringArrayVar(&request.Pools, "pool", nil, "`name` of a Pool to take over; may be repeated (default: all)")
	flags.StringArrayVar(&request.Retire, "retire", nil, "`name` of a Pool to take over and empty; may be repeated")
	completeFlag(cmd, "autoscaler", c.completeAutoscalers)
	completeFlag(cmd, "pool", c.completePools)
	completeFlag(cmd, "retire", c.completePools)
	handoverFlags(cmd, &o)
	return cmd
}
