package plan

import (
	"slices"
	"strconv"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
)

// probation is how many of its pool's delays old a node must be. One bought for a burst then goes by itself.
const probation = 3

// proposeReplacement looks for a swap while none is under way, and starts one that has outlasted its delay.
func (p *planner) proposeReplacement() {
	record := p.out.Ledger
	if r := record.Replacement; r != nil && r.Phase != api.ReplacementProposed {
		return
	}
	if b := record.ReplaceBackoff; !p.replacing() || b.Active(p.Now) {
		if record.Replacement = nil; p.replacing() {
			p.wake(b.Until.Time)
		}
		return
	}
	if record.Replacement != nil && p.ripen(record.Replacement) {
		return
	}
	if record.Replacement = nil; !p.calm() {
		return
	}
	if s := p.searchSwaps(false).best(); s != nil {
		record.Replacement = p.recordOf(s)
		if !p.ripen(record.Replacement) {
			record.Replacement = nil
		}
	} else if s := p.searchSwaps(true).best(); s != nil {
		r := p.recordOf(s)
		p.orderPurchases(r)
		p.reportReplacement(r).DryRun = true
	}
}

func (p *planner) replacing() bool {
	return slices.ContainsFunc(p.pools, func(pl *pool) bool { return pl.Spec.ScaleDown.Replace })
}

// calm reports whether no node is coming and no pod is being moved. A swap made
// meanwhile would count on room that is about to change.
func (p *planner) calm() bool {
	return len(p.arriving) == 0 && !slices.ContainsFunc(p.pools, func(pl *pool) bool {
		g := pl.group
		return !pl.observed() && (pl.buying > 0 || g.Operation != nil || slices.ContainsFunc(g.Removals, func(v api.NodeRemoval) bool { return v.Cancellable() }))
	})
}

// swappable lists the nodes, in or out of mode Observe, whose drain could start now if their pods had room.
func (p *planner) swappable(observed bool, allowed allowances) (nodes []*node) {
	for _, n := range p.nodes {
		if n.pool == nil || n.pool.observed() != observed || !n.refuge || n.vacated || n.Workloads == 0 || len(n.sim.Placed) > 0 ||
			p.irreplaceable(n) != nil || p.obstacle(n) != nil || p.notNow(candidate{node: n}, allowed) != nil {
			continue
		}
		// Until shortly before its next charge a node is free, and its successor is not.
		if at := n.paidUntil(p.Now, n.pool.after+p.Timing.ProvisionTimeout); at.After(p.Now) {
			p.wake(at)
			continue
		}
		nodes = append(nodes, n)
	}
	return nodes
}

// irreplaceable says why a node is not to be replaced, however long one waits.
func (p *planner) irreplaceable(n *node) *events.Reason {
	if why := p.offLimits(n); why != nil {
		return why
	}
	if pl := n.pool; !pl.Spec.ScaleDown.Replace || pl.Spec.Retire {
		return &events.Reason{Code: events.CodeRequestWithdrawn, Object: pl.object, Message: "the node's pool has no scaleDown.replace, or is retiring"}
	}
	return p.protection(n)
}

func (p *planner) recordOf(s *swap) *api.Replacement {
	r := &api.Replacement{Phase: api.ReplacementProposed, Since: api.At(p.Now), Saving: api.Decimal(strconv.FormatFloat(s.saving, 'g', 6, 64))}
	for _, n := range s.nodes {
		r.Nodes, r.Estimated = append(r.Nodes, n.Name), r.Estimated || n.pool.price == unpriced
	}
	for _, pl := range p.pools {
		if n := s.buy[pl]; n > 0 {
			r.Estimated = r.Estimated || pl.price == unpriced
			r.Additions = append(r.Additions, api.Addition{Pool: pl.Name, Count: n, Size: pl.group.RequestedSize() + n, Ready: p.inService(pl) + n})
		}
	}
	return r
}

// ripen lets a proposal wait out the delays of its nodes' pools, and then starts it
// if it still saves. It reports false if the proposal is void.
func (p *planner) ripen(r *api.Replacement) bool {
	var nodes []*node
	var due time.Time
	for _, name := range r.Nodes {
		n := p.node(name)
		if n == nil || n.vacated || n.leaving || p.irreplaceable(n) != nil || n.pool.observed() {
			return false
		}
		if nodes = append(nodes, n); !p.Timeless {
			due = latest(due, r.Since.Add(n.pool.after), n.pool.grewAt.Add(n.pool.afterGrow), n.Created.Add(probation*n.pool.after))
		}
	}
	if p.Now.Before(due) || !p.calm() {
		p.wake(due)
		p.reportReplacement(r).StartsAt = new(latest(due, p.Now).UTC())
		return true
	}
	search := p.searchSwaps(false)
	if slices.ContainsFunc(nodes, func(n *node) bool { return !slices.Contains(search.candidates, n) }) {
		return false
	}
	s := search.swapOf(nodes, 0)
	if s == nil {
		return false
	}
	*r = *p.recordOf(s)
	r.Phase = api.ReplacementScalingUp
	p.out.Plan.Kept = slices.DeleteFunc(p.out.Plan.Kept, func(k events.Kept) bool { return slices.Contains(r.Nodes, k.Node) })
	for _, n := range nodes {
		n.judged = false
	}
	p.orderPurchases(r)
	p.continueReplacement()
	return true
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }
