package draining

import (
	"slices"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/plan/disruption"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/reason"
)

// A condemned node outlived a request for its deletion, and is never taken back: see internal/ledger.

// advanceCondemned moves condemned nodes through the phases of a drain that cannot be
// cancelled. A pod can be on one by tolerating its taint, or because someone lifted that.
func advanceCondemned(c *state.Cluster, in Input) {
	checker := disruption.NewChecker(c)
	for g := range c.Records() {
		for i := range g.Removals {
			r := &g.Removals[i]
			n := c.NodeOf(r)
			if n == nil || !r.Condemned || r.Phase == api.PhaseSent || r.Phase == api.PhaseRemoved {
				continue
			}
			blocked := c.PodsLeft(n) > 0 && (leftAlone(checker, n) || checker.Check(disruption.Protection|disruption.Obstacle, n) != nil)
			if blocked {
				c.Draft.RestartDrain(r)
				continue
			}
			nextPhase(c, in, r, n)
			if r.Phase != api.PhaseEvicting {
				continue
			}
			failed := backOffIfFailed(c, r, n) != nil
			if failed {
				c.Draft.RestartDrain(r)
			}
		}
	}
}

// leftAlone reports whether no step is taken now toward deleting a condemned node.
func leftAlone(checker disruption.Checker, n *state.Node) bool {
	return checker.Check(disruption.Eligibility|disruption.Condemned, n) != nil
}

// condemnedToSend returns a pool's condemned nodes, which a shrink must include.
// It returns false while one of them cannot be sent for deletion.
func condemnedToSend(c *state.Cluster, p *state.Pool) (nodes []string, ok bool) {
	checker := disruption.NewChecker(c)
	for _, r := range p.Record.Condemned() {
		if r.Phase == api.PhaseSent {
			continue
		}
		due := mayDelete(c, checker, p, &r)
		if !due {
			return nil, false
		}
		nodes = append(nodes, r.Node)
	}
	slices.Sort(nodes)
	return nodes, true
}

// mayDelete reports whether a condemned machine can be sent for deletion now.
func mayDelete(c *state.Cluster, checker disruption.Checker, p *state.Pool, r *api.NodeRemoval) bool {
	if r.Phase != api.PhaseDrained && r.Phase != api.PhaseRemoved || p.Record.Operation != nil {
		return false
	}
	if n := c.NodeOf(r); n != nil {
		return c.PodsLeft(n) == 0 && !leftAlone(checker, n)
	}
	return r.UID == "" && p.Hold == nil && p.NotActing() == nil && checker.CheckPool(p) == nil
}

// CondemnedReason explains a condemned node.
func CondemnedReason(r *api.NodeRemoval) *api.Reason {
	return reason.New(events.CodeCondemned, "node %s was sent for deletion and may still go, so it takes no pods", r.Node)
}
