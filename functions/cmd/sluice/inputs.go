package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"sluice.dev/sluice/internal/cli"
)

// inputFlags adds -f, --offline and --at. The result reads them, once they are parsed.
func inputFlags(cmd *cobra.Command) func() (cli.Inputs, error) {
	var in cli.Inputs
	flags := cmd.Flags()
	flags.StringArrayVarP(&in.Files, "filename", "f", nil,
		"`file` or directory of manifests, or - for standard input; may be repeated")
	flags.BoolVar(&in.Offline, "offline", false, "answer from the files alone")
	completeFlag(cmd, "filename", cobra.FixedCompletions([]string{"yaml", "yml", "json"}, cobra.ShellCompDirectiveFilterFileExt))
	at := flags.String("at", "", "answer as of this RFC 3339 `time` (default: now)")
	return func() (_ cli.Inputs, err error) {
		in.At, err = parseTime(*at)
		return in, err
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
