package scaleup

import (
	"slices"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/plan/demand"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/reason"
)

// A steered round has failed if it leaves strayPods or more without a node, and these are over strayShare of its demand.
// A tight packing that the scheduler ignores leaves about a quarter.
const strayPods, strayShare = 5, 0.12

// judgeSteering turns steering off for a while if the last round's nodes have all started, and leave too much.
func judgeSteering(c *state.Cluster, left []*demand.Batch) {
	last := lastRound(&c.View)
	if last.Steered == 0 || !c.Steers() || len(c.Arriving()) > 0 || slices.ContainsFunc(c.Pools, failedToDeliver(&c.View)) {
		return
	}
	pods := 0
	for _, b := range left {
		pods += len(b.Pods)
	}
	if pods < strayPods || float64(sizeOf(left)-last.Shortfall) <= strayShare*float64(last.Steered) {
		return
	}
	c.Fail(api.PodsFollow, state.Scheduler, *reason.New(events.CodeSteeringOff,
		"steering is off: the scheduler did not follow the last scale-up's packing, and left %s without a node; "+
			"`sluice doctor` checks that nominations can be written", reason.Count(pods, "pod")))
}

// failedToDeliver tells a pool whose nodes are missing, or not as planned. That is not the scheduler's doing.
func failedToDeliver(v *state.View) func(*state.Pool) bool {
	return func(p *state.Pool) bool {
		return p.Record.GrowBackoff.Active(v.Now) ||
			v.FailureOf(api.NodesStart, p.Object).Active(v.Now) || v.FailureOf(api.NodesMatch, p.Object).Active(v.Now)
	}
}
