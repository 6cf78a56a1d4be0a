package state

import (
	"iter"
	"slices"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/undo"
)

// Two things hold a pool's growth back only for a while: its trial, and nodes that count towards its limits until they are deleted.

// OnceSettled is WhatIf, with every pool's trial passed and the departing nodes gone.
func (c *Cluster) OnceSettled(change func()) {
	c.WhatIf(func() {
		for _, p := range c.Pools {
			undo.Set(&c.log, &p.onTrial, false)
		}
		for n := range c.departing() {
			undo.Set(&c.log, &n.Pool.departed, n.Pool.departed+1)
			for _, g := range n.Groups {
				for _, l := range g.Limits {
					undo.Set(&c.log, &l.used, l.used-l.Of(n.Fit.Node, n.Pool.Pool))
				}
			}
		}
		change()
	})
}

// departing yields the nodes that are being removed and still count. One that stands still for a provision timeout may never go.
func (v *View) departing() iter.Seq[*Node] {
	return func(yield func(*Node) bool) {
		for _, p := range v.Pools {
			for _, r := range p.Record.Removals {
				n := v.NodeOf(&r)
				soon := r.Phase != api.PhaseRemoved && !r.Condemned && v.Now.Before(r.Since.Add(v.Timing.ProvisionTimeout))
				if soon && n != nil && n.Pool == p && !yield(n) {
					return
				}
			}
		}
	}
}

// AwaitsDeparture names a departing node that counts towards one of a pool's limits, or is nil.
func (v *View) AwaitsDeparture(p *Pool) *Block {
	for n := range v.departing() {
		if n.Pool == p || slices.ContainsFunc(p.limits, func(l *Limit) bool { return slices.Contains(n.Groups, l.group) }) {
			return Blockf(events.CodeSettling, p.Object, "node %s counts towards the limits of pool %s until the provider has deleted it",
				n.Name, p.Name).EndingAt(n.Removal().Since.Add(v.Timing.ProvisionTimeout))
		}
	}
	return nil
}
