package main

import (
	"github.com/spf13/cobra"

	"sluice.dev/sluice/internal/cli/render"
)

func nodesCommand(c *cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "nodes",
		Short: "List nodes with their flavor, age, use, price and what keeps them",
		Long: `Nodes lists each node with the share of it that pods request, its price, and why it
stays or goes. On a terminal it uses colour, unless NO_COLOR is set. It needs no running
server and no cloud credentials.`,
		Example: `  sluice nodes
  sluice nodes -l topology.kubernetes.io/zone=gra11 -o wide
  sluice nodes --watch`,
		Args: noFilesAsArguments,
	}
	watch := cmd.Flags().BoolP("watch", "w", false, "go on to print the nodes that change")
	selector := selectorFlag(cmd, "label `query` that picks the nodes, as for kubectl")
	inputs := inputFlags(cmd)
	output := outputFlag(cmd, render.FormatText, render.FormatWide, render.FormatName, render.FormatJSON, render.FormatYAML)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		in, err := inputs()
		if err != nil {
			return err
		}
		nodes, err := selector()
		if err != nil {
			return err
		}
		return c.env(cmd).Nodes(cmd.Context(), in, nodes, *watch, output.format)
	}
	return cmd
}
