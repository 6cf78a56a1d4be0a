package scaledown

import (
	"cmp"
	"slices"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/plan/cost"
	"sluice.dev/sluice/internal/plan/disruption"
	"sluice.dev/sluice/internal/plan/fit"
	"sluice.dev/sluice/internal/plan/placement"
	"sluice.dev/sluice/internal/plan/state"
)

// selection is a set of nodes that can all go together: those of its candidates that are not kept.
type selection struct {
	judged    []candidate
	saving    float64
	evictions int
}

// bestSelection compares two greedy orders: dear nodes first, and those that save most for the
// capacity that their pods need. It takes the one that saves more, or else evicts less, and
// leaves its nodes out of the scratch cluster.
func (s *stage) bestSelection(candidates []candidate) selection {
	s.zones = s.indexZones(candidates)
	byPrice, byYield := candidates, slices.Clone(candidates)
	slices.SortStableFunc(byPrice, func(a, b candidate) int {
		return cmp.Or(compareUrgency(a, b), dearerFirst(a, b), cmp.Compare(a.load, b.load), breakTie(a, b))
	})
	slices.SortStableFunc(byYield, func(a, b candidate) int {
		yield := cmp.Compare(a.load*b.Pool.Rank, b.load*a.Pool.Rank)
		return cmp.Or(compareUrgency(a, b), yield, dearerFirst(a, b), breakTie(a, b))
	})
	if slices.EqualFunc(byPrice, byYield, func(a, b candidate) bool { return a.Node == b.Node }) {
		return s.selectInOrder(byPrice)
	}

	var first, second selection
	s.WhatIf(func() { first = s.selectInOrder(byPrice) })
	secondWins := s.Try(func() bool {
		second = s.selectInOrder(byYield)
		return cmp.Or(cost.Compare(second.saving, first.saving), cmp.Compare(first.evictions, second.evictions)) >= 0
	})
	if secondWins {
		return second
	}
	return s.selectInOrder(byPrice)
}

func dearerFirst(a, b candidate) int { return cmp.Compare(b.Pool.Rank, a.Pool.Rank) }

func breakTie(a, b candidate) int {
	return cmp.Or(cmp.Compare(a.spread, b.spread), cmp.Compare(a.Workloads, b.Workloads))
}

// compareUrgency puts urgent causes before savings, and running timers before new ones,
// so that the set holds still from pass to pass.
func compareUrgency(a, b candidate) int {
	return cmp.Or(
		trueFirst(!a.Pool.DryRun(), !b.Pool.DryRun()),
		trueFirst(a.Outlook() != state.Stays, b.Outlook() != state.Stays),
		trueFirst(a.cause.Urgent, b.cause.Urgent),
		trueFirst(!a.Ready, !b.Ready),
		a.since.Compare(b.since),
	)
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// selectInOrder removes from the scratch cluster each candidate whose pods fit on what remains.
// Candidates that are alike take their turns by zone.
func (s *stage) selectInOrder(candidates []candidate) selection {
	destinations := s.destinationsFor(s.zones.balance(candidates).ifAllGo())
	mover := placement.NewMover(s.Cluster, destinations.nodes)
	tally := state.NewTally()
	zones := s.zones.balance(candidates)
	result := selection{judged: make([]candidate, len(candidates))}
	for i := range result.judged {
		result.judged[i] = zones.take(i)
		cand := &result.judged[i]
		if (cand.cause.None() || cand.cause.Timed) && tally.Taken(cand.Pool) < cand.Pool.Surplus() {
			cand.cause = disruption.CauseFor(events.CodeAboveMaxNodes)
		}
		cand.kept = s.vacate(cand, tally, mover)
		if cand.kept != nil {
			destinations.promote(cand.Fit)
			continue
		}
		tally.Add(cand.Node)
		zones.countRemoval(cand)
		result.saving += cand.Pool.Cost
		result.evictions += cand.Workloads
	}
	return result
}

// vacate removes a candidate from the scratch cluster and places its pods, or says why it stays.
func (s *stage) vacate(cand *candidate, tally state.Tally, mover *placement.Mover) *events.Reason {
	switch {
	case cand.Outlook() != state.Stays:
		return nil // an earlier stage has done that
	case cand.cause.None():
		return new(s.needed(cand.Node))
	case !tally.Allows(cand.Node):
		return new(cand.Pool.AtMin().Reason())
	}
	if block := s.SpokenFor(cand.Node, cand.cause.Urgent); block != nil {
		return new(block.Reason())
	}
	need := placement.Required
	if cand.cause.Timed {
		need = placement.Optional
	}
	var block *state.Block
	s.Try(func() bool {
		s.Fit.Remove(cand.Fit)
		block = mover.Move(need, cand.Node)
		return block == nil
	})
	if block != nil {
		return new(block.Reason())
	}
	return nil
}

// destinationOrder is where pods go: to the nodes that stay in any case, and then to the
// candidates from the far end, each of which stays as soon as it has taken one.
type destinationOrder struct {
	nodes []*fit.Node
	// staying is how many of the first are known to stay.
	staying int
}

func (s *stage) destinationsFor(candidates []*state.Node) *destinationOrder {
	isCandidate := make(map[*fit.Node]bool, len(candidates))
	for _, cand := range candidates {
		isCandidate[cand.Fit] = true
	}
	nodes := slices.DeleteFunc(disruption.SoundDestinations(&s.View), func(n *fit.Node) bool { return isCandidate[n] })
	order := &destinationOrder{nodes: nodes, staying: len(nodes)}
	for _, cand := range slices.Backward(candidates) {
		if cand.InService() && !disruption.Sick(cand) {
			order.nodes = append(order.nodes, cand.Fit)
		}
	}
	return order
}

// promote has a candidate that stays after all filled before one that is still untouched.
func (o *destinationOrder) promote(n *fit.Node) {
	for o.staying < len(o.nodes) && len(o.nodes[o.staying].Placed) > 0 {
		o.staying++
	}
	undecided := o.nodes[o.staying:]
	if at := slices.Index(undecided, n); at >= 0 {
		copy(undecided[1:], undecided[:at])
		undecided[0] = n
		o.staying++
	}
}
