package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"sluice.dev/sluice/internal/cli"
)

func planCommand(c *cluster) *cobra.Command {
	var o cli.PlanOptions
	cmd := &cobra.Command{
		Use:   "plan",
		Short: "Print what Sluice would do, and change nothing",
		Long: `Plan prints what Sluice would do, and why it would do no more. Files are laid over
the live cluster, to ask "what if I applied this?". With --offline the files are
the whole world, and no cluster or cloud is needed.`,
		Example: `  sluice plan
  sluice plan -f bigger-deployment.yaml
  kubectl get nodes,pods,deployments,daemonsets,pdb -A -o yaml | sluice plan --offline -f - -f pools.yaml`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("unexpected argument %q: each file needs its own -f", args[0])
			}
			return nil
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVarP(&o.Files, "filename", "f", nil,
		"`file` or directory of manifests, or - for standard input; may be repeated")
	flags.BoolVar(&o.Offline, "offline", false, "plan from the files alone")
	completeFlag(cmd, "filename", cobra.FixedCompletions([]string{"yaml", "yml", "json"}, cobra.ShellCompDirectiveFilterFileExt))
	output := outputFlag(cmd)
	at := flags.String("at", "", "plan as of this RFC 3339 `time` (default: now)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		o.At, err = parseTime(*at)
		if err != nil {
			return err
		}
		return c.env(cmd).Plan(cmd.Context(), o, output.format)
	}
	return cmd
}

func parseTime(text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	at, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return at, fmt.Errorf("--at: %q is not a time such as 2026-01-05T09:00:00Z", text)
	}
	return at, nil
}
