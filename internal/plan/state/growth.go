package state

import (
	"cmp"
	"slices"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/pool"
	"sluice.dev/sluice/internal/reason"
	"sluice.dev/sluice/internal/snapshot"
)

// maxOwed is how many nameless machines a provider may owe before its group grows
// no more. They cannot be cancelled, and may all arrive in the end.
const maxOwed = 3

// maxClusterNodes is four times what Kubernetes supports. It bounds a plan, which models each node that it adds.
const maxClusterNodes = 20_000

// Additions counts, by pool, nodes that might be added.
type Additions map[*Pool]int

// GrowablePools lists the pools that can grow now: those in a dry run, or the others.
func (c *Cluster) GrowablePools(dryRun bool) []*Pool {
	var growable []*Pool
	for _, p := range c.Pools {
		if p.DryRun() != dryRun || p.Template == nil || p.CanAdd(nil) <= 0 {
			continue
		}
		if block := c.CannotGrow(p); block != nil {
			c.Heed(block)
			continue
		}
		growable = append(growable, p)
	}
	return growable
}

// CannotGrow says why no node is added to a pool now, its limits aside. A rate
// limit is no such reason: the request waits for it rather than go elsewhere.
func (v *View) CannotGrow(p *Pool) *Block {
	if p.Exercise != nil && p.Observes() {
		return Blockf(events.CodeObserveMode, p.Object, "pool %s is in mode Observe, but for the node of its exercise", p.Name)
	}
	return v.CannotGrowForExercise(p)
}

// CannotGrowForExercise is CannotGrow for the one node that a pool gets in any mode.
func (v *View) CannotGrowForExercise(p *Pool) *Block {
	outage := p.Outage()
	switch {
	case p.Hold != nil:
		return BlockFor(p.Object, p.Hold)
	case p.Spec.Retire:
		return Blockf(events.CodeRetiring, p.Object, "pool %s is retiring", p.Name)
	case outage != nil && outage.Code != events.CodeRateLimited:
		return BlockFor(p.Object, outage)
	case p.Record.GrowBackoff.Active(v.Now):
		return v.BackingOff(p.Object, p.Record.GrowBackoff)
	case p.OwedTooMany():
		return BlockFor(p.Object, p.Owed())
	}
	return cmp.Or(v.awaitsRetry(p), v.condemnedStopsGrowth(p))
}

// StillShrinking says why a scale-up that no pod waits for is put off: the provider has yet to delete
// machines, and some take a scale-up as the word to keep them. That would undo the shrink, again and again.
func (v *View) StillShrinking(p *Pool) *Block {
	for _, r := range p.Record.Removals {
		until := r.Since.Add(v.Timing.ProvisionTimeout)
		unconfirmed := r.Phase == api.PhaseSent || r.Phase == api.PhaseRemoved && (r.Condemned || p.Record.Reading.Shrinking)
		if unconfirmed && v.Now.Before(until) {
			return Blockf(events.CodeSettling, p.Object, "the provider has yet to delete node %s", r.Node).EndingAt(until)
		}
	}
	return nil
}

// Owed describes the machines that the provider has neither built nor named, if there are any.
func (p *Pool) Owed() *api.Reason {
	owed := p.Record.Reading.Unfilled
	if owed <= 0 {
		return nil
	}
	return reason.New(events.CodeNeverRegistered,
		"the provider owes %s that it does not name; lower the size by hand, or mend the cause", reason.Count(owed, "machine"))
}

// OwedTooMany reports whether so many are owed that the pool grows no more.
func (p *Pool) OwedTooMany() bool { return p.Record.Reading.Unfilled >= maxOwed }

// condemnedStopsGrowth says why a machine that outlived a request for its deletion keeps its pool from growing.
func (v *View) condemnedStopsGrowth(p *Pool) *Block {
	for _, r := range p.Record.Condemned() {
		if n := v.NodeOf(&r); n != nil && p.Record.Reading.RemembersRemovals {
			if stake := v.atStake(n); stake != "" {
				return Blockf(events.CodeCondemned, p.Object,
					"any resize may delete node %s, so pool %s is not resized while that node has %s", n.Name, p.Name, stake)
			}
		}
		// A scale-up might take back the failed machine, in place of building another.
		if until := r.Since.Add(v.Timing.ProvisionTimeout); r.UID == "" && v.Now.Before(until) {
			return Blockf(events.CodeCondemned, p.Object,
				"the provider has yet to delete machine %s, which never registered", r.Node).EndingAt(until)
		}
	}
	return nil
}

// atStake names what a node's deletion would take with it, or is empty.
func (v *View) atStake(n *Node) string {
	switch pods := v.PodsLeft(n); {
	case n.Pinned != "":
		return n.Pinned
	case pods > 0:
		return reason.Count(pods, "pod")
	case n.Pool == nil:
		return ""
	}
	if volume := v.VolumeLostWith(n); volume != nil {
		return "the data of " + volume.Object()
	}
	return ""
}

// CanAdd is how many more nodes the pool's limits allow, once the further ones are added too.
func (p *Pool) CanAdd(further Additions) int {
	nodes := min(p.belowMax(), p.trialAllows(), *p.clusterAllows) - further[p]
	for _, l := range p.limits {
		nodes = min(nodes, l.allows(p, further))
	}
	return nodes
}

// belowMax counts nodes until they are removed, so that the maximum is never passed even for a moment.
func (p *Pool) belowMax() int { return p.ceiling() - p.Record.RequestedSize() + p.departed - p.adding }

// PlannedSize is the pool's size once all that is decided so far has happened.
func (p *Pool) PlannedSize() int { return p.Record.Target + p.adding }

// Surplus is how many nodes the pool has above its maximum.
func (p *Pool) Surplus() int { return p.Record.Target - p.Max - p.surge() }

// AtLimit names the limit that lets the pool add no node.
func (p *Pool) AtLimit() events.Reason {
	reached := slices.IndexFunc(p.limits, func(l *Limit) bool { return l.allows(p, nil) <= 0 })
	switch {
	case p.belowMax() > 0 && *p.clusterAllows <= 0:
		return clusterFull()
	case reached >= 0 && p.belowMax() > 0:
		return p.limits[reached].reachedBy(p)
	case p.belowMax() > 0 && p.trialAllows() <= 0:
		return p.TrialReason()
	case p.Max < int(*p.Spec.MaxNodes):
		return reason.For(events.CodeAtMaxNodes, p.Object, "pool %s is at the provider's maximum of %d; raise it there", p.Name, p.Max)
	}
	return reason.For(events.CodeAtMaxNodes, p.Object, "pool %s is at its maximum of %d; raise spec.maxNodes", p.Name, p.Max)
}

func clusterFull() events.Reason {
	return reason.For(events.CodeSearchLimit, "", "Sluice grows no cluster beyond %d nodes", maxClusterNodes)
}

func (l *Limit) reachedBy(p *Pool) events.Reason {
	g := l.group
	if why := l.LacksPrice(p); why != nil {
		return reason.About(g.Object, *why)
	}
	if l.Price {
		return reason.For(events.CodeGroupLimit, g.Object,
			"a node of pool %s would take PoolGroup %s past its %s an hour; raise its spec.maxPricePerHour",
			p.Name, g.Name, display.Money(pool.Money(l.Max), l.currency))
	}
	if l.Resource == "" {
		return reason.For(events.CodeGroupLimit, g.Object,
			"pool %s is in PoolGroup %s, which is at its maximum of %d; raise its spec.maxNodes", p.Name, g.Name, l.Max)
	}
	return reason.For(events.CodeGroupLimit, g.Object,
		"a node of pool %s would take PoolGroup %s past its %s of %s; raise its spec.limits",
		p.Name, g.Name, new(snapshot.Quantity(l.Resource, l.Max)), l.Resource)
}
