package scaleup

import (
	"slices"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/plan/demand"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/reason"
	"sluice.dev/sluice/internal/snapshot"
)

// A steered round has failed if it leaves strayPods or more without a node, and these are over strayShare of its demand.
// A tight packing that the scheduler ignores leaves about a quarter.
const strayPods, strayShare = 5, 0.12

// judgeSteering turns steering off for a while if the last round's nodes have all started, and leave too much.
// Only the pods count that the scheduler has turned down, and that were there when the first node came.
func judgeSteering(c *state.Cluster, left []*demand.Batch, firstNode time.Time) {
	last := lastRound(&c.View)
	if last.Steered == 0 || !c.Steers() || len(c.Arriving()) > 0 || slices.ContainsFunc(c.Pools, failedToDeliver(&c.View)) {
		return
	}
	var strays []*snapshot.Pod
	for _, b := range left {
		strays = append(strays, b.Pods...)
	}
	strays = slices.DeleteFunc(strays, func(pod *snapshot.Pod) bool {
		return demand.Upcoming(pod) || !pod.Unschedulable || pod.Created.After(firstNode)
	})
	if len(strays) < strayPods || float64(sizeOf(demand.Batches(c, strays))-last.Shortfall) <= strayShare*float64(last.Steered) {
		return
	}
	c.Fail(api.PodsFollow, state.Scheduler, *reason.New(events.CodeSteeringOff,
		"steering is off: the scheduler did not follow the last scale-up's packing, and left %s without a node; "+
			"`sluice doctor` checks that nominations can be written", reason.Count(len(strays), "pod")))
}

// failedToDeliver tells a pool whose nodes are missing, or not as planned. That is not the scheduler's doing.
func failedToDeliver(v *state.View) func(*state.Pool) bool {
	return func(p *state.Pool) bool {
		return v.FailsToDeliver(p) || v.FailureOf(api.NodesMatch, p.Object).Active(v.Now)
	}
}
