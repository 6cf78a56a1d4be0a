package main

import (
	"github.com/spf13/cobra"

	"sluice.dev/sluice/internal/cli"
)

func reportCommand(c *cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "report",
		Short: "Write one HTML page with the bill, the nodes and what needs a person",
		Long: `Report writes a page to send to a colleague: what needs a person, the pools over time,
the bill, and the nodes with what their pods request. The page has no script and loads
nothing. It needs no running server and no cloud credentials.`,
		Example: `  sluice report -o report.html
  sluice report --title production -l topology.kubernetes.io/zone=gra11`,
		Args: noFilesAsArguments,
	}
	var o cli.ReportOptions
	inputs := inputFlags(cmd)
	flags := cmd.Flags()
	flags.StringVarP(&o.Path, "output", "o", "report.html", "`file` to write, or - for standard output")
	flags.StringVar(&o.Title, "title", "", "the cluster's `name` on the page (default: the context's)")
	selector := selectorFlag(cmd, "draw only the nodes that match this label `selector`")
	completeFlag(cmd, "output", cobra.FixedCompletions([]string{"html"}, cobra.ShellCompDirectiveFilterFileExt))
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		in, err := inputs()
		if err != nil {
			return err
		}
		o.Nodes, err = selector()
		if err != nil {
			return err
		}
		return c.env(cmd).Report(cmd.Context(), in, o)
	}
	return cmd
}
