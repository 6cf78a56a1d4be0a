package pack

import (
	"cmp"
	"math"
	"slices"
)

// strategy is one way to pack greedily.
type strategy struct {
	// seeded starts each node with the hardest pod that is left, rather than take
	// whichever node can be filled best.
	seeded bool
	// squared weighs a pod mostly by the resource it strains most.
	squared bool
	// thrifty spends the caps sparingly, whatever that costs.
	thrifty bool
}

// Once its effort is spent, a run weighs so many offers for each node, and fills it from so many shapes.
const hurriedOffers, hurriedItems = 6, 128

// run is the state of one greedy packing.
type run struct {
	*solver
	strategy
	packing
	// spare is how many of each offer are still to be had, and tier the best
	// that is still open to each item.
	spare []int
	tier  []int64
	// onOffer is how many offers were available when the tiers were last worked out.
	onOffer int
	// caps is what is left of each.
	caps []int64
}

func (s *solver) run(how strategy) *packing {
	r := &run{solver: s, strategy: how, spare: make([]int, len(s.Offers)), tier: make([]int64, len(s.Items))}
	for _, item := range s.Items {
		r.left = append(r.left, item.Count)
	}
	for _, c := range s.Caps {
		r.caps = append(r.caps, c.Left)
	}
	for _, owned := range []bool{true, false} {
		for o := range s.Offers {
			r.spare[o] = 0
			if s.Offers[o].Owned == owned {
				r.spare[o] = s.Offers[o].Limit
			}
		}
		r.retier()
		if how.seeded {
			r.packHardestFirst()
		} else {
			r.packBestFirst()
		}
	}
	r.trim()
	for _, b := range r.bins {
		if !s.Offers[b.offer].Owned {
			r.cost += s.Offers[b.offer].Cost * float64(b.copies)
			r.nodes += b.copies
		}
	}
	r.missing = make([]int, s.levels)
	for _, i := range s.hardest {
		r.missing[s.level[i]] += r.left[i]
	}
	return &r.packing
}

// available is how many more nodes of an offer may be had.
func (r *run) available(o int) int {
	n := int64(r.spare[o])
	for i, left := range r.caps {
		if each := r.Caps[i].of(o); each > 0 {
			n = min(n, max(0, left)/each)
		}
	}
	return int(n)
}

// use takes n nodes of an offer, or with a negative n gives them back.
func (r *run) use(o, n int) {
	r.spare[o] -= n
	for i := range r.caps {
		r.caps[i] -= r.Caps[i].of(o) * int64(n)
	}
}

func (r *run) retier() {
	for i := range r.tier {
		r.tier[i] = math.MinInt64
	}
	r.onOffer = r.countAvailable()
	for o := range r.Offers {
		if r.available(o) <= 0 {
			continue
		}
		for i := range r.tier {
			if r.takes[o][i] {
				r.tier[i] = max(r.tier[i], r.Offers[o].Tier)
			}
		}
	}
}

func (r *run) countAvailable() (offers int) {
	for o := range r.Offers {
		if r.available(o) > 0 {
			offers++
		}
	}
	return offers
}

func (r *run) open(o, item int) bool {
	return r.left[item] > 0 && r.takes[o][item] && r.Offers[o].Tier >= r.tier[item]
}

func (r *run) yield(b *bin) float64 {
	if !r.thrifty || r.Offers[b.offer].Owned {
		return b.value / weight(&r.Offers[b.offer])
	}
	strain := epsilon
	for _, c := range r.Caps {
		strain = max(strain, float64(c.of(b.offer))/float64(max(1, c.Left)))
	}
	return b.value / strain
}

// beats prefers the higher tier, then more value for the money, then the smaller pool.
func (r *run) beats(a, b *bin) bool {
	x, y := &r.Offers[a.offer], &r.Offers[b.offer]
	if x.Tier != y.Tier {
		return x.Tier > y.Tier
	}
	if ya, yb := r.yield(a), r.yield(b); math.Abs(ya-yb) > epsilon*ya {
		return ya > yb
	}
	return x.Size < y.Size
}

// packBestFirst keeps a filled node of each offer, and fills it anew only when
// it is the best and its pods have run out: yields only fall as pods are placed.
func (r *run) packBestFirst() {
	filled := make([]*bin, len(r.Offers))
	refill := func() {
		for o := range filled {
			filled[o] = r.fill(o, -1)
		}
	}
	refill()
	// fresh are the nodes that were filled anew since the last was taken.
	var fresh []*bin
	for {
		best := r.bestOf(filled)
		if r.hurried() && len(fresh) >= hurriedOffers {
			best = cmp.Or(r.bestOf(fresh), best)
		}
		if best == nil {
			return
		}
		if r.copies(best) == 0 {
			filled[best.offer] = r.fill(best.offer, -1)
			fresh = append(fresh, filled[best.offer])
			continue
		}
		fresh = fresh[:0]
		if r.commit(best) {
			refill()
		}
	}
}

func (r *run) hurried() bool { return r.work > effort }

// bestOf passes over those that are nil.
func (r *run) bestOf(bins []*bin) (best *bin) {
	for _, b := range bins {
		if b != nil && (best == nil || r.beats(b, best)) {
			best = b
		}
	}
	return best
}

func (r *run) packHardestFirst() {
	// last holds the node that each offer gave when it was last tried.
	last := make([]*bin, len(r.Offers))
	for _, item := range r.hardest {
		for r.left[item] > 0 {
			var filled []*bin
			for _, o := range r.offersFor(item, last) {
				last[o] = r.fill(o, item)
				filled = append(filled, last[o])
			}
			if len(filled) == 0 {
				break
			}
			r.commit(r.bestOf(filled))
		}
	}
}

// offersFor returns those that could take an item. In a hurry, that is the untried and the few that last did best.
func (r *run) offersFor(item int, last []*bin) (offers []int) {
	var tried []*bin
	for o := range r.Offers {
		switch {
		case !r.open(o, item) || r.available(o) <= 0:
		case r.hurried() && last[o] != nil:
			tried = append(tried, last[o])
		default:
			offers = append(offers, o)
		}
	}
	for range min(hurriedOffers, len(tried)) {
		best := r.bestOf(tried)
		tried[slices.Index(tried, best)] = nil
		offers = append(offers, best.offer)
	}
	return offers
}

func (r *run) copies(b *bin) int {
	n := r.available(b.offer)
	for _, p := range b.picks {
		n = min(n, r.left[p.item]/p.count)
	}
	return n
}

// commit takes as many copies of a filled node as there are pods for. It reports
// whether that has opened a lower tier to some pods.
func (r *run) commit(b *bin) bool {
	taken := *b
	taken.copies = r.copies(b)
	for _, p := range b.picks {
		r.left[p.item] -= p.count * taken.copies
	}
	r.bins = append(r.bins, taken)
	r.use(b.offer, taken.copies)
	if r.Offers[b.offer].Owned || r.countAvailable() == r.onOffer {
		return false
	}
	before := slices.Clone(r.tier)
	r.retier()
	return !r.hurried() || !slices.EqualFunc(before, r.tier, func(was, is int64) bool { return is == was || is == math.MinInt64 })
}

// fill returns one node of an offer, filled with the pods that give most value
// for the capacity that is left at each step. It starts with seed, unless that is -1.
func (r *run) fill(o, seed int) *bin {
	if r.available(o) <= 0 || seed >= 0 && !r.open(o, seed) {
		return nil
	}
	candidates := r.scratch[:0]
	for _, i := range r.hardest {
		if r.open(o, i) {
			candidates = append(candidates, i)
		}
	}
	r.scratch = candidates
	if r.hurried() {
		candidates = thinned(candidates, seed)
	}
	b, free := &bin{offer: o}, r.Offers[o].Free
	for {
		var item, count int
		if seed >= 0 {
			item, count, seed = seed, 1, -1
		} else {
			item, candidates = r.choose(&free, candidates)
			if item < 0 {
				break
			}
			count = max(1, r.capacityFor(&free, item)/4) // small pods go in handfuls
		}
		at := slices.IndexFunc(b.picks, func(p pick) bool { return p.item == item })
		if at < 0 {
			at, b.picks = len(b.picks), append(b.picks, pick{item: item})
		}
		count = min(count, r.left[item]-b.picks[at].count)
		b.picks[at].count += count
		b.value += r.value[item] * float64(count)
		r.take(&free, pick{item, count})
		if b.picks[at].count == r.left[item] {
			candidates = slices.DeleteFunc(candidates, func(i int) bool { return i == item })
		}
	}
	if len(b.picks) == 0 {
		return nil
	}
	return b
}

// thinned keeps an even sample of many candidates, with the seed.
func thinned(candidates []int, seed int) []int {
	step := 1 + len(candidates)/hurriedItems
	kept := candidates[:0]
	for at, item := range candidates {
		if at%step == 0 || item == seed {
			kept = append(kept, item)
		}
	}
	return kept
}

// choose returns the best candidate for free, or -1, and those that still fit.
func (r *run) choose(free *Vector, candidates []int) (best int, fitting []int) {
	var capacity, scale amounts
	for d := range r.dims {
		capacity[d], scale[d] = float64(max(0, free[d])), 1/float64(max(1, free[d]))
	}
	r.work += len(candidates)
	best = -1
	var bestScore float64
	kept, squared, values, needs, rare := 0, r.squared, r.value, r.needs, r.dims > commonDims
	for _, i := range candidates {
		need := &needs[i]
		if need[0] > capacity[0] || need[1] > capacity[1] || need[2] > capacity[2] ||
			need[3] > capacity[3] || rare && !fitsRare(need, &capacity) {
			continue
		}
		a, b, c, d, value := need[0]*scale[0], need[1]*scale[1], need[2]*scale[2], need[3]*scale[3], values[i]
		if squared {
			a, b, c, d, value = a*a, b*b, c*c, d*d, value*value
		}
		strain := a + b + c + d
		if rare {
			strain = r.addRare(strain, need, &scale)
		}
		candidates[kept] = i
		kept++
		if best < 0 || value > bestScore*strain {
			best, bestScore = i, value/strain
		}
	}
	return best, candidates[:kept]
}

// commonDims is how many resources choose spells out: most problems have no more, and most of Solve's time is spent there.
const commonDims = 4

func fitsRare(need, capacity *amounts) bool {
	for d := commonDims; d < Dims; d++ {
		if need[d] > capacity[d] {
			return false
		}
	}
	return true
}

func (r *run) addRare(strain float64, need, scale *amounts) float64 {
	for d := commonDims; d < r.dims; d++ {
		part := need[d] * scale[d]
		if r.squared {
			part *= part
		}
		strain += part
	}
	return strain
}

// tail is how many of the last nodes trim tries to merge.
const tail = 8

// trim mends the end of a greedy packing, where nodes are only part full: it
// swaps nodes for cheaper ones that hold the same, and pairs for a single one.
func (r *run) trim() {
	for i := range r.bins {
		if b := &r.bins[i]; !r.Offers[b.offer].Owned {
			r.use(b.offer, -b.copies)
			if o := r.cheapest(b.picks, b.offer, r.Offers[b.offer].Cost, b.copies); o >= 0 {
				b.offer = o
			}
			r.use(b.offer, b.copies)
		}
	}
	for merged := true; merged; {
		merged = false
		for i := len(r.bins) - 1; i >= max(0, len(r.bins)-tail) && !merged; i-- {
			for j := i; j >= max(0, len(r.bins)-tail) && !merged; j-- {
				merged = r.merge(i, j)
			}
		}
	}
}

// merge replaces one node of each of two bins by a single cheaper one, if there is one.
func (r *run) merge(i, j int) bool {
	a, b := &r.bins[i], &r.bins[j]
	x, y := &r.Offers[a.offer], &r.Offers[b.offer]
	if x.Owned || y.Owned || x.Tier != y.Tier || i == j && a.copies < 2 {
		return false
	}
	picks := slices.Concat(a.picks, b.picks)
	r.use(a.offer, -1)
	r.use(b.offer, -1)
	o := r.cheapest(picks, a.offer, x.Cost+y.Cost, 1)
	if o < 0 {
		r.use(a.offer, 1)
		r.use(b.offer, 1)
		return false
	}
	r.use(o, 1)
	a.copies--
	b.copies--
	r.bins = append(r.bins, bin{offer: o, copies: 1, picks: picks, value: a.value + b.value})
	r.bins = slices.DeleteFunc(r.bins, func(b bin) bool { return b.copies == 0 })
	return true
}

// cheapest returns the offer in the tier of like that holds picks for less than cost, or -1.
func (r *run) cheapest(picks []pick, like int, cost float64, copies int) int {
	best := -1
	for o := range r.Offers {
		offer := &r.Offers[o]
		if offer.Cost < cost*(1-epsilon) && r.available(o) >= copies &&
			offer.Tier == r.Offers[like].Tier && r.holds(o, picks) {
			best, cost = o, offer.Cost
		}
	}
	return best
}
