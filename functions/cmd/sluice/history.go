package main

import (
	"errors"

	"github.com/spf13/cobra"

	"sluice.dev/sluice/internal/cli"
	"sluice.dev/sluice/internal/cli/inspect"
	"sluice.dev/sluice/internal/cli/render"
)

func historyCommand(c *cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "history [NODE...]",
		Short: "List the nodes that Sluice removed or began to drain, and why",
		Long: `History lists the last removals, oldest first. A node's fate is Draining, Named (its
deletion was sent), Removed, Spared (called off) or Vanished (someone else removed it).
"sluice explain node/NAME" adds the pods that were evicted.`,
		Example: `  sluice history --since 12h
  sluice history --pool gpu -o wide
  kubectl get histories -o yaml | sluice history --offline -f -`,
		ValidArgsFunction: func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
			return offer(c.Names(cmd.Context(), cli.NodesPastAndPresent), "", "", typed)
		},
	}
	var filter inspect.HistoryFilter
	cmd.Flags().StringVar(&filter.Pool, "pool", "", "only the nodes of the Pool of this `name`")
	completeFlag(cmd, "pool", c.completePools)
	cmd.Flags().DurationVar(&filter.Since, "since", 0, "only what is newer than this `duration`, such as 12h")
	inputs := inputFlags(cmd)
	output := outputFlag(cmd, render.FormatText, render.FormatWide, render.FormatJSON, render.FormatYAML)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		in, err := inputs()
		if err != nil {
			return err
		}
		if filter.Since < 0 {
			return errors.New("--since must not be negative")
		}
		filter.Nodes = args
		return c.env(cmd).History(cmd.Context(), in, filter, output.format)
	}
	return cmd
}
