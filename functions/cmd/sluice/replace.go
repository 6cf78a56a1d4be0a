package main

import (
	"errors"

	"github.com/spf13/cobra"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/cli"
	"sluice.dev/sluice/internal/kube"
)

func replaceCommand(c *cluster) *cobra.Command {
	var o cli.ReplaceOptions
	cmd := &cobra.Command{
		Use:   "replace (NODE... | --pool POOL)",
		Short: "Replace nodes, with the new node first",
		Long: `Replace annotates nodes with ` + api.ReplaceAnnotation + `=true, and shows where each stands. The
running Sluice then adds a node where the pods or the minimum need one, and drains the
old node once that is Ready. Budgets and protections hold. Interrupting --wait stops nothing.`,
		Example: `  sluice replace general-node-4f2a
  sluice replace --pool general --wait --timeout 2h
  sluice replace --pool general --cancel`,
		ValidArgsFunction: func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
			return offer(c.Names(cmd.Context(), cli.OfKind(kube.Nodes)), "", "", typed)
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case (len(args) == 0) == (o.Pool == ""):
				return errors.New("name some nodes, or a --pool, but not both")
			case cmd.Flags().Changed("timeout") && (!o.Wait || o.Timeout < 0):
				return errors.New("--timeout goes with --wait, and cannot be negative")
			}
			o.Nodes = args
			return c.env(cmd).Replace(cmd.Context(), o)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&o.Pool, "pool", "", "replace every node that this `pool` has now")
	flags.BoolVar(&o.Wait, "wait", false, "show progress until the nodes are gone")
	flags.DurationVar(&o.Timeout, "timeout", 0, "fail if --wait takes longer than this (default: never)")
	flags.BoolVar(&o.DryRun, "dry-run", false, "show what would happen first, and annotate nothing")
	flags.BoolVar(&o.Cancel, "cancel", false, "take the request back")
	cmd.MarkFlagsMutuallyExclusive("wait", "dry-run", "cancel")
	completeFlag(cmd, "pool", c.completePools)
	return cmd
}
