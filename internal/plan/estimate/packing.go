package estimate

import (
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/internal/plan/demand"
	"sluice.dev/sluice/internal/plan/fit"
	"sluice.dev/sluice/internal/plan/pack"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/snapshot"
)

// basicDims is how many of a vector's places CPU, memory, disk and pod slots take.
const basicDims = 4

// dimensions gives the extended resources of one packing their places in a vector.
type dimensions []corev1.ResourceName

// with returns dimensions that have a place for each of a shape's resources too, and whether a vector holds so many.
func (d dimensions) with(s *snapshot.Shape) (dimensions, bool) {
	for _, e := range s.Requests.Extended {
		if !slices.Contains(d, e.Name) {
			d = append(slices.Clip(d), e.Name)
		}
	}
	return d, basicDims+len(d) <= pack.Dims
}

func (d dimensions) vector(r *snapshot.Resources) pack.Vector {
	v := pack.Vector{r.CPU, r.Memory, r.Disk, r.Pods}
	for i, name := range d {
		v[basicDims+i] = r.Get(name)
	}
	return v
}

// packing is a [pack.Problem] under construction. Its items are the batches. Its first
// offers are new nodes of the attempt's pools, and the rest the nodes that it has already.
type packing struct {
	pack.Problem
	batches []*demand.Batch
	dims    dimensions
	zones   map[string]int
	// existing holds a node for each offer of the second kind, in their order.
	existing []state.Arrival
}

// pack packs plain pods into the attempt's nodes and new ones.
func (a *attempt) pack(batches []*demand.Batch, dims dimensions) {
	if len(batches) == 0 {
		return
	}
	problem := &packing{batches: batches, dims: dims, zones: map[string]int{"": 0}}
	problem.addItems()
	a.offerNewNodes(problem)
	a.offerExistingNodes(problem)

	solution, solved := a.solve(problem)
	if !solved {
		return
	}
	a.loadExistingNodes(problem, solution)
	if a.Refine && pack.WorthRefining(problem.Problem, solution) {
		queue, known := schedulingQueue(batches)
		round := a.Round
		if !known && round == pack.Staged {
			round = pack.Whole
		}
		solution = pack.Refine(problem.Problem, solution, queue, round)
	}
	a.Staged = solution.Staged
	a.CutShort = solution.CutShort
	for i, p := range a.Pools {
		a.Add[p] += solution.Add[i]
	}
	for i, b := range batches {
		b.Pods = b.Pods[len(b.Pods)-solution.Left[i]:]
	}
}

// loadExistingNodes notes what a solution puts on the attempt's nodes. Each takes the first pods that are left of a batch.
func (a *attempt) loadExistingNodes(problem *packing, solution pack.Solution) {
	taken := make([]int, len(problem.batches))
	for k, n := range problem.existing {
		for i, pods := range solution.Placed[len(a.Pools)+k] {
			b := problem.batches[i]
			a.addLoad(n.Pool, &b.Shape().Requests, pods)
			if a.assignTo == nil || state.Hypothetical(n.Node) {
				continue
			}
			for _, pod := range b.Pods[taken[i]:][:pods] {
				a.cluster.Fit.Place(pod, n.Node)
			}
			taken[i] += pods
		}
	}
}

func (a *attempt) solve(problem *packing) (pack.Solution, bool) {
	if a.assignTo != nil {
		return pack.Tighten(problem.Problem), true
	}
	if a.Replacing == nil {
		return pack.Solve(problem.Problem), true
	}
	return pack.Reschedule(problem.Problem, evictionQueue(problem.batches, a.Replacing.Evictions), a.Replacing.Below)
}

func (p *packing) addItems() {
	for _, b := range p.batches {
		kind := b.Pods[0].Owner.Kind
		p.Items = append(p.Items, pack.Item{
			Need: p.dims.vector(&b.Shape().Requests), Count: len(b.Pods), Priority: b.Shape().Priority,
			Spread: kind == "ReplicaSet" || kind == "StatefulSet",
		})
	}
}

func (p *packing) offerOf(n *snapshot.Node, free *snapshot.Resources) pack.Offer {
	zone := n.Labels[corev1.LabelTopologyZone]
	if _, known := p.zones[zone]; !known {
		p.zones[zone] = len(p.zones)
	}
	offer := pack.Offer{Capacity: p.dims.vector(&n.Allocatable), Free: p.dims.vector(free), Zone: p.zones[zone]}
	offer.Suits = make([]bool, len(p.batches))
	for i, b := range p.batches {
		offer.Suits[i] = b.Probe.Suits(n)
	}
	return offer
}

// offerNewNodes also gives the problem the limits of the PoolGroups, which several pools share.
func (a *attempt) offerNewNodes(problem *packing) {
	for _, p := range a.Pools {
		offer := problem.offerOf(p.Template, p.FreeOnNewNode())
		offer.Preferred = make([]int64, len(problem.batches))
		for i, b := range problem.batches {
			offer.Suits[i] = offer.Suits[i] && p.GrowsFor(b.Shape())
			offer.Preferred[i] = b.Probe.Preference(p.Template)
		}
		offer.Cost = p.Cost
		offer.Tier = a.priority(p)
		offer.Limit = p.CanAdd(a.Add)
		offer.Size = a.size(p)
		problem.Offers = append(problem.Offers, offer)
	}
	for _, g := range a.cluster.Groups {
		for _, limit := range g.Limits {
			shared := pack.Cap{Left: limit.Left(a.Add), Each: make([]int64, len(a.Pools))}
			for i, p := range a.Pools {
				if slices.Contains(g.Pools, p) {
					shared.Each[i] = limit.OfNext(p)
				}
			}
			problem.Caps = append(problem.Caps, shared)
		}
	}
}

// offerExistingNodes makes one offer of a pool's hypothetical nodes that have the same free.
func (a *attempt) offerExistingNodes(problem *packing) {
	type kind struct {
		pool *state.Pool
		node string
		free pack.Vector
	}
	indexOf := map[kind]int{}
	for _, n := range a.nodes {
		k := kind{pool: n.Pool, free: problem.dims.vector(&n.Free)}
		if !state.Hypothetical(n.Node) {
			k.node = n.Name
		}
		if _, known := indexOf[k]; !known {
			indexOf[k] = len(problem.Offers)
			problem.existing = append(problem.existing, n)
			problem.Offers = append(problem.Offers, a.offerOfExisting(problem, n))
		}
		problem.Offers[indexOf[k]].Limit++
	}
}

func (a *attempt) offerOfExisting(problem *packing, n state.Arrival) pack.Offer {
	offer := problem.offerOf(n.Node.Node, &n.Free)
	offer.Owned = true
	offer.Tier = math.MaxInt64
	if n.Pool != nil {
		offer.Cost = n.Pool.Cost
	}
	if a.Replacing != nil {
		offer.Has = siblingsOn(n.Node, problem.batches)
	}
	return offer
}

// siblingsOn counts, by batch, the pods of the same controller on a node.
func siblingsOn(n *fit.Node, batches []*demand.Batch) []int {
	has := make([]int, len(batches))
	for _, pod := range n.Pods {
		for i, b := range batches {
			if pod.OwnerKey() == b.Pods[0].OwnerKey() {
				has[i]++
			}
		}
	}
	return has
}
