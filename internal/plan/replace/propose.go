package replace

import (
	"slices"
	"strconv"
	"time"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/plan/disruption"
	"sluice.dev/sluice/internal/plan/state"
)

// probation is how many of its pool's delays old a node must be. One that was added for a burst then goes by itself.
const probation = 3

// Propose looks for a replacement while none is under way, and starts one that has outlasted its delay.
func Propose(c *state.Cluster) {
	if c.Replacement() != nil {
		return
	}
	if !c.Replacing() {
		c.Draft.DropProposal()
		return
	}
	if backoff := c.Record.ReplaceBackoff; backoff.Active(c.Now) {
		c.WakeAt(backoff.Until.Time)
		c.Draft.DropProposal()
		return
	}
	if c.Record.Replacement != nil {
		valid := followProposal(c)
		if valid {
			return
		}
	}
	if !calm(&c.View) {
		return
	}
	if best := newSearch(c, false).best(); best != nil {
		c.Draft.ProposeReplacement(best.record(&c.View))
		followProposal(c)
		return
	}
	if best := newSearch(c, true).best(); best != nil {
		r := best.record(&c.View)
		addNewNodes(c, &r)
		report := reportOf(&r)
		report.DryRun = true
		c.ReportReplacement(report)
	}
}

// calm reports whether no node is coming and no pod is being moved. A replacement
// made meanwhile would count on capacity that is about to change.
func calm(v *state.View) bool {
	return len(v.Arriving()) == 0 && !slices.ContainsFunc(v.Pools, (*state.Pool).Resizing)
}

// followProposal lets the proposal wait out the delays of its nodes' pools, and then
// starts it if it still saves. It drops one that is void.
func followProposal(c *state.Cluster) (valid bool) {
	r := c.Record.Replacement
	nodes, valid := proposedNodes(c, r)
	if !valid {
		c.Draft.DropProposal()
		return false
	}
	due := startsAt(&c.View, r, nodes)
	if c.Now.Before(due) || !calm(&c.View) {
		c.WakeAt(due)
		report := reportOf(r)
		report.StartsAt = new(state.Latest(due, c.Now).UTC())
		c.ReportReplacement(report)
		return true
	}
	confirmed := newSearch(c, false).confirm(nodes)
	if confirmed == nil {
		c.Draft.DropProposal()
		return false
	}
	c.Draft.StartReplacement(confirmed.record(&c.View))
	for _, n := range nodes {
		c.Reconsider(n)
	}
	addNewNodes(c, c.Replacement())
	Advance(c)
	return true
}

func proposedNodes(c *state.Cluster, r *api.Replacement) (nodes []*state.Node, valid bool) {
	checker := disruption.NewChecker(c)
	for _, name := range r.Nodes {
		n := c.Node(name)
		if n == nil || n.Outlook() != state.Stays || n.Leaving() || irreplaceable(checker, n) != nil || n.Pool.NotActing() != nil {
			return nil, false
		}
		nodes = append(nodes, n)
	}
	return nodes, true
}

func startsAt(v *state.View, r *api.Replacement, nodes []*state.Node) (at time.Time) {
	if v.Timeless {
		return at
	}
	for _, n := range nodes {
		delays := &n.Pool.ScaleDown
		at = state.Latest(at, r.Since.Add(delays.After), n.Pool.GrewAt.Add(delays.AfterGrow), n.Created.Add(probation*delays.After))
	}
	return at
}

// record returns an option in the form of a proposal.
func (o *option) record(v *state.View) api.Replacement {
	var names []string
	estimated := false
	for _, n := range o.nodes {
		names = append(names, n.Name)
		estimated = estimated || !n.Pool.Priced()
	}
	var additions []api.Addition
	for _, p := range v.Pools {
		if count := o.add[p]; count > 0 {
			estimated = estimated || !p.Priced()
			additions = append(additions, api.Addition{
				Pool: p.Name, Count: count, Size: p.Record.RequestedSize() + count, Ready: nodesInService(v, p.Name) + count,
			})
		}
	}
	saving := api.Decimal(strconv.FormatFloat(o.saving, 'g', 6, 64))
	return api.Replacement{Phase: api.ReplacementProposed, Nodes: names, Additions: additions, Saving: saving, Estimated: estimated}
}
