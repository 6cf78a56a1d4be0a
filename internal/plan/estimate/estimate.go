// Package estimate works out which nodes to add so that batches of pods fit, and what they cost.
// It decides nothing: scale-ups and replacements both ask it.
//
// Pods with rules about their neighbours are placed one by one in the scratch cluster.
// The others are packed by arithmetic into what is left. If that leaves out a pod which must be near another,
// it starts again, and first places together the pods that affinities tie to each other.
package estimate

import (
	"maps"
	"slices"

	"sluice.dev/sluice/internal/plan/demand"
	"sluice.dev/sluice/internal/plan/fit"
	"sluice.dev/sluice/internal/plan/pack"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/snapshot"
)

// Request is one way to place batches. The pods have the arriving nodes first, and then new ones.
type Request struct {
	// Batches are left as they are.
	Batches []*demand.Batch
	// Pools may grow.
	Pools []*state.Pool
	// LeftOver says that the arriving nodes are taken: these are the pods that they had no place for.
	LeftOver bool
	// Seed are nodes to add before anything is placed.
	Seed state.Additions
	// Refine fits the result to the scheduler's ways, for a Round of this kind.
	Refine bool
	Round  pack.Round
	// Replacing is set if the pods come off nodes that are being replaced.
	Replacing *Replacing

	// assignTo is set by Assign.
	assignTo []state.Arrival
}

// Replacing is what a replacement asks for, whatever the pools' priorities.
type Replacing struct {
	// Below is what the new nodes must cost less than.
	Below float64
	// Existing are used in place of the arriving nodes.
	Existing []state.Arrival
	// Evictions are the pods, in the order in which they will move.
	Evictions []*snapshot.Pod
}

// Result is what a Request comes to.
type Result struct {
	Add  state.Additions
	Cost float64
	// Left are the pods that found no node. Each batch has the Probe of the one that it is the rest of.
	Left []*demand.Batch
	// Load is what the pods take of each pool's arriving nodes, for the pools that keep headroom.
	Load map[*state.Pool]snapshot.Resources
	// Staged says that it leaves pods to the next round on purpose.
	Staged bool
	// CutShort says that a longer search might have left fewer pods.
	CutShort bool
}

// Better reports whether r leaves less unplaced than other, at the highest priority where they differ, or else costs less.
func (r Result) Better(other Result) bool {
	mine, theirs := sizeByPriority(r.Left), sizeByPriority(other.Left)
	priorities := slices.AppendSeq(slices.Collect(maps.Keys(mine)), maps.Keys(theirs))
	slices.Sort(priorities)
	for _, priority := range slices.Backward(priorities) {
		if mine[priority] != theirs[priority] {
			return mine[priority] < theirs[priority]
		}
	}
	return r.Cost < other.Cost*(1-1e-9)
}

func sizeByPriority(batches []*demand.Batch) map[int32]float64 {
	sizes := map[int32]float64{}
	for i, b := range batches {
		sizes[b.Shape().Priority] += demand.Size(batches[i : i+1])
	}
	return sizes
}

// Of answers a request, and leaves the scratch cluster as it was.
func Of(c *state.Cluster, request Request) (result Result) {
	c.WhatIf(func() { result = Apply(c, request) })
	return result
}

// Assign places as many pods as it can on these nodes, and leaves those of the real nodes in the scratch cluster.
func Assign(c *state.Cluster, batches []*demand.Batch, nodes []state.Arrival) {
	Apply(c, Request{Batches: batches, assignTo: nodes})
}

// attempt is a request that is being answered.
type attempt struct {
	Request
	Result
	cluster *state.Cluster
	// nodes are those that may take pods: the ones it began with, and those that it has opened.
	nodes []state.Arrival
}

// Apply is Of, but leaves the pods that it placed one by one, and their nodes, in the scratch cluster.
func Apply(c *state.Cluster, request Request) Result {
	var apart, together Result
	settled := c.Try(func() bool {
		apart = answer(c, request, false)
		return !slices.ContainsFunc(apart.Left, (*demand.Batch).HasAffinity) || len(bundlesOf(request.Batches)) == 0
	})
	if settled {
		return apart
	}
	better := c.Try(func() bool {
		together = answer(c, request, true)
		return together.Better(apart)
	})
	if better {
		return together
	}
	return answer(c, request, false)
}

// answer makes one attempt. together has it begin with the pods that affinities tie to each other.
func answer(c *state.Cluster, request Request, together bool) Result {
	a := &attempt{Request: request, Result: Result{Add: state.Additions{}}, cluster: c, nodes: c.Arriving()}
	switch {
	case request.Replacing != nil:
		a.nodes = slices.Clip(request.Replacing.Existing)
	case request.assignTo != nil:
		a.nodes = slices.Clip(request.assignTo)
	case request.LeftOver:
		a.nodes = nil
	}
	for _, p := range a.Pools {
		for range a.Seed[p] {
			a.open(p)
		}
	}
	batches := make([]*demand.Batch, len(a.Batches))
	for i, b := range a.Batches {
		batches[i] = new(*b)
	}

	// What those pods take of the nodes so far is what these have free before, less what they have after.
	first := a.nodes
	for _, n := range first {
		a.addLoad(n.Pool, &n.Free, 1)
	}
	if together {
		a.placeBundles(bundlesOf(batches))
	}
	oneByOne, plain, dims := a.sortBatches(demand.NonEmpty(batches))
	a.placeOneByOne(oneByOne)
	for _, n := range first {
		a.addLoad(n.Pool, &n.Free, -1)
	}
	a.pack(plain, dims)

	a.Left = demand.NonEmpty(append(oneByOne, plain...))
	maps.DeleteFunc(a.Add, func(_ *state.Pool, nodes int) bool { return nodes == 0 })
	for _, p := range a.Pools {
		a.Cost += p.Cost * float64(a.Add[p])
	}
	return a.Result
}

// sortBatches tells the batches that arithmetic can pack from the others.
func (a *attempt) sortBatches(batches []*demand.Batch) (oneByOne, plain []*demand.Batch, dims dimensions) {
	var first []*demand.Batch
	for _, b := range batches {
		wider, packable := dims.with(b.Shape())
		switch {
		case a.goesFirst(b):
			first = append(first, b)
		case b.Probe.Plain() && packable:
			plain = append(plain, b)
			dims = wider
		default:
			oneByOne = append(oneByOne, b)
		}
	}
	return append(first, oneByOne...), plain, dims
}

// goesFirst reports whether a batch asks for a reserved pool that others do not. They may
// have the capacity that it leaves, but must not crowd it out onto a further node.
func (a *attempt) goesFirst(b *demand.Batch) bool {
	return slices.ContainsFunc(a.cluster.Pools, func(p *state.Pool) bool {
		crowds := func(other *demand.Batch) bool { return !p.GrowsFor(other.Shape()) && other.Probe.Suits(p.Template) }
		return p.Reserved() && p.GrowsFor(b.Shape()) && slices.ContainsFunc(a.Batches, crowds)
	})
}

func (a *attempt) open(p *state.Pool) *fit.Node {
	n := a.cluster.AddHypothetical(p)
	a.Add[p]++
	a.nodes = append(a.nodes, state.Arrival{Node: n, Pool: p})
	return n
}

func (a *attempt) addLoad(p *state.Pool, each *snapshot.Resources, count int) {
	if p == nil || p.Headroom == nil {
		return
	}
	if a.Load == nil {
		a.Load = map[*state.Pool]snapshot.Resources{}
	}
	a.Load[p] = a.Load[p].Plus(each, int64(count))
}

// priority orders pools for growth.
func (a *attempt) priority(p *state.Pool) int64 {
	if a.Replacing != nil {
		return 0
	}
	return p.Tier
}

// size decides between pools that are otherwise equal: the smaller grows. One whose nodes are down counts as larger than any.
func (a *attempt) size(p *state.Pool) int {
	const ailing = 1 << 20
	size := p.PlannedSize() + a.Add[p]
	if p.Ailing() {
		size += ailing
	}
	return size
}
