package plan

import (
	"cmp"
	"math"
	"slices"

	"sluice.dev/sluice/internal/fit"
	"sluice.dev/sluice/internal/snapshot"
)

// The search for a swap runs in every calm pass, so its work is bounded.
const (
	// maxSwapped is the most nodes that one swap takes away.
	maxSwapped = 8
	// The most wasteful nodes are tried alone, and the worst of those in pairs.
	swapSingles, swapPairs = 32, 6
	// swapRooms is how many nodes in service may take a swap's pods.
	swapRooms = 64
)

// swap is nodes, and a cheaper set that takes their pods.
type swap struct {
	nodes  []*node
	buy    map[*pool]int
	saving float64
}

// swapSearch is a search among the pools in, or out of, mode Observe.
type swapSearch struct {
	*planner
	candidates []*node
	sellers    []*pool
	allowed    allowances
}

func (p *planner) searchSwaps(observed bool) *swapSearch {
	allowed := p.newAllowances()
	// A saving by the hour does not justify a month's bill.
	sellers := slices.DeleteFunc(p.sellers(observed), (*pool).billedMonthly)
	return &swapSearch{planner: p, candidates: p.swappable(observed, allowed), sellers: sellers, allowed: allowed}
}

// best returns the swap that saves most among those that it tries, or nil.
func (p *swapSearch) best() (best *swap) {
	candidates := p.candidates
	// A node wastes what it costs beyond the best price for the room that its pods use.
	rate := math.Inf(1)
	for _, pl := range p.pools {
		if pl.template != nil {
			rate = min(rate, pl.cost/sizeOf(&pl.template.Allocatable))
		}
	}
	waste := make(map[*node]float64, len(candidates))
	for _, n := range candidates {
		waste[n] = n.pool.cost - rate*sizeOf(&n.Requested)
	}
	slices.SortStableFunc(candidates, func(a, b *node) int { return cmp.Compare(waste[b], waste[a]) })

	for _, nodes := range setsOf(candidates) {
		var floor float64
		if best != nil {
			floor = best.saving * (1 + 1e-9)
		}
		best = cmp.Or(p.swapOf(nodes, floor), best)
	}
	return best
}

// setsOf lists sets of the first nodes, small ones first so that they win a tie.
func setsOf(nodes []*node) (sets [][]*node) {
	byPool := map[*pool][]*node{}
	for i, n := range nodes {
		if i < swapSingles {
			sets = append(sets, []*node{n})
		}
		if i < swapPairs {
			for _, other := range nodes[:i] {
				sets = append(sets, []*node{other, n})
			}
		}
		// Nodes of one pool waste the same resource, and those of several may complete each other.
		if same := byPool[n.pool]; len(same) < maxSwapped && i < 2*swapSingles {
			byPool[n.pool] = append(same, n)
			if len(same) > 1 || len(same) == 1 && i >= swapPairs {
				sets = append(sets, byPool[n.pool])
			}
		}
		if i > 1 && i < maxSwapped && len(byPool) > 1 {
			sets = append(sets, nodes[:i+1])
		}
	}
	slices.SortStableFunc(sets, func(a, b []*node) int { return len(a) - len(b) })
	return sets
}

// swapOf returns a swap of these nodes that saves over floor, and at least what their pools ask for, or nil.
func (p *swapSearch) swapOf(nodes []*node, floor float64) *swap {
	var cost, share float64
	tally := newRemovalTally()
	for _, n := range nodes {
		if !tally.allows(n) {
			return nil
		}
		tally.add(n)
		cost, share = cost+n.pool.cost, max(share, n.pool.minSaving)
	}
	below := cost - max(floor, share*cost*(1-1e-9))
	if below <= 0 {
		return nil
	}
	o, ok := p.purchaseFor(nodes, below)
	if !ok {
		return nil
	}
	// The drains will be judged pod by pod, and must pass that now.
	defer p.sim.Rollback(p.sim.Checkpoint())
	refuges := slices.Clone(p.refuges)
	for _, pl := range p.sellers {
		for range o.buy[pl] {
			refuges = append(refuges, p.addNode(pl))
		}
	}
	if p.vacate(nodes, refuges) != nil {
		return nil
	}
	return &swap{nodes: nodes, buy: o.buy, saving: cost - o.cost}
}

// purchaseFor finds what must be bought, for less than below, so that the nodes can go.
func (p *swapSearch) purchaseFor(nodes []*node, below float64) (order, bool) {
	defer p.sim.Rollback(p.sim.Checkpoint())
	t := trial{below: below, evictions: p.evictionOrder(nodes, p.allowed)}
	for _, n := range nodes {
		p.sim.Remove(n.sim)
	}
	batches := p.classify(t.evictions)
	if slices.ContainsFunc(batches, func(b *batch) bool { return b.probe.Blocked() != nil }) {
		return order{}, false
	}
	for i := 0; i < len(p.refuges) && len(t.rooms) < swapRooms; i++ {
		if n := p.refuges[i]; takesSome(n, batches) {
			t.rooms = append(t.rooms, room{n, p.poolOf(n)})
		}
	}
	o := p.attempt(batches, p.sellers, t)
	return o, len(o.left) == 0 && o.cost < below
}

func takesSome(n *fit.Node, batches []*batch) bool {
	return slices.ContainsFunc(batches, func(b *batch) bool { return b.probe.Fits(n) })
}

// queueOfEvictions returns the batches' indexes in the order in which their pods are evicted.
func queueOfEvictions(batches []*batch, evictions []*snapshot.Pod) (queue []int) {
	at := map[*snapshot.Pod]int{}
	for i, b := range batches {
		for _, pod := range b.pods {
			at[pod] = i
		}
	}
	for _, pod := range evictions {
		if i, ok := at[pod]; ok {
			queue = append(queue, i)
		}
	}
	return queue
}
