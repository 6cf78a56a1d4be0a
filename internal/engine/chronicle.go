package engine

import (
	"context"
	"slices"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/ledger"
	"sluice.dev/sluice/internal/publish/history"
	"sluice.dev/sluice/internal/snapshot"
)

// chronicleLife bounds the write of the History, which has a deadline of its own
// because a pass that has run out of time may still have removed a node.
const chronicleLife = 3 * time.Second

// chronicle counts and records what the round's write has brought to an end. Only
// one replica's write can do that, so sums over replicas are exact.
func (r *round) chronicle() {
	for i := range r.old.Spec.Groups {
		was := &r.old.Spec.Groups[i]
		op := was.Operation
		confirmed := op != nil && slices.ContainsFunc(r.notes, func(n groupNote) bool { return n.Key == op.Key && n.Event == ledger.Confirmed })
		if confirmed && op.Grows() {
			r.Metrics.Added(was.Pool, op.To-op.From)
		}
		for j := range was.Removals {
			v := &was.Removals[j]
			now := r.successor(was, v)
			if now != nil && now.Pods < v.Pods {
				r.Metrics.Evicted(was.Pool, v.Pods-now.Pods)
			}
			entry := history.Entry(was.Pool, v, r.fateOf(v, now, confirmed), r.at)
			if v.Phase == api.PhaseSent && op != nil {
				entry.Key, entry.RequestID = op.Key, op.RequestID
			}
			switch entry.Fate {
			case "":
				continue
			case api.FateRemoved:
				r.Metrics.Removed(was.Pool, v.Reason.Code)
			case api.FateSpared:
				entry.Why = r.whySpared(v)
				if r.Metrics.CalledOff(was.Pool, entry.Why.Code); !v.Occupied && v.Cancellable() {
					continue // nothing happened to it
				}
			}
			r.removals = append(r.removals, entry)
		}
	}
}

// successor returns a victim as the round's write has left it, or nil.
func (r *round) successor(was *api.Group, v *api.NodeRemoval) *api.NodeRemoval {
	if g := r.stored.Spec.Group(was.Key); g != nil {
		if now := g.Removal(v.Node); now != nil && now.DrainID == v.DrainID {
			return now
		}
	}
	return nil
}

// fateOf says how the round has ended a victim's removal, or returns "" if it has not.
func (r *round) fateOf(v, now *api.NodeRemoval, confirmed bool) api.Fate {
	listed := now != nil
	n := r.view.Node(v.Node)
	gone := listed || v.UID != "" && (n == nil || n.UID != v.UID)
	switch {
	case v.Phase == api.PhaseRemoved && !v.Condemned || listed && (now.Phase != api.PhaseRemoved || now.Condemned):
		return ""
	case v.Phase == api.PhaseSent && confirmed, !v.Cancellable() && gone:
		return api.FateRemoved
	case gone:
		return api.FateVanished
	}
	return api.FateSpared
}

func (r *round) whySpared(v *api.NodeRemoval) *api.Reason {
	if i := slices.IndexFunc(r.out.Plan.CalledOff, func(d events.Drain) bool { return d.Node == v.Node }); i >= 0 {
		why := r.out.Plan.CalledOff[i].Reasons[0]
		return &api.Reason{Code: why.Code, Message: why.Message}
	}
	if v.Cancellable() {
		return &api.Reason{Code: events.CodeRequestWithdrawn, Message: "the provider no longer shows the machine as it was when it was chosen"}
	}
	return &api.Reason{Code: events.CodeResizeFailed, Message: "the provider did not remove the machine"}
}

func (r *round) recordEvictions(pool string, v *api.NodeRemoval, pods []*snapshot.Pod) {
	if len(pods) == 0 {
		return
	}
	entry := history.Entry(pool, v, api.FateDraining, r.at)
	for _, pod := range pods {
		entry.Evicted = append(entry.Evicted, pod.Key())
	}
	r.removals = append(r.removals, entry)
}

func (r *round) recordRequest(c groupClaim, sent ledger.Sent) {
	r.Metrics.Requested(c.pool, sent.Err)
	for _, node := range c.nodes {
		entry := history.Entry(c.pool, r.out.Ledger.Group(c.key).Removal(node), api.FateNamed, sent.At)
		entry.Key, entry.RequestID = c.Request.Key, sent.Receipt.RequestID
		r.removals = append(r.removals, entry)
	}
}

// writeHistory is a courtesy, like Events: a failure is only logged.
func (p *pass) writeHistory(ctx context.Context) {
	if len(p.removals) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), chronicleLife)
	defer cancel()
	if err := history.Append(ctx, p.Client, p.removals); err != nil {
		p.Log.Warn("History not written", "error", err)
	}
}
