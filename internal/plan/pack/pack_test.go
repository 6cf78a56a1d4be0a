package pack

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func need(milli, mebi int64) Vector { return Vector{milli, mebi << 20, 0, 1} }

// flavor is priced at 0.02 a core and 0.004 a GiB, and reserves 160m and 1.5 GiB.
func flavor(cores, gibi int64) Offer {
	free := Vector{cores*1000 - 160, gibi<<30 - 3<<29, 0, 110}
	return Offer{Capacity: free, Free: free, Cost: 0.02*float64(cores) + 0.004*float64(gibi), Limit: 10000, Zone: 1}
}

func problem(items []Item, offers ...Offer) Problem {
	for o := range offers {
		if offers[o].Suits == nil {
			offers[o].Suits = slices.Repeat([]bool{true}, len(items))
		}
	}
	return Problem{Items: items, Offers: offers}
}

func mixed() Problem {
	return problem([]Item{
		{Need: need(100, 128), Count: 60}, {Need: need(250, 1024), Count: 60}, {Need: need(500, 6144), Count: 60},
		{Need: need(1000, 1024), Count: 60}, {Need: need(2000, 4096), Count: 60},
	}, flavor(2, 8), flavor(8, 16), flavor(8, 64))
}

// optimum is the exact cheapest scale-up, by trying every filling of every node.
func optimum(p Problem) float64 {
	memo := map[[4]int]float64{{}: 0}
	var best func(left [4]int) float64
	best = func(left [4]int) float64 {
		if cost, ok := memo[left]; ok {
			return cost
		}
		cost := math.Inf(1)
		var fill func(o *Offer, item int, free Vector, rest [4]int)
		fill = func(o *Offer, item int, free Vector, rest [4]int) {
			if item == len(p.Items) {
				if rest != left {
					cost = min(cost, o.Cost+best(rest))
				}
				return
			}
			for rest[item] >= 0 && slices.Min(free[:]) >= 0 {
				fill(o, item+1, free, rest)
				rest[item]--
				for d := range free {
					free[d] -= p.Items[item].Need[d]
				}
			}
		}
		for o := range p.Offers {
			fill(&p.Offers[o], 0, p.Offers[o].Free, left)
		}
		memo[left] = cost
		return cost
	}
	var all [4]int
	for i, item := range p.Items {
		all[i] = item.Count
	}
	return best(all)
}

func randomProblem(r *rand.Rand) Problem {
	flavors := []Offer{flavor(2, 8), flavor(4, 8), flavor(4, 16), flavor(4, 32), flavor(8, 16), flavor(8, 32), flavor(16, 32)}
	r.Shuffle(len(flavors), func(i, j int) { flavors[i], flavors[j] = flavors[j], flavors[i] })
	offers := append(flavors[:1+r.IntN(3)], flavor(8, 64))
	for o := range offers {
		offers[o].Cost *= 0.85 + 0.3*r.Float64()
	}
	items := make([]Item, 1+r.IntN(4))
	for i := range items {
		items[i] = Item{Need: need(250*(1+r.Int64N(14)), 512*(1+r.Int64N(24))), Count: 1 + r.IntN(24/len(items)+2)}
	}
	return problem(items, offers...)
}

func inOrder(p Problem) (queue []int) {
	for i, item := range p.Items {
		queue = append(queue, slices.Repeat([]int{i}, item.Count)...)
	}
	return queue
}

func TestFirstScaleUpIsNearTheExactOptimum(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	const cases = 400
	var worst, sum float64
	for i := range cases {
		p := randomProblem(r)
		packed, best := Solve(p), optimum(p)
		refined := Refine(p, packed, inOrder(p), Whole)
		if slices.Max(packed.Left) > 0 || refined.Cost < best*(1-epsilon) || packed.Cost < best*(1-epsilon) {
			t.Fatalf("case %d: %+v, then %+v, cannot place all pods: the optimum is %.3f", i, packed, refined, best)
		}
		if refined.Cost > 1.15*best {
			t.Errorf("case %d: packed %.3f, refined %.3f, optimum %.3f\n%+v", i, packed.Cost, refined.Cost, best, p.Items)
		}
		worst, sum = max(worst, refined.Cost/best), sum+refined.Cost/best
	}
	t.Logf("%d cases: mean %.3f and worst %.3f times the optimum", cases, sum/cases, worst)
}

func TestMixedWorkloadIsForecastWithinItsTarget(t *testing.T) {
	p := mixed()
	packed := Solve(p)
	if slices.Max(packed.Left) > 0 || packed.Cost > 8.45 {
		t.Errorf("packed %+v; 21 of 8/16 and 9 of 8/64 would do, for 8.45", packed)
	}
	small := inOrder(p)
	large, shuffled := slices.Clone(small), slices.Clone(small)
	slices.Reverse(large)
	rand.New(rand.NewPCG(1, 1)).Shuffle(len(shuffled), func(i, j int) { shuffled[i], shuffled[j] = shuffled[j], shuffled[i] })
	for name, queue := range map[string][]int{"smallest first": small, "largest first": large, "shuffled": shuffled} {
		first := Refine(p, packed, queue, Staged)
		r := &refiner{solver: newSolver(p), packed: packed, queue: queue, tolls: map[string]float64{}}
		r.prepare()
		left := r.play(first.Add, queue, futures[0]).left
		if total := first.Cost + r.toll(left); first.Cost > 1.15*8.45 || total > 10.5 {
			t.Errorf("%s: first %+v leaves %v, for %.2f in all", name, first, left, total)
		}
	}
}

func TestEveryPackingHoldsItsPods(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 3))
	for i := range 200 {
		p := mixed()
		if i > 0 {
			p = randomProblem(r)
			p.Offers[0].Limit, p.Offers[0].Tier, p.Offers[0].Suits[0] = r.IntN(4), r.Int64N(2), r.IntN(2) == 0
		}
		s := newSolver(p)
		for run := range maxRuns {
			packed := s.run(strategy{seeded: run%2 == 1, squared: run%4 >= 2})
			s.revalue(packed)
			s.balance(packed)
			placed, used := slices.Clone(packed.left), make([]int, len(p.Offers))
			for _, b := range packed.bins {
				free := p.Offers[b.offer].Free
				for _, pick := range b.picks {
					placed[pick.item] += pick.count * b.copies
					for d := range free {
						free[d] -= int64(pick.count) * p.Items[pick.item].Need[d]
					}
					if slices.Min(free[:]) < 0 || !p.Offers[b.offer].Suits[pick.item] {
						t.Fatalf("case %d, run %d: offer %d cannot hold %v", i, run, b.offer, b.picks)
					}
				}
				used[b.offer] += b.copies
				if used[b.offer] > p.Offers[b.offer].Limit {
					t.Fatalf("case %d, run %d: offer %d is over its limit", i, run, b.offer)
				}
			}
			if !slices.EqualFunc(placed, p.Items, func(n int, item Item) bool { return n == item.Count }) {
				t.Fatalf("case %d, run %d: accounts for %v of %+v", i, run, placed, p.Items)
			}
		}
	}
}

func TestFinalRoundLeavesNoPodOut(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	for i := range 200 {
		p := randomProblem(r)
		queue, s := inOrder(p), newSolver(p)
		toAdd := Refine(p, Solve(p), queue, Final).Add
		for _, f := range futures {
			if left := s.play(toAdd, queue, f).left; slices.Max(left) > 0 {
				t.Errorf("case %d: %v leaves %v in the future %+v", i, toAdd, left, f)
			}
		}
	}
}

func TestChoices(t *testing.T) {
	edit := func(o Offer, f func(*Offer)) Offer { f(&o); return o }
	pods := func(n int) Item { return Item{Need: need(3000, 1024), Count: n} }
	for name, tc := range map[string]struct {
		p           Problem
		toAdd, left []int
	}{
		"the higher tier wins at any price, up to its limit": {
			problem([]Item{pods(5)}, flavor(4, 8), edit(flavor(4, 32), func(o *Offer) {
				o.Tier = 1
				o.Limit = 2
			})), []int{3, 2}, []int{0},
		},
		"owned nodes are filled first": {
			problem([]Item{pods(5)}, flavor(4, 8), edit(flavor(8, 64), func(o *Offer) {
				o.Owned = true
				o.Limit = 2
			})), []int{1, 0}, []int{0},
		},
		"equal pools end up equal": {
			problem([]Item{pods(7)}, edit(flavor(4, 8), func(o *Offer) { o.Size = 2 }), flavor(4, 8), flavor(4, 8)),
			[]int{1, 3, 3}, []int{0},
		},
		"a scarce pool goes to the pods that have no other": {
			problem([]Item{pods(2), pods(2)}, edit(flavor(4, 8), func(o *Offer) { o.Limit = 2 }),
				edit(flavor(4, 32), func(o *Offer) { o.Suits = []bool{true, false} })),
			[]int{2, 2}, []int{0, 0},
		},
		"low priority is left out": {
			problem([]Item{
				pods(2), {Need: need(2500, 1024), Count: 2, Priority: 5},
			}, edit(flavor(4, 8), func(o *Offer) { o.Limit = 3 })), []int{3}, []int{1, 0},
		},
		"a pod too large for any node adds none": {
			problem([]Item{{Need: need(9000, 1), Count: 1}}, flavor(8, 64)), []int{0}, []int{1},
		},
		"a free pool is still filled": {
			problem([]Item{pods(4)}, edit(flavor(8, 64), func(o *Offer) { o.Cost = 0 })), []int{2}, []int{0},
		},
	} {
		if got := Solve(tc.p); !slices.Equal(got.Add, tc.toAdd) || !slices.Equal(got.Left, tc.left) {
			t.Errorf("%s: got %+v, want %v leaving %v", name, got, tc.toAdd, tc.left)
		}
	}
}

func TestNoRoundPassesALimitOrACap(t *testing.T) {
	r := rand.New(rand.NewPCG(5, 5))
	for i := range 300 {
		p := randomProblem(r)
		nodes, cores := Cap{Left: 1 + r.Int64N(14)}, Cap{Left: 4000 + r.Int64N(80000)}
		for o := range p.Offers {
			p.Offers[o].Limit = 1 + r.IntN(12)
			nodes.Each, cores.Each = append(nodes.Each, r.Int64N(2)), append(cores.Each, p.Offers[o].Capacity[0])
		}
		p.Caps = []Cap{nodes, cores}
		for _, round := range []Round{Whole, Staged, Final} {
			toAdd := Refine(p, Solve(p), inOrder(p), round).Add
			for _, c := range p.Caps {
				for o, n := range toAdd {
					c.Left -= c.Each[o] * int64(n)
					if c.Left < 0 || n > p.Offers[o].Limit {
						t.Fatalf("case %d, round %d: %v passes a bound of %+v", i, round, toAdd, p)
					}
				}
			}
		}
	}
}

func TestAnyNumberOfPriorityLevelsAreToldApart(t *testing.T) {
	// The one node takes the pod of the highest priority, or the two of the next. The rest fit nowhere.
	for _, levels := range []int32{2, 40, 41, 500} {
		items := []Item{
			{Need: need(3000, 128), Count: 1, Priority: levels},
			{Need: need(1500, 128), Count: 2, Priority: levels - 1},
		}
		for priority := range levels - 1 {
			items = append(items, Item{Need: need(64000, 128), Count: 1, Priority: priority})
		}
		only := flavor(4, 16)
		only.Limit = 1
		if left := Solve(problem(items, only)).Left[:2]; !slices.Equal(left, []int{0, 2}) {
			t.Errorf("with %d levels, left %v of the two highest, want [0 2]", levels, left)
		}
	}
}
