package main

import (
	"github.com/spf13/cobra"

	"sluice.dev/sluice/internal/cli/render"
)

func costCommand(c *cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "cost",
		Short: "Print what the nodes cost, who uses them, and what can be saved",
		Long: `Cost divides the price of the nodes among pools, namespaces and workloads by what
their pods request. The rest is idle. A price is a Pool's pricePerHour, or else the
cloud's list price. Nodes that have neither are counted, and are in no sum.

From the History it adds the month so far, what Sluice has saved, and for Pools in
mode Observe what Sluice would have paid in place of their present autoscaler.
The table lists the costliest namespaces and workloads; the other formats list all.

With -f it first prints what the files would make of the bill, as plan does.`,
		Example: `  sluice cost
  sluice cost -l team=search
  sluice cost -o csv > bill.csv
  sluice cost -f bigger-deployment.yaml --fail-on-rise 100/month`,
		Args: noFilesAsArguments,
	}
	inputs := inputFlags(cmd)
	checks := checkFlags(cmd)
	output := outputFlag(cmd, render.FormatText, render.FormatJSON, render.FormatYAML, render.FormatCSV)
	selector := selectorFlag(cmd, "list only the pods that match this label `selector`, and sum up the others")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		in, err := inputs()
		if err != nil {
			return err
		}
		pods, err := selector()
		if err != nil {
			return err
		}
		failOn, err := checks()
		if err != nil {
			return err
		}
		return c.env(cmd).Cost(cmd.Context(), in, pods, failOn, output.format)
	}
	return cmd
}
