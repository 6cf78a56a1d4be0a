package demand

import (
	"slices"

	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/reason"
	"sluice.dev/sluice/internal/snapshot"
)

// PlaceWaiting places the demand of all sources on the nodes in service, and returns what is left.
func PlaceWaiting(c *state.Cluster) []*Batch {
	left, placedSome := Place(c, Collect(c))
	if placedSome {
		c.ExpectBindings()
	}
	if placedSome && onlyCrowdedOut(c, left) {
		left = nil // their verdict is a moment away
	}
	return append(left, Batches(c, refusedDemand(c))...)
}

// onlyCrowdedOut reports whether the scheduler has yet to try all these pods, and each has lost
// a node to other kinds of waiting pod. The scheduler may well put those elsewhere.
func onlyCrowdedOut(c *state.Cluster, left []*Batch) bool {
	tried := func(pod *snapshot.Pod) bool { return pod.Unschedulable || Upcoming(pod) }
	return !slices.ContainsFunc(left, func(b *Batch) bool {
		return slices.ContainsFunc(b.Pods, tried) || nodesLost(c, b) < len(b.Pods)
	})
}

// nodesLost counts the nodes in service that had the capacity for one of a batch's pods, until the plan put only others there.
func nodesLost(c *state.Cluster, b *Batch) (lost int) {
	class := c.Fit.ClassOf(b.Pods[0])
	alike := func(pod *snapshot.Pod) bool { return c.Fit.ClassOf(pod) == class }
	for _, n := range c.Destinations() {
		if len(n.Placed) == 0 || n.Free.Lacks(&b.Shape().Requests) == "" {
			continue
		}
		free := n.Allocatable.Plus(&n.Requested, -1)
		if free.Lacks(&b.Shape().Requests) == "" && b.Probe.Suits(n.Node) && !slices.ContainsFunc(n.Placed, alike) {
			lost++
		}
	}
	return lost
}

// Place puts pods on the nodes in service, and returns the rest. It reports as stuck those that no node could take.
func Place(c *state.Cluster, pods []*snapshot.Pod) (left []*Batch, placedSome bool) {
	batches := Batches(c, pods)
	for _, b := range batches {
		if why := b.Probe.Blocked(); why != nil {
			ReportStuck(c, b.Pods, reason.About("", *why))
			b.Pods = nil
		}
	}
	batches = NonEmpty(batches)
	if len(batches) == 0 {
		return nil, false
	}

	ending := EndingOf(c)
	for _, b := range batches {
		before := len(b.Pods)
		all := b.Pods
		placeOnFreeCapacity(c, b)
		expectBindings(c, all[:before-len(b.Pods)])
		placeByPreempting(c, b)
		ending.Fill(b)
		placedSome = placedSome || len(b.Pods) < before
	}
	return NonEmpty(batches), placedSome
}

// expectBindings is for pods that have found a place. Only those that the scheduler has turned down need watching.
func expectBindings(c *state.Cluster, placed []*snapshot.Pod) {
	last := ""
	for _, pod := range placed {
		// A gang is watched as a whole.
		if !pod.Unschedulable || Upcoming(pod) || c.Survey.GangOf(pod) != nil {
			continue
		}
		if object := state.BindingObject(pod); object != last {
			c.ExpectBinding(pod)
			last = object
		}
	}
}

func placeOnFreeCapacity(c *state.Cluster, b *Batch) {
	for {
		before := len(b.Pods)
		for _, n := range c.Destinations() {
			b.Fill(c, n)
			if len(b.Pods) == 0 {
				return
			}
		}
		// A pod placed in one zone can, by the rules of spread, open another to the next.
		if len(b.Pods) == before || b.Probe.Plain() {
			return
		}
	}
}

// placeByPreempting gives pods the capacity of those that they would preempt for good. It does so only for
// pods that the scheduler has yet to try: any other would have been nominated if preempting helped.
func placeByPreempting(c *state.Cluster, b *Batch) {
	untried := func() bool { return len(b.Pods) > 0 && !b.Pods[len(b.Pods)-1].Unschedulable }
	if !untried() {
		return
	}
	below := int32(snapshot.ExpendableBelow)
	if last := b.Pods[len(b.Pods)-1]; !snapshot.ForeseenKind(last.Owner.Kind) {
		below = last.Shape.Priority // its verdict is a moment away, and tells what becomes of the others
	}
	for _, n := range c.Destinations() {
		for untried() && b.Probe.FitsByPreempting(n, below) {
			last := len(b.Pods) - 1
			c.Fit.Place(b.Pods[last], n)
			b.Pods = b.Pods[:last]
		}
		if !untried() {
			return
		}
	}
}
