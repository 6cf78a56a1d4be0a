package state

import (
	"slices"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/reason"
	"sluice.dev/sluice/internal/undo"
)

// A Pool in mode Observe is planned like any other, and the plan shows what it would do. This file
// decides what of that takes effect: ScaleUp, StartDrain and RemoveFailedMachine are the only ways to begin
// anything in a pool. Stages ask only to end what began before, and to keep a dry run apart from real pools.

// DryRun reports whether the pool's decisions are only shown.
func (p *Pool) DryRun() bool { return p.Spec.Mode == api.ModeObserve }

// ScaleUp adds nodes to a pool. They count as capacity from here on.
func (c *Cluster) ScaleUp(p *Pool, nodes int, why ...events.Reason) {
	if nodes <= 0 {
		return
	}
	undo.Set(&c.log, &p.adding, p.adding+nodes)
	undo.Append(&c.log, &p.reasons, why...)
	undo.Set(&c.log, p.clusterAllows, *p.clusterAllows-nodes)
	if *p.clusterAllows <= 0 {
		c.ReportCutShort(clusterFull())
	}
	if !p.DryRun() {
		c.expectArrivals(p, nodes)
	}
}

// Adding returns how many nodes the plan adds to the pool, in a dry run too, and why.
func (p *Pool) Adding() (nodes int, why []events.Reason) { return p.adding, p.reasons }

// OnlyShown is how many of those are no more than a dry run.
func (p *Pool) OnlyShown() int {
	if p.DryRun() {
		return p.adding
	}
	return 0
}

// RecordScaleUp puts the nodes that the plan adds to a pool into its target.
// That comes last, because every bound counts them beside the target.
func (c *Cluster) RecordScaleUp(p *Pool) {
	if !p.DryRun() {
		c.Draft.Grow(p.Record, p.adding)
		c.Draft.Expect(api.NodesStart, p.Object, c.Now, c.Now.Add(c.Timing.ProvisionTimeout))
		c.WakeAt(p.Record.QuietUntil.Time)
	}
}

// StartDrain starts a node's removal, and reports whether it is more than a dry run.
// The node must have left Fit already, with its pods placed elsewhere.
func (c *Cluster) StartDrain(n *Node, why api.Reason) (started bool) {
	p := n.Pool
	c.PromiseEvictions(n)
	drain := events.Drain{Node: n.Name, Pool: p.Name, DryRun: p.DryRun(), Reasons: []events.Reason{reason.About("", why)}}
	undo.Append(&c.log, &c.report.Drains, drain)
	if p.DryRun() {
		return false
	}
	c.Draft.StartDrain(p.Record, n.Node, why, c.Utilization(n))
	undo.Set(&c.log, &n.record, p.Record)
	return true
}

// RemoveFailedMachine starts the removal of a machine that never registered. A dry run does not show that.
func (c *Cluster) RemoveFailedMachine(p *Pool, m api.FailedMachine) {
	if p.DryRun() {
		return
	}
	c.Draft.RemoveFailedMachine(p.Record, m)
	drain := events.Drain{Node: m.Name, Pool: p.Name, Reasons: []events.Reason{reason.About("", m.Reason)}}
	undo.Append(&c.log, &c.report.Drains, drain)
}

// NotActing says why nothing that is under way may go on in the pool, if it is in a dry run.
func (p *Pool) NotActing() *Block {
	if !p.DryRun() {
		return nil
	}
	return Blockf(events.CodeObserveMode, p.Object, "pool %s is in mode Observe", p.Name)
}

// Resizing reports whether nodes are really being added to the pool, or drained.
func (p *Pool) Resizing() bool {
	draining := slices.ContainsFunc(p.Record.Removals, func(r api.NodeRemoval) bool { return r.Cancellable() })
	return !p.DryRun() && (p.adding > 0 || p.Record.Operation != nil || draining)
}

// RepeatsScaleUps reports whether the plan really adds just what the last one did, which has not been sent yet.
func (v *View) RepeatsScaleUps() bool {
	return !slices.ContainsFunc(v.Pools, func(p *Pool) bool { return !p.DryRun() && p.adding != p.unsent })
}

// A dry run is made to be tried beside another autoscaler, so the rest does not hold it back.

// YieldsToAutoscaler reports whether there is another autoscaler, which the pool must give way to.
func (v *View) YieldsToAutoscaler(p *Pool) bool { return v.Halts.Autoscaler != nil && !p.DryRun() }

// Contested is Halts.Contested, if that applies to the pool.
func (v *View) Contested(p *Pool) *events.Reason {
	if p.DryRun() {
		return nil
	}
	return v.Halts.Contested
}

// SizeInDoubt reports whether someone else seems to have resized the pool.
func (p *Pool) SizeInDoubt() bool { return p.Record.Drift != nil && !p.DryRun() }

// BlockedByProvider says why the provider takes no resize, if so.
func (p *Pool) BlockedByProvider() *api.Reason {
	blocked := p.Record.Reading.Blocked
	if blocked != nil && blocked.Code == events.CodeProviderAutoscaling && p.DryRun() {
		return nil
	}
	return blocked
}
