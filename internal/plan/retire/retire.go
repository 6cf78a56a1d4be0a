// Package retire empties the pools that retire. It finds capacity for their pods before any
// is evicted, and gives their workloads temporary PodDisruptionBudgets.
package retire

import (
	"sluice.dev/sluice/internal/plan/demand"
	"sluice.dev/sluice/internal/plan/disruption"
	"sluice.dev/sluice/internal/plan/placement"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/snapshot"
)

// Vacate takes the nodes of retiring pools out of the scratch cluster, and places their pods
// on the nodes in service. It returns those for which nodes must be added.
func Vacate(c *state.Cluster) []*demand.Batch {
	var unplaced []*snapshot.Pod
	var mover *placement.Mover // most plans need none
	checker := disruption.NewChecker(c)
	tally := state.NewTally()
	for _, n := range c.Nodes {
		if n.Decided() || !n.Closed() {
			continue
		}
		block := checker.Check(disruption.Eligibility|disruption.Protection, n)
		if block != nil || len(n.Fit.Placed) > 0 || !tally.Allows(n) {
			continue
		}
		if mover == nil {
			mover = placement.NewMover(c, c.Destinations())
		}
		tally.Add(n)
		c.Fit.Remove(n.Fit)
		block = mover.Move(placement.Required, n)
		if block == nil {
			c.SetOutlook(n, state.GoesLater)
			continue
		}
		c.SetOutlook(n, state.AwaitsCapacity)
		unplaced = append(unplaced, c.Successors(n)...)
	}
	left, placedSome := demand.Place(c, unplaced)
	if placedSome {
		c.ExpectMoves()
	}
	return left
}
