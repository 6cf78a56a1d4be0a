package replace

import (
	"cmp"
	"slices"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/plan/disruption"
	"sluice.dev/sluice/internal/plan/fit"
	"sluice.dev/sluice/internal/plan/placement"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/reason"
)

// Advance keeps the capacity that the old nodes' pods will need, and drains those nodes once the new ones are all Ready.
func Advance(c *state.Cluster) {
	r := c.Replacement()
	if r == nil {
		return
	}
	for _, name := range r.Started {
		if n := c.Node(name); n != nil && !n.Leaving() {
			cancel(c, r, state.Blockf(events.CodeRequestWithdrawn, reason.Node(name), "the drain of node %s was called off", name))
			return
		}
	}
	idle := len(drainingNodes(&c.View, r)) == 0
	if idle && len(r.Nodes) == 0 {
		c.Draft.CompleteReplacement()
		return
	}
	awaited := func(a api.Addition) bool { return a.Size > 0 || nodesInService(&c.View, a.Pool) < a.Ready }
	if r.Phase == api.ReplacementScalingUp && !slices.ContainsFunc(r.Additions, awaited) {
		c.Draft.BeginReplacementDrains()
	}
	timedOut := !c.Await(r.Since.Add(c.Timing.ProvisionTimeout))
	if idle && timedOut {
		cancel(c, r, state.Blockf(events.CodeAwaitingReplacement, "",
			"it has stood in phase %s since %s", r.Phase, display.Time(r.Since.Time)))
		return
	}
	noCapacity := drainOldNodes(c, r, idle)
	if noCapacity != nil && idle && !c.FillingNodes() {
		cancel(c, r, noCapacity)
		return
	}
	paceEvictions(c, r)
	for _, n := range newNodes(&c.View, r) {
		if !n.Decided() && !disruption.Requested(&c.View, n) {
			c.Keep(n, reason.For(events.CodeNeededForPod, "", "the node was added for the pods of nodes that are being replaced"))
		}
	}
	c.ReportReplacement(reportOf(r))
}

// drainOldNodes gives the old nodes their place in the plan. It says why if their pods do not all fit now.
// idle says that none of the replacement's drains is running.
func drainOldNodes(c *state.Cluster, r *api.Replacement, idle bool) (noCapacity *state.Block) {
	var nodes []*state.Node
	for _, name := range r.Nodes {
		nodes = append(nodes, c.Node(name))
	}
	destinations := c.Destinations()
	outlook := state.GoesNext
	if r.Phase == api.ReplacementScalingUp {
		outlook = state.GoesLater
		for _, n := range c.Arriving() {
			destinations = append(destinations, n.Node)
		}
	}
	wait := awaitTurn(c, r, idle)
	noCapacity = vacate(c, nodes, destinations)
	if noCapacity != nil {
		outlook = state.Stays
	}

	checker := disruption.NewChecker(c)
	cause := disruption.CauseFor(events.CodeReplaced)
	for _, n := range nodes {
		c.SetOutlook(n, outlook)
		block := cmp.Or(wait, noCapacity)
		if block == nil {
			block = checker.CheckFor(cause, disruption.Start|disruption.Candidacy, n)
		}
		if block != nil {
			c.CountOnRemoval(n)
			c.Keep(n, block.Reason())
			continue
		}
		checker.Budgets.Spend(n, cause)
		c.StartDrain(n, cause.Explain(&c.View, n))
		c.Draft.NoteReplacementDrain(n.Name)
	}
	return noCapacity
}

// awaitTurn says why no further old node may be drained now.
func awaitTurn(c *state.Cluster, r *api.Replacement, idle bool) *state.Block {
	wait := func(when string) *state.Block {
		what := disruption.DescribeReplacement(r, c.Survey.Currency)
		return state.Blockf(events.CodeAwaitingReplacement, "", "the node goes %s: %s", when, what)
	}
	if r.Phase == api.ReplacementScalingUp {
		return wait("once its successors are Ready")
	}
	if !idle {
		return wait("in the next turn")
	}
	// While the last turn's nodes still use up budgets, the next would be smaller than forecast.
	patient := c.Await(r.Since.Add(c.Timing.ProvisionTimeout / 2))
	if patient && slices.ContainsFunc(r.Started, func(name string) bool { return c.Node(name) != nil }) {
		return wait("in the next turn")
	}
	return nil
}

// vacate removes nodes from the scratch cluster and places their pods, within every pool's headroom: all or none.
func vacate(c *state.Cluster, nodes []*state.Node, destinations []*fit.Node) (block *state.Block) {
	for _, n := range nodes {
		if len(n.Fit.Placed) > 0 {
			return state.NeededFor(n.Fit.Placed[0])
		}
	}
	mover := placement.NewMover(c, destinations)
	c.Try(func() bool {
		for _, n := range nodes {
			c.Fit.Remove(n.Fit)
		}
		block = mover.MoveTightly(placement.Optional, nodes...)
		return block == nil
	})
	return block
}

// drainingNodes returns the old nodes of the turn that is under way.
func drainingNodes(v *state.View, r *api.Replacement) (nodes []*state.Node) {
	for _, name := range r.Started {
		if n := v.Node(name); n != nil && n.Draining() {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

// newNodes returns those that a replacement has added: the newest of their pools, as far as they have come.
func newNodes(v *state.View, r *api.Replacement) (all []*state.Node) {
	for _, addition := range r.Additions {
		nodes := slices.DeleteFunc(slices.Clone(v.Nodes), func(n *state.Node) bool {
			return !servesIn(n, addition.Pool) || n.Leaving() || slices.Contains(r.Nodes, n.Name)
		})
		slices.SortStableFunc(nodes, func(a, b *state.Node) int { return b.Created.Compare(a.Created) })
		arrived := addition.Count
		if r.Phase == api.ReplacementScalingUp {
			arrived -= max(0, addition.Ready-nodesInService(v, addition.Pool))
		}
		all = append(all, nodes[:max(0, min(arrived, len(nodes)))]...)
	}
	return all
}

func nodesInService(v *state.View, pool string) (count int) {
	for _, n := range v.Nodes {
		if servesIn(n, pool) {
			count++
		}
	}
	return count
}

func servesIn(n *state.Node, pool string) bool {
	return n.Pool != nil && n.Pool.Name == pool && n.InService()
}
