package demand

import (
	"slices"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/plan/fit"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/reason"
	"sluice.dev/sluice/internal/snapshot"
)

// A terminating pod's capacity is waited for if its grace period ends within
// endingSoon, which is sooner than a node would come, and for endingLate after that.
const endingSoon, endingLate = 2 * time.Minute, 30 * time.Second

// PlaceWaiting places the demand of all sources on the nodes in service, and returns what is left.
func PlaceWaiting(c *state.Cluster) []*Batch {
	left, placedSome := Place(c, Collect(c))
	if placedSome {
		c.ExpectBindings()
	}
	return append(left, Batches(c, refusedDemand(c))...)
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

	endsSoon := func(pod *snapshot.Pod) bool {
		left := time.Unix(pod.EndsAt, 0).Sub(c.Now)
		return pod.Terminating && left <= endingSoon && left > -endingLate
	}
	var freeing []*fit.Node
	for _, n := range c.Destinations() {
		if slices.ContainsFunc(n.PodSummary().Ending, endsSoon) {
			freeing = append(freeing, n)
		}
	}
	for _, b := range batches {
		before := len(b.Pods)
		all := b.Pods
		placeOnFreeCapacity(c, b)
		expectBindings(c, all[:before-len(b.Pods)])
		placeByPreempting(c, b)
		for _, n := range freeing {
			placeAfterEndingPods(c, b, n, endsSoon)
		}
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

// placeAfterEndingPods gives a batch the capacity of pods that are about to end.
// Without it, each step of a tight rollout would add a node.
func placeAfterEndingPods(c *state.Cluster, b *Batch, n *fit.Node, endsSoon func(*snapshot.Pod) bool) {
	var placed []*snapshot.Pod
	for len(b.Pods) > 0 && b.Probe.FitsWithout(n, endsSoon) {
		c.Fit.Place(b.Pods[0], n)
		placed = append(placed, b.Pods[0])
		b.Pods = b.Pods[1:]
	}
	if len(placed) == 0 {
		return
	}
	why := reason.For(events.CodeRoomFreeing, reason.Node(n.Name),
		"pods on node %s are about to end, and free their capacity", n.Name)
	c.ReportWaiting(Entries(placed, why)...)
	for _, pod := range n.PodSummary().Ending {
		c.WakeAt(time.Unix(pod.EndsAt, 0).Add(endingLate))
	}
}
