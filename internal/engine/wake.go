package engine

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/ledger"
)

// wakeAt returns when the next pass is needed. A stored time that is early
// enough is kept, so that a pass does not write merely to move it.
func (r *round) wakeAt() time.Time {
	spec := r.out.Ledger
	poll := r.plannedAt.Add(r.Settings.Poll)
	var at time.Time
	if r.out.Plan.WakeAt != nil {
		at = *r.out.Plan.WakeAt
	}
	for i := range spec.Groups {
		next, wake, _ := r.nextRead(spec, r.survey, &spec.Groups[i])
		if !wake {
			continue
		}
		if !next.After(r.plannedAt) {
			next = poll
		}
		at = api.Earliest(at, next)
	}
	if r.needsPoll() {
		at = api.Earliest(at, poll)
	}
	if old := r.old.Spec.WakeAt.Time; old.After(r.plannedAt) && !at.IsZero() {
		return api.Earliest(at, old)
	}
	return at
}

// needsPoll reports whether work is left that no event may come for: evictions are retried, a
// replica may die before its next step, and an update that fails causes no event.
func (r *round) needsPoll() bool {
	spec := r.out.Ledger
	holdEnded := !spec.HoldUntil.IsZero() && !spec.HoldUntil.After(r.plannedAt) // since the round began
	return r.soon || r.final || holdEnded || r.handingOver() || r.hasUpdates() ||
		slices.ContainsFunc(spec.Groups, r.hasNextStep) || len(r.orphans(spec)) > 0
}

// hasNextStep reports whether a group's growth, or one of its removals, waits for Sluice rather than for the provider.
func (r *round) hasNextStep(g api.Group) bool {
	if g.Unsent() > 0 && g.Operation == nil && !r.plannedAt.Before(g.QuietUntil.Time) {
		return true
	}
	return slices.ContainsFunc(g.Removals, func(removal api.NodeRemoval) bool {
		n := r.view.Node(removal.Node)
		return removal.Cancellable() || removal.Condemned && n != nil && (!n.DrainTainted || removal.Phase == api.PhaseEvicting)
	})
}

// wakeSoon makes sure that the Ledger asks for a pass within the poll interval.
func (r *round) wakeSoon(ctx context.Context) error {
	stored, err := r.store.Update(ctx, wait.Backoff{Steps: 1 + maxConflicts}, r.now(), func(spec *api.LedgerSpec) (bool, error) {
		return ledger.WakeWithin(spec, r.Settings.Poll, r.now()), nil
	})
	if err != nil {
		return err
	}
	r.stored = stored
	return nil
}
