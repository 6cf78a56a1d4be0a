package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/fit"
	"sluice.dev/sluice/internal/snapshot"
)

func parseHeadroom(list corev1.ResourceList) (*snapshot.Resources, error) {
	for _, name := range slices.Sorted(maps.Keys(list)) {
		if q := list[name]; q.Sign() < 0 {
			return nil, fmt.Errorf("spec.headroom.%s: %s is negative", name, &q)
		}
	}
	if len(list) == 0 {
		return nil, nil
	}
	return new(snapshot.ResourcesOf(list)), nil
}

// reserves holds what is free in each pool that keeps headroom.
type reserves map[*pool]snapshot.Resources

// reservesOn adds up what these nodes have free in the scratch cluster.
func (p *planner) reservesOn(nodes []*fit.Node) reserves {
	if !slices.ContainsFunc(p.pools, func(pl *pool) bool { return pl.headroom != nil }) {
		return nil
	}
	free := reserves{}
	for _, n := range nodes {
		if !n.Removed {
			free.count(p.poolOf(n), n, 1)
		}
	}
	return free
}

// poolOf returns the pool of a real or hypothetical node, or nil.
func (p *planner) poolOf(n *fit.Node) *pool {
	if hypothetical(n) {
		name, _, _ := strings.Cut(n.Name, "/")
		return p.pool(name)
	}
	return p.node(n.Name).pool
}

// count adds, or with a sign of -1 takes off, what a next pod could have of a node.
// The room of pods that are ending counts, or each step of a rollout would buy a node.
func (r reserves) count(pl *pool, n *fit.Node, sign int64) {
	if pl == nil || pl.headroom == nil {
		return
	}
	free := n.Free
	for _, pod := range n.PodSummary().Ending {
		free = free.Plus(&pod.Shape.Requests, 1)
	}
	if free.Pods > 0 && !n.Unschedulable {
		r[pl] = r[pl].Plus(&free, sign)
	}
}

// eroded names a pool that has less than its headroom, and less than before.
func (p *planner) eroded(before, after reserves) (why *events.Reason) {
	for _, pl := range p.pools {
		if pl.headroom == nil {
			continue
		}
		was, is := before[pl], after[pl]
		pl.headroom.Each(func(name corev1.ResourceName, wanted int64) {
			if why == nil && is.Get(name) < min(wanted, was.Get(name)) {
				why = because(events.CodeHeadroom, pl.object, "without the node, pool %s would have less than %s of %s free", pl.Name, new(snapshot.Quantity(name, wanted)), name)
			}
		})
	}
	return why
}

// growHeadroom refills what pods have taken. It runs before the purchase for waiting
// pods, because the scheduler will give them those nodes too, and again with the load
// that they will put on the arriving nodes.
func (p *planner) growHeadroom(load map[*pool]snapshot.Resources) {
	free := p.reservesOn(p.refuges)
	if free == nil || p.unhealthy != nil {
		return // unready nodes may all come back
	}
	for _, r := range p.arriving {
		free.count(r.pool, r.Node, 1)
	}
	for _, pl := range p.pools {
		if pl.headroom == nil || pl.hold != nil || pl.Spec.Retire || pl.reclaimed {
			continue
		}
		have := free[pl]
		// A refill that came together with another pool's nodes would take their pods, and leave them idle.
		if taken := load[pl]; !slices.ContainsFunc(p.arriving, func(r room) bool { return r.pool != pl }) {
			have = have.Plus(&taken, -1)
		}
		if have.Lacks(pl.headroom) == "" {
			continue
		}
		if pl.reclaimed = p.reclaimHeadroom(pl); !pl.reclaimed {
			p.buyHeadroom(pl, have)
		}
	}
}

// reclaimHeadroom calls off one drain that only saves money. The lifting of its
// taint brings the pass that sees whether that was enough.
func (p *planner) reclaimHeadroom(pl *pool) bool {
	for _, v := range slices.Backward(pl.group.Removals) {
		if n := p.nodeOf(&v); n != nil && v.Cancellable() && thrifty(v.Reason.Code) && !n.RemoveRequested {
			p.callOff(pl.group, v.Node, *because(events.CodeHeadroom, pl.object, "pool %s needs the node for its headroom", pl.Name))
			return true
		}
	}
	return false
}

// thrifty reports whether a node goes for nothing but the saving.
func thrifty(cause events.Code) bool {
	return cause == events.CodeEmpty || cause == events.CodeUnderutilized || cause == events.CodeReplaced
}

func (p *planner) buyHeadroom(pl *pool, have snapshot.Resources) {
	short := have.Lacks(pl.headroom)
	lacking := reason(events.CodeHeadroom, "pool %s has %s of %s free, and keeps %s", pl.Name,
		new(snapshot.Quantity(short, max(0, have.Get(short)))), short, new(snapshot.Quantity(short, pl.headroom.Get(short))))
	give := func(format string, args ...any) {
		pl.shortfall = &api.Reason{Code: events.CodeHeadroom, Message: lacking.Message + ", but " + fmt.Sprintf(format, args...)}
	}
	if pl.template == nil || pl.template.Unschedulable {
		give("its next node is unknown, or arrives cordoned")
		return
	}
	each, nodes := pl.template.Allocatable.Plus(&pl.template.Requested, -1), 0
	pl.headroom.Each(func(name corev1.ResourceName, wanted int64) {
		missing := wanted - max(0, have.Get(name))
		if pl.observed() {
			missing -= int64(pl.buying) * each.Get(name) // nodes that it would order are not among the arriving
		}
		if adds := each.Get(name); missing > 0 && adds <= 0 {
			give("a new node adds no %s", name)
		} else if missing > 0 {
			nodes = max(nodes, int(min((missing+adds-1)/adds, int64(pl.max)+1)))
		}
	})
	// Machines that run unselected were bought for this too: a wrong selector must not buy up to the maximum.
	if nodes -= pl.group.Reading.Unusable; nodes <= 0 || p.cannotGrow(pl) != nil {
		return
	}
	if nodes > p.leeway(pl) {
		nodes = p.leeway(pl)
		give("%s", p.atLimit(pl).Message)
	}
	p.order(pl, nodes, about(pl.object, *lacking))
}
