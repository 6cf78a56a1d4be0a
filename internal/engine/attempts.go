package engine

import (
	"context"
	"errors"
	"slices"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/drain"
	"sluice.dev/sluice/internal/ledger"
	"sluice.dev/sluice/internal/parallel"
	"sluice.dev/sluice/internal/pool"
)

// addAttempts records an attempt for each group that has been checked and has a resize request to send.
func (r *round) addAttempts(ctx context.Context) {
	for i := range r.out.Ledger.Groups {
		g := &r.out.Ledger.Groups[i]
		c := r.usableCheck(g.Key)
		if c == nil {
			continue
		}
		ledger.Identify(g, c.Observation, r.view.Snapshot)
		if r.final || !r.needsCheck(g) {
			continue
		}
		added := r.addAttempt(ctx, g, c.Observation)
		if added {
			r.attempts++
		} else {
			r.soon = true
		}
	}
}

func (r *round) addAttempt(ctx context.Context, g *api.Group, check ledger.Observation) bool {
	if g.Operation != nil && r.out.Halted[g.Key] {
		ledger.Abandon(g)
		r.again = true // the plan counted on it
		return false
	}
	empty := r.condemnedAreEmpty(ctx, g)
	if !empty {
		ledger.Abandon(g)
		return false
	}
	if g.Operation != nil {
		return r.repeatOperation(ctx, g, check)
	}
	return r.openOperation(ctx, g, check)
}

func (r *round) repeatOperation(ctx context.Context, g *api.Group, check ledger.Observation) bool {
	sent := removalsWhere(g, func(removal api.NodeRemoval) bool { return removal.Phase == api.PhaseSent })
	empty, changed := r.confirmEmpty(ctx, sent)
	if changed {
		ledger.Abandon(g)
	}
	if len(empty) < len(sent) {
		return false
	}
	return r.timings.For(g).Repeat(g, check, r.now())
}

func (r *round) openOperation(ctx context.Context, g *api.Group, check ledger.Observation) bool {
	if err := r.recordLedgerUID(ctx, r.survey.PoolOf(g.Key)); err != nil {
		r.Log.Warn("resize put off: the Pool's status could not be written", "pool", g.Pool, "error", err)
		return false
	}
	var nodes []string
	if chosen := r.out.Shrinks[g.Key]; len(chosen) > 0 {
		removals := removalsWhere(g, func(removal api.NodeRemoval) bool { return slices.Contains(chosen, removal.Node) })
		nodes, _ = r.confirmEmpty(ctx, removals)
		if len(nodes) == 0 {
			return false
		}
	}
	if err := r.timings.For(g).Open(g, check, nodes, r.now()); err != nil {
		r.Log.Warn("resize put off", "pool", g.Pool, "error", err)
		return false
	}
	return true
}

// recordLedgerUID makes sure, before a Pool's first resize, that its status shows that
// a Ledger has existed. Without that, a lost Ledger would pass for a first install.
func (r *round) recordLedgerUID(ctx context.Context, p *pool.Pool) error {
	if p.Status.Ledger != "" {
		return nil
	}
	return r.publisher.WriteLedgerUID(ctx, p.Pool, r.old)
}

// condemnedAreEmpty must hold before any resize, even a grow, where that deletes the machines of earlier shrinks.
func (r *round) condemnedAreEmpty(ctx context.Context, g *api.Group) bool {
	if !g.Reading.RemembersRemovals {
		return true
	}
	condemned := removalsWhere(g, func(removal api.NodeRemoval) bool {
		return removal.Condemned && r.view.Node(removal.Node) != nil
	})
	empty, _ := r.confirmEmpty(ctx, condemned)
	return len(empty) == len(condemned)
}

// confirmEmpty returns the nodes that are empty right now, and whether any other is known not to be.
func (r *round) confirmEmpty(ctx context.Context, removals []api.NodeRemoval) (empty []string, changed bool) {
	errs := make([]error, len(removals))
	parallel.Each(parallelism, len(removals), func(i int) {
		errs[i] = r.drainer.ConfirmEmpty(ctx, &removals[i], r.view.Node(removals[i].Node), r.plannedAt)
	})
	for i, err := range errs {
		if err == nil {
			empty = append(empty, removals[i].Node)
			continue
		}
		changed = changed || errors.Is(err, drain.ErrChanged)
		r.Log.Info("node left out of the resize request", "node", removals[i].Node, "error", err)
	}
	return empty, changed
}

func removalsWhere(g *api.Group, match func(api.NodeRemoval) bool) []api.NodeRemoval {
	var matching []api.NodeRemoval
	for _, removal := range g.Removals {
		if match(removal) {
			matching = append(matching, removal)
		}
	}
	return matching
}
