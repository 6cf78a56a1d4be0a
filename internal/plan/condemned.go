package plan

import (
	"cmp"
	"slices"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
)

// A condemned node outlived a request for its deletion, and is never taken back: see internal/ledger.

// continueCondemned moves condemned nodes through the phases of a drain that cannot be
// called off. A pod can be on one by tolerating its taint, or because someone lifted that.
func (p *planner) continueCondemned() {
	for i := range p.out.Ledger.Groups {
		g := &p.out.Ledger.Groups[i]
		for j := range g.Removals {
			v := &g.Removals[j]
			n := p.nodeOf(v)
			if n != nil && v.Condemned && v.Phase != api.PhaseSent && v.Phase != api.PhaseRemoved {
				p.drainCondemned(g, v, n)
			}
		}
	}
}

func (p *planner) drainCondemned(g *api.Group, v *api.NodeRemoval, n *node) {
	if p.holding(n) > 0 && (p.keepsCondemned(n) != nil || p.obstacle(n) != nil) {
		p.startOver(v)
		return
	}
	p.advance(v, n)
	if v.Phase != api.PhaseEvicting {
		return
	}
	if why := p.failure(v, n); why != nil {
		p.spare(g, n, *why)
		p.startOver(v)
	}
}

// keepsCondemned says why no step is taken now toward deleting a condemned node.
func (p *planner) keepsCondemned(n *node) *events.Reason {
	if why := p.offLimits(n); why != nil {
		return why
	}
	if n.pool.observed() {
		return because(events.CodeObserveMode, n.pool.object, "pool %s is in mode Observe", n.pool.Name)
	}
	return cmp.Or(p.soleWayToVolume(n), p.newAllowances().closed(n))
}

// condemnedPayload returns the condemned nodes, which a shrink must name before any other.
// It returns false while one of them cannot be named.
func (p *planner) condemnedPayload(pl *pool) (nodes []string, ok bool) {
	for _, v := range pl.group.Condemned() {
		if v.Phase == api.PhaseSent {
			continue
		}
		n := p.nodeOf(&v)
		switch {
		case v.Phase != api.PhaseDrained && v.Phase != api.PhaseRemoved, pl.group.Operation != nil:
			return nil, false
		case n == nil && (v.UID != "" || pl.hold != nil || pl.observed() || p.cannotShrink(pl) != nil):
			return nil, false
		case n != nil && (p.holding(n) > 0 || p.keepsCondemned(n) != nil):
			return nil, false
		}
		nodes = append(nodes, v.Node)
	}
	slices.Sort(nodes)
	return nodes, true
}

// condemnedStopsGrowth says why a condemned machine keeps its pool from growing, if one does.
func (p *planner) condemnedStopsGrowth(pl *pool) *api.Reason {
	for _, v := range pl.group.Condemned() {
		n, patience := p.nodeOf(&v), v.Since.Add(p.Timing.ProvisionTimeout)
		switch {
		case pl.group.Reading.RemembersRemovals && n != nil && p.atStake(n) != "":
			return reason(events.CodeCondemned, "any resize may delete node %s, so pool %s is not resized while that node has %s",
				n.Name, pl.Name, p.atStake(n))
		case v.UID == "" && p.Now.Before(patience):
			// A grow might take back the failed machine, in place of building another.
			p.wake(patience)
			return reason(events.CodeCondemned, "the provider has yet to delete machine %s, which never registered", v.Node)
		}
	}
	return nil
}

// atStake names what a node's deletion would take with it, or is empty.
func (p *planner) atStake(n *node) string {
	switch {
	case n.Pinned != "":
		return n.Pinned
	case p.holding(n) > 0:
		return count(p.holding(n), "pod")
	case n.pool == nil:
		return ""
	}
	if why := p.soleWayToVolume(n); why != nil {
		return "the data of " + why.Object
	}
	return ""
}

func condemnedReason(v *api.NodeRemoval) *api.Reason {
	return reason(events.CodeCondemned, "node %s was sent for deletion and may still go, so it takes no pods", v.Node)
}
