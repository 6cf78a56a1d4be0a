package plan

import (
	"cmp"
	"slices"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/pack"
	"sluice.dev/sluice/internal/snapshot"
)

// grow finds room for the pods that no node in service can take: on nodes that are
// arriving, then on draining ones, and last on new ones. It returns what
// the pods will take of each pool's arriving nodes.
func (p *planner) grow(batches []*batch) map[*pool]snapshot.Resources {
	if len(batches) == 0 {
		p.out.Ledger.Round = p.waveWithout()
		return nil
	}
	owned := p.try(batches, nil, trial{})
	if p.reclaim(batches, owned.left) {
		batches = nonEmpty(batches)
		owned = p.try(batches, nil, trial{})
	}
	sellers := p.sellers(false)
	hopeless, wanting := p.split(owned.left, sellers)
	round, wait := p.nextRound(wanting)
	switch {
	case len(wanting) == 0:
	case wait != nil:
		for _, b := range wanting {
			p.report(&p.out.Plan.Waiting, b.pods, *wait)
		}
	default:
		order := p.cheapest(batches, sellers, round)
		p.place(order, wanting)
		// What the arriving nodes are now found to leave over must not be bought for again.
		owned = p.try(batches, nil, trial{})
		_, short := p.split(owned.left, p.sellers(false))
		if hopeless = order.left; len(order.buy) > 0 {
			p.startWave(short, order)
		}
	}
	if observers := p.sellers(true); len(observers) > 0 && len(hopeless) > 0 {
		order := p.cheapest(hopeless, observers, pack.Whole)
		p.place(order, hopeless)
		hopeless = order.left
	}
	if slices.ContainsFunc(hopeless, func(b *batch) bool { return !b.probe.Plain() }) {
		// What keeps such pods out may be the others, so give the reasons with those in place.
		defer p.sim.Rollback(p.sim.Checkpoint())
		p.attempt(batches, nil, trial{})
	}
	for _, b := range hopeless {
		p.report(&p.out.Plan.Stuck, b.pods, p.refusals(b)...)
	}
	return owned.load
}

// sellers lists the pools that can grow now, in or out of mode Observe.
func (p *planner) sellers(observed bool) []*pool {
	return slices.DeleteFunc(slices.Clone(p.pools), func(pl *pool) bool {
		return pl.observed() != observed || pl.template == nil || p.leeway(pl) <= 0 || p.cannotGrow(pl) != nil
	})
}

// split tells the batches that no seller's node would take from those that one would.
func (p *planner) split(batches []*batch, sellers []*pool) (hopeless, wanting []*batch) {
	open := make([]bool, len(batches))
	for _, pl := range sellers {
		mark := p.sim.Checkpoint()
		n := p.addNode(pl)
		for i, b := range batches {
			if !pl.growsFor(b.shape()) {
				continue
			}
			open[i] = open[i] || b.probe.Fits(n) || b.follows() && b.probe.Suits(n.Node) && n.Free.Lacks(&b.shape().Requests) == ""
		}
		p.sim.Rollback(mark)
	}
	for i, b := range batches {
		if open[i] {
			wanting = append(wanting, b)
		} else {
			hopeless = append(hopeless, b)
		}
	}
	return hopeless, wanting
}

// cheapest tries each way of combining pods that have rules with pods that have none.
func (p *planner) cheapest(batches []*batch, sellers []*pool, round pack.Round) order {
	plain := slices.DeleteFunc(slices.Clone(batches), func(b *batch) bool { return !b.probe.Plain() })
	best := p.try(batches, sellers, trial{refine: len(plain) == len(batches), round: round})
	consider := func(t trial) {
		if o := p.try(batches, sellers, t); o.better(best) {
			best = o
		}
	}
	if len(plain) > 0 && len(plain) < len(batches) {
		// Pods that must stay apart can often ride on the nodes that the others need anyway.
		consider(trial{seed: p.try(plain, sellers, trial{}).buy})
		if slices.ContainsFunc(best.left, func(b *batch) bool { return b.follows() }) {
			consider(trial{podByPod: true})
		}
	}
	return best
}

// place makes an order part of the plan.
func (p *planner) place(o order, cause []*batch) {
	pods, ahead := 0, 0
	for _, b := range cause {
		for _, pod := range b.pods {
			if pods++; isAhead(pod) {
				ahead++
			} else if len(o.buy) > 0 && len(p.out.Triggers) < maxTriggers {
				p.out.Triggers = append(p.out.Triggers, pod)
			}
		}
	}
	var why []events.Reason
	if pods > ahead {
		why = append(why, *because(events.CodePendingPods, podObject(cause[0].pods[0]), "no room for %s", count(pods-ahead, "pod")))
	}
	if ahead > 0 {
		why = append(why, *because(events.CodeUpcomingReplicas, "", "no room for %s about to be created", count(ahead, "replica")))
	}
	for _, pl := range p.pools {
		p.order(pl, o.buy[pl], why...)
	}
}

// maxTriggers bounds the pods that are told of a purchase made for them.
const maxTriggers = 20

// refusals gives each pool's reason for not housing a batch.
func (p *planner) refusals(b *batch) []events.Reason {
	if len(p.pools) == 0 {
		return []events.Reason{*because(events.CodeNoPool, "", "there is no Pool to grow")}
	}
	reasons := make([]events.Reason, len(p.pools))
	for i, pl := range p.pools {
		if why := p.refusal(pl, b); why != nil {
			reasons[i] = about(pl.object, *why)
		} else {
			reasons[i] = p.atLimit(pl)
		}
	}
	return reasons
}

// refusal gives the lasting reason before the passing one: raising the maximum
// of a pool whose nodes do not fit would not help. It returns nil if only a limit stands in the way.
func (p *planner) refusal(pl *pool, b *batch) *api.Reason {
	if pl.template == nil {
		return cmp.Or(pl.hold, reason(events.CodeNoTemplate, "pool %s has no node to learn from; set cpu and memory in spec.template.allocatable", pl.Name))
	}
	mark := p.sim.Checkpoint()
	defer p.sim.Rollback(mark)
	if why := b.probe.Why(p.addNode(pl)); why != nil {
		return reason(why.Code, "on a new node of pool %s, %s", pl.Name, why.Message)
	}
	if !pl.growsFor(b.shape()) {
		return reason(events.CodeAcceleratorPool, "pool %s has accelerators, and grows only for pods that request them, select it "+
			"or tolerate its taint; set its spec.growForAnyPod to allow others", pl.Name)
	}
	if why := p.cannotGrow(pl); why != nil {
		return why
	}
	if p.leeway(pl) <= 0 {
		return nil
	}
	return reason(events.CodeTopologySpread, "with the other waiting pods placed, the pod's rules allow no further node of pool %s", pl.Name)
}

// sizeOfAll is how much room batches need, on the scale of sizeOf.
func sizeOfAll(batches []*batch) float64 {
	var size float64
	for _, b := range batches {
		size += float64(len(b.pods)) * sizeOfPod(b.shape())
	}
	return size
}

// sizeOfPod is never zero: even a pod without requests takes a slot.
func sizeOfPod(s *snapshot.Shape) float64 { return sizeOf(&s.Requests) + perCore/100 }
