package scaleup

import (
	"slices"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/plan/demand"
	"sluice.dev/sluice/internal/plan/estimate"
	"sluice.dev/sluice/internal/plan/pack"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/reason"
	"sluice.dev/sluice/internal/snapshot"
)

// maxTriggers bounds the pods that are told of a scale-up made for them.
const maxTriggers = 20

// podScaleUp is the search for capacity for one plan's waiting pods.
type podScaleUp struct {
	*state.Cluster
	batches  []*demand.Batch
	triggers []*snapshot.Pod
}

// forPods finds capacity on nodes that are arriving, then on draining ones, and last on new ones.
// It returns what the pods will take of each pool's arriving nodes, and some of those that needed new ones.
func forPods(c *state.Cluster, batches []*demand.Batch) (load map[*state.Pool]snapshot.Resources, triggers []*snapshot.Pod) {
	if len(batches) == 0 {
		endRoundIfOver(c)
		return nil, nil
	}
	s := &podScaleUp{Cluster: c, batches: slices.Clone(batches)} // later stages read the caller's list
	arriving := s.onArrivingNodes()
	reclaimed := s.reclaimDrainingNodes(arriving.Left)
	if reclaimed {
		arriving = s.onArrivingNodes()
	}

	pools := c.GrowablePools(false)
	stuck, fitting := s.split(arriving.Left, pools)
	round, wait := nextRound(c, fitting)
	switch {
	case len(fitting) == 0:
	case wait != nil:
		for _, b := range fitting {
			c.ReportWaiting(demand.Entries(b.Pods, wait.Reason())...)
		}
	default:
		chosen := s.cheapest(estimate.Request{Batches: s.batches, Pools: pools}, round)
		s.add(chosen.Add, fitting)
		stuck = chosen.Left
		if chosen.CutShort {
			c.ReportCutShort(reason.For(events.CodeSearchLimit, "",
				"the waiting pods are of too many kinds to try every packing; a better one might place more"))
		}
		// No node must be added again for what the arriving ones are now found to leave over.
		arriving = s.onArrivingNodes()
		_, leftOver := s.split(arriving.Left, c.GrowablePools(false))
		if len(chosen.Add) > 0 {
			startRound(c, s.batches, leftOver)
		}
		if chosen.Staged {
			reportStaged(c, leftOver)
		}
	}

	// Pools in a dry run show what they would do for the pods that the others cannot take.
	dryRunPools := c.GrowablePools(true)
	if len(dryRunPools) > 0 && len(stuck) > 0 {
		chosen := s.cheapest(estimate.Request{Batches: stuck, Pools: dryRunPools, LeftOver: true}, pack.Whole)
		s.add(chosen.Add, stuck)
		stuck = chosen.Left
	}
	s.reportStuck(stuck)
	return arriving.Load, s.triggers
}

func (s *podScaleUp) onArrivingNodes() estimate.Result {
	return estimate.Of(s.Cluster, estimate.Request{Batches: s.batches})
}

// reclaimDrainingNodes gives draining nodes back to the pods that are left.
func (s *podScaleUp) reclaimDrainingNodes(left []*demand.Batch) (reclaimed bool) {
	// The scheduler has refused these pods on the nodes in service. One that came back for them would go again, without end.
	left = slices.DeleteFunc(slices.Clone(left), func(b *demand.Batch) bool { return s.Refused(b.Pods[0]) != nil })
	reclaimFor(s.Cluster, left, func(n *state.Node, first int) {
		if pod := left[first].Pods[0]; pod.Unschedulable && !demand.Upcoming(pod) {
			s.ExpectBinding(pod)
		}
		s.fill(n, left[first:])
		reclaimed = true
	})
	s.batches = demand.NonEmpty(s.batches)
	return reclaimed
}

// fill places pods that were left over on a node, and takes as many off the batches that they are the rest of.
func (s *podScaleUp) fill(n *state.Node, left []*demand.Batch) {
	for _, rest := range left {
		before := len(rest.Pods)
		rest.Fill(s.Cluster, n.Fit)
		whole := s.batches[slices.IndexFunc(s.batches, func(b *demand.Batch) bool { return b.Probe == rest.Probe })]
		whole.Pods = whole.Pods[before-len(rest.Pods):]
	}
}

// split tells the batches that no new node of these pools would take from those that one would.
func (s *podScaleUp) split(batches []*demand.Batch, pools []*state.Pool) (stuck, fitting []*demand.Batch) {
	fits := make([]bool, len(batches))
	for _, p := range pools {
		s.WhatIf(func() {
			n := s.AddHypothetical(p)
			for i, b := range batches {
				if fits[i] || !p.GrowsFor(b.Shape()) {
					continue
				}
				// The pods that an affinity asks for may yet be placed there.
				fits[i] = b.Probe.Fits(n) || b.HasAffinity() && b.Probe.Suits(n.Node) && n.Free.Lacks(&b.Shape().Requests) == ""
			}
		})
	}
	for i, b := range batches {
		if fits[i] {
			fitting = append(fitting, b)
		} else {
			stuck = append(stuck, b)
		}
	}
	return stuck, fitting
}

// cheapest tries each way of combining pods that have rules with pods that have none.
func (s *podScaleUp) cheapest(request estimate.Request, round pack.Round) estimate.Result {
	plain := slices.DeleteFunc(slices.Clone(request.Batches), func(b *demand.Batch) bool { return !b.Probe.Plain() })
	allPlain := len(plain) == len(request.Batches)
	whole := request
	// Steered pods follow the tightest packing. A last round does not count on that.
	whole.Refine, whole.Round = allPlain && (!s.Steers() || round == pack.Final), round
	best := estimate.Of(s.Cluster, whole)
	if allPlain || len(plain) == 0 {
		return best
	}
	// Pods that must stay apart can often ride on the nodes that the others need anyway.
	forPlain, seeded := request, request
	forPlain.Batches = plain
	seeded.Seed = estimate.Of(s.Cluster, forPlain).Add
	riding := estimate.Of(s.Cluster, seeded)
	if riding.Better(best) {
		return riding
	}
	return best
}

// add makes nodes part of the plan, and gives these batches as the reason.
func (s *podScaleUp) add(nodes state.Additions, batches []*demand.Batch) {
	pending, upcoming := 0, 0
	for _, b := range batches {
		for _, pod := range b.Pods {
			if demand.Upcoming(pod) {
				upcoming++
				continue
			}
			pending++
			if len(nodes) > 0 && len(s.triggers) < maxTriggers {
				s.triggers = append(s.triggers, pod)
			}
		}
	}
	pools, shared := 0, ""
	for _, p := range s.Pools {
		if nodes[p] > 0 {
			pools++
		}
	}
	if pools > 1 {
		shared = ", shared among " + reason.Count(pools, "pool")
	}
	var why []events.Reason
	if pending > 0 {
		why = append(why, reason.For(events.CodePendingPods, reason.Pod(batches[0].Pods[0]),
			"no capacity for %s%s", reason.Count(pending, "pod"), shared))
	}
	if upcoming > 0 {
		why = append(why, reason.For(events.CodeUpcomingReplicas, "",
			"no capacity for %s about to be created%s", reason.Count(upcoming, "replica"), shared))
	}
	for _, p := range s.Pools {
		s.ScaleUp(p, nodes[p], why...)
	}
}
