package scaleup

import (
	"slices"

	"sluice.dev/sluice/internal/plan/demand"
	"sluice.dev/sluice/internal/plan/disruption"
	"sluice.dev/sluice/internal/plan/state"
)

// reclaimFor cancels the drains of nodes that could take some of these pods, which is cheaper and quicker than adding
// others. It leaves alone what an operator has asked to go, or is being replaced.
// fill must place pods on each such node. It gets the index of the first batch that fits.
func reclaimFor(c *state.Cluster, batches []*demand.Batch, fill func(n *state.Node, first int)) {
	for _, p := range c.Pools {
		for _, r := range slices.Clone(p.Record.Removals) {
			n := c.NodeOf(&r)
			if n == nil || !r.Cancellable() || !n.Ready || p.Surplus() >= 0 {
				continue
			}
			if disruption.Requested(&c.View, n) || disruption.CauseFor(r.Reason.Code).AddsFirst() {
				continue
			}
			first := firstThatFitsOn(c, n, batches)
			if first < 0 {
				continue
			}
			c.CancelDrain(p.Record, n.Name, state.NeededFor(batches[first].Pods[0]))
			fill(n, first)
		}
	}
}

// firstThatFitsOn returns the index of a batch that a draining node could take a pod of, or -1.
func firstThatFitsOn(c *state.Cluster, n *state.Node, batches []*demand.Batch) (first int) {
	c.WhatIf(func() {
		c.Fit.Restore(n.Fit)
		first = slices.IndexFunc(batches, func(b *demand.Batch) bool { return len(b.Pods) > 0 && b.Probe.Fits(n.Fit) })
	})
	return first
}
