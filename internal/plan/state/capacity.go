package state

import (
	"cmp"
	"slices"

	"sluice.dev/sluice/internal/plan/fit"
	"sluice.dev/sluice/internal/undo"
)

// Arrival is a node that is not in service yet: it is starting, or has been asked for.
type Arrival struct {
	*fit.Node
	Pool *Pool
}

// ListCapacity lists the nodes that can take pods, with a hypothetical one for each
// machine that has not registered. Those most likely to stay come first, so that a pod
// which could go anywhere does not keep an idle node. due reports whether a node is to be replaced.
func (c *Cluster) ListCapacity(due func(*View, *Node) bool) {
	var busy, empty, unneeded, wantedGone []*Node
	replacement := c.Replacement()
	for _, n := range c.Nodes {
		switch {
		case n.Leaving() || n.Deleting || n.Closed():
		case n.Starting:
			undo.Append(&c.log, &c.arriving, Arrival{n.Fit, n.Pool})
		case !n.Ready:
		case n.RemoveRequested || due(&c.View, n) || replacement != nil && slices.Contains(replacement.Nodes, n.Name):
			wantedGone = append(wantedGone, n)
		case !n.UnneededSince.IsZero():
			unneeded = append(unneeded, n)
		case n.Workloads == 0:
			empty = append(empty, n)
		default:
			busy = append(busy, n)
		}
	}
	slices.SortStableFunc(unneeded, func(a, b *Node) int {
		return cmp.Or(b.UnneededSince.Compare(a.UnneededSince), cmp.Compare(b.Workloads, a.Workloads))
	})
	for _, n := range slices.Concat(busy, empty, unneeded, wantedGone) {
		c.putInService(n)
	}

	for _, p := range c.Pools {
		undo.Save(&c.log, &p.unregistered)
		p.countUnregistered() // drains have been cancelled since the first count
		if !p.Closed {
			c.expectArrivals(p, p.unregistered)
		}
	}
}

func (c *Cluster) putInService(n *Node) {
	undo.Set(&c.log, &n.inService, true)
	undo.Append(&c.log, &c.destinations, n.Fit)
}

func (c *Cluster) expectArrivals(p *Pool, nodes int) {
	if p.Template == nil {
		return
	}
	for range min(nodes, maxClusterNodes) { // the Ledger can hold any number
		undo.Append(&c.log, &c.arriving, Arrival{c.AddHypothetical(p), p})
	}
}

// Destinations are the nodes in service, which alone may take a pod off another node. Do not edit the list.
func (v *View) Destinations() []*fit.Node { return slices.Clip(v.destinations) }

// Arriving are the nodes that are on their way. Do not edit the list.
func (v *View) Arriving() []Arrival { return slices.Clip(v.arriving) }

// InService reports whether the node is among the destinations.
func (n *Node) InService() bool { return n.inService }

// Closed reports whether the node's pool retires, so that it is to take no more pods.
func (n *Node) Closed() bool { return n.Pool != nil && n.Pool.Closed }

// ExpectBindings notes that a waiting pod fits on a node in service, so that the scheduler is about to bind it.
func (c *Cluster) ExpectBindings() { undo.Set(&c.log, &c.expectsBindings, true) }

// ExpectsBindings reports whether ExpectBindings was called.
func (v *View) ExpectsBindings() bool { return v.expectsBindings }

// ExpectMoves is ExpectBindings for a pod that has yet to be evicted from a retiring node.
func (c *Cluster) ExpectMoves() { undo.Set(&c.log, &c.expectsMoves, true) }

// FillingNodes reports whether the plan has put any demand on the nodes in service.
func (v *View) FillingNodes() bool { return v.expectsBindings || v.expectsMoves }
