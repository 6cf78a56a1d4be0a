package estimate

import (
	"cmp"

	"sluice.dev/sluice/internal/plan/cost"
	"sluice.dev/sluice/internal/plan/demand"
	"sluice.dev/sluice/internal/plan/fit"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/snapshot"
)

// placeOneByOne gives pods that follow others a turn after each of those has had one.
func (a *attempt) placeOneByOne(batches []*demand.Batch) {
	var followers []*demand.Batch
	for _, b := range batches {
		if b.HasAffinity() {
			followers = append(followers, b)
		}
	}
	for _, b := range batches {
		a.placeBatch(b, followers)
	}
	// Each turn may place the pods that the next link of a chain follows.
	for progress := true; progress; {
		progress = false
		for _, b := range followers {
			before := len(b.Pods)
			a.placeBatch(b, nil)
			progress = progress || len(b.Pods) < before
		}
	}
}

// placeBatch places a batch, opening a node whenever no other takes the next pod.
func (a *attempt) placeBatch(b *demand.Batch, followers []*demand.Batch) {
	if len(b.Pods) == 0 {
		return
	}
	fill := func(n *fit.Node) {
		before := len(n.Placed)
		b.Fill(a.cluster, n)
		if len(n.Placed) > before {
			for _, follower := range followers {
				follower.Fill(a.cluster, n)
			}
		}
	}
	deferred := deferredNodes{batch: b, byZone: map[string]int{}}
	visit := func(n *fit.Node) {
		fill(n)
		deferred.offer(n)
	}
	if !b.Probe.Plain() {
		for _, n := range a.cluster.Destinations() {
			deferred.offer(n)
		}
	}
	for _, n := range a.nodes {
		visit(n.Node)
	}
	for len(b.Pods) > 0 {
		before := len(b.Pods)
		deferred.retry(fill)
		if len(b.Pods) < before {
			continue
		}
		p := a.poolFor(b)
		if p == nil {
			return
		}
		visit(a.open(p))
	}
}

// poolFor picks the pool for a batch's next node: by priority, then by the
// price for each pod that the node will take, then by the pods' preference, then the smallest.
func (a *attempt) poolFor(b *demand.Batch) *state.Pool {
	var best *state.Pool
	var bestPerPod float64
	for _, p := range a.Pools {
		outranked := best != nil && a.priority(p) < a.priority(best)
		if outranked || p.CanAdd(a.Add) <= 0 || !b.Probe.Suits(p.Template) || !p.GrowsFor(b.Shape()) {
			continue
		}
		// Trying a node is slow, and needless if it would be dearer even when full.
		atMost := howManyFit(b, p.FreeOnNewNode())
		tied := best != nil && a.priority(p) == a.priority(best)
		if atMost == 0 || tied && cost.Compare(p.Cost/float64(atMost), bestPerPod) > 0 {
			continue
		}
		pods := a.podsOnNewNode(b, p)
		if pods == 0 {
			continue
		}
		perPod := p.Cost / float64(pods)
		if !tied || cmp.Or(cost.Compare(perPod, bestPerPod), a.compareEquals(p, best, b)) < 0 {
			best, bestPerPod = p, perPod
		}
	}
	return best
}

// compareEquals orders two pools of one priority and price for the pods of some batches.
func (a *attempt) compareEquals(p, q *state.Pool, batches ...*demand.Batch) int {
	var forP, forQ int64
	for _, b := range batches {
		forP += b.Probe.Preference(p.Template)
		forQ += b.Probe.Preference(q.Template)
	}
	return cmp.Or(cmp.Compare(forQ, forP), cmp.Compare(a.size(p), a.size(q)))
}

// podsOnNewNode is how many of a batch a new node of a pool would take in the end.
func (a *attempt) podsOnNewNode(b *demand.Batch, p *state.Pool) (pods int) {
	a.cluster.WhatIf(func() {
		n := a.cluster.AddSpecimen(p)
		rest := *b
		rest.Fill(a.cluster, n)
		pods = len(n.Placed)
		if pods > 0 && len(rest.Pods) > 0 && b.Probe.Deferred(n) {
			// Spread holds it back only until the other domains have their share.
			pods = min(pods+howManyFit(b, &n.Free), (len(b.Pods)+1)/2)
		}
	})
	return pods
}

func howManyFit(b *demand.Batch, free *snapshot.Resources) int {
	return copiesThatFit(&b.Shape().Requests, free, len(b.Pods))
}
