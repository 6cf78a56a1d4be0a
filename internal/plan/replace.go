package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/fit"
)

// longestReplaceBackoff bounds the pause after swaps that failed. Each has bought
// nodes for nothing, so it grows far longer than a pool's.
const longestReplaceBackoff = 24 * time.Hour

// underWay returns the replacement that has left the stage of a proposal, or nil.
func (p *planner) underWay() *api.Replacement {
	if r := p.out.Ledger.Replacement; r != nil && r.Phase != api.ReplacementProposed {
		return r
	}
	return nil
}

func (p *planner) inService(pl *pool) (nodes int) {
	for _, n := range p.nodes {
		if n.pool == pl && n.refuge {
			nodes++
		}
	}
	return nodes
}

// reviewReplacement ends a replacement that may not go on, and orders again what one has not yet sent.
func (p *planner) reviewReplacement() {
	r := p.underWay()
	if r == nil {
		return
	}
	// A node that is gone, or goes for another reason, needs no successor's help.
	r.Nodes = slices.DeleteFunc(r.Nodes, func(name string) bool { return p.node(name) == nil || p.node(name).leaving })
	if why := p.objectionTo(r); why != nil {
		p.endReplacement(r, why)
	} else {
		p.orderPurchases(r)
	}
}

func (p *planner) objectionTo(r *api.Replacement) *events.Reason {
	for _, name := range r.Nodes {
		n := p.node(name)
		if why := p.irreplaceable(n); why != nil {
			return why
		} else if n.pool.observed() {
			return because(events.CodeObserveMode, n.pool.object, "pool %s is in mode Observe", n.pool.Name)
		}
	}
	if r.Phase != api.ReplacementScalingUp {
		return nil
	}
	if len(r.Nodes) == 0 {
		return because(events.CodeRequestWithdrawn, "", "its nodes have gone for other reasons")
	}
	for i := range r.Additions {
		b := &r.Additions[i]
		pl := p.pool(b.Pool)
		if pl == nil || pl.observed() {
			return because(events.CodeRequestWithdrawn, "pool/"+b.Pool, "pool %s was deleted, or is in mode Observe", b.Pool)
		}
		if pl.group.RequestedSize() >= b.Size {
			b.Size = 0
		}
		// Once the order is out, an outage is no reason: the nodes may come all the same.
		if why := p.cannotGrow(pl); why != nil && (b.Size > 0 || why != outageOf(pl.group)) {
			return new(about(pl.object, *why))
		}
		if b.Size > 0 && p.leeway(pl) < b.Count {
			return new(p.atLimit(pl))
		}
	}
	return nil
}

func (p *planner) orderPurchases(r *api.Replacement) {
	for _, b := range r.Additions {
		if pl := p.pool(b.Pool); b.Size > 0 {
			p.order(pl, min(b.Count, b.Size-pl.group.RequestedSize()), *because(events.CodeReplacement, nodeObject(r.Nodes[0]), "%s", describeSwap(r)))
		}
	}
}

// continueReplacement keeps the room that the old nodes' pods will need, and drains
// those nodes once the new ones are all Ready.
func (p *planner) continueReplacement() {
	r := p.underWay()
	if r == nil {
		return
	}
	draining := false
	for _, name := range r.Started {
		if n := p.node(name); n != nil && n.victim() == nil {
			p.endReplacement(r, because(events.CodeRequestWithdrawn, nodeObject(name), "the drain of node %s was called off", name))
			return
		} else if n != nil {
			draining = draining || n.victim().Cancellable()
		}
	}
	if len(r.Nodes) == 0 && !draining {
		p.endReplacement(r, nil)
		return
	}
	awaited := func(b api.Addition) bool { return b.Size > 0 || p.inService(p.pool(b.Pool)) < b.Ready }
	if r.Phase == api.ReplacementScalingUp && !slices.ContainsFunc(r.Additions, awaited) {
		r.Phase, r.Since = api.ReplacementDraining, api.At(p.Now)
	}
	deadline := r.Since.Add(p.Timing.ProvisionTimeout)
	if p.wake(deadline); !draining && !p.Now.Before(deadline) {
		p.endReplacement(r, because(events.CodeAwaitingReplacement, "", "it has stood in phase %s since %s", r.Phase, stamp(r.Since.Time)))
		return
	}
	if why := p.drainReplaced(r, draining); why != nil && !draining && !p.housed {
		p.endReplacement(r, why)
		return
	}
	p.pace(r)
	for _, n := range p.successors(r) {
		if !n.judged && !n.RemoveRequested && !n.pool.Spec.Retire {
			p.keep(n, *because(events.CodeNeededForPod, "", "the node was bought for the pods of nodes that are being replaced"))
		}
	}
	p.reportReplacement(r)
}

// drainReplaced gives the old nodes their place in the plan. It says why if their pods do not all have room now.
func (p *planner) drainReplaced(r *api.Replacement, draining bool) *events.Reason {
	var nodes []*node
	for _, name := range r.Nodes {
		nodes = append(nodes, p.node(name))
	}
	refuges := slices.Clone(p.refuges)
	wait := because(events.CodeAwaitingReplacement, "", "the node goes once its successors are Ready: %s", describeSwap(r))
	if r.Phase == api.ReplacementScalingUp {
		for _, room := range p.arriving {
			refuges = append(refuges, room.Node)
		}
	} else if wait.Message = "the node goes in the next wave: " + describeSwap(r); !draining && !p.awaitsBudgets(r) {
		wait = nil
	}
	homeless := p.vacate(nodes, refuges)
	allowed := p.newAllowances()
	for _, n := range nodes {
		c := candidate{node: n, use: utilization(n.Node), cause: events.CodeReplaced}
		n.vacated, n.due = homeless == nil, r.Phase == api.ReplacementDraining
		why := cmp.Or(wait, homeless)
		if why == nil {
			why = p.notNow(c, allowed)
		}
		if why == nil && n.pool.spareFor(n) <= 0 {
			why = n.pool.atMin()
		}
		if why != nil {
			n.pool.vacating++
			p.keep(n, *why)
			continue
		}
		allowed.spend(n)
		p.start(c)
		n.pool.group.Retarget(0)
		n.judged, r.Since, r.Tier, r.PreferredPool = true, api.At(p.Now), 0, ""
		r.Nodes, r.Started = slices.DeleteFunc(r.Nodes, func(name string) bool { return name == n.Name }), append(r.Started, n.Name)
	}
	return homeless
}

// awaitsBudgets reports whether the last wave's nodes still use up budgets, so that the next would be smaller than forecast.
func (p *planner) awaitsBudgets(r *api.Replacement) bool {
	until := r.Since.Add(p.Timing.ProvisionTimeout / 2)
	p.wake(until)
	return p.Now.Before(until) && slices.ContainsFunc(r.Started, func(name string) bool { return p.node(name) != nil })
}

// vacate removes nodes from the scratch cluster and places their pods, within every pool's headroom: all or none.
func (p *planner) vacate(nodes []*node, refuges []*fit.Node) *events.Reason {
	mark, movers := p.sim.Checkpoint(), p.newMovers(refuges)
	for _, n := range nodes {
		if len(n.sim.Placed) > 0 {
			p.sim.Rollback(mark)
			return neededFor(n.sim.Placed[0])
		}
		p.sim.Remove(n.sim)
	}
	why := movers.rehouseTightly(true, nodes)
	if why != nil {
		p.sim.Rollback(mark)
	}
	return why
}

// endReplacement leaves whatever was bought to the ordinary rules. why is nil if all went well.
func (p *planner) endReplacement(r *api.Replacement, why *events.Reason) {
	record := p.out.Ledger
	if record.Replacement = nil; why == nil {
		record.ReplaceBackoff = nil
		return
	}
	record.ReplaceBackoff = record.ReplaceBackoff.Extend(p.Now, p.Timing.Backoff, longestReplaceBackoff, api.Reason{Code: why.Code, Message: why.Message})
	report := p.reportReplacement(r)
	report.Phase, report.Reasons = events.ReplacementCalledOff, []events.Reason{*why}
}

func (p *planner) reportReplacement(r *api.Replacement) *events.Replacement {
	saving, _ := r.Saving.Value(0) // only a plan writes it
	report := events.Replacement{
		Phase: string(r.Phase), Remove: slices.Sorted(slices.Values(slices.Concat(r.Nodes, r.Started))), Add: []events.Purchase{},
		SavingPerHour: saving, Estimated: r.Estimated, Reasons: []events.Reason{},
	}
	for _, b := range r.Additions {
		report.Add = append(report.Add, events.Purchase{Pool: b.Pool, Nodes: b.Count})
	}
	if report.Remove == nil {
		report.Remove = []string{}
	}
	p.out.Plan.Replacements = append(p.out.Plan.Replacements, report)
	return &p.out.Plan.Replacements[len(p.out.Plan.Replacements)-1]
}

func describeSwap(r *api.Replacement) string {
	successors := "the free room of other nodes"
	if len(r.Additions) > 0 {
		var parts []string
		for _, b := range r.Additions {
			parts = append(parts, fmt.Sprintf("%s of pool %s", count(b.Count, "node"), b.Pool))
		}
		successors = strings.Join(parts, " and ")
	}
	saving := string(r.Saving) + " an hour"
	if r.Estimated {
		saving += ", going by node sizes"
	}
	return fmt.Sprintf("replacing %s by %s saves %s", count(len(r.Nodes)+len(r.Started), "node"), successors, saving)
}
