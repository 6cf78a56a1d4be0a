package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"sluice.dev/sluice/internal/cli"
	"sluice.dev/sluice/internal/cli/doctor"
)

func doctorCommand(c *cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the installation, and name the fix for each fault",
		Long: `Doctor checks the CRDs, RBAC, the Pools, cloud credentials, the cluster's identity,
other autoscalers, and that ticks and events arrive. It changes nothing, and exits
with 1 if a check fails. Without cloud credentials it goes by what the replicas recorded.

With --exercise it tests the cloud instead. After asking, it has the running replicas
add one node to a Pool, in any mode, and then drain and delete that same node. It prints
the cloud's read lag, states and times beside what Sluice assumes, to within a poll.
It needs the cloud's credentials, the replicas' settings, and update on the Ledger.

It refuses beside another autoscaler, at a limit, or where the node could not go again.
If anything else changes the pool, no node is removed. After an interruption or a
timeout the node may stay: run the same command to go on.`,
		Example: `  sluice doctor
  sluice doctor --exercise spare
  sluice doctor --exercise spare --cancel`,
		Args: cobra.NoArgs,
	}
	account := cmd.Flags().String("service-account", "",
		"the replicas' ServiceAccount, as `namespace/name` (default: the chart's, or else the caller)")
	output := outputFlag(cmd)
	var exercise cli.ExerciseOptions
	flags := cmd.Flags()
	flags.StringVar(&exercise.Pool, "exercise", "", "add one node to this `pool`, remove it again, and report what the cloud did")
	flags.BoolVarP(&exercise.Yes, "yes", "y", false, "do not ask before an exercise")
	flags.BoolVar(&exercise.Cancel, "cancel", false, "end the pool's exercise, and keep its node")
	flags.DurationVar(&exercise.Timeout, "timeout", 30*time.Minute, "how long an exercise may take")
	cmd.MarkFlagsMutuallyExclusive("exercise", "service-account")
	completeFlag(cmd, "exercise", c.completePools)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		switch {
		case exercise.Timeout <= 0:
			return errors.New("--timeout must be positive")
		case exercise.Pool != "":
			return c.env(cmd).Exercise(cmd.Context(), exercise, output.format)
		case slices.ContainsFunc([]string{"exercise", "yes", "cancel", "timeout"}, flags.Changed):
			return errors.New("--exercise needs the name of a Pool, and --yes, --cancel and --timeout go with it")
		}
		parsed, err := parseAccount(*account)
		if err != nil {
			return err
		}
		return c.env(cmd).Doctor(cmd.Context(), parsed, output.format)
	}
	return cmd
}

func parseAccount(text string) (doctor.Account, error) {
	namespace, name, _ := strings.Cut(text, "/")
	if text != "" && (namespace == "" || name == "" || strings.Contains(name, "/")) {
		return doctor.Account{}, fmt.Errorf("--service-account: %q is not NAMESPACE/NAME", text)
	}
	return doctor.Account{Namespace: namespace, Name: name}, nil
}
