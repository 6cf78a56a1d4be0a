package main

import (
	"context"
	"fmt"
	"reflect"
	"time"

	"github.com/spf13/cobra"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/cli/inspect"
	"sluice.dev/sluice/internal/cli/render"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/engine"
	"sluice.dev/sluice/internal/kube"
)

const (
	// watchPeriod is the gap between two looks of --watch.
	watchPeriod = time.Second
	// cloudPeriod is the gap between its reads of the cloud, while there is no Ledger.
	cloudPeriod = 30 * time.Second
)

// inspector plans by what the replicas last read from the cloud, as they would.
type inspector struct {
	cluster *cluster
	config  engine.Config
}

func (c *cluster) inspector(cmd *cobra.Command) (i inspector, err error) {
	i.cluster = c
	if i.config.Log, err = newLogger(cmd.ErrOrStderr()); err != nil {
		return i, err
	}
	if i.config.Settings, err = engineSettings(); err != nil {
		return i, err
	}
	i.config.Client, err = c.client()
	return i, err
}

// plan asks the cloud only if no replica has.
func (i inspector) plan(ctx context.Context, recorded bool) (_ events.Plan, err error) {
	if !recorded {
		if i.config.Providers, err = i.cluster.clouds(ctx, i.config.Client); err != nil {
			i.config.Log.Warn("going on without the cloud", "error", err)
		}
	}
	return engine.WhatIf(ctx, i.config, nil, time.Time{})
}

func (i inspector) status(ctx context.Context, plan inspect.Planner) (inspect.Status, error) {
	view, err := inspect.Look(ctx, i.config.Client, plan)
	if err != nil {
		return inspect.Status{}, err
	}
	paused, err := kube.Paused(ctx, i.config.Client)
	return view.Status(paused), err
}

func statusCommand(c *cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show pools, open operations, drains, back-offs and cost",
		Long: `Status shows what has been ordered and is under way. It needs no running server and
no cloud credentials. For what would happen next, run sluice plan.`,
		Args: cobra.NoArgs,
	}
	watch := cmd.Flags().BoolP("watch", "w", false, "print the status again whenever it changes")
	output := outputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		i, err := c.inspector(cmd)
		if err != nil {
			return err
		}
		first, err := i.status(cmd.Context(), i.plan)
		if err != nil {
			return err
		}
		if err := render.Write(cmd.OutOrStdout(), output.format, first, render.Status); err != nil || !*watch {
			return err
		}
		return i.watch(cmd, output.format, first)
	}
	return cmd
}

// watchPlanner plans from caches. Until a replica has read the cloud it must do so itself, and does once in a cloudPeriod.
func (i inspector) watchPlanner(caches *engine.Engine) inspect.Planner {
	var (
		own events.Plan
		due time.Time
	)
	return func(ctx context.Context, recorded bool) (_ events.Plan, err error) {
		if recorded {
			return caches.Preview(ctx)
		}
		if time.Now().After(due) {
			if own, err = i.plan(ctx, false); err == nil {
				due = time.Now().Add(cloudPeriod)
			}
		}
		return own, err
	}
}

// watch plans from caches, so that a look costs the API server a few small reads. It outlasts an outage.
func (i inspector) watch(cmd *cobra.Command, format render.Format, last inspect.Status) error {
	ctx, stop := untilSignal(cmd.Context())
	defer stop()
	plan := i.watchPlanner(engine.Start(ctx, i.config))
	separator := map[render.Format]string{render.FormatText: "\n", render.FormatYAML: "---\n"}[format]
	failing := false
	for sleep(ctx, watchPeriod) == nil {
		next, err := i.status(ctx, plan)
		if err != nil {
			if !failing && ctx.Err() == nil {
				fmt.Fprintln(cmd.ErrOrStderr(), "sluice: trying again:", display.Escape(err.Error()))
			}
			failing = true
			continue
		}
		if last.At = next.At; failing || !reflect.DeepEqual(last, next) {
			fmt.Fprint(cmd.OutOrStdout(), separator)
			if err := render.Write(cmd.OutOrStdout(), format, next, render.Status); err != nil {
				return err
			}
		}
		last, failing = next, false
	}
	return nil
}
