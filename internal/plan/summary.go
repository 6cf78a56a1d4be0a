package plan

import (
	"slices"
	"strings"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/plan/draining"
	"sluice.dev/sluice/internal/plan/scaleup"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/reason"
)

// summarize gives each pool its next resize request, and completes the report.
func (out *Output) summarize(c *state.Cluster, growth scaleup.Result) {
	out.Shrinks = map[string][]string{}
	out.Halted = map[string]bool{}
	var resizes []events.Resize
	for _, p := range c.Pools {
		resize := nextResize(c, p)
		if resize == nil {
			continue
		}
		resizes = append(resizes, *resize)
		if len(resize.Remove) > 0 {
			out.Shrinks[p.Key] = resize.Remove
		}
	}
	for _, n := range c.Nodes {
		if !n.Deadline().IsZero() && !n.Forced() {
			out.Deadlines = append(out.Deadlines, Deadline{Node: n.Node, At: n.Deadline()})
		}
		if blocked := n.Blocked(); blocked != nil {
			out.Blocked = append(out.Blocked, *blocked)
		}
	}
	out.Paused = c.Halts.Paused
	warnOfUnclearSwitches(c)
	for _, p := range c.Pools {
		if p.PriceDoubt != nil {
			c.Warn(reason.About(p.Object, *p.PriceDoubt))
		}
	}
	if len(c.Survey.Unreadable) > 0 {
		c.Warn(c.Unreadable().Reason())
	}
	c.WakeAt(c.Ledger.HoldUntil.Time)

	out.Plan = c.Report()
	out.Plan.Currency = c.Survey.Currency
	out.Plan.Resizes = append(out.Plan.Resizes, resizes...)
	for _, p := range c.Pools {
		out.addPool(&c.View, p, growth.Shortfalls[p])
	}
	for _, g := range c.Groups {
		out.addGroup(&c.View, g)
	}
	sortLists(&out.Plan)
}

// nextResize returns a pool's next request, or nil. Growth goes first: pods are waiting for it.
func nextResize(c *state.Cluster, p *state.Pool) *events.Resize {
	g := p.Record
	from := g.Size
	if op := g.Operation; op != nil && !op.Abandoned {
		from = op.To
	}
	if nodes, why := p.Adding(); nodes > 0 {
		c.RecordScaleUp(p)
		return &events.Resize{Pool: p.Name, From: from, To: from + nodes, Remove: []string{}, DryRun: p.DryRun(), Reasons: why}
	}
	nodes := draining.ToDelete(c, p)
	if len(nodes) == 0 {
		return nil
	}
	c.WakeAt(g.QuietUntil.Time)
	resize := &events.Resize{Pool: p.Name, From: from, To: from, Remove: nodes}
	for _, name := range nodes {
		r := g.Removal(name)
		if r.Phase != api.PhaseRemoved {
			resize.To--
		}
		resize.Reasons = append(resize.Reasons, reason.About(reason.Node(name), r.Reason))
	}
	return resize
}

func sortLists(plan *events.Plan) {
	for _, drains := range [][]events.Drain{plan.Drains, plan.Draining, plan.CalledOff} {
		slices.SortFunc(drains, func(a, b events.Drain) int { return strings.Compare(a.Node, b.Node) })
	}
	slices.SortFunc(plan.Unneeded, func(a, b events.Unneeded) int { return strings.Compare(a.Node, b.Node) })
	slices.SortFunc(plan.Kept, func(a, b events.Kept) int { return strings.Compare(a.Node, b.Node) })
	for _, pods := range [][]events.Stuck{plan.Stuck, plan.Waiting} {
		slices.SortStableFunc(pods, func(a, b events.Stuck) int { return strings.Compare(a.Pod, b.Pod) })
	}
}
