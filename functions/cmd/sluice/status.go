package main

import (
	"github.com/spf13/cobra"
)

func statusCommand(c *cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show pools, open operations, drains, back-offs and cost",
		Long: `Status shows what has been requested and is under way. It needs no running server and
no cloud credentials. For what would happen next, run sluice plan.`,
		Args: cobra.NoArgs,
	}
	watch := cmd.Flags().BoolP("watch", "w", false, "print the status again whenever it changes")
	output := outputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return c.env(cmd).Status(cmd.Context(), *watch, output.format)
	}
	return cmd
}
