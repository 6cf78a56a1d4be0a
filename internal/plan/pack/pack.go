// Package pack chooses which nodes to add for pods that need only capacity. It is
// arithmetic on counts: it knows nothing of Kubernetes, and its work grows with
// the number of pod shapes, not of pods.
//
// [Solve] finds a cheap packing. [Refine] then adjusts the scale-up to what
// kube-scheduler will do with it, which is not that packing.
package pack

import (
	"cmp"
	"math"
	"slices"
)

// Dims is how many resources a problem can have. The first two are CPU and memory.
const Dims = 8

// Vector is an amount of each resource.
type Vector [Dims]int64

// amounts is a Vector for scoring. It is exact up to 8 PiB.
type amounts [Dims]float64

// Item is pods of one shape.
type Item struct {
	Need  Vector
	Count int
	// Priority decides who is left out when there is not capacity for all.
	Priority int32
	// Spread says that the scheduler prefers to keep them apart, as it does replicas.
	Spread bool
}

// Offer is a kind of node.
type Offer struct {
	// Capacity is what the node has, and Free what its DaemonSets and other pods leave.
	Capacity, Free Vector
	// Suits says for each item whether it may run there.
	Suits []bool
	// Preferred holds, by item, how much it prefers to. That decides only among equal offers. It may be nil.
	Preferred []int64
	Cost      float64
	// Tier is the priority: an item goes to the highest tier that can take it.
	Tier int64
	// Limit is how many there are to be had.
	Limit int
	// Owned nodes are paid for. They are filled first, and cost nothing more.
	Owned bool
	// Has counts, by item, the replicas of the same workload that an owned node runs. It may be nil.
	Has []int
	// Size is how many its pool already has. Equal offers are kept equal in size.
	Size int
	// Zone is equal for nodes of one zone, and zero for those of none.
	Zone int
}

// preference is how much some pods prefer the offer.
func (o *Offer) preference(picks []pick) (weight int64) {
	if o.Preferred == nil {
		return 0
	}
	for _, p := range picks {
		weight += o.Preferred[p.item] * int64(p.count)
	}
	return weight
}

// Problem is what to place, and where.
type Problem struct {
	Items  []Item
	Offers []Offer
	Caps   []Cap
}

// Cap is a limit that several offers share.
type Cap struct {
	Left int64
	// Each is, by offer, how much of it one node takes. Offers beyond its end take none.
	Each []int64
}

func (c *Cap) of(offer int) int64 {
	if offer < len(c.Each) {
		return c.Each[offer]
	}
	return 0
}

// within reports whether a scale-up keeps to the caps.
func (p *Problem) within(toAdd []int) bool {
	return !slices.ContainsFunc(p.Caps, func(c Cap) bool {
		var used int64
		for o, n := range toAdd {
			used += c.of(o) * int64(n)
		}
		return used > max(0, c.Left)
	})
}

// Solution is a scale-up.
type Solution struct {
	// Add holds, by offer, how many to add.
	Add []int
	// Left holds, by item, how many pods have no capacity.
	Left []int
	// Placed holds, by owned offer and item, how many pods the packing puts there. [Refine] leaves it out.
	Placed map[int][]int
	Cost   float64
	// Staged says that it is knowingly too small, and counts on a second round.
	Staged bool
	// CutShort says that it leaves out pods which some offer takes, and that the search ran out of effort.
	CutShort bool

	bins []bin
}

// effort bounds the candidates that Solve weighs before it settles for its best
// packing so far. It is a count, not a time, so that results can be repeated.
const (
	effort  = 1_500_000
	maxRuns = 48
)

// Solve returns the cheapest scale-up that it finds. The same problem always
// gives the same one.
func Solve(p Problem) Solution { return solve(p, maxRuns) }

// solve packs greedily several times. Each run values a pod by what it turned
// out to cost in the runs before, so that awkward pods are placed earlier.
func solve(p Problem, runs int) Solution {
	s := newSolver(p)
	var best *packing
	for run := 0; run < runs; run++ {
		// One run in which the hardest pod leads is worth its cost whenever pods are left out.
		if s.work > effort && (run > 1 || best.complete()) {
			break
		}
		packed := s.run(strategy{seeded: run%2 == 1, squared: run%4 >= 2})
		if best == nil || packed.better(best) {
			best = packed
		}
		if !packed.complete() && len(p.Caps) > 0 {
			if thrifty := s.run(strategy{seeded: run%2 == 1, thrifty: true}); thrifty.better(best) {
				best = thrifty
			}
		}
		if best.complete() && best.cost == 0 || s.placeable <= 1 && run > 0 {
			break
		}
		s.revalue(packed)
	}
	s.balance(best)
	solution := Solution{Add: make([]int, len(p.Offers)), Left: best.left, Placed: map[int][]int{}, bins: best.bins}
	solution.CutShort = s.work > effort && !best.complete()
	for _, b := range best.bins {
		if o := &p.Offers[b.offer]; !o.Owned {
			solution.Add[b.offer] += b.copies
			solution.Cost += o.Cost * float64(b.copies)
			continue
		}
		if solution.Placed[b.offer] == nil {
			solution.Placed[b.offer] = make([]int, len(p.Items))
		}
		for _, pick := range b.picks {
			solution.Placed[b.offer][pick.item] += b.copies * pick.count
		}
	}
	return solution
}

// packing is the result of one run.
type packing struct {
	bins []bin
	left []int
	cost float64
	// missing counts the pods left out that some offer could have taken: by priority level, the highest first.
	missing []int
	nodes   int
}

func (a *packing) complete() bool {
	return !slices.ContainsFunc(a.missing, func(pods int) bool { return pods > 0 })
}

// bin is a number of nodes that are filled alike.
type bin struct {
	offer, copies int
	picks         []pick
	value         float64
}

type pick struct{ item, count int }

// epsilon absorbs rounding, so that equal costs compare as equal.
const epsilon = 1e-9

func (a *packing) better(b *packing) bool {
	switch {
	case !slices.Equal(a.missing, b.missing):
		return slices.Compare(a.missing, b.missing) < 0
	case math.Abs(a.cost-b.cost) > epsilon*max(a.cost, b.cost):
		return a.cost < b.cost
	}
	return a.nodes < b.nodes
}

type solver struct {
	Problem
	// dims is how many resources are in use.
	dims int
	// needs holds each item's.
	needs []amounts
	// takes says, by offer and item, whether an empty node holds one.
	takes [][]bool
	// worth is an item's fixed value, and value the one that the runs adjust.
	worth, value []float64
	// hardest lists the items: high priority, few choices and large ones first.
	hardest []int
	// level holds the place of each item's priority among the levels, of which 0 is the highest.
	level     []int
	levels    int
	placeable int
	work      int
	scratch   []int
	// jumbled is the queue, shuffled. It is nil until needed.
	jumbled []int
}

func newSolver(p Problem) *solver {
	n := len(p.Items)
	s := &solver{
		Problem: p, dims: 2, takes: make([][]bool, len(p.Offers)),
		worth: make([]float64, n), value: make([]float64, n), level: make([]int, n),
	}
	var priorities []int32
	s.needs = make([]amounts, n)
	for i, item := range p.Items {
		priorities = append(priorities, item.Priority)
		for d, need := range item.Need {
			if need > 0 {
				s.dims, s.needs[i][d] = max(s.dims, d+1), float64(need)
			}
		}
	}
	slices.Sort(priorities)
	priorities = slices.Compact(priorities)
	s.levels = len(priorities)

	choices := make([]int, n)
	for o := range p.Offers {
		offer := &p.Offers[o]
		s.takes[o] = make([]bool, n)
		for i := range p.Items {
			if offer.Limit <= 0 || !offer.Suits[i] || p.Items[i].Count == 0 || s.capacityFor(&offer.Free, i) == 0 {
				continue
			}
			s.takes[o][i] = true
			share := s.share(&offer.Free, i)
			if worth := weight(offer) * share; choices[i] == 0 || worth < s.worth[i] {
				// Large pods leave more waste behind than their share says.
				s.worth[i], s.value[i] = worth, worth*(1+share/2)
			}
			choices[i]++
		}
	}
	for i := range p.Items {
		lower, _ := slices.BinarySearch(priorities, p.Items[i].Priority)
		s.level[i] = s.levels - 1 - lower
		if choices[i] > 0 {
			s.hardest = append(s.hardest, i)
		}
	}
	s.placeable = len(s.hardest)
	slices.SortStableFunc(s.hardest, func(a, b int) int {
		return cmp.Or(cmp.Compare(p.Items[b].Priority, p.Items[a].Priority),
			cmp.Compare(choices[a], choices[b]), cmp.Compare(s.worth[b], s.worth[a]))
	})
	return s
}

// weight is an offer's cost, but never zero.
func weight(o *Offer) float64 { return max(o.Cost, 1e-6) }

// capacityFor returns how many of an item fit in free.
func (s *solver) capacityFor(free *Vector, item int) int {
	n := int64(math.MaxInt32)
	for d, need := range s.Items[item].Need[:s.dims] {
		if need > 0 {
			n = min(n, max(0, free[d])/need)
		}
	}
	return int(n)
}

// share is the largest part of any resource in free that one of an item takes.
func (s *solver) share(free *Vector, item int) float64 {
	share := 1e-6
	for d, need := range s.Items[item].Need[:s.dims] {
		if need > 0 {
			share = max(share, float64(need)/float64(free[d]))
		}
	}
	return share
}

// holds reports whether one node of an offer takes all of picks.
func (s *solver) holds(o int, picks []pick) bool {
	free := s.Offers[o].Free
	for _, p := range picks {
		if !s.takes[o][p.item] || s.capacityFor(&free, p.item) < p.count {
			return false
		}
		s.take(&free, p)
	}
	return true
}

func (s *solver) take(free *Vector, p pick) {
	for d, need := range s.Items[p.item].Need[:s.dims] {
		free[d] -= need * int64(p.count)
	}
}

// revalue moves each item's value toward its part of what its nodes cost.
func (s *solver) revalue(packed *packing) {
	paid := make([]float64, len(s.Items))
	for _, b := range packed.bins {
		for _, p := range b.picks {
			paid[p.item] += float64(b.copies*p.count) * s.value[p.item] * weight(&s.Offers[b.offer]) / b.value
		}
	}
	for _, i := range s.hardest {
		paid[i] += 2 * s.value[i] * float64(packed.left[i])
		s.value[i] = 0.7*s.value[i] + 0.3*min(paid[i]/float64(s.Items[i].Count), 3*s.value[i])
	}
}

// balance moves nodes between offers that are as good as each other: to those that their
// pods prefer, and otherwise so that their pools end up as equal in size as can be.
func (s *solver) balance(packed *packing) {
	size, spare := make([]int, len(s.Offers)), make([]int, len(s.Offers))
	for o, offer := range s.Offers {
		size[o], spare[o] = offer.Size, offer.Limit
	}
	added := make([]int, len(s.Offers))
	for _, b := range packed.bins {
		added[b.offer] += b.copies
		size[b.offer] += b.copies
		spare[b.offer] -= b.copies
	}
	for i, n := 0, len(packed.bins); i < n; i++ {
		from := packed.bins[i].offer
		var peers []int
		for o := range s.Offers {
			if o != from && alike(&s.Offers[from], &s.Offers[o]) && s.holds(o, packed.bins[i].picks) {
				peers = append(peers, o)
			}
		}
		// beats compares two offers as they would be with the node.
		beats := func(o, other int) bool {
			picks, otherSize := packed.bins[i].picks, size[other]
			if other == from {
				otherSize--
			}
			return cmp.Or(cmp.Compare(s.Offers[other].preference(picks), s.Offers[o].preference(picks)), size[o]-otherSize) < 0
		}
		for packed.bins[i].copies > 0 {
			to := from
			for _, o := range peers {
				if spare[o] > 0 && beats(o, to) && s.mayMove(added, from, o) {
					to = o
				}
			}
			if to == from {
				break
			}
			packed.bins[i].copies--
			added[from], added[to] = added[from]-1, added[to]+1
			packed.bins = append(packed.bins, bin{offer: to, copies: 1, picks: packed.bins[i].picks})
			size[from], spare[from], size[to], spare[to] = size[from]-1, spare[from]+1, size[to]+1, spare[to]-1
		}
	}
}

func (s *solver) mayMove(added []int, from, to int) bool {
	if len(s.Caps) == 0 {
		return true
	}
	moved := slices.Clone(added)
	moved[from], moved[to] = moved[from]-1, moved[to]+1
	return s.within(moved)
}

// alike allows for the few pages of memory by which equal machines differ.
func alike(a, b *Offer) bool {
	return !a.Owned && !b.Owned && a.Tier == b.Tier && math.Abs(a.Cost-b.Cost) <= 0.005*max(a.Cost, b.Cost)
}
