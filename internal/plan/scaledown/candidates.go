package scaledown

import (
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/plan/cost"
	"sluice.dev/sluice/internal/plan/disruption"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/reason"
)

// candidate is a node that might go.
type candidate struct {
	*state.Node
	// cause is none if only its pool's surplus could justify that.
	cause *disruption.Cause
	// since is when it was first seen unneeded, or now.
	since time.Time
	// load is the size of the pods that would have to move.
	load float64
	// spread is what the node does for pods that prefer to be apart.
	spread float64
	// standing and zone are its numbers in the stage's zoneIndex.
	standing, zone int
	// kept says why a selection leaves it out.
	kept *events.Reason
}

// candidates returns the nodes that could each go if their pods fit elsewhere. It keeps the others.
func (s *stage) candidates() []candidate {
	var candidates []candidate
	for _, n := range s.Nodes {
		if n.Decided() {
			continue
		}
		for _, pod := range n.PodSummary().Ending {
			s.WakeAt(pod.Deadline) // it counts for nothing from then on
		}
		if block := s.checker.Check(disruption.Eligibility, n); block != nil {
			s.Keep(n, block.Reason())
			if block.Code == events.CodeScaleDownDisabled {
				s.noteAnnotated(n)
			}
			continue
		}
		cause := disruption.CauseOf(&s.View, n)
		if cause.None() && (n.Starting || n.Pool.Surplus() <= 0) {
			s.Keep(n, s.needed(n))
			continue
		}
		if block := s.checker.CheckFor(cause, disruption.Protection|disruption.Obstacle, n); block != nil {
			s.Keep(n, block.Reason())
			if s.pinned(n, cause) {
				s.Pin(n)
				s.held = append(s.held, s.candidateOf(n, cause))
			}
			continue
		}
		if block := s.checker.CheckFor(cause, disruption.Candidacy, n); block != nil {
			s.Keep(n, block.Reason())
			continue
		}
		if freeze := s.freezeOf(n, cause); freeze != nil {
			s.Keep(n, s.Heed(freeze).Reason())
			s.held = append(s.held, s.candidateOf(n, cause))
			continue
		}
		candidates = append(candidates, s.candidateOf(n, cause))
	}
	return candidates
}

func (s *stage) candidateOf(n *state.Node, cause *disruption.Cause) candidate {
	return candidate{
		Node: n, cause: cause, since: disruption.UnneededSince(&s.View, n), load: s.loadOf(n), spread: s.Fit.SpreadOwedTo(n.Fit),
	}
}

func (s *stage) loadOf(n *state.Node) (load float64) {
	for _, pod := range n.Pods {
		if pod.Holds(s.Now) {
			load += cost.PodSize(pod.Shape)
		}
	}
	return load
}

type usage struct {
	pool    *state.Pool
	percent int
	// above says that it is used more than the threshold, which the rounded percent may not show.
	above bool
	// byDaemons says that only its DaemonSet pods take the node above the threshold.
	byDaemons bool
}

// needed says why a node without a cause stays.
func (s *stage) needed(n *state.Node) events.Reason {
	if n.Starting {
		return reason.For(events.CodeNodeStarting, "", "the node is still starting")
	}
	key := usage{pool: n.Pool, percent: display.Percent(s.Utilization(n)), above: s.Utilization(n) > n.Pool.ScaleDown.Utilization+1e-9}
	key.byDaemons = len(n.PodSummary().Daemons) > 0 && s.UtilizationWithoutDaemons(n) <= n.Pool.ScaleDown.Utilization+1e-9
	if _, worded := s.inUse[key]; !worded {
		threshold := display.Percent(n.Pool.ScaleDown.Utilization)
		over, waiver := "", ""
		if key.above && key.percent == threshold {
			over = "just over "
		}
		if key.byDaemons {
			waiver = "; with the Pool's scaleDown.ignoreDaemonSets it would not be above that"
		}
		s.inUse[key] = reason.For(events.CodeInUse, n.Pool.Object,
			"the node is %s%d%% used, and the pool's threshold is %d%%%s", over, key.percent, threshold, waiver)
	}
	return s.inUse[key]
}
