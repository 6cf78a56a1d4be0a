package scaledown

import (
	"slices"
	"strings"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/plan/disruption"
	"sluice.dev/sluice/internal/plan/state"
)

// Result is what the stage finds beside its decisions.
type Result struct {
	// Going names the nodes that it counts on removing: now, after their delay, or in their turn.
	Going []string
	// Pinned is sorted by name.
	Pinned []state.Pinned
	// Obstructed has, likewise, the nodes that are asked to go and cannot.
	Obstructed []state.Pinned
}

// wouldSave reports whether a node that is kept would otherwise be a candidate, and not at an operator's request.
func (s *stage) wouldSave(n *state.Node, cause *disruption.Cause) bool {
	return !cause.None() && !cause.Requested && !n.Postponed() && s.checker.Allows(cause, disruption.Candidacy, n)
}

// pinned reports whether a node that is kept for its pods would otherwise go to save money. A budget
// or a workload that Sluice's own evictions have left short does not count: every drain does that for a while.
func (s *stage) pinned(n *state.Node, cause *disruption.Cause) bool {
	if !s.wouldSave(n, cause) {
		return false
	}
	moving := s.HadRemovals || s.SiblingsMoving(n) // a budget's status lags behind the last successor
	return !moving || !s.checker.Allows(cause, disruption.Protection, n)
}

// freezeOf returns the lasting freeze that keeps an unneeded node, or nil. As a candidate, such a node
// would hold capacity for its pods on others that could go in its place, for as long as the freeze lasts.
func (s *stage) freezeOf(n *state.Node, cause *disruption.Cause) *state.Block {
	if !cause.Timed || n.Outlook() != state.Stays {
		return nil
	}
	freezes := s.checker.Freezes(cause, n)
	if len(freezes) == 0 {
		return nil
	}
	if n.Pool.Surplus() > 0 && len(s.checker.Freezes(disruption.CauseFor(events.CodeAboveMaxNodes), n)) == 0 {
		return nil // it may go for that cause instead
	}
	return freezes[0].Block
}

// noteAnnotated counts a node that its annotation keeps as pinned, if its pool would let it go.
func (s *stage) noteAnnotated(n *state.Node) {
	cause := disruption.CauseOf(&s.View, n)
	if s.wouldSave(n, cause) && s.checker.Allows(cause, disruption.Shrink, n) {
		s.held = append(s.held, s.candidateOf(n, cause))
	}
}

// result follows the stage's decisions, and changes none. It tries which pinned nodes could go on top of those that do.
func (s *stage) result(judged []candidate) (r Result) {
	pin := func(cand candidate, blockers []state.Blocker) {
		r.Pinned = append(r.Pinned, state.Pinned{Node: cand.Node.Node, Pool: cand.Pool.Name, Spare: cand.kept == nil, Blockers: blockers})
	}
	for _, cand := range judged {
		if cand.kept != nil {
			continue
		}
		freezes := s.checker.Freezes(cand.cause, cand.Node)
		if len(freezes) == 0 {
			r.Going = append(r.Going, cand.Name)
		} else if cand.cause.SavesMoney {
			pin(cand, freezes)
		}
	}
	if s.Trial {
		return r.sorted()
	}
	r.Obstructed = s.obstructed()
	if len(s.held) == 0 {
		return r.sorted()
	}
	var tried []candidate
	s.WhatIf(func() { tried = s.bestSelection(s.held).judged })
	for _, cand := range tried {
		if blockers := s.checker.All(cand.cause, cand.Node); len(blockers) > 0 {
			pin(cand, blockers)
		}
	}
	return r.sorted()
}

func (s *stage) obstructed() (nodes []state.Pinned) {
	for _, n := range s.Nodes {
		if blocked := n.Blocked(); blocked != nil && blocked.Requested && n.Pool != nil {
			nodes = append(nodes, state.Pinned{Node: n.Node, Pool: n.Pool.Name, Blockers: s.checker.All(disruption.CauseOf(&s.View, n), n)})
		}
	}
	return nodes
}

func (r Result) sorted() Result {
	slices.SortFunc(r.Pinned, func(a, b state.Pinned) int { return strings.Compare(a.Name, b.Name) })
	return r
}
