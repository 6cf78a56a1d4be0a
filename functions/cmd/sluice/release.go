package main

import (
	"github.com/spf13/cobra"

	"sluice.dev/sluice/internal/cli"
)

func releaseCommand(c *cluster) *cobra.Command {
	var o cli.HandoverOptions
	var noRestore bool
	cmd := &cobra.Command{
		Use:   "release",
		Short: "Put the Pools in mode Observe, and restore the old autoscaler",
		Long: `Release is the way back from a takeover, finished or not. It puts every Pool in
mode Observe, calls off drains, waits for open resizes, and removes Sluice's taints
and temporary disruption budgets. Only then does it restore what the takeover
changed. It needs no running server, and resumes if it is run again.`,
		Example: `  sluice release --dry-run
  sluice release --yes`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return c.env(cmd).Release(cmd.Context(), o, noRestore) },
	}
	cmd.Flags().BoolVar(&noRestore, "no-restore", false,
		"only stand down: restore no autoscaler, and keep the record of a takeover")
	handoverFlags(cmd, &o)
	return cmd
}
