package engine

import (
	"context"
	"errors"
	"slices"

	apiequality "k8s.io/apimachinery/pkg/api/equality"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/cluster"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/ledger"
	"sluice.dev/sluice/internal/ledger/store"
)

// commit adds the resize attempts to the plan's record, and writes the Ledger if the
// round has changed it. Nothing of the plan is carried out unless that succeeds.
func (r *round) commit(ctx context.Context) ([]store.Permit, error) {
	r.addAttempts(ctx)
	permits, err := r.writeLedger(ctx)
	if errors.Is(err, store.ErrConflict) {
		r.Metrics.Conflicted()
		if r.onlyTimers() {
			r.yielded = r
			return nil, errYield
		}
	}
	if err != nil {
		return nil, err
	}
	r.last = r
	r.committedAt = r.now()
	if r.claimsOutbox {
		r.outboxClaim = r.stored.Spec.Outbox.ClaimedUntil.Time
	}

	// The Ledger now has these answers, so the next round must not fold them in again.
	for _, key := range r.outcomes {
		delete(r.sent, key)
	}
	for key, c := range r.checks {
		if g := r.stored.Spec.Group(key); g != nil && r.folded[c] {
			c.recorded = true
			c.basis = g
		}
	}
	return permits, nil
}

func (r *round) writeLedger(ctx context.Context) ([]store.Permit, error) {
	next := ledger.Next(r.old, r.out.Ledger, r.wakeAt())
	r.stored = r.old
	if r.unrecorded {
		return nil, nil
	}
	r.announce(next)
	if !ledger.Differs(&r.old.Spec, &next.Spec) {
		return nil, nil
	}
	ledger.RecordSeen(&next.Spec, seenBy(r.view, r.old.Spec.Seen), r.view.Listed)
	stored, permits, err := r.store.Commit(ctx, r.old, next, r.plannedAt)
	if err != nil {
		return nil, err
	}
	r.stored = stored
	return permits, nil
}

// seenBy returns the versions to record with a write that is based on view.
func seenBy(view cluster.View, old map[string]string) map[string]string {
	seen := map[string]string{}
	for kind, version := range view.Changed {
		if earlier := kube.ParseVersion(old[kind.Key()]); earlier <= view.Reached[kind] {
			version = max(version, earlier)
		}
		if version != 0 {
			seen[kind.Key()] = version.String()
		}
	}
	return seen
}

// onlyTimers reports whether nothing but timers is lost if this round's write is.
func (r *round) onlyTimers() bool {
	old, planned := &r.old.Spec, r.out.Ledger
	switch {
	case r.attempts+len(r.outcomes)+len(r.notes)+len(r.told) > 0,
		planned.Paused != old.Paused,
		r.spec.HoldUntil.After(old.HoldUntil.Time),
		!apiequality.Semantic.DeepEqual(planned.Evictions, old.Evictions):
		return false
	}
	return !slices.ContainsFunc(planned.Groups, func(g api.Group) bool {
		was := r.oldGroup(g.Key)
		return g.Target != was.Target || !apiequality.Semantic.DeepEqual(g.Removals, was.Removals)
	})
}
