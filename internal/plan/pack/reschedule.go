package pack

import (
	"slices"
)

// rescheduleRuns is small because a search for replacements solves many problems.
const rescheduleRuns = 4

// noisyPlays is how many forecasts with errors in their scores must work out too.
const noisyPlays = 4

// Reschedule returns a scale-up that costs less than below and, beside the owned
// nodes, takes pods that are running now. Unlike pending ones, these must not be
// left over, so the scheduler must be forecast to place them all, in the order of
// queue. It reports false if it finds no such scale-up.
func Reschedule(p Problem, queue []int, below float64) (Solution, bool) {
	// A scale-up that counts on the gaps in owned nodes is cheaper. One that does not has them as its margin.
	alone := p
	alone.Offers = slices.Clone(p.Offers)
	for o := range alone.Offers {
		if alone.Offers[o].Owned {
			alone.Offers[o].Limit = 0
		}
	}
	s, best := newSolver(p), Solution{Cost: below}
	for _, variant := range []Problem{p, alone} {
		packed := solve(variant, rescheduleRuns)
		if packed.Cost >= best.Cost || slices.Max(packed.Left) > 0 {
			break
		}
		secured := s.secure(&packed, queue, best.Cost)
		if secured {
			best = packed
		}
	}
	return best, best.Add != nil
}

// secure adds to a scale-up until the scheduler places every pod, and uses every new
// node. It reports whether that stays below a cost.
func (s *solver) secure(solution *Solution, queue []int, below float64) bool {
	for range maxTopUps {
		played := s.play(solution.Add, queue, future{laps: together, steered: true})
		for seed := uint64(1); seed <= noisyPlays && slices.Max(played.left) == 0; seed++ {
			played.left = s.play(solution.Add, queue, future{laps: together, steered: true, noise: seed}).left
		}
		if slices.Max(played.left) == 0 {
			return played.idle == 0
		}
		rest := Problem{Items: slices.Clone(s.Items), Offers: slices.Clone(s.Offers)}
		for i := range rest.Items {
			rest.Items[i].Count = played.left[i]
		}
		for o := range rest.Offers {
			rest.Offers[o].Limit -= solution.Add[o]
			if rest.Offers[o].Owned {
				rest.Offers[o].Limit = 0
			}
		}
		more := solve(rest, 2)
		for o, n := range more.Add {
			solution.Add[o] += n
		}
		solution.Cost += more.Cost
		if solution.Cost >= below || slices.Max(more.Left) > 0 || !s.within(solution.Add) {
			break
		}
	}
	return false
}

// preferredOffers returns, by item, the added offer on which it costs least, or -1.
func (s *solver) preferredOffers(hosts []host) []int {
	best := slices.Repeat([]int{-1}, len(s.Items))
	for i := range best {
		price := func(o int) float64 { return s.Offers[o].Cost * s.share(&s.Offers[o].Free, i) }
		for _, h := range hosts {
			if o := h.offer; !s.Offers[o].Owned && s.takes[o][i] && (best[i] < 0 || price(o) < price(best[i])) {
				best[i] = o
			}
		}
	}
	return best
}
