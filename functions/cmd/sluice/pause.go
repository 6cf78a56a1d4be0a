package main

import (
	"github.com/spf13/cobra"

	"sluice.dev/sluice/internal/api"
)

func pauseCommand(c *cluster) *cobra.Command {
	return &cobra.Command{
		Use:   "pause",
		Short: "Stop all resizes, call off drains, and list what was already sent",
		Long: `Pause annotates the namespace kube-system with ` + api.PauseAnnotation + `=true, calls off
every drain that has not been sent for deletion, and lifts their taints. It
works with no server running, needs no cloud credentials, and may be repeated.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return c.env(cmd).Pause(cmd.Context()) },
	}
}

func resumeCommand(c *cluster) *cobra.Command {
	return &cobra.Command{
		Use:   "resume",
		Short: "End a pause",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return c.env(cmd).Resume(cmd.Context()) },
	}
}
