package pack

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

// Round says what a scale-up may leave to a later one.
type Round int

// The kinds of round.
const (
	// Whole adds capacity for every pod, though the scheduler may waste some of it.
	Whole Round = iota
	// Staged may leave some pods to the next round, if there will be one in any
	// case. It needs the true order of the scheduler's queue.
	Staged
	// Second is for the pods that a first round has left. It may leave a few of them to a third.
	Second
	// Final adds enough that the scheduler leaves no pod out.
	Final
)

const (
	// premium bounds a first scale-up, relative to the best packing.
	premium = 1.08
	// delayCost is what leaving every pod to a further round would be worth, and
	// roundCost what it is worth to need one at all, both as parts of the price.
	delayCost, roundCost = 0.3, 0.02
	// mixedCost is how much dearer than their best packing the pods of a further round come, if no two are alike.
	mixedCost = 0.4
	// idleCost is the surcharge on a node that may get no pod, as a multiple of its price.
	idleCost = 0.5
	// maxDeferred is the share of pods that a staged scale-up may leave out, and
	// stagingGain what it must save to do so.
	maxDeferred, stagingGain = 0.5, 0.03
	// maxTopUps bounds the tries at making a last round large enough.
	maxTopUps = 12
	// refineEffort bounds the pod-and-node pairs that Refine scores. A problem for
	// which that allows fewer than minForecasts is left as it is.
	refineEffort, minForecasts = 8_000_000, 24
)

// Refine adjusts a complete solution to how the scheduler will fill its nodes.
// queue lists the pods, as items, in the order that the scheduler will try them.
// The scheduler follows no packing, so a tight one leaves pods over; what is
// minimized here is the price of this scale-up plus that of the one for those pods.
func Refine(p Problem, packed Solution, queue []int, round Round) Solution {
	r := &refiner{
		solver: newSolver(p), packed: packed, queue: queue, round: round, limit: refineEffort,
		seen: map[string]*forecast{}, tolls: map[string]float64{},
	}
	if !r.prepare() {
		return packed
	}
	switch round {
	case Final:
		return r.final()
	case Second:
		return r.second()
	default:
		return r.first()
	}
}

// first has a second round to mend it, and gains nothing from more futures than the two extremes.
func (r *refiner) first() Solution {
	r.futures = likely[:2]
	stages := r.round == Staged && r.within(doubled(r.packed.Add))
	if stages {
		r.limit = refineEffort / 3
	}
	whole := r.climb(r.packed.Add, false)
	best := whole
	if stages && whole.deferred > 0 {
		r.limit = refineEffort
		for _, start := range r.firstStages() {
			staged := r.climb(start.toAdd, true)
			if staged.score < min(best.score, whole.score*(1-stagingGain)) {
				best = staged
			}
		}
	}
	return Solution{Add: best.toAdd, Left: r.packed.Left, Cost: best.cost, Staged: best != whole}
}

// second does not pay for the worst future, as a last round must, where a small third round is likely to cost much less.
func (r *refiner) second() Solution {
	r.futures = likely[:min(len(likely), r.affordable())]
	best := r.climb(r.packed.Add, false)
	for _, toAdd := range r.ofOneKind() {
		if r.work < r.limit && r.within(toAdd) && r.forecast(toAdd).score < best.score {
			best = r.climb(toAdd, false)
		}
	}
	return Solution{Add: best.toAdd, Left: r.packed.Left, Cost: best.cost}
}

// affordable is how many futures there is time to play for each scale-up that is tried.
func (r *refiner) affordable() int {
	return max(2, 2*refineEffort/(minForecasts*pairs(r.Problem, r.packed)))
}

// firstStages returns scale-ups that are too small on purpose, the most promising first: those for the head of the queue,
// and each of these without one of its pools. A pool that comes later cannot be filled with the pods that suit another.
func (r *refiner) firstStages() (starts []*forecast) {
	try := func(toAdd []int) {
		if r.work > r.limit || slices.Max(toAdd) == 0 {
			return
		}
		if f := r.forecast(toAdd); r.allowed(f, true) && !slices.Contains(starts, f) {
			starts = append(starts, f)
		}
	}
	for _, share := range []float64{1, 0.85, 0.7, 0.55} {
		head := r.forHead(share)
		try(head)
		for _, o := range r.choices {
			if head[o] > 0 {
				without := slices.Clone(head)
				without[o] = 0
				try(without)
			}
		}
	}
	slices.SortStableFunc(starts, func(a, b *forecast) int { return cmp.Compare(a.score, b.score) })
	return starts[:min(len(starts), 3)]
}

func doubled(toAdd []int) []int {
	twice := make([]int, len(toAdd))
	for o, n := range toAdd {
		twice[o] = 2 * n
	}
	return twice
}

// final returns the cheapest scale-up that leaves no pod out in any future that
// there is time to play, or the packing if the limits allow none.
func (r *refiner) final() Solution {
	r.futures = futures[:min(len(futures), r.affordable())]
	solution, score := r.packed, math.Inf(1)
	for i, start := range append([][]int{r.packed.Add}, r.ofOneKind()...) {
		if i > 0 && r.work > refineEffort {
			break
		}
		if toAdd := r.topUp(start); toAdd != nil && r.within(toAdd) {
			if f := r.climb(toAdd, false); f.score < score*(1-1e-4) {
				solution, score = Solution{Add: f.toAdd, Left: r.packed.Left, Cost: f.cost}, f.score
			}
		}
	}
	return solution
}

// topUp adds nodes for the pods that a future leaves out, until none does. It
// returns nil if that fails.
func (r *refiner) topUp(toAdd []int) []int {
	toAdd = slices.Clone(toAdd)
	for range maxTopUps {
		f := r.forecast(slices.Clone(toAdd))
		if f.deferred == 0 {
			return toAdd
		}
		offers := slices.Clone(r.Offers)
		for o := range offers {
			offers[o].Limit, offers[o].Size = offers[o].Limit-toAdd[o], offers[o].Size+toAdd[o]
			if !slices.Contains(r.choices, o) {
				offers[o].Limit = 0
			}
		}
		more := solve(r.with(f.left, offers), 2)
		if slices.Max(more.Left) > 0 {
			break
		}
		for o, n := range more.Add {
			toAdd[o] += n
		}
	}
	return nil
}

// WorthRefining reports whether Refine might change a solution. Pods of one shape
// fill any node alike, and a very large scale-up would take too long to forecast.
func WorthRefining(p Problem, packed Solution) bool {
	return len(p.Items) > 1 && hostCount(p, packed) > 1 &&
		slices.Max(packed.Add) > 0 && pairs(p, packed)*minForecasts <= refineEffort
}

func hostCount(p Problem, packed Solution) (nodes int) {
	for o, offer := range p.Offers {
		nodes += packed.Add[o]
		if offer.Owned {
			nodes += offer.Limit
		}
	}
	return nodes
}

// pairs is the pods times the nodes of a solution, which bounds the work of playing one future.
func pairs(p Problem, packed Solution) int {
	pods := 0
	for _, item := range p.Items {
		pods += item.Count
	}
	return pods * hostCount(p, packed)
}

type refiner struct {
	*solver
	packed  Solution
	queue   []int
	round   Round
	futures []future
	// limit is the work at which the present search stops.
	limit int
	// choices are the offers whose counts may change.
	choices []int
	seen    map[string]*forecast
	// tolls holds the price of placing the pods left over.
	tolls map[string]float64
}

// forecast is what a scale-up is expected to come to.
type forecast struct {
	toAdd []int
	cost  float64
	// deferred is the largest share of pods that the scheduler leaves out, and left those pods, by item.
	deferred float64
	left     []int
	score    float64
}

// prepare reports whether there is anything to refine. A scale-up that leaves
// pods out or spans tiers is bound by limits, not by price.
func (r *refiner) prepare() bool {
	first := slices.IndexFunc(r.packed.Add, func(n int) bool { return n > 0 })
	if !WorthRefining(r.Problem, r.packed) || slices.ContainsFunc(r.hardest, func(i int) bool { return r.packed.Left[i] > 0 }) {
		return false
	}
	r.queue = slices.DeleteFunc(slices.Clone(r.queue), func(i int) bool { return r.packed.Left[i] > 0 })
	for o, offer := range r.Offers {
		switch {
		case offer.Owned:
		case offer.Tier == r.Offers[first].Tier && slices.Contains(r.takes[o], true):
			r.choices = append(r.choices, o)
		case r.packed.Add[o] > 0:
			return false
		}
	}
	return true
}

// forHead returns the scale-up for just the first share of the queue.
func (r *refiner) forHead(share float64) []int {
	counts := make([]int, len(r.Items))
	for _, item := range r.queue[:int(share*float64(len(r.queue)))] {
		counts[item]++
	}
	head := r.with(counts, r.Offers)
	head.Caps = r.Caps
	return solve(head, 8).Add
}

// ofOneKind returns the scale-ups that place every pod on one kind of node. Those
// come out the same in whatever order the nodes arrive.
func (r *refiner) ofOneKind() (candidates [][]int) {
	for _, only := range r.choices {
		offers := slices.Clone(r.Offers)
		for o := range offers {
			if !offers[o].Owned && !alike(&offers[o], &offers[only]) {
				offers[o].Limit = 0
			}
		}
		s := solve(Problem{Items: r.Items, Offers: offers}, 2)
		if slices.Equal(s.Left, r.packed.Left) && s.Cost < 2*r.packed.Cost {
			candidates = append(candidates, s.Add)
		}
	}
	return candidates
}

func (r *refiner) with(counts []int, offers []Offer) Problem {
	items := slices.Clone(r.Items)
	for i := range items {
		items[i].Count = counts[i]
	}
	return Problem{Items: items, Offers: offers}
}

// climb takes the best small change to a scale-up for as long as one helps.
func (r *refiner) climb(start []int, staged bool) *forecast {
	best := r.forecast(start)
	for improved := true; improved; {
		improved = false
		var better []*forecast
		for _, toAdd := range r.neighbours(best.toAdd) {
			if r.work > r.limit {
				break
			}
			if f := r.forecast(toAdd); f.score < best.score*(1-1e-4) {
				better = append(better, f)
			}
		}
		slices.SortStableFunc(better, func(a, b *forecast) int { return cmp.Compare(a.score, b.score) })
		if i := slices.IndexFunc(better, func(f *forecast) bool { return r.allowed(f, staged) }); i >= 0 {
			best, improved = better[i], true
		}
	}
	return best
}

// neighbours adds first to the pools that are preferred, and then to the smallest. It takes from
// them last. So ties keep to the pods' preferences, and keep equal pools balanced.
func (r *refiner) neighbours(toAdd []int) [][]int {
	pods := make([]pick, len(r.Items))
	for i, item := range r.Items {
		pods[i] = pick{i, item.Count}
	}
	ranked := slices.SortedStableFunc(slices.Values(r.choices), func(a, b int) int {
		x, y := &r.Offers[a], &r.Offers[b]
		return cmp.Or(cmp.Compare(y.preference(pods), x.preference(pods)), cmp.Compare(x.Size+toAdd[a], y.Size+toAdd[b]))
	})
	var out [][]int
	try := func(add, more, drop, fewer int) {
		next := slices.Clone(toAdd)
		next[add] += more
		next[drop] -= fewer
		if next[drop] >= 0 && next[add] <= r.Offers[add].Limit && r.within(next) {
			out = append(out, next)
		}
	}
	for i, o := range ranked {
		try(o, 1, o, 0)
		try(o, max(2, toAdd[o]/5), o, 0)
		try(o, 0, o, max(2, toAdd[o]/5))
		try(o, 0, ranked[len(ranked)-1-i], 1)
	}
	for _, add := range ranked {
		for _, drop := range slices.Backward(ranked) {
			if a, d := &r.Offers[add], &r.Offers[drop]; !alike(a, d) || a.Free != d.Free {
				try(add, 1, drop, 1)
				if ratio := a.Cost / weight(d); ratio > 1.5 {
					try(add, 1, drop, int(math.Round(ratio)))
				} else if ratio < 1/1.5 {
					try(add, int(math.Round(min(1/ratio, 64))), drop, 1)
				}
			}
		}
	}
	return out
}

// forecast plays each future of a scale-up, and scores their mean.
func (r *refiner) forecast(toAdd []int) *forecast {
	key := fmt.Sprint(toAdd)
	if f := r.seen[key]; f != nil {
		return f
	}
	f := &forecast{toAdd: toAdd}
	for o, n := range toAdd {
		f.cost += r.Offers[o].Cost * float64(n)
	}
	var idle float64
	for _, future := range r.futures {
		end, pods := r.play(toAdd, r.queue, future), 0
		for _, n := range end.left {
			pods += n
		}
		share, total := float64(pods)/float64(len(r.queue)), f.cost
		if share > f.deferred {
			f.deferred, f.left = share, end.left
		}
		switch {
		case r.round == Final && pods > 0:
			total = math.Inf(1)
		case pods > 0:
			total = (total + r.toll(end.left)) * (1 + r.impatience()*(roundCost+delayCost*share))
		}
		f.score, idle = f.score+total/float64(len(r.futures)), max(idle, end.idle)
		if math.IsInf(total, 1) {
			break
		}
	}
	f.score += idleCost * idle
	r.seen[key] = f
	return f
}

// impatience weighs a third round more than a second.
func (r *refiner) impatience() float64 {
	if r.round == Second {
		return 2
	}
	return 1
}

// toll is the price of a further round for these pods.
func (r *refiner) toll(left []int) float64 {
	key := fmt.Sprint(left)
	toll, known := r.tolls[key]
	if !known {
		var offers []Offer
		for _, o := range r.choices {
			offers = append(offers, r.Offers[o])
			offers[len(offers)-1].Limit = math.MaxInt32
		}
		next := solve(r.with(left, offers), 2)
		toll = next.Cost * (1 + mixedCost*r.mixture(left))
		if slices.Max(next.Left) > 0 {
			toll += r.packed.Cost
		}
		r.tolls[key] = toll
		r.work += 200 * len(offers) * len(left)
	}
	return toll
}

// mixture is 0 for pods of one shape, which the scheduler cannot misplace, and nears 1 for many shapes in equal parts.
func (r *refiner) mixture(counts []int) float64 {
	var sum, squares float64
	for i, n := range counts {
		part := r.worth[i] * float64(n)
		sum, squares = sum+part, squares+part*part
	}
	return 1 - squares/max(sum*sum, epsilon*epsilon)
}

// allowed reports whether a scale-up keeps the promises of its round.
func (r *refiner) allowed(f *forecast, staged bool) bool {
	switch {
	case r.round == Final:
		return true
	case f.cost > premium*r.packed.Cost && r.round != Second:
		return false
	case f.deferred == 0:
		return true
	}
	offers := slices.Clone(r.Offers)
	more := true
	for o := range offers {
		if !offers[o].Owned {
			// A staged scale-up must leave its pools able to take the rest.
			if staged && f.toAdd[o] < r.packed.Add[o] && offers[o].Limit < 2*r.packed.Add[o] {
				return false
			}
			offers[o].Owned, offers[o].Limit = true, f.toAdd[o]
			more = more && f.toAdd[o] >= r.packed.Add[o]
		}
	}
	if staged {
		return f.deferred <= maxDeferred
	}
	if more {
		return true
	}
	r.work += 2000 * len(offers) * len(r.Items)
	return slices.Equal(solve(Problem{Items: r.Items, Offers: offers}, 16).Left, r.packed.Left)
}
