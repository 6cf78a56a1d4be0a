// Package scaleup adds nodes: up to each pool's minimum, for pods that have no capacity,
// for gangs and ProvisioningRequests, and for headroom.
package scaleup

import (
	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/extension"
	"sluice.dev/sluice/internal/plan/demand"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/reason"
	"sluice.dev/sluice/internal/snapshot"
)

// Result is what the stage has to tell, beyond the nodes that it has added to the scratch cluster.
type Result struct {
	// Triggers are some of the pods that nodes are added for.
	Triggers []*snapshot.Pod
	// Shortfalls says why pools do not get their headroom.
	Shortfalls map[*state.Pool]*api.Reason
	// Buffers are the CapacityBuffers whose status is to change, as they should be.
	Buffers []*extension.CapacityBuffer
}

// ForDemand adds nodes for the pods that no node in service can take, and for headroom.
func ForDemand(c *state.Cluster, waiting []*demand.Batch) Result {
	// Headroom comes first, because the scheduler will give the waiting pods those nodes too.
	// It is looked at again with the load that they will put on the arriving nodes.
	h := newHeadroom(c)
	h.refill(nil)
	load, triggers := forPods(c, waiting)
	if len(load) > 0 {
		h.refill(load)
	}
	return Result{Triggers: triggers, Shortfalls: h.shortfalls, Buffers: forBuffers(c, waiting)}
}

// ToMinimum adds the nodes that each pool lacks for its minimum.
func ToMinimum(c *state.Cluster) {
	for _, p := range c.Pools {
		short := min(c.BelowMin(p), p.CanAdd(nil))
		if short <= 0 {
			continue
		}
		// A machine that timed out has already made the pool wait long enough.
		block := c.Heed(c.CannotGrow(p))
		if block != nil && (block.Code != events.CodeNeverRegistered || p.OwedTooMany()) {
			continue
		}
		code := events.CodeBelowMinNodes
		if p.Scheduled() {
			code = events.CodeSchedule
		}
		c.ScaleUp(p, short, reason.For(code, p.Object,
			"pool %s is %s short of %s", p.Name, reason.Count(short, "node"), p.DescribeMin()))
	}
}
