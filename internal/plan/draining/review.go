// Package draining looks after the removals that are under way. It cancels those that may not
// go on, moves the others through their phases, decides which pods may be evicted now, and
// lists the nodes whose deletion is due.
package draining

import (
	"slices"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/plan/disruption"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/reason"
)

// Review cancels the drains that may no longer go on, and takes the nodes of the others out of the scratch cluster.
func Review(c *state.Cluster) {
	failRestarts(c)
	checker := disruption.NewChecker(c)
	for g := range c.Records() {
		// The newest drain is the first to yield to a bound.
		for _, r := range slices.Backward(slices.Clone(g.Removals)) {
			var block *state.Block
			if r.Cancellable() {
				block = objection(&c.View, checker, g, &r)
			}
			if block != nil {
				c.CancelDrain(g, r.Node, block)
			} else if n := c.NodeOf(&r); n != nil {
				c.Fit.Remove(n.Fit)
			}
		}
	}
}

// objection says why a drain must end. It looks at the pool that started it, and then asks the blockers.
func objection(v *state.View, checker disruption.Checker, g *api.Group, r *api.NodeRemoval) *state.Block {
	p := v.PoolOfRecord(g)
	n := v.NodeOf(r)
	switch {
	case p == nil:
		return state.Blockf(events.CodeNoPool, reason.Pool(g.Pool), "the Pool was deleted")
	case p.NotActing() != nil:
		return p.NotActing()
	case p.Hold != nil:
		return state.BlockFor(p.Object, p.Hold)
	case r.UID == "":
		return checker.CheckPool(p)
	case n == nil || n.Pool != p && len(n.SelectedBy) < 2:
		return state.Blockf(events.CodeNoPool, p.Object, "the node has left pool %s", p.Name)
	}
	return checker.CheckFor(disruption.CauseFor(r.Reason.Code), disruption.Eligibility|disruption.Protection|disruption.Running, n)
}
