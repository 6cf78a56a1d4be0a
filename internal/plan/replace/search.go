package replace

import (
	"cmp"
	"math"
	"slices"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/plan/cost"
	"sluice.dev/sluice/internal/plan/demand"
	"sluice.dev/sluice/internal/plan/disruption"
	"sluice.dev/sluice/internal/plan/estimate"
	"sluice.dev/sluice/internal/plan/fit"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/reason"
)

// The search runs in every calm pass, so its work is bounded.
const (
	// maxReplaced is the most nodes that one replacement takes away.
	maxReplaced = 8
	// The most wasteful nodes are tried alone in every pass, and the worst of those in pairs.
	maxSingles, maxPaired = 32, 6
	// maxInTurn is how many of the others one pass tries.
	maxInTurn = 64
	// maxDestinations is how many nodes in service may take a replacement's pods.
	maxDestinations = 64
)

// option is nodes, and a cheaper set that takes their pods.
type option struct {
	nodes  []*state.Node
	add    state.Additions
	saving float64
}

// search looks among the pools that are in a dry run, or among the others.
type search struct {
	*state.Cluster
	checker disruption.Checker
	// candidates are the nodes whose drain could start now, if their pods fitted elsewhere.
	candidates []*state.Node
	growable   []*state.Pool
	// sound are the nodes that may take their pods.
	sound []*fit.Node
	// destinationsCut says that a try failed without having seen all the nodes that could take pods.
	destinationsCut bool
}

func newSearch(c *state.Cluster, dryRun bool) *search {
	s := &search{Cluster: c, checker: disruption.NewChecker(c), sound: disruption.SoundDestinations(&c.View)}
	// A saving by the hour does not justify a month's bill.
	s.growable = slices.DeleteFunc(c.GrowablePools(dryRun), (*state.Pool).BilledMonthly)
	for _, n := range c.Nodes {
		if n.Pool != nil && n.Pool.DryRun() == dryRun && s.replaceableNow(n) {
			s.candidates = append(s.candidates, n)
		}
	}
	return s
}

func (s *search) replaceableNow(n *state.Node) bool {
	if !n.InService() || n.Outlook() != state.Stays || n.Workloads == 0 || len(n.Fit.Placed) > 0 {
		return false
	}
	cause := disruption.CauseFor(events.CodeReplaced)
	blocked := irreplaceable(s.checker, n) != nil ||
		s.checker.CheckFor(cause, disruption.Obstacle, n) != nil || s.checker.CheckFor(cause, disruption.Start, n) != nil
	// Its successor must be Ready while its pods may still be evicted.
	if blocked || !s.WindowsStayOpen(n, s.Now.Add(s.Timing.ProvisionTimeout)) {
		return false
	}
	// Until shortly before its next charge a node is free, and its successor is not.
	return !s.Await(n.PaidUntil(s.Now, n.Pool.ScaleDown.After+s.Timing.ProvisionTimeout))
}

// best returns the option that saves most among those that it tries, or nil.
func (s *search) best() (best *option) {
	ranked := s.byWaste()
	others := ranked[min(maxSingles, len(ranked)):]
	inTurn := s.inTurn(others)
	for _, nodes := range setsOf(ranked, inTurn) {
		var floor float64
		if best != nil {
			floor = best.saving * (1 + 1e-9)
		}
		best = cmp.Or(s.optionFor(nodes, floor), best)
	}
	if untried := len(others) - len(inTurn); untried > 0 {
		s.ReportCutShort(reason.For(events.CodeSearchLimit, "",
			"%d of %d nodes were tried for a cheaper replacement; the others get their turns in later passes",
			len(ranked)-untried, len(ranked)))
	}
	if s.destinationsCut {
		s.ReportCutShort(reason.For(events.CodeSearchLimit, "",
			"the search for a cheaper replacement counted on the free capacity of only %d nodes", maxDestinations))
	}
	return best
}

// inTurn returns the nodes whose turn it is. The clock says which, so that nothing is stored. Each minute moves
// the turn on by the golden ratio of the list, with which passes at any fixed interval come to every node.
func (s *search) inTurn(nodes []*state.Node) []*state.Node {
	if len(nodes) <= maxInTurn || s.Timeless {
		return nodes
	}
	_, share := math.Modf(float64(s.Now.Unix()/60) * math.Phi)
	first := int(math.Abs(share) * float64(len(nodes)))
	return slices.Concat(nodes[first:], nodes[:first])[:maxInTurn]
}

// confirm returns the option for nodes that an earlier search found, or nil if there no longer is one.
func (s *search) confirm(nodes []*state.Node) *option {
	if slices.ContainsFunc(nodes, func(n *state.Node) bool { return !slices.Contains(s.candidates, n) }) {
		return nil
	}
	return s.optionFor(nodes, 0)
}

// byWaste sorts the candidates by what they cost beyond the best price for the capacity that their pods use.
func (s *search) byWaste() []*state.Node {
	bestRate := math.Inf(1)
	for _, p := range s.Pools {
		if p.Template != nil {
			bestRate = min(bestRate, p.Cost/cost.Size(&p.Template.Allocatable))
		}
	}
	waste := make(map[*state.Node]float64, len(s.candidates))
	for _, n := range s.candidates {
		waste[n] = n.Pool.Cost - bestRate*cost.Size(&n.Requested)
	}
	mostFirst := func(a, b *state.Node) int { return cmp.Compare(waste[b], waste[a]) }
	return slices.SortedStableFunc(slices.Values(s.candidates), mostFirst)
}

// setsOf lists sets of the first nodes, and each further one alone. Small sets come first, so that they win a tie.
func setsOf(nodes, further []*state.Node) (sets [][]*state.Node) {
	byPool := map[*state.Pool][]*state.Node{}
	for i, n := range nodes {
		if i < maxSingles {
			sets = append(sets, []*state.Node{n})
		}
		if i < maxPaired {
			for _, other := range nodes[:i] {
				sets = append(sets, []*state.Node{other, n})
			}
		}
		// Nodes of one pool waste the same resource, and those of several may complete each other.
		if same := byPool[n.Pool]; len(same) < maxReplaced && i < 2*maxSingles {
			byPool[n.Pool] = append(same, n)
			if len(same) > 1 || len(same) == 1 && i >= maxPaired {
				sets = append(sets, byPool[n.Pool])
			}
		}
		if i > 1 && i < maxReplaced && len(byPool) > 1 {
			sets = append(sets, nodes[:i+1])
		}
	}
	for _, n := range further {
		sets = append(sets, []*state.Node{n})
	}
	slices.SortStableFunc(sets, func(a, b []*state.Node) int { return len(a) - len(b) })
	return sets
}

// optionFor returns one for these nodes that saves over floor, and at least what their pools ask for, or nil.
func (s *search) optionFor(nodes []*state.Node, floor float64) *option {
	var oldCost, minSaving float64
	tally := state.NewTally()
	for _, n := range nodes {
		if !tally.Allows(n) {
			return nil
		}
		tally.Add(n)
		oldCost += n.Pool.Cost
		minSaving = max(minSaving, n.Pool.ScaleDown.MinSaving)
	}
	below := oldCost - max(floor, minSaving*oldCost*(1-1e-9))
	if below <= 0 {
		return nil
	}
	for _, within := range s.areasFor(nodes) {
		var result estimate.Result
		var found bool
		s.WhatIf(func() { result, found = s.estimateWithout(nodes, within, below) })
		if found && s.drainable(nodes, result.Add) {
			return &option{nodes: nodes, add: result.Add, saving: oldCost - result.Cost}
		}
	}
	return nil
}

// estimateWithout removes nodes from the scratch cluster, and finds what must be added for their pods, for less than below.
func (s *search) estimateWithout(nodes []*state.Node, within area, below float64) (estimate.Result, bool) {
	replacing := &estimate.Replacing{Below: below, Evictions: evictionOrder(&s.View, nodes, s.checker.Budgets)}
	for _, n := range nodes {
		s.Fit.Remove(n.Fit)
	}
	batches := demand.Batches(s.Cluster, replacing.Evictions)
	if slices.ContainsFunc(batches, func(b *demand.Batch) bool { return b.Probe.Blocked() != nil }) {
		return estimate.Result{}, false
	}
	for _, n := range s.sound {
		if len(replacing.Existing) == maxDestinations {
			break
		}
		if within.has(n.Node) && slices.ContainsFunc(batches, func(b *demand.Batch) bool { return b.Probe.Fits(n) }) {
			replacing.Existing = append(replacing.Existing, state.Arrival{Node: n, Pool: s.PoolOfNode(n)})
		}
	}
	result := estimate.Apply(s.Cluster, estimate.Request{Batches: batches, Pools: within.pools, Replacing: replacing})
	found := len(result.Left) == 0 && result.Cost < below
	s.destinationsCut = s.destinationsCut || !found && len(replacing.Existing) == maxDestinations
	return result, found
}

// drainable reports whether the drains would pass now as they will be judged later: pod by pod.
func (s *search) drainable(nodes []*state.Node, add state.Additions) (ok bool) {
	s.WhatIf(func() {
		destinations := slices.Clip(s.sound)
		for _, p := range s.growable {
			for range add[p] {
				destinations = append(destinations, s.AddHypothetical(p))
			}
		}
		ok = vacate(s.Cluster, nodes, destinations) == nil
	})
	return ok
}
