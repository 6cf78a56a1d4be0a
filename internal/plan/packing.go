package plan

import (
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/internal/fit"
	"sluice.dev/sluice/internal/pack"
	"sluice.dev/sluice/internal/snapshot"
)

// basicDims is how many of a vector's places CPU, memory, disk and pod slots take.
const basicDims = 4

// dimensions gives the extended resources of one packing their places in a vector.
type dimensions []corev1.ResourceName

// admit reports whether a shape's resources all have a place, making room if it can.
func (d *dimensions) admit(s *snapshot.Shape) bool {
	names := *d
	for _, e := range s.Requests.Extended {
		if !slices.Contains(names, e.Name) {
			names = append(names[:len(names):len(names)], e.Name)
		}
	}
	if basicDims+len(names) > pack.Dims {
		return false
	}
	*d = names
	return true
}

func (d dimensions) vector(r *snapshot.Resources) pack.Vector {
	v := pack.Vector{r.CPU, r.Memory, r.Disk, r.Pods}
	for i, name := range d {
		v[basicDims+i] = r.Get(name)
	}
	return v
}

// packPlain packs plain pods into the attempt's rooms and new nodes from its sellers.
func (a *attempt) packPlain(batches []*batch, dims *dimensions, t trial) {
	if len(batches) == 0 {
		return
	}
	var problem pack.Problem
	for _, b := range batches {
		kind := b.pods[0].Owner.Kind
		problem.Items = append(problem.Items, pack.Item{
			Need: dims.vector(&b.shape().Requests), Count: len(b.pods), Priority: b.shape().Priority,
			Spread: kind == "ReplicaSet" || kind == "StatefulSet",
		})
	}
	zones := map[string]int{"": 0}
	offerOf := func(n *snapshot.Node, free *snapshot.Resources) pack.Offer {
		o := pack.Offer{Capacity: dims.vector(&n.Allocatable), Free: dims.vector(free), Suits: make([]bool, len(batches))}
		for i, b := range batches {
			o.Suits[i] = b.probe.Suits(n)
		}
		zone := n.Labels[corev1.LabelTopologyZone]
		if _, known := zones[zone]; !known {
			zones[zone] = len(zones)
		}
		o.Zone = zones[zone]
		return o
	}
	for _, pl := range a.sellers {
		o := offerOf(pl.template, new(pl.template.Allocatable.Plus(&pl.template.Requested, -1)))
		for i, b := range batches {
			o.Suits[i] = o.Suits[i] && pl.growsFor(b.shape())
		}
		o.Cost, o.Tier, o.Limit, o.Size = pl.cost, a.priority(pl), a.leewayAfter(pl, a.buy), a.size(pl)
		problem.Offers = append(problem.Offers, o)
	}
	for _, g := range a.groups {
		for _, l := range g.limits {
			shared := pack.Cap{Left: l.left(a.buy), Each: make([]int64, len(a.sellers))}
			for i, pl := range a.sellers {
				if slices.Contains(g.pools, pl) {
					shared.Each[i] = l.of(pl.template)
				}
			}
			problem.Caps = append(problem.Caps, shared)
		}
	}
	// Rooms of one pool differ only in what they have free, unless they are real nodes.
	type kind struct {
		pool *pool
		node string
		free pack.Vector
	}
	at := map[kind]int{}
	for _, r := range a.rooms {
		k := kind{pool: r.pool, free: dims.vector(&r.Free)}
		if !hypothetical(r.Node) {
			k.node = r.Name
		}
		if _, known := at[k]; !known {
			o := offerOf(r.Node.Node, &r.Free)
			if o.Owned, o.Tier = true, math.MaxInt64; r.pool != nil {
				o.Cost = r.pool.cost
			}
			if a.swap {
				o.Has = siblingsOn(r.Node, batches)
			}
			at[k], problem.Offers = len(problem.Offers), append(problem.Offers, o)
		}
		problem.Offers[at[k]].Limit++
	}

	var solution pack.Solution
	if !a.swap {
		solution = pack.Solve(problem)
	} else if sure, ok := pack.Reschedule(problem, queueOfEvictions(batches, t.evictions), t.below); ok {
		solution = sure
	} else {
		return
	}
	for k, offer := range at {
		for i, n := range solution.Placed[offer] {
			a.burden(k.pool, &batches[i].shape().Requests, n)
		}
	}
	if t.refine && pack.WorthRefining(problem, solution) {
		queue, known := queueOf(batches)
		if !known && t.round == pack.Staged {
			t.round = pack.Whole
		}
		solution = pack.Refine(problem, solution, queue, t.round)
	}
	a.staged = solution.Staged
	for i, pl := range a.sellers {
		a.buy[pl] += solution.Add[i]
	}
	for i, b := range batches {
		b.pods = b.pods[len(b.pods)-solution.Left[i]:]
	}
}

// siblingsOn counts, by batch, the pods of the same controller on a node.
func siblingsOn(n *fit.Node, batches []*batch) []int {
	has := make([]int, len(batches))
	for _, pod := range n.Pods {
		for i, b := range batches {
			if first := b.pods[0]; pod.Owner == first.Owner && pod.Namespace == first.Namespace {
				has[i]++
			}
		}
	}
	return has
}
