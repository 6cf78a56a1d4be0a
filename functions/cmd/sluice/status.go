package main

import (
	"github.com/spf13/cobra"
)

func statusCommand(c *cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show what needs you, what it costs and how to fix it, then what is under way",
		Long: `Status opens with what needs a person: pinned nodes with every blocker, their cost a
month (730 hours) and the YAML that frees them; then stuck pods, blocked removals,
retirements, replacements, freezes and limits. The pools and their operations follow.

Each saving is what a plan shows once the fixes are applied. A fix is safe if its pods
lose no more than in a rollout. Any other says what you must decide.

It needs no running server and no cloud credentials. For what would happen next, run
sluice plan.`,
		Example: `  sluice status
  sluice status --fixes > fixes.yaml     # for Git, or for kubectl apply -f
  sluice status -f fixes.yaml            # what would be left?
  sluice status -l nodepool=gpu
  sluice status --offline -f dump.yaml`,
		Args: noFilesAsArguments,
	}
	watch := cmd.Flags().BoolP("watch", "w", false, "print the status again whenever it changes")
	fixes := cmd.Flags().Bool("fixes", false, "print only the fixes, as YAML: the safe ones ready to apply, the others in comments")
	selector := selectorFlag(cmd, "list pinned nodes, fixes and blocked removals only for the nodes that match this label `selector`")
	inputs := inputFlags(cmd)
	output := outputFlag(cmd)
	cmd.MarkFlagsMutuallyExclusive("fixes", "watch")
	cmd.MarkFlagsMutuallyExclusive("fixes", "output")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		in, err := inputs()
		if err != nil {
			return err
		}
		nodes, err := selector()
		if err != nil {
			return err
		}
		if *fixes {
			return c.env(cmd).Fixes(cmd.Context(), in, nodes)
		}
		return c.env(cmd).Status(cmd.Context(), in, nodes, *watch, output.format)
	}
	return cmd
}
