package cli

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/cli/inspect"
	"sluice.dev/sluice/internal/cli/render"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/engine"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/server"
)

const (
	// watchPeriod is the gap between two looks of --watch.
	watchPeriod = time.Second
	// cloudPeriod is the gap between its reads of the cloud, while there is no Ledger.
	cloudPeriod = 30 * time.Second
)

// Status prints what is under way. With watch, it does so again at each change, until a signal.
func (e Env) Status(ctx context.Context, watch bool, format render.Format) error {
	i, err := e.inspector()
	if err != nil {
		return err
	}
	first, err := i.status(ctx, i.plan)
	if err != nil {
		return err
	}
	if err := render.Write(e.Out, format, first, render.Status); err != nil || !watch {
		return err
	}
	return i.watch(ctx, format, first)
}

// Explain prints why a pod, or with no namespace a node, is as it is.
func (e Env) Explain(ctx context.Context, namespace, name string, format render.Format) error {
	i, err := e.inspector()
	if err != nil {
		return err
	}
	view, err := inspect.Look(ctx, i.config.Client, i.plan)
	if err != nil {
		return err
	}
	explanation, err := view.Explain(ctx, i.config.Client, namespace, name)
	if err != nil {
		return err
	}
	return render.Write(e.Out, format, explanation, render.Explanation)
}

// inspector plans by what the replicas last read from the cloud, as they would.
type inspector struct {
	Env
	config engine.Config
}

func (e Env) inspector() (inspector, error) {
	config, err := e.configWithoutProviders()
	return inspector{e, config}, err
}

func (i inspector) plan(ctx context.Context, recorded bool) (events.Plan, error) {
	return i.whatIf(ctx, recorded, nil)
}

// whatIf asks the cloud only if no replica has.
func (i inspector) whatIf(ctx context.Context, recorded bool, overlay []kube.Object) (events.Plan, error) {
	config := i.config
	if !recorded {
		providers, err := i.usableProviders(ctx, config.Client)
		if err != nil {
			config.Log.Warn("going on without the cloud", "error", err)
		}
		config.Providers = providers
	}
	return engine.WhatIf(ctx, config, slices.Values(overlay), time.Time{})
}

func (i inspector) status(ctx context.Context, plan inspect.Planner) (inspect.Status, error) {
	view, err := inspect.Look(ctx, i.config.Client, plan)
	if err != nil {
		return inspect.Status{}, err
	}
	paused, err := kube.Paused(ctx, i.config.Client)
	return view.Status(paused), err
}

// watchPlanner plans from caches. Until a replica has read the cloud it must do so itself, and does once in a cloudPeriod.
func (i inspector) watchPlanner(caches *engine.Engine) inspect.Planner {
	var (
		own events.Plan
		due time.Time
	)
	return func(ctx context.Context, recorded bool) (events.Plan, error) {
		if recorded {
			return caches.Preview(ctx)
		}
		if time.Now().After(due) {
			fresh, err := i.plan(ctx, false)
			if err != nil {
				return fresh, err
			}
			own, due = fresh, time.Now().Add(cloudPeriod)
		}
		return own, nil
	}
}

// watch plans from caches, so that a look costs the API server a few small reads. It outlasts an outage.
func (i inspector) watch(ctx context.Context, format render.Format, last inspect.Status) error {
	ctx, stop := server.UntilSignal(ctx)
	defer stop()
	plan := i.watchPlanner(engine.Start(ctx, i.config))
	separator := map[render.Format]string{render.FormatText: "\n", render.FormatYAML: "---\n"}[format]
	failing := false
	for sleep(ctx, watchPeriod) {
		next, err := i.status(ctx, plan)
		if err != nil {
			if !failing && ctx.Err() == nil {
				fmt.Fprintln(i.Err, "sluice: trying again:", display.Escape(err.Error()))
			}
			failing = true
			continue
		}
		last.At = next.At // the time alone is no change
		if failing || !reflect.DeepEqual(last, next) {
			fmt.Fprint(i.Out, separator)
			if err := render.Write(i.Out, format, next, render.Status); err != nil {
				return err
			}
		}
		last, failing = next, false
	}
	return nil
}
