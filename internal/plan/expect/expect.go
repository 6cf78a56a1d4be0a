// Package expect holds Sluice's model against the cluster. An action records in the Ledger what it
// expects; the checks here judge that in later plans. A failure is reported, backs off, and changes
// the next attempt:
//
//	Kind              Of             After a failure
//	NodesStart        a scale-up     the pool waits, ranks last, and gets one node at a time
//	NodesMatch        its template   the new node is believed, and later one more is tried
//	PodsBind          placing a pod  no node is held for the pods or drained of them, and one new node is tried
//	PodsFollow        steering       no pod is nominated, and scale-ups allow for the scheduler's own choices
//	DrainEnds         a drain        the node is left alone
//	PodsStayAway      a drain        the same, for longer
//	RestartHolds      a drain        the Deployment counts as one that cannot be restarted
//	ReplacementHelps  a repair       the pool's repairs, and its replacements for drift, wait
//	RequestEnds       a request      the removal is forced, where the Pool sets a deadline
//
// A drain's three are checked where it moves on, in package draining, PodsFollow where a round ends, in package
// scaleup, and NodesMatch where a pool's template is drawn. How long each back-off lasts is in package ledger.
package expect

import (
	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/plan/state"
)

// Nodes judges the nodes that were added to each pool.
func Nodes(c *state.Cluster) {
	for _, p := range c.Pools {
		checkStart(c, p)
		checkSuccessors(c, p)
	}
	c.RankPools()
}

// Report lists every failure whose back-off lasts, and warns of those that need a person.
func Report(c *state.Cluster) {
	for _, e := range c.Record.Expectations {
		if !e.Failure.Active(c.Now) {
			continue
		}
		c.WakeAt(e.Failure.Until.Time)
		why := events.Reason{Code: e.Failure.Reason.Code, Object: e.Object, Message: e.Failure.Reason.Message}
		c.ReportUnmet(events.Unmet{Expected: string(e.Kind), Reason: why, Failures: e.Failure.Failures, Until: e.Failure.Until.UTC()})
		// A failed drain is told when it is called off, and is the reason why its node stays.
		if e.Kind != api.DrainEnds && e.Kind != api.PodsStayAway && e.NewNode != api.NewNodeUsed {
			c.Warn(why)
		}
	}
}
