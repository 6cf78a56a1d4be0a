package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"sluice.dev/sluice/internal/cli/doctor"
	"sluice.dev/sluice/internal/cli/render"
)

func doctorCommand(c *cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the installation, and name the fix for each fault",
		Long: `Doctor checks the CRDs, RBAC, the Pools, cloud credentials, the cluster's identity,
rival autoscalers, and that ticks and events arrive. It changes nothing, and exits
with 1 if a check fails. Without cloud credentials it goes by what the replicas recorded.`,
		Args: cobra.NoArgs,
	}
	account := cmd.Flags().String("service-account", "", "the replicas' ServiceAccount, as `namespace/name` (default: the chart's, or else the caller)")
	output := outputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		config := doctor.Config{Now: time.Now()}
		if *account != "" {
			namespace, name, _ := strings.Cut(*account, "/")
			if namespace == "" || name == "" || strings.Contains(name, "/") {
				return fmt.Errorf("--service-account: %q is not NAMESPACE/NAME", *account)
			}
			config.Account = doctor.Account{Namespace: namespace, Name: name}
		}
		if config.Client, err = c.client(); err != nil {
			return err
		}
		options, err := access(config.Client)
		if err != nil {
			return err
		}
		config.ReviewsTokens = options.Guard != nil
		config.Clouds, config.SettingsErr = c.clouds(cmd.Context(), config.Client)
		found := doctor.Run(cmd.Context(), config)
		err = render.Write(cmd.OutOrStdout(), output.format, found, func(w io.Writer, r doctor.Report) error { return render.Doctor(w, r, wantsColor(isTerminal(w))) })
		if err == nil && found.Failures > 0 {
			err = fmt.Errorf("%d of %d checks failed", found.Failures, len(found.Findings))
		}
		return err
	}
	return cmd
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func wantsColor(terminal bool) bool {
	return terminal && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
}
