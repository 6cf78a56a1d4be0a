package replace

import (
	"cmp"
	"slices"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/plan/demand"
	"sluice.dev/sluice/internal/plan/disruption"
	"sluice.dev/sluice/internal/plan/fit"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/reason"
)

// A node that is due for replacement needs no record. Each plan picks the same ones, as many as their budgets let
// go, and adds nodes until their pods fit on nodes in service. Their drains then start like any other. So a crash
// loses nothing, and a node that never comes evicts nothing.

// maxTries bounds the nodes for which one plan seeks new capacity in vain.
const maxTries = 50

// dueNode is a node with the cause for which it is to be replaced.
type dueNode struct {
	*state.Node
	cause *disruption.Cause
}

// Due reports whether a node is to be replaced now.
func Due(v *state.View, n *state.Node) bool {
	if !disruption.MayReplace(n) {
		return false
	}
	cause, _ := disruption.ReplacementOf(v, n)
	return !cause.None()
}

// Roll finds capacity for the nodes that are due for replacement, and whose turn it is. waiting are the pods without a node.
func Roll(c *state.Cluster, waiting []*demand.Batch) {
	checker := disruption.NewChecker(c)
	var unblocked []dueNode
	for _, n := range dueNodes(c) {
		block := checker.CheckFor(n.cause, disruption.Eligibility|disruption.Protection|disruption.Obstacle, n.Node)
		if block != nil {
			postpone(c, n, block.Reason())
			continue
		}
		unblocked = append(unblocked, n)
	}
	if len(unblocked) == 0 {
		return
	}

	t := newTurn(c, unblocked, waiting)
	failures := 0
	for _, n := range unblocked {
		if block := checker.CheckFor(n.cause, disruption.Turn, n.Node); block != nil {
			postpone(c, n, block.Reason())
			continue
		}
		if failures == maxTries {
			why := reason.For(events.CodeSearchLimit, "", "capacity is sought for %d nodes that are to be replaced, and no more", maxTries)
			c.ReportCutShort(why)
			postpone(c, n, why)
			continue
		}
		if why := t.take(n); why != nil {
			failures++
			postpone(c, n, why...)
			continue
		}
		checker.Budgets.Spend(n.Node, n.cause)
	}
	t.addNodes()
	steerAway(c, unblocked)
}

// dueNodes lists those that have no place in the plan yet: by the precedence of their causes, and then the oldest first.
func dueNodes(c *state.Cluster) []dueNode {
	var due []dueNode
	for _, n := range c.Nodes {
		if !disruption.MayReplace(n) || n.Pool.Spec.Retire {
			continue
		}
		cause, next := disruption.ReplacementOf(&c.View, n)
		c.WakeAt(next)
		if cause.None() {
			continue
		}
		c.CountDue(n)
		if !n.Decided() && n.Outlook() == state.Stays {
			due = append(due, dueNode{n, cause})
		}
	}
	precedence := disruption.Codes()
	slices.SortStableFunc(due, func(a, b dueNode) int {
		return cmp.Or(slices.Index(precedence, a.cause.Code)-slices.Index(precedence, b.cause.Code), a.Created.Compare(b.Created))
	})
	return due
}

// postpone leaves a node to the ordinary rules. If it stays, these are the reasons, followed by its cause.
func postpone(c *state.Cluster, n dueNode, why ...events.Reason) {
	cause := reason.About(reason.Node(n.Name), n.cause.Explain(&c.View, n.Node))
	c.Postpone(n.Node, append(why, cause))
}

// steerAway has the scheduler avoid the nodes that go next while any is being replaced, so that each pod moves once.
func steerAway(c *state.Cluster, due []dueNode) {
	underWay := slices.ContainsFunc(c.Nodes, func(n *state.Node) bool {
		return n.Replacing() != "" && !n.Pool.DryRun() || n.Draining() && disruption.CauseFor(n.Removal().Reason.Code).AddsFirst()
	})
	for _, n := range due {
		if underWay && !n.Pool.DryRun() {
			c.Avoid(n.Node, true)
		}
	}
}

// destinations returns the sound nodes in service, and those of them that are not due. A node is
// unsound if it has a fault that its own Pool repairs, or a Pool whose nodes are being repaired.
func destinations(v *state.View, due []dueNode) (sound, lasting []*fit.Node) {
	isDue := make(map[*fit.Node]bool, len(due))
	var repairing []*state.Pool
	for _, n := range due {
		isDue[n.Fit] = true
		if n.cause.Code == events.CodeRepair && !slices.Contains(repairing, n.Pool) {
			repairing = append(repairing, n.Pool)
		}
	}
	for _, candidate := range disruption.SoundDestinations(v) {
		n := v.Node(candidate.Name)
		wouldRepair := func(p *state.Pool) bool { return disruption.FaultOf(n, p.Repairs) != nil }
		if slices.ContainsFunc(repairing, wouldRepair) {
			continue
		}
		sound = append(sound, candidate)
		if !isDue[candidate] {
			lasting = append(lasting, candidate)
		}
	}
	return sound, lasting
}
