package publish

import (
	"context"
	"slices"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/ledger"
	"sluice.dev/sluice/internal/publish/history"
	"sluice.dev/sluice/internal/reason"
)

// historyTimeout bounds the write of the History, which has a deadline of its own
// because a pass that has run out of time may still have removed a node.
const historyTimeout = 3 * time.Second

// recordHistory counts and records what the round's write has brought to an end. Only
// one replica's write can do that, so sums over replicas are exact.
func (r roundReport) recordHistory() {
	for i := range r.Before.Spec.Groups {
		g := &r.Before.Spec.Groups[i]
		confirmed := r.confirmed(g.Operation)
		if confirmed && g.Operation.Grows() {
			r.metrics.Added(g.Pool, g.Operation.To-g.Operation.From)
		}
		for j := range g.Removals {
			r.recordRemoval(g, &g.Removals[j], confirmed)
		}
	}
}

// Removed returns the nodes whose removal the round sees confirmed.
func (r *Round) Removed() []api.Removal {
	var removed []api.Removal
	for i := range r.Before.Spec.Groups {
		g := &r.Before.Spec.Groups[i]
		confirmed := r.confirmed(g.Operation)
		for j := range g.Removals {
			if before := &g.Removals[j]; r.fateOf(before, r.removalAfter(g.Key, before), confirmed) == api.FateRemoved {
				removed = append(removed, history.Entry(g.Pool, before, api.FateRemoved, r.PlannedAt))
			}
		}
	}
	return removed
}

// confirmed reports whether the round has seen an operation applied. It may be nil.
func (r *Round) confirmed(op *api.Operation) bool {
	return op != nil && slices.ContainsFunc(r.Notes, func(n ledger.Note) bool {
		return n.Key == op.Key && n.Event == ledger.Confirmed
	})
}

// recordRemoval takes a group and one of its removals as they were before the round.
func (r roundReport) recordRemoval(g *api.Group, before *api.NodeRemoval, confirmed bool) {
	after := r.removalAfter(g.Key, before)
	if after != nil && after.Pods < before.Pods {
		r.metrics.Evicted(g.Pool, before.Pods-after.Pods)
	}
	entry := history.Entry(g.Pool, before, r.fateOf(before, after, confirmed), r.PlannedAt)
	if before.Phase == api.PhaseSent && g.Operation != nil {
		entry.Key = g.Operation.Key
		entry.RequestID = g.Operation.RequestID
	}
	switch entry.Fate {
	case "":
		return
	case api.FateRemoved:
		r.metrics.Removed(g.Pool, before.Reason.Code)
	case api.FateSpared:
		entry.Why = r.whyKept(before)
		r.metrics.CalledOff(g.Pool, entry.Why.Code)
		if !before.Occupied && before.Cancellable() {
			return // nothing happened to it
		}
	}
	r.removals = append(r.removals, entry)
}

// removalAfter returns a removal as the round's write has left it, or nil.
func (r *Round) removalAfter(group string, before *api.NodeRemoval) *api.NodeRemoval {
	g := r.After.Spec.Group(group)
	if g == nil {
		return nil
	}
	after := g.Removal(before.Node)
	if after == nil || after.DrainID != before.DrainID {
		return nil
	}
	return after
}

// fateOf says how the round has ended a removal, or returns "" if it has not.
func (r *Round) fateOf(before, after *api.NodeRemoval, confirmed bool) api.Fate {
	ended := func(removal *api.NodeRemoval) bool { return removal.Phase == api.PhaseRemoved && !removal.Condemned }
	if ended(before) || after != nil && !ended(after) {
		return ""
	}
	n := r.Survey.Node(before.Node)
	gone := after != nil || before.UID != "" && (n == nil || n.UID != before.UID)
	switch {
	case before.Phase == api.PhaseSent && confirmed, !before.Cancellable() && gone:
		return api.FateRemoved
	case gone:
		return api.FateVanished
	}
	return api.FateSpared
}

func (r *Round) whyKept(removal *api.NodeRemoval) *api.Reason {
	for _, d := range r.Decision.Plan.CalledOff {
		if d.Node == removal.Node {
			return new(reason.Stored(d.Reasons[0]))
		}
	}
	if removal.Cancellable() {
		return &api.Reason{
			Code: events.CodeRequestWithdrawn, Message: "the provider no longer shows the machine as it was when it was chosen",
		}
	}
	return &api.Reason{Code: events.CodeResizeFailed, Message: "the provider did not remove the machine"}
}

func (r roundReport) recordEvictions(step DrainStep) {
	if len(step.Evicted) == 0 {
		return
	}
	entry := history.Entry(step.Pool, step.Removal, api.FateDraining, r.PlannedAt)
	for _, pod := range step.Evicted {
		entry.Evicted = append(entry.Evicted, pod.Key())
	}
	r.removals = append(r.removals, entry)
}

// AddAnswer takes in what came of a resize request.
func (r *Report) AddAnswer(request Request, sent ledger.Sent) {
	g := request.Group
	r.metrics.Requested(g.Pool, sent.Err)
	for _, node := range request.Nodes {
		entry := history.Entry(g.Pool, g.Removal(node), api.FateSent, sent.At)
		entry.Key = request.Attempt.Request.Key
		entry.RequestID = sent.Receipt.RequestID
		r.removals = append(r.removals, entry)
	}
}

func (r *Report) writeHistory(ctx context.Context) {
	if len(r.removals) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), historyTimeout)
	defer cancel()
	if err := history.Append(ctx, r.publisher.Client, r.removals); err != nil {
		r.log.Warn("History not written", "error", err)
	}
}
