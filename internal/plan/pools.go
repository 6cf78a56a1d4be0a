package plan

import (
	"cmp"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/plan/draining"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/pool"
	"sluice.dev/sluice/internal/reason"
)

// PoolState is what a Pool's status needs beyond the plan.
type PoolState struct {
	Pool     *pool.Pool
	Min, Max int
	// Hold says why it cannot be resized, if so.
	Hold     *api.Reason
	Failures []PoolFailure
}

// addPool reports on a pool. shortfall says why it does not get its headroom, if so.
func (out *Output) addPool(v *state.View, p *state.Pool, shortfall *api.Reason) {
	g := p.Record
	report := events.Pool{
		Name: p.Name, Mode: string(p.OwnMode()), MinNodes: p.Min, MaxNodes: p.Max,
		Nodes: len(p.Nodes), Size: g.Size, Target: g.Target, ToReplace: p.Due(), StartSeconds: g.StartSeconds,
		Reasons: []events.Reason{},
	}
	if p.Invalid == nil && p.Priced() {
		report.PricePerHour = new(p.Price)
	}
	for _, n := range p.Nodes {
		if n.Ready {
			report.ReadyNodes++
		}
	}
	if op := g.Operation; op != nil {
		report.Operation = op.Key
		removalsHalted := v.Halts.Contested != nil || v.Halts.Unhealthy != nil
		out.Halted[g.Key] = p.Hold != nil || !op.Grows() && removalsHalted
	}
	for _, problem := range poolProblems(v, p, shortfall) {
		report.Reasons = append(report.Reasons, reason.About(p.Object, problem))
	}
	report.Reasons = append(report.Reasons, clusterProblems(v, p)...)
	out.Plan.Pools = append(out.Plan.Pools, report)
	out.Pools = append(out.Pools, PoolState{
		Pool: p.Pool, Min: p.Min, Max: p.Max, Hold: cmp.Or(p.Hold, p.Outage()), Failures: failuresOf(v, p),
	})
}

// poolProblems lists everything about the pool itself that holds it back or needs attention.
func poolProblems(v *state.View, p *state.Pool, shortfall *api.Reason) []api.Reason {
	var list []api.Reason
	add := func(r *api.Reason) {
		// The first is its hold, which may be one of the others.
		if r != nil && (len(list) == 0 || list[0] != *r) {
			list = append(list, *r)
		}
	}
	g := p.Record
	add(p.Hold)
	add(p.Outage())
	if g.Drift != nil {
		add(reason.New(events.CodeDrift, "the provider reports size %d where %d was confirmed", g.Drift.Size, g.Size))
	}
	if v.Now.Before(g.QuietUntil.Time) {
		add(reason.New(events.CodeSettling, "an earlier request might land until %s", display.Time(g.QuietUntil.Time)))
	}
	for _, backoff := range backoffsOf(v, p) {
		if block := v.BackingOff(p.Object, backoff); block != nil {
			add(new(reason.Stored(block.Reason())))
		}
	}
	if failure := v.FailureOf(api.NodesStart, p.Object); failure != nil && !failure.Active(v.Now) {
		add(&failure.Reason) // until a node has shown otherwise
	}
	if condemned := g.Condemned(); len(condemned) > 0 {
		add(draining.CondemnedReason(&condemned[0]))
	}
	for _, problem := range g.Reading.Problems {
		add(&problem)
	}
	add(leftoverNode(v, g))
	add(p.Owed())
	add(v.StuckBelowMin(p))
	if lost := g.Lost() - g.Reading.Unfilled; lost > 0 {
		add(reason.New(events.CodeNeverRegistered,
			"%s of the group did not become a Node that this Pool selects", reason.Count(lost, "machine")))
	}
	for _, mistake := range p.Mistakes {
		add(&mistake)
	}
	add(p.Overridden)
	add(shortfall)
	add(g.Reading.GrowOnly)
	add(g.Reading.Remark)
	if g.Warning != nil {
		add(&g.Warning.Reason)
	}
	return list
}

// leftoverNode names a Node that a pass should have deleted, since it is not Ready and its machine is gone.
func leftoverNode(v *state.View, g *api.Group) *api.Reason {
	for _, name := range g.Reading.LeftoverNodes {
		if n := v.Survey.Node(name); n != nil && !n.Ready {
			return reason.New(events.CodeLeftoverNode, "the machine of node %s is gone: "+
				"run `kubectl delete node %[1]s`, or give Sluice the permission and a mode other than Observe", name)
		}
	}
	return nil
}

// clusterProblems lists what stops the pool's removals from outside, where that is not its hold already.
func clusterProblems(v *state.View, p *state.Pool) []events.Reason {
	var list []events.Reason
	if v.YieldsToAutoscaler(p) && !v.Halts.Autoscaler.StopsGrowth {
		list = append(list, v.Halts.Autoscaler.Reason)
	}
	if v.Halts.Unhealthy != nil {
		list = append(list, *v.Halts.Unhealthy)
	}
	if unfinished := pool.UnfinishedHandover(v.Survey.Handovers); unfinished != nil {
		list = append(list, *unfinished)
	}
	return list
}
