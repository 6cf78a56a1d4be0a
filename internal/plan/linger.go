package plan

import (
	"cmp"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
)

// The waits of a node that has been drained. Each is cut to half the drain timeout.
const (
	// lingerLimit bounds the wait for its pods to be bound elsewhere.
	lingerLimit = time.Minute
	// deletionDelay bounds the wait for a delay-deletion annotation to be removed.
	deletionDelay = 2 * time.Minute
	// balancerDelay is how long the cloud's load balancers get to drop it.
	balancerDelay = time.Minute
)

// lingering says why a drained node is kept a little longer.
func (p *planner) lingering(v *api.NodeRemoval) *events.Reason {
	n := p.nodeOf(v)
	if n == nil {
		return nil
	}
	waits := func(from time.Time, limit time.Duration) bool {
		until := from.Add(min(limit, p.Timing.DrainTimeout/2))
		p.wake(until)
		return p.Now.Before(until)
	}
	if volume := p.detaching(v, n); volume != "" {
		if until := v.Since.Add(p.Timing.DrainTimeout); p.Now.Before(until) {
			p.wake(until)
			return because(events.CodeDetaching, "", "waiting until %s at most for volume %s to be detached", stamp(until), volume)
		}
		p.warn(*because(events.CodeDetachTimedOut, nodeObject(n.Name),
			"volume %s is still attached to node %s after %s; the machine is deleted all the same", volume, n.Name, p.Timing.DrainTimeout))
	}
	if p.hasLoadBalancers() && waits(cmp.Or(v.ExcludedAt.Time, v.Since.Time), balancerDelay) {
		return because(events.CodeLeavingLoadBalancers, "", "waiting for the load balancers to drop the node")
	}
	if n.DeletionDelayed && waits(v.Since.Time, deletionDelay) {
		return because(events.CodeDrained, "", "empty; waiting for its delay-deletion annotation to be removed")
	}
	// It can be taken back if the scheduler finds no room where the plan did.
	limit := p.Timing.TaintDelay
	if p.expecting {
		limit = lingerLimit
	}
	if v.Occupied && thrifty(v.Reason.Code) && waits(v.Since.Time, limit) {
		return because(events.CodeDrained, "", "empty; waiting for its pods' successors to get their nodes")
	}
	return nil
}

// detaching names a volume that a drained node has yet to let go of. One that is not
// Ready never will, and the end of its machine is what frees the volume.
func (p *planner) detaching(v *api.NodeRemoval, n *node) string {
	if v.Phase != api.PhaseDrained || !n.Ready {
		return ""
	}
	return p.attachedVolume(n)
}
