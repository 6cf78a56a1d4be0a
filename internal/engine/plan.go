package engine

import (
	"context"
	"maps"
	"slices"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/ledger"
	"sluice.dev/sluice/internal/plan"
)

// plan decides, and reads the groups that the decision is to act on. If that tells it something new, it decides again.
func (r *round) plan(ctx context.Context) {
	unchecked := map[string]bool{}
	for {
		r.plannedAt = r.now()
		r.out = plan.Make(plan.Input{
			Survey: r.survey, Ledger: r.spec, Now: r.plannedAt, Timing: r.Settings.timing(),
			Unchecked: unchecked, GrowFirst: r.last == nil, Answers: r.answers,
		})
		r.checkPlannedGroups(ctx)
		confirmed := r.takeInChecks()
		anyUnchecked := r.addUnchecked(unchecked)
		if confirmed && !anyUnchecked {
			r.again = r.out.Partial
			return
		}
	}
}

// checkPlannedGroups reads the groups for which the plan has a step that must follow a read.
func (r *round) checkPlannedGroups(ctx context.Context) {
	anyStarted, anyReady := false, false
	for i := range r.out.Ledger.Groups {
		g := &r.out.Ledger.Groups[i]
		if !r.needsCheck(g) {
			continue
		}
		started := r.startCheck(ctx, r.spec.Group(g.Key))
		anyStarted = anyStarted || started
		anyReady = anyReady || r.usableCheck(g.Key) != nil
	}
	if anyStarted && anyReady {
		r.calls.awaitBriefly() // a group that is checked must not wait for one that hangs
	} else if anyStarted {
		r.calls.await()
	}
}

// takeInChecks folds in the reads since the plan, and reports whether they only confirm what it assumed.
func (r *round) takeInChecks() (confirmed bool) {
	isNew := func(c *check) bool { return !r.folded[c] }
	if !slices.ContainsFunc(slices.Collect(maps.Values(r.checks)), isNew) {
		return true
	}
	before := r.spec.DeepCopy()
	r.foldChecks()
	return ledger.CarryReadings(r.out.Ledger, before, r.spec)
}

// addUnchecked adds the groups in which the plan starts a drain, though their members could not be read.
func (r *round) addUnchecked(unchecked map[string]bool) (added bool) {
	for i := range r.out.Ledger.Groups {
		g := &r.out.Ledger.Groups[i]
		if hasUnidentified(g) && r.usableCheck(g.Key) == nil && !unchecked[g.Key] {
			unchecked[g.Key] = true
			r.soon = true
			added = true
		}
	}
	return added
}

// hasUnidentified reports whether a group has a removal whose machine is not known yet.
func hasUnidentified(g *api.Group) bool {
	return slices.ContainsFunc(g.Removals, func(removal api.NodeRemoval) bool { return removal.Machine == "" })
}

// needsCheck reports whether the plan has a step for g that must follow a read.
func (r *round) needsCheck(g *api.Group) bool {
	if hasUnidentified(g) || r.timings.For(g).MayRepeat(g, r.plannedAt) {
		return true
	}
	resizes := g.Unsent() > 0 || len(r.out.Shrinks[g.Key]) > 0
	return resizes && ledger.MayOpen(g, r.plannedAt) && r.timings.For(g).WaitsFor(r.out.Ledger, g, r.plannedAt) == nil
}
