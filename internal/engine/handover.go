package engine

import (
	"context"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/handover"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/pool"
	"sluice.dev/sluice/internal/provider"
)

// Handover returns a driver with the timings of an engine so configured.
func Handover(c Config) *handover.Driver { return newEngine(c).driver() }

func (e *Engine) driver() *handover.Driver {
	return &handover.Driver{
		Client: e.Client, Providers: e.Providers, Clock: e.Clock, Timings: e.timings,
		Lifetime: e.Settings.AttemptLifetime, BatchLife: batchLife, WhatIf: e.whatIfWith,
	}
}

func (e *Engine) whatIfWith(
	ctx context.Context, providers map[api.Cloud]provider.Provider, overlay []kube.Object,
) (events.Plan, error) {
	c := e.Config
	c.Providers = providers
	return WhatIf(ctx, c, slices.Values(overlay), time.Time{})
}

// handingOver reports whether a takeover or release needs another pass soon.
func (r *round) handingOver() bool {
	return slices.ContainsFunc(r.view.Handovers, func(h *api.Handover) bool { return handover.NeedsStep(&h.Spec, r.plannedAt) })
}

// keepOnStandby returns the autoscalers that have come back after a takeover, but cannot
// act. It makes no request unless one has, and lets it lead if Sluice only observes.
func (r *round) keepOnStandby(ctx context.Context) []string {
	returned := r.survey.ReturnedAutoscalers()
	inCharge := slices.ContainsFunc(r.survey.Pools, func(p *pool.Pool) bool { return !p.Observes() })
	if len(returned) == 0 || !inCharge {
		return nil
	}
	keys, err := r.driver().KeepOnStandby(ctx, returned)
	if err != nil && !apierrors.IsConflict(err) {
		r.Log.Warn("old autoscaler not kept on standby", "error", err)
	}
	return keys
}

// handOver takes a step of an unfinished takeover or release, whose command may
// have been killed. It comes after the rounds, so that it delays no resize, and
// its failure is not the pass's: a replica need not have the permissions.
func (p *pass) handOver(ctx context.Context) {
	var known []*api.Handover
	if p.last != nil {
		known = p.last.view.Handovers
	} else {
		known = p.cache.View().Handovers
	}
	if len(known) == 0 || !known[0].Spec.UnderWay() {
		return
	}
	before := known[0]
	if before.Spec.Halted {
		p.report.AddHaltedHandover(before)
		return
	}
	after, err := p.driver().Step(ctx)
	p.report.AddHandoverStep(before, after, err)
}
