package state

import (
	"iter"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/reason"
	"sluice.dev/sluice/internal/snapshot"
	"sluice.dev/sluice/internal/undo"
)

// Outlook is what the plan expects of a node whose drain has not started.
type Outlook int

// With any but Stays, the node has left Fit.
const (
	// Stays: nothing is decided, or the node is needed.
	Stays Outlook = iota
	// AwaitsCapacity: it goes once nodes have been added for its pods.
	AwaitsCapacity
	// GoesLater: its pods fit elsewhere, and its delay is not over.
	GoesLater
	// GoesNext: it is due, and at most waits for its turn.
	GoesNext
)

// Outlook returns what the plan expects of the node so far.
func (n *Node) Outlook() Outlook { return n.outlook }

// SetOutlook records what the plan expects of a node.
func (c *Cluster) SetOutlook(n *Node, outlook Outlook) { undo.Set(&c.log, &n.outlook, outlook) }

// CountOnRemoval takes a node whose drain has not started off what its pool can still give up.
func (c *Cluster) CountOnRemoval(n *Node) { undo.Set(&c.log, &n.Pool.vacating, n.Pool.vacating+1) }

// Records yields the groups of the Record, those that have lost their Pool too.
func (v *View) Records() iter.Seq[*api.Group] {
	return func(yield func(*api.Group) bool) {
		for i := range v.Record.Groups {
			if !yield(&v.Record.Groups[i]) {
				return
			}
		}
	}
}

// Removal returns the node's entry in the Record, or nil.
func (n *Node) Removal() *api.NodeRemoval {
	if n.record == nil {
		return nil
	}
	return n.record.Removal(n.Name)
}

// RemovalGroup returns the group that has that entry. It need not be that of the node's Pool.
func (n *Node) RemovalGroup() *api.Group { return n.record }

// Leaving reports whether the node is being removed.
func (n *Node) Leaving() bool { return n.Removal() != nil }

// Draining reports whether the node is being removed, and that can still be cancelled.
func (n *Node) Draining() bool {
	r := n.Removal()
	return r != nil && r.Cancellable()
}

// Decided reports whether the node has its place in the plan: it is leaving, or kept with a reason.
func (n *Node) Decided() bool { return n.kept != nil || n.Leaving() }

// SetDeadline says when the node's removal is forced.
func (c *Cluster) SetDeadline(n *Node, at time.Time) {
	undo.Set(&c.log, &n.deadline, at)
	undo.Set(&c.log, &n.forced, !c.Await(at))
}

// Deadline returns that time, or zero.
func (n *Node) Deadline() time.Time { return n.deadline }

// Forced reports whether it has come, so that the protections of the node's pods are overridden.
func (n *Node) Forced() bool { return n.forced }

// NodeOf returns the node of a removal, or nil if it has none.
func (v *View) NodeOf(r *api.NodeRemoval) *Node {
	if n := v.Node(r.Node); n != nil && n.UID == r.UID {
		return n
	}
	return nil
}

// CancelDrain ends a removal, and returns its node to service. The taint, now an orphan, is lifted by the same pass.
func (c *Cluster) CancelDrain(g *api.Group, node string, why *Block) {
	n := c.NodeOf(g.Removal(node))
	c.Draft.CancelDrain(g, node)
	undo.Append(&c.log, &c.report.CalledOff, events.Drain{Node: node, Pool: g.Pool, Reasons: []events.Reason{why.Reason()}})
	if n == nil {
		return
	}
	if n.Fit.Removed {
		c.Fit.Restore(n.Fit)
		if n.Ready && !n.Starting && !n.Closed() {
			c.putInService(n)
		}
	}
	c.Keep(n, why.Reason())
}

// NeededFor is the Block of a node whose capacity the plan has given to a pod.
func NeededFor(pod *snapshot.Pod) *Block {
	return Blockf(events.CodeNeededForPod, reason.Pod(pod), "pod %s needs its capacity", pod.Key())
}

// NoteScheduledRun says that a pod stands for those of a CronJob's next run.
func (c *Cluster) NoteScheduledRun(pod *snapshot.Pod) { undo.Append(&c.log, &c.scheduledRuns, pod) }

// SpokenFor is NeededFor the first pod that the plan has placed on a node, or nil. An urgent removal does not wait
// for a CronJob's run: one that comes often would keep the node for ever. It gets another node once the drain has begun.
func (v *View) SpokenFor(n *Node, urgent bool) *Block {
	for _, pod := range n.Fit.Placed {
		if !urgent || !slices.Contains(v.scheduledRuns, pod) {
			return NeededFor(pod)
		}
	}
	return nil
}

// Replacement returns the one that is under way, or nil. One that is only proposed is not.
func (v *View) Replacement() *api.Replacement {
	if r := v.Record.Replacement; r != nil && r.Phase != api.ReplacementProposed {
		return r
	}
	return nil
}

// Replacing reports whether any Pool lets its nodes be replaced by cheaper ones.
func (v *View) Replacing() bool {
	return slices.ContainsFunc(v.Pools, func(p *Pool) bool { return p.ScaleDown.Replace })
}

// Avoid says whether the pods that are being evicted now should be steered away from a node.
func (c *Cluster) Avoid(n *Node, avoided bool) { undo.Set(&c.log, &n.avoided, avoided) }

// Avoided returns what Avoid last said.
func (n *Node) Avoided() bool { return n.avoided }

// HoldPod makes a pod of a draining node wait for its turn to be evicted.
func (c *Cluster) HoldPod(pod *snapshot.Pod) {
	undo.SaveKey(&c.log, c.held, pod.UID)
	c.held[pod.UID] = true
}

// ReleasePod undoes HoldPod.
func (c *Cluster) ReleasePod(pod *snapshot.Pod) {
	undo.SaveKey(&c.log, c.held, pod.UID)
	delete(c.held, pod.UID)
}

// HeldPods returns the pods that wait for their turn. Do not edit the set.
func (v *View) HeldPods() map[types.UID]bool { return v.held }
