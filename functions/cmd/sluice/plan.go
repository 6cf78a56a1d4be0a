package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/cli/render"
	"sluice.dev/sluice/internal/engine"
	"sluice.dev/sluice/internal/manifest"
)

type planOptions struct {
	cluster *cluster
	files   []string
	offline bool
	output  *output
	at      string
}

func planCommand(c *cluster) *cobra.Command {
	o := &planOptions{cluster: c}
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
		RunE: func(cmd *cobra.Command, _ []string) error { return o.run(cmd) },
	}
	flags := cmd.Flags()
	flags.StringArrayVarP(&o.files, "filename", "f", nil, "`file` or directory of manifests, or - for standard input; may be repeated")
	flags.BoolVar(&o.offline, "offline", false, "plan from the files alone")
	completeFlag(cmd, "filename", cobra.FixedCompletions([]string{"yaml", "yml", "json"}, cobra.ShellCompDirectiveFilterFileExt))
	o.output = outputFlag(cmd)
	flags.StringVar(&o.at, "at", "", "plan as of this RFC 3339 `time` (default: now)")
	return cmd
}

func (o *planOptions) run(cmd *cobra.Command) error {
	var at time.Time
	if o.at != "" {
		var err error
		if at, err = time.Parse(time.RFC3339, o.at); err != nil {
			return fmt.Errorf("--at: %q is not a time such as 2026-01-05T09:00:00Z", o.at)
		}
	}
	makePlan := o.live
	if o.offline {
		makePlan = o.fromFiles
	}
	plan, err := makePlan(cmd, at)
	if err != nil {
		return err
	}
	return render.Write(cmd.OutOrStdout(), o.output.format, plan, render.Plan)
}

func (o *planOptions) fromFiles(cmd *cobra.Command, at time.Time) (events.Plan, error) {
	if len(o.files) == 0 {
		return events.Plan{}, errors.New("--offline needs at least one -f")
	}
	settings, err := engineSettings()
	if err != nil {
		return events.Plan{}, err
	}
	objects, err := manifest.Read(o.files, cmd.InOrStdin())
	if err != nil {
		return events.Plan{}, err
	}
	return engine.Offline(objects, at, settings)
}

func (o *planOptions) live(cmd *cobra.Command, at time.Time) (events.Plan, error) {
	log, err := newLogger(cmd.ErrOrStderr())
	if err != nil {
		return events.Plan{}, err
	}
	overlay, err := manifest.Read(o.files, cmd.InOrStdin())
	if err != nil {
		return events.Plan{}, err
	}
	config, err := engineConfig(o.cluster, log)
	if err != nil {
		return events.Plan{}, err
	}
	return engine.WhatIf(cmd.Context(), config, overlay, at)
}
