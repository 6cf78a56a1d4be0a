package ledger

import (
	"time"

	"sluice.dev/sluice/internal/api"
)

// wantedPolls is how many poll intervals pass between reads of a group that
// pods are waiting for, when only a change at the provider can free it.
const wantedPolls = 6

// NextRead returns when the provider is next to be read, and whether a pass must
// be woken for it. An idle group is only refreshed by a pass that runs anyway.
// wanted says that pods are waiting for a node.
func (r Rules) NextRead(g *api.Group, c Cluster, wanted bool) (at time.Time, wake bool) {
	last := g.Reading.At.Time
	switch {
	case g.Outage != nil:
		return g.Outage.Until.Time, true
	case !g.Known() || g.Reading.Generation != c.Generation:
		return last, true
	}
	// Moments that the last read has already passed must not fire again.
	at = last.Add(r.Refresh)
	by := func(t time.Time) {
		if t.After(last) {
			at = api.Earliest(at, t)
			wake = true
		}
	}
	// The longer nothing changes, the less often it is worth asking. The time is
	// rounded as wakeAt will be, or the pass that it wakes would find nothing due.
	polled := api.At(last.Add(max(last.Sub(g.Reading.ChangedAt.Time)/4, r.Poll))).Time

	if op := g.Operation; op != nil {
		by(polled)
		by(op.TrustAfter.Time)
		by(r.repeatAt(op))
		by(r.settled(op))
	}
	by(g.Reading.ChangesAt.Time)
	if g.Reading.Busy || g.Reading.Annotated || len(g.Condemned())+len(g.Reading.SlowBuilds) > 0 {
		by(polled)
	}
	for _, name := range g.Reading.LeftoverNodes {
		by(polled)
		if n := c.Snapshot.Node(name); n != nil && !n.Ready {
			by(n.ReadySince) // it can be deleted now, after one more read
		}
	}
	if g.Drift != nil {
		by(polled)
		by(g.Drift.Since.Add(r.Settle))
	}
	nodes, expected := Registered(g, c.Nodes), g.RequestedSize()+g.Reading.Surge-g.Leaving()-g.Lost()
	if nodes != expected && nodes != g.Reading.Nodes && (nodes > expected || nodes < g.Reading.Nodes) {
		by(last.Add(r.Poll)) // a Node came or went that we did not ask for
	}
	if nodes != expected || g.Lost()+g.Reading.Surge > 0 || len(g.Reading.NonMembers) > 0 {
		by(polled)
		by(g.Reading.OverdueAt.Time)
	}
	if g.Reading.GrowOnly != nil && !api.NeverShrinks(g.Reading.GrowOnly) {
		by(polled)
	}
	if wanted && (g.Reading.Blocked != nil || g.Reading.Unschedulable || g.RequestedSize() >= g.Reading.Max) {
		by(last.Add(wantedPolls * r.Poll))
	}
	return at, wake
}
