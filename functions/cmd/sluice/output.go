package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"sluice.dev/sluice/internal/cli/render"
)

// output is the flag -o. A bad value is refused before any request is made.
type output struct {
	format  render.Format
	allowed []string
}

// outputFlag adds -o with text, json and yaml, or with only these formats. The first is the default.
func outputFlag(cmd *cobra.Command, formats ...render.Format) *output {
	if len(formats) == 0 {
		formats = []render.Format{render.FormatText, render.FormatJSON, render.FormatYAML}
	}
	o := &output{format: formats[0]}
	for _, f := range formats {
		o.allowed = append(o.allowed, string(f))
	}
	cmd.Flags().VarP(o, "output", "o", "`format`: "+strings.Join(o.allowed, ", "))
	completeFlag(cmd, "output", cobra.FixedCompletions(o.allowed, cobra.ShellCompDirectiveNoFileComp))
	return o
}

func (o *output) String() string { return string(o.format) }

func (*output) Type() string { return "string" }

func (o *output) Set(name string) error {
	if last := len(o.allowed) - 1; !slices.Contains(o.allowed, name) {
		return fmt.Errorf("%q is not one of %s and %s", name, strings.Join(o.allowed[:last], ", "), o.allowed[last])
	}
	o.format = render.Format(name)
	return nil
}

func completeFlag(cmd *cobra.Command, name string, complete cobra.CompletionFunc) {
	if err := cmd.RegisterFlagCompletionFunc(name, complete); err != nil {
		panic(err) // there is no such flag
	}
}
