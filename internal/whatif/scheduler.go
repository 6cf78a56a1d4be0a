package whatif

import (
	"cmp"
	"slices"

	"sluice.dev/sluice/internal/plan/demand"
	"sluice.dev/sluice/internal/plan/fit"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/snapshot"
)

// schedule binds the pods that fit somewhere. Like kube-scheduler it takes the emptiest of the nodes
// that a pod prefers. To pack them tightly would promise removals that the threshold never allows.
func (w *World) schedule() {
	gated := func(pod *snapshot.Pod) bool { return pod.Gated }
	waiting := slices.DeleteFunc(slices.Clone(w.snap.Unbound), gated)
	if len(waiting) == 0 {
		return
	}
	c := w.Scratch()
	c.ListCapacity(func(*state.View, *state.Node) bool { return false })
	nodes := c.Destinations()
	for _, starting := range c.Arriving() {
		nodes = append(nodes, starting.Node)
	}

	waiting = slices.DeleteFunc(waiting, func(pod *snapshot.Pod) bool { return w.runIfReserved(c, pod) })
	batches := demand.Batches(c, waiting)
	for again := true; again; {
		placed := false
		for _, b := range batches {
			placed = spread(c.Fit, b, nodes) || placed
		}
		// A pod that was placed may open a node to one with rules about its neighbours.
		batches = demand.NonEmpty(batches)
		again = placed && slices.ContainsFunc(batches, func(b *demand.Batch) bool { return b.Shape().Peers != nil })
	}

	left := slices.DeleteFunc(slices.Clone(w.snap.Unbound), func(pod *snapshot.Pod) bool { return !gated(pod) })
	for _, b := range batches {
		left = append(left, b.Pods...)
	}
	w.snap.Unbound = nil
	w.create(left)
	for _, n := range nodes {
		w.run(n.Name, n.Placed)
	}
}

// runIfReserved starts a DaemonSet's pod on a fresh node that keeps its place.
func (w *World) runIfReserved(c *state.Cluster, pod *snapshot.Pod) (started bool) {
	n := c.Node(pod.Shape.PinnedTo())
	if n == nil || !n.ReservesFor(pod) {
		return false
	}
	w.run(n.Name, []*snapshot.Pod{pod})
	return true
}

// choice is a node with its score for one kind of pod.
type choice struct {
	node       *fit.Node
	preference int64
	free       float64
}

// worseFirst leaves the best choice at the end of a list, where it is cheap to take.
func worseFirst(a, b choice) int {
	if a.preference != b.preference {
		return cmp.Compare(a.preference, b.preference)
	}
	return cmp.Compare(a.free, b.free)
}

// freeWith is the scheduler's score LeastAllocated, which also counts something for a pod without requests.
func freeWith(n *fit.Node, shape *snapshot.Shape) float64 {
	assumed := &n.PodSummary().Assumed
	placed := int64(len(n.Placed))
	cpu := n.Free.CPU - shape.Requests.CPU - assumed.CPU - placed*shape.Assumed.CPU
	memory := n.Free.Memory - shape.Requests.Memory - assumed.Memory - placed*shape.Assumed.Memory
	return float64(cpu)/float64(max(1, n.Allocatable.CPU)) + float64(memory)/float64(max(1, n.Allocatable.Memory))
}

// spread places the pods of a batch one by one, each on the best node that takes it.
func spread(cluster *fit.Cluster, b *demand.Batch, nodes []*fit.Node) (placed bool) {
	shape := b.Shape()
	choices := make([]choice, 0, len(nodes))
	for _, n := range nodes {
		if n.Free.Lacks(&shape.Requests) == "" {
			choices = append(choices, choice{node: n, preference: b.Probe.Preference(n.Node), free: freeWith(n, shape)})
		}
	}
	slices.SortFunc(choices, worseFirst)
	for len(b.Pods) > 0 && len(choices) > 0 {
		best := choices[len(choices)-1]
		choices = choices[:len(choices)-1]
		if !b.Probe.Fits(best.node) {
			continue
		}
		cluster.Place(b.Pods[0], best.node)
		b.Pods, placed = b.Pods[1:], true
		best.free = freeWith(best.node, shape)
		at, _ := slices.BinarySearchFunc(choices, best, worseFirst)
		choices = slices.Insert(choices, at, best)
	}
	return placed
}
