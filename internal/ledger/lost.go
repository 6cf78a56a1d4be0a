package ledger

import (
	"slices"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/snapshot"
)

// Requests sent under a Ledger that was then deleted might still land. Its successor
// therefore starts with a hold, during which nothing is done.

// Blank returns the Ledger to start from when the cluster has none. It has a hold if one was lost.
func (t Timings) Blank(snap *snapshot.Snapshot, now time.Time) *api.Ledger {
	tainted := slices.ContainsFunc(snap.Nodes, func(n *snapshot.Node) bool { return n.DrainTainted })
	if tainted || recordsAnotherLedger(snap, "") {
		return New(t.holdUntil(now))
	}
	return New(time.Time{})
}

// HoldIfLost is for a Ledger that no pass has written to yet. It adds a hold if that Ledger was made
// without one, though another came before it: the request that made it may have been on its way all that time.
func (t Timings) HoldIfLost(spec *api.LedgerSpec, uid string, snap *snapshot.Snapshot, now time.Time) (held bool) {
	if !spec.HoldUntil.IsZero() || !recordsAnotherLedger(snap, uid) {
		return false
	}
	spec.HoldUntil = api.At(t.holdUntil(now))
	return true
}

// recordsAnotherLedger reports whether the status of a Pool has the UID of another Ledger than this one.
func recordsAnotherLedger(snap *snapshot.Snapshot, uid string) bool {
	return slices.ContainsFunc(snap.Pools, func(p *api.Pool) bool { return p.Status.Ledger != "" && p.Status.Ledger != uid })
}

// holdUntil is when no request of a Ledger that was lost before now can land unseen.
func (t Timings) holdUntil(now time.Time) time.Time {
	return now.Add(t.Common.Lifetime + t.LongestSettle())
}

// Unread reports whether a group may have machines on their way out that the Ledger has yet to learn of.
func Unread(g *api.Group) bool {
	return !g.Known() && (g.Outage == nil || g.Outage.Reason.Code != events.CodeGroupNotFound)
}
