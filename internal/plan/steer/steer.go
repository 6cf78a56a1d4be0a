// Package steer has the scheduler follow a scale-up's packing, by nominating each waiting pod to its node while that starts.
//
// The scheduler tries a pod's nominated node first, and keeps its place there from pods of no higher priority. It clears the
// nomination whenever it fails to place the pod. So nothing is remembered: each plan keeps the nominations that still hold,
// and packs the other pods around them.
package steer

import (
	"cmp"
	"slices"

	"sluice.dev/sluice/internal/plan/demand"
	"sluice.dev/sluice/internal/plan/estimate"
	"sluice.dev/sluice/internal/plan/fit"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/snapshot"
)

// Nomination is a node to write into a pod's status.
type Nomination struct {
	Pod  *snapshot.Pod
	Node string
}

// Due reports whether the pods of a steered scale-up are waiting, and some of its nodes have registered.
func Due(c *state.Cluster) bool { return len(targetsOf(c)) > 0 }

// Nominate returns the nominations that are missing, the most urgent first. It leaves the scratch cluster as it was.
func Nominate(c *state.Cluster) (missing []Nomination) {
	targets := targetsOf(c)
	if len(targets) == 0 {
		return nil
	}
	c.WhatIf(func() {
		waiting := demand.Collect(c)
		waiting = slices.DeleteFunc(waiting, func(pod *snapshot.Pod) bool { return !pod.Unschedulable || demand.Upcoming(pod) })
		if all := demand.Batches(c, waiting); len(all) == 1 && all[0].Probe.Plain() {
			return // pods of one shape fill any node alike
		}
		waiting = slices.DeleteFunc(waiting, func(pod *snapshot.Pod) bool { return holdsPlace(c, pod, targets) })
		missing = assign(c, waiting, targets)
	})
	return missing
}

// targetsOf lists the nodes that have just started, which the scheduler is filling, and then those that are starting, oldest first.
func targetsOf(c *state.Cluster) (nodes []*state.Node) {
	round := c.Record.Round
	if !c.Steers() || round == nil || round.Steered == 0 || len(c.Survey.Unbound) == 0 {
		return nil
	}
	for _, n := range c.Nodes {
		if n.Pool == nil || n.Pool.Observes() || n.Pool.Hold != nil || n.Pool.Template == nil || c.YieldsToAutoscaler(n.Pool) {
			continue
		}
		open := n.InService() || n.Starting && !n.Leaving() && !n.Deleting && !n.Closed()
		if open && c.Now.Before(c.StartsBy(n.Node)) {
			nodes = append(nodes, n)
		}
	}
	slices.SortStableFunc(nodes, func(a, b *state.Node) int { return a.Created.Compare(b.Created) })
	started := slices.DeleteFunc(slices.Clone(nodes), func(n *state.Node) bool { return n.Starting })
	return append(started, slices.DeleteFunc(nodes, func(n *state.Node) bool { return !n.Starting })...)
}

// holdsPlace places a pod where an earlier plan has nominated it, if it still fits there.
func holdsPlace(c *state.Cluster, pod *snapshot.Pod, targets []*state.Node) bool {
	if !pod.Steered {
		return false
	}
	n := c.Node(pod.Nominated)
	if n == nil || !slices.Contains(targets, n) || !c.Fit.Probe(pod).Fits(n.Fit) {
		return false
	}
	c.Fit.Place(pod, n.Fit)
	return true
}

// assign packs pods onto the targets, and the machines that have yet to register.
func assign(c *state.Cluster, pods []*snapshot.Pod, targets []*state.Node) (missing []Nomination) {
	// The pods that the scheduler has tried last keep a nomination longest.
	slices.SortStableFunc(pods, func(a, b *snapshot.Pod) int { return cmp.Compare(b.Queued, a.Queued) })
	var nodes []state.Arrival
	held := map[*fit.Node]int{}
	for _, n := range targets {
		nodes = append(nodes, state.Arrival{Node: n.Fit, Pool: n.Pool})
		held[n.Fit] = len(n.Fit.Placed)
	}
	for _, n := range c.Arriving() {
		if state.Hypothetical(n.Node) {
			nodes = append(nodes, n)
		}
	}
	estimate.Assign(c, demand.Batches(c, pods), nodes)
	for _, n := range targets {
		for _, pod := range n.Fit.Placed[held[n.Fit]:] {
			if mayNominate(pod) {
				missing = append(missing, Nomination{Pod: pod, Node: n.Name})
			}
		}
	}
	return missing
}

// mayNominate replaces no nomination, not even Sluice's own: the scheduler may be preempting on that very node.
// It leaves out the pods of gangs and of other schedulers, and those with a spread:
// the scheduler counts those nominated to a node against each other's skew.
// And it leaves out those that never preempt: only a failed preemption clears a nomination, so theirs would hold its place for good.
func mayNominate(pod *snapshot.Pod) bool {
	spread := pod.Shape.Peers != nil && len(pod.Shape.Peers.Spread) > 0
	return pod.Nominated == "" && pod.Membership == nil && !pod.Shape.OtherScheduler && !spread && !pod.Shape.NeverPreempts
}
