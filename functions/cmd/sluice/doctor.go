package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"sluice.dev/sluice/internal/cli/doctor"
)

func doctorCommand(c *cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the installation, and name the fix for each fault",
		Long: `Doctor checks the CRDs, RBAC, the Pools, cloud credentials, the cluster's identity,
other autoscalers, and that ticks and events arrive. It changes nothing, and exits
with 1 if a check fails. Without cloud credentials it goes by what the replicas recorded.`,
		Args: cobra.NoArgs,
	}
	account := cmd.Flags().String("service-account", "",
		"the replicas' ServiceAccount, as `namespace/name` (default: the chart's, or else the caller)")
	output := outputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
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
