package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"sluice.dev/sluice/internal/sandbox/bench"
	"sluice.dev/sluice/internal/sandbox/controlplane"
)

func benchCommand() *cobra.Command {
	var (
		o        bench.Options
		drawOnly bool
	)
	cmd := &cobra.Command{
		Use:   "bench",
		Short: "Measure sluice on a real control plane, beside a Cluster Autoscaler",
		Long: "Bench stores its figures in speed.json, and draws speed.md and speed.svg from that file.\n" +
			"The control plane comes from the directory in " + controlplane.EnvVar + `, which "make bench" sets.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if o.Sluice == "" {
				self, err := os.Executable()
				if err != nil {
					return err
				}
				o.Sluice = filepath.Join(filepath.Dir(self), "sluice")
			}
			o.Progress = cmd.ErrOrStderr()
			var failed error
			if !drawOnly {
				failed = bench.Run(cmd.Context(), o)
			}
			// What was measured before a failure is drawn too.
			tables, err := bench.Draw(o.Dir)
			if failed == nil {
				fmt.Fprint(cmd.OutOrStdout(), tables)
				return err
			}
			return failed
		},
	}
	f := cmd.Flags()
	f.StringVar(&o.Sluice, "sluice", "", "`path` of sluice (default: the one beside this program)")
	f.StringVar(&o.Peer, "peer", "", "`path` of a cluster-autoscaler with the OVHcloud provider")
	f.StringSliceVar(&o.Rows, "rows", nil, "`names` of rows (default: all): "+strings.Join(bench.Rows(), ", "))
	f.StringSliceVar(&o.Contenders, "contenders", nil,
		"`names` of contenders (default: all that have a path): sluice, tuned, default")
	f.StringVar(&o.Dir, "out", filepath.Join("bin", "bench"), "`directory` of the results")
	f.DurationVar(&o.Idle, "idle", 11*time.Minute, "how long each contender is watched in the idle row")
	f.DurationVar(&o.Endurance, "endurance", 10*time.Minute, "length of the endurance row")
	f.BoolVar(&drawOnly, "draw", false, "measure nothing, and draw the stored figures")
	return cmd
}
