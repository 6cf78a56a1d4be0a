package engine

import (
	"context"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/bill"
	"sluice.dev/sluice/internal/plan"
	"sluice.dev/sluice/internal/pool"
	"sluice.dev/sluice/internal/publish/metrics"
)

// cachedState is the last answer of State, with what it was made from.
type cachedState struct {
	metrics.State
	ledger     string
	generation uint64
}

// State returns the Ledger and the plan that follows from it. It asks no cloud
// and changes nothing, so every replica gives the same answer, whichever got the last event.
func (e *Engine) State(ctx context.Context) (metrics.State, error) {
	l, view, err := e.readLedger(ctx)
	if err != nil {
		return metrics.State{}, err
	}
	now := e.now()
	last := e.lastState.Load()
	if last != nil && last.ledger == l.ResourceVersion && last.generation == view.Generation && current(last.Plan, now) {
		return last.State, nil
	}
	survey := pool.NewSurveyUnder(view.Snapshot, &l.Spec)
	spec := l.Spec.DeepCopy()
	e.track(spec, survey, now)
	in := plan.Input{Survey: survey, Ledger: spec, Now: now, Timing: e.Settings.timing()}
	out := plan.Make(in)
	state := metrics.State{Plan: out.Plan, Ledger: &l.Spec, Paused: view.PauseOrder().Pauses(spec)}
	state.IdleCost, state.NamespaceCost = costsOf(bill.Of(in, out.Plan, nil))
	state.Pinned, state.Freeable = countPinned(out.NeedsPerson())
	e.lastState.Store(&cachedState{state, l.ResourceVersion, view.Generation})
	return state, nil
}

// maxCostedNamespaces bounds the series of the gauge by namespace.
const maxCostedNamespaces = 100

func costsOf(b bill.Bill) (idle, namespaces map[string]float64) {
	idle, namespaces = map[string]float64{}, map[string]float64{}
	for _, p := range b.Pools {
		if p.IdlePerHour != nil {
			idle[p.Name] = *p.IdlePerHour
		}
	}
	for _, n := range b.Namespaces[:min(len(b.Namespaces), maxCostedNamespaces)] {
		namespaces[n.Name] = n.PerHour
	}
	return idle, namespaces
}

// current reports whether no timer has run out since a plan was made. Not all that
// expires asks for a wake-up, so no plan is kept for long.
func current(p events.Plan, now time.Time) bool {
	until := p.At.Add(time.Minute)
	if p.WakeAt != nil {
		until = api.Earliest(until, *p.WakeAt)
	}
	return now.Before(until)
}

func countPinned(nodes []plan.Pinned) (pinned, freeable map[string]float64) {
	pinned, freeable = map[string]float64{}, map[string]float64{}
	for _, n := range nodes {
		pinned[n.Pool]++
		if n.Spare {
			freeable[n.Pool]++
		}
	}
	return pinned, freeable
}
