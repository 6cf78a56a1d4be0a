package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"sluice.dev/sluice/internal/cli"
)

// inputFlags adds -f, -n, --offline and --at. The result reads them, once they are parsed.
func inputFlags(cmd *cobra.Command) func() (cli.Inputs, error) {
	var in cli.Inputs
	flags := cmd.Flags()
	flags.StringArrayVarP(&in.Files, "filename", "f", nil,
		"`file` or directory of manifests, or - for standard input; may be repeated")
	flags.BoolVar(&in.Offline, "offline", false, "answer from the files alone")
	completeFlag(cmd, "filename", cobra.FixedCompletions([]string{"yaml", "yml", "json"}, cobra.ShellCompDirectiveFilterFileExt))
	at := flags.String("at", "", "answer as of this RFC 3339 `time` (default: now)")
	namespaceFlag(cmd)
	return func() (_ cli.Inputs, err error) {
		in.Namespace = cmd.Flag("namespace").Value.String()
		in.At, err = parseTime(*at)
		return in, err
	}
}

// namespaceFlag adds -n. It is persistent so that a command's own -n, which has a further meaning, takes its place.
func namespaceFlag(cmd *cobra.Command) {
	if cmd.Flags().Lookup("namespace") != nil {
		return
	}
	cmd.PersistentFlags().StringP("namespace", "n", "", "`namespace` of the objects in files that name none (default: the context's)")
	completeFlag(cmd, "namespace", func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		c := cluster{cli.Cluster{Kubeconfig: cmd.Flag("kubeconfig").Value.String(), Context: cmd.Flag("context").Value.String()}}
		return c.completeNamespaces(cmd, args, typed)
	})
}

// selectorFlag adds -l. The result reads it, once it is parsed.
func selectorFlag(cmd *cobra.Command, usage string) func() (labels.Selector, error) {
	query := cmd.Flags().StringP("selector", "l", "", usage)
	completeFlag(cmd, "selector", cobra.NoFileCompletions)
	return func() (labels.Selector, error) {
		selector, err := labels.Parse(*query)
		if err != nil {
			return nil, fmt.Errorf("--selector: %w", err)
		}
		return selector, nil
	}
}

// checkFlags adds the flags that make a what-if fail. The result reads them, once they are parsed.
func checkFlags(cmd *cobra.Command) func() (cli.Checks, error) {
	flags := cmd.Flags()
	stuck := flags.String("fail-on-stuck", "",
		"exit with status 2 if pods are stuck in the end: `which` is any, or new for those that the files cause")
	flags.Lookup("fail-on-stuck").NoOptDefVal = cli.AnyStuck
	completeFlag(cmd, "fail-on-stuck", cobra.FixedCompletions([]string{cli.AnyStuck, cli.NewStuck}, cobra.ShellCompDirectiveNoFileComp))
	rise := flags.String("fail-on-rise", "",
		"exit with status 2 if the files raise the bill by more than this `sum`: 50/month or 0.07/hour")
	completeFlag(cmd, "fail-on-rise", cobra.NoFileCompletions)
	return func() (cli.Checks, error) {
		for _, name := range []string{"fail-on-stuck", "fail-on-rise"} {
			// A variable that is not set must not turn a check off.
			if flag := flags.Lookup(name); flag.Changed && flag.Value.String() == "" {
				return cli.Checks{}, fmt.Errorf("--%s: the value is empty", name)
			}
		}
		return cli.ParseChecks(*stuck, *rise)
	}
}

func noFilesAsArguments(_ *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("unexpected argument %q: each file needs its own -f", args[0])
	}
	return nil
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
