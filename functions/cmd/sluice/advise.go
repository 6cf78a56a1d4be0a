package main

import (
	"github.com/spf13/cobra"

	"sluice.dev/sluice/internal/cli"
)

func adviseCommand(c *cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "advise [POOL...]",
		Short: "Print the flavors that would hold the pods for least, and change nothing",
		Long: `Advise compares each Pool with the flavors that its cloud offers, alone and in pairs.
The planner packs the Pool's pods on the most promising, and then plays the whole move.
Where that saves 5% or more, advise prints what to create at the provider, the new
Pools, and the retirement of the old. It lists the pods and nodes that cannot move.
Pools with accelerators are not compared.

Prices come from OVHcloud's catalog. For other clouds, with --offline, or for your own
rates, list them in a file. allocatable is needed where no cloud describes the flavor:

  - {name: m1.large, pricePerHour: 0.12, allocatable: {cpu: 3900m, memory: 14Gi}}`,
		Example: `  sluice advise
  sluice advise general --exclude 'd2-*'
  sluice advise --prices flavors.yaml --manifests > pools.yaml`,
		ValidArgsFunction: c.completePools,
	}
	var o cli.AdviseOptions
	inputs := inputFlags(cmd)
	output := outputFlag(cmd)
	flags := cmd.Flags()
	selector := selectorFlag(cmd, "compare only the Pools that match this label `selector`")
	flags.StringSliceVar(&o.Include, "flavor", nil, "consider only the flavors that match these `patterns`, such as b3-*")
	flags.StringSliceVar(&o.Exclude, "exclude", nil, "leave out the flavors that match these `patterns`")
	flags.StringVar(&o.PriceFile, "prices", "", "`file` of flavors and prices, which count over the cloud's")
	flags.BoolVar(&o.OnlyManifests, "manifests", false, "print only the Pools to apply, as YAML")
	cmd.MarkFlagsMutuallyExclusive("manifests", "output")
	cmd.RunE = func(cmd *cobra.Command, pools []string) error {
		in, err := inputs()
		if err != nil {
			return err
		}
		o.Pools = pools
		o.Selector, err = selector()
		if err != nil {
			return err
		}
		return c.env(cmd).Advise(cmd.Context(), in, o, output.format)
	}
	return cmd
}
