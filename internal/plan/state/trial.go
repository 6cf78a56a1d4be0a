package state

import (
	"cmp"
	"math"
	"slices"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/reason"
	"sluice.dev/sluice/internal/undo"
)

// A pool that has failed changes the next attempt in three ways: it waits, it then
// gets one node at a time until one is as expected, and other pools are tried first.

// A failing pool that cannot shed maxNeverUsable such nodes waits crowdedPause between tries.
const maxNeverUsable, crowdedPause = 3, 24 * time.Hour

// awaitsRetry says why a pool whose nodes have failed to start gets no other now.
func (v *View) awaitsRetry(p *Pool) *Block {
	failure := v.FailureOf(api.NodesStart, p.Object)
	if failure == nil {
		return nil
	}
	if block := v.BackingOff(p.Object, failure); block != nil {
		return block
	}
	failed := slices.DeleteFunc(slices.Clone(p.unusable), func(n *Node) bool { return n.NeverUsable == "" || n.pastRecall() })
	if until := failure.Until.Add(crowdedPause); len(failed) >= maxNeverUsable && v.Now.Before(until) {
		return Blockf(failure.Reason.Code, p.Object, "%s; pool %s has %d such nodes, and gets one more a day until they are mended or gone",
			failure.Reason.Message, p.Name, len(failed)).EndingAt(until)
	}
	for _, n := range failed {
		if until := v.StartsBy(n.Node).Add(v.Timing.ProvisionTimeout); v.Now.Before(until) {
			return Blockf(failure.Reason.Code, p.Object, "%s; the next try waits for that node to go", failure.Reason.Message).
				EndingAt(until)
		}
	}
	return nil
}

// trialAllows is how many more nodes the pool may get before one has shown that it is as expected.
func (p *Pool) trialAllows() int {
	if !p.onTrial {
		return math.MaxInt32
	}
	outstanding := p.unregistered + p.adding
	for _, n := range p.unusable {
		if n.Starting && !n.Leaving() {
			outstanding++
		}
	}
	return 1 - outstanding
}

// OnTrial reports whether the pool gets one node at a time.
func (p *Pool) OnTrial() bool { return p.onTrial }

// TrialReason explains a pool that is on trial.
func (p *Pool) TrialReason() events.Reason {
	return reason.For(events.CodeOnTrial, p.Object,
		"the last node of pool %s was not as expected, so it gets one at a time until one is", p.Name)
}

// RankPools settles which pools are on trial, and the order in which all are tried. It follows the checks of expectations.
func (c *Cluster) RankPools() {
	anyBackingOff := false
	for _, p := range c.Pools {
		p.onTrial = c.FailureOf(api.NodesStart, p.Object) != nil || p.learned.InDoubt
		anyBackingOff = anyBackingOff || c.FailsToDeliver(p)
	}
	// While one pool's failure is passing demand on, those that failed before it would only fail again.
	setback := func(p *Pool) time.Time {
		if !anyBackingOff {
			return time.Time{}
		}
		return c.retryAt(p)
	}
	compare := func(a, b *Pool) int {
		return cmp.Or(
			trueLast(b.inOutage(), a.inOutage()),
			setback(b).Compare(setback(a)),
			cmp.Compare(a.Spec.Priority, b.Spec.Priority),
			trueLast(b.BilledMonthly(), a.BilledMonthly()), // a short burst would become a month's bill
		)
	}
	worstFirst := slices.SortedFunc(slices.Values(c.Pools), compare)
	for i, p := range worstFirst {
		p.Tier = int64(i)
		if i > 0 && compare(worstFirst[i-1], p) == 0 {
			p.Tier = worstFirst[i-1].Tier
		}
	}
}

// FailsToDeliver reports whether a pool is passed over because its last nodes did not come, or did not start.
func (v *View) FailsToDeliver(p *Pool) bool { return v.Now.Before(v.retryAt(p)) }

// MarkPartialDelivery notes that a node came for a gang or a request whose other nodes did not.
func (c *Cluster) MarkPartialDelivery(n *Node) { undo.Set(&c.log, &n.partialDelivery, true) }

// PartialDelivery reports whether MarkPartialDelivery was called.
func (n *Node) PartialDelivery() bool { return n.partialDelivery }

// retryAt is when the pool's last failure to deliver nodes is waited out, or zero if it has none on record.
func (v *View) retryAt(p *Pool) (at time.Time) {
	for _, failure := range []*api.Backoff{p.Record.GrowBackoff, v.FailureOf(api.NodesStart, p.Object)} {
		if failure != nil {
			at = Latest(at, failure.Until.Time)
		}
	}
	return at
}

func trueLast(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}
