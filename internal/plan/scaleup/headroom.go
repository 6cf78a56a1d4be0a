package scaleup

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/plan/disruption"
	"sluice.dev/sluice/internal/plan/placement"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/reason"
	"sluice.dev/sluice/internal/snapshot"
)

// headroom keeps free in each pool what the pool asks for.
type headroom struct {
	*state.Cluster
	// reclaimed holds the pools in which a drain was cancelled for it.
	reclaimed  map[*state.Pool]bool
	shortfalls map[*state.Pool]*api.Reason
}

func newHeadroom(c *state.Cluster) headroom {
	return headroom{Cluster: c, reclaimed: map[*state.Pool]bool{}, shortfalls: map[*state.Pool]*api.Reason{}}
}

// refill makes up for what pods have taken, and for the load that others will put on the arriving nodes.
func (h headroom) refill(load map[*state.Pool]snapshot.Resources) {
	free := placement.FreeOn(&h.View, h.Destinations())
	if free == nil || h.Halts.Unhealthy != nil {
		return // unready nodes may all come back
	}
	for _, n := range h.Arriving() {
		free.Add(&h.View, n.Pool, n.Node)
	}
	for _, p := range h.Pools {
		if p.Headroom == nil || p.Hold != nil || p.Spec.Retire || h.reclaimed[p] {
			continue
		}
		have := free[p]
		// A refill that came together with another pool's nodes would take their pods, and leave them idle.
		if !slices.ContainsFunc(h.Arriving(), func(n state.Arrival) bool { return n.Pool != p }) {
			have = have.Plus(new(load[p]), -1)
		}
		if have.Lacks(p.Headroom) == "" {
			continue
		}
		// The lifting of that node's taint brings the pass that sees whether it was enough.
		if n := h.reclaimable(p); n != nil {
			h.CancelDrain(p.Record, n.Name, state.Blockf(events.CodeHeadroom, p.Object, "pool %s needs the node for its headroom", p.Name))
			h.reclaimed[p] = true
			continue
		}
		h.addNodes(p, have)
	}
}

// reclaimable returns the node of the pool's newest drain that only saves money, or nil.
func (h headroom) reclaimable(p *state.Pool) *state.Node {
	for _, r := range slices.Backward(p.Record.Removals) {
		n := h.NodeOf(&r)
		if n == nil || !placement.IsHeadroom(&h.View, n.Fit) {
			continue
		}
		if r.Cancellable() && disruption.CauseFor(r.Reason.Code).SavesMoney && !disruption.Requested(&h.View, n) {
			return n
		}
	}
	return nil
}

func (h headroom) addNodes(p *state.Pool, have snapshot.Resources) {
	short := have.Lacks(p.Headroom)
	why := reason.For(events.CodeHeadroom, p.Object, "pool %s has %s of %s free, and keeps %s", p.Name,
		new(snapshot.Quantity(short, max(0, have.Get(short)))), short, new(snapshot.Quantity(short, p.Headroom.Get(short))))
	fallShort := func(because string) {
		h.shortfalls[p] = reason.New(events.CodeHeadroom, "%s, but %s", why.Message, because)
	}
	if p.Template == nil || p.Template.Unschedulable {
		fallShort("its next node is unknown, or arrives cordoned")
		return
	}
	nodes, unobtainable := nodesForHeadroom(p, have)
	if unobtainable != "" {
		fallShort("a new node adds no " + string(unobtainable))
	}
	// Machines that run unselected were added for this too: a wrong selector must not add nodes up to the maximum.
	nodes -= p.Record.Reading.Unusable
	if nodes <= 0 {
		return
	}
	if block := cmp.Or(h.CannotGrow(p), h.StillShrinking(p)); block != nil {
		h.Heed(block)
		return
	}
	if nodes > p.CanAdd(nil) {
		nodes = p.CanAdd(nil)
		fallShort(p.AtLimit().Message)
	}
	h.ScaleUp(p, nodes, why)
}

// nodesForHeadroom returns how many nodes make up what is missing, and a missing resource that none would bring.
func nodesForHeadroom(p *state.Pool, have snapshot.Resources) (nodes int, unobtainable corev1.ResourceName) {
	perNode := p.FreeOnNewNode()
	p.Headroom.Each(func(name corev1.ResourceName, wanted int64) {
		each := perNode.Get(name)
		// The nodes of a dry run are not among the arriving.
		missing := wanted - max(0, have.Get(name)) - int64(p.OnlyShown())*each
		switch {
		case missing <= 0:
		case each <= 0:
			unobtainable = name
		default:
			nodes = max(nodes, int(min((missing+each-1)/each, int64(p.Max)+1)))
		}
	})
	return nodes, unobtainable
}
