package main

import (
	"github.com/spf13/cobra"

	"sluice.dev/sluice/internal/cli/render"
)

func discoverCommand(c *cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "discover",
		Short: "Print Pools for this cluster's node groups, in mode Observe",
		Long: `Discover asks the provider for this cluster's groups of workers, and prints a Pool
for each that has none. It carries over the bounds, timings and priorities that
were set for the Cluster Autoscaler, and says in comments what it could not.

Where Sluice is not installed and no cloud is configured, it guesses the groups from
the Nodes' labels.`,
		Example: `  sluice discover > pools.yaml
  sluice discover | sluice plan -f -
  sluice discover | kubectl apply -f -`,
		Args: cobra.NoArgs,
	}
	autoscaler := cmd.Flags().String("autoscaler", "",
		"Deployment to take settings from, as `namespace/name` (default: the only candidate)")
	completeFlag(cmd, "autoscaler", c.completeAutoscalers)
	output := outputFlag(cmd, render.FormatYAML, render.FormatJSON)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return c.env(cmd).Discover(cmd.Context(), *autoscaler, output.format)
	}
	return cmd
}
