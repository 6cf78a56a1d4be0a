package cli

import (
	"context"
	"errors"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/cli/render"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/engine"
	"sluice.dev/sluice/internal/manifest"
	"sluice.dev/sluice/internal/settings"
)

// PlanOptions say what to plan from.
type PlanOptions struct {
	// Files are laid over the live cluster, or with Offline are all there is.
	Files   []string
	Offline bool
	// At is zero for now.
	At time.Time
}

// Plan prints what Sluice would do.
func (e Env) Plan(ctx context.Context, o PlanOptions, format render.Format) error {
	var (
		plan events.Plan
		err  error
	)
	if o.Offline {
		plan, err = e.planOffline(o)
	} else {
		plan, err = e.planLive(ctx, o)
	}
	if err != nil {
		return err
	}
	if format != render.FormatText {
		plan = display.Shorten(plan, display.MaxPlanBytes)
	}
	return render.Write(e.Out, format, plan, render.Plan)
}

func (e Env) planOffline(o PlanOptions) (events.Plan, error) {
	if len(o.Files) == 0 {
		return events.Plan{}, errors.New("--offline needs at least one -f")
	}
	timings, err := settings.Engine()
	if err != nil {
		return events.Plan{}, err
	}
	objects, err := manifest.Read(o.Files, e.In)
	if err != nil {
		return events.Plan{}, err
	}
	return engine.Offline(objects, o.At, timings)
}

func (e Env) planLive(ctx context.Context, o PlanOptions) (events.Plan, error) {
	overlay, err := manifest.Read(o.Files, e.In)
	if err != nil {
		return events.Plan{}, err
	}
	config, err := e.EngineConfig()
	if err != nil {
		return events.Plan{}, err
	}
	return engine.WhatIf(ctx, config, overlay, o.At)
}
