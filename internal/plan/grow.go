package plan

import (
	"cmp"
	"slices"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/fit"
	"sluice.dev/sluice/internal/snapshot"
)

// batch is waiting pods that are interchangeable.
type batch struct {
	pods  []*snapshot.Pod
	probe *fit.Probe
}

// demand returns the waiting pods, largest first.
func (p *planner) demand() []*batch {
	var batches []*batch
	byShape := map[snapshot.ID]*batch{}
	for _, pod := range p.Survey.Unbound {
		switch {
		case !pod.Unschedulable || pod.Terminating || pod.Resident:
		case pod.Shape.Unsupported != "":
			p.stuck(pod, []events.Reason{*unsupported(pod)})
		default:
			b := byShape[pod.Shape.ID]
			if b == nil {
				b = &batch{probe: p.sim.Probe(pod)}
				byShape[pod.Shape.ID], batches = b, append(batches, b)
			}
			b.pods = append(b.pods, pod)
		}
	}
	slices.SortStableFunc(batches, func(a, b *batch) int {
		return cmp.Compare(sizeOf(&b.pods[0].Shape.Requests), sizeOf(&a.pods[0].Shape.Requests))
	})
	return batches
}

func unsupported(pod *snapshot.Pod) *events.Reason {
	return because(events.CodeUnsupported, podObject(pod), "Sluice does not model %s", pod.Shape.Unsupported)
}

func (p *planner) stuck(pod *snapshot.Pod, reasons []events.Reason) {
	p.out.Plan.Stuck = append(p.out.Plan.Stuck, events.Stuck{Pod: pod.Key(), Reasons: reasons})
}

// fill places as many of a batch as fit on n.
func (p *planner) fill(b *batch, n *fit.Node) {
	for len(b.pods) > 0 && b.probe.Fits(n) {
		p.sim.Place(b.pods[0], n)
		b.pods = b.pods[1:]
	}
}

// house places waiting pods on the nodes that exist or are coming, and returns the rest.
func (p *planner) house(batches []*batch) []*batch {
	for _, b := range batches {
		for i := 0; i < len(p.rooms) && len(b.pods) > 0; i++ {
			p.fill(b, p.rooms[i])
		}
	}
	return slices.DeleteFunc(batches, func(b *batch) bool { return len(b.pods) == 0 })
}

// buy orders nodes for the batches, from the pool of highest priority and then lowest cost.
func (p *planner) buy(batches []*batch) {
	pools := slices.Clone(p.pools)
	slices.SortStableFunc(pools, func(a, b *pool) int {
		return cmp.Or(compareBool(a.observed(), b.observed()), cmp.Compare(b.Spec.Priority, a.Spec.Priority), cmp.Compare(a.cost, b.cost))
	})
	for i, b := range batches {
		var reasons []events.Reason
		for _, pl := range pools {
			before := len(b.pods)
			for len(b.pods) > 0 {
				if why := p.refusal(pl, b); why != nil {
					reasons = append(reasons, about(pl.object, *why))
					break
				}
				n := p.addNode(pl)
				pl.buying++
				for _, next := range batches[i:] {
					p.fill(next, n)
				}
			}
			if housed := before - len(b.pods); housed > 0 && len(pl.why) == 0 {
				pl.why = append(pl.why, *because(events.CodePendingPods, "", "no room for %s", count(housed, "pod")))
			}
		}
		if len(pools) == 0 {
			reasons = append(reasons, *because(events.CodeNoPool, "", "there is no Pool to grow"))
		}
		for _, pod := range b.pods {
			p.stuck(pod, reasons)
		}
	}
}

// refusal says why a new node of the pool is not bought for the batch.
func (p *planner) refusal(pl *pool, b *batch) *api.Reason {
	if pl.template == nil {
		return cmp.Or(pl.hold, reason(events.CodeNoTemplate, "pool %s has no node to learn from; set cpu and memory in spec.template.allocatable", pl.Name))
	}
	mark := p.sim.Mark()
	why := b.probe.Why(p.addNode(pl))
	p.sim.Rollback(mark)
	if why = cmp.Or(why, p.cannotGrow(pl)); why == nil && pl.headroom() <= 0 {
		return pl.atMax()
	}
	return why
}

// compareBool puts false first.
func compareBool(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}
