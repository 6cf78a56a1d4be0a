package plan

import (
	"cmp"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/fit"
	"sluice.dev/sluice/internal/snapshot"
)

// unpriced stands for a Pool without a price.
const unpriced = -1

// pool is a Pool during planning.
type pool struct {
	*Pool
	object string
	// group is its record in the output, or a blank if it has none.
	group    *api.Group
	min, max int
	// hold says why nothing at all is ordered for it.
	hold *api.Reason
	// template is its next node, or nil if that is unknown.
	template *snapshot.Node
	// sample is the live node that is most like it, if there is one.
	sample *snapshot.Node
	// grewAt is when it last got a node or ordered one.
	grewAt time.Time
	// cost is that of one node.
	cost float64

	// added counts the hypothetical nodes, and buying those that are not ordered yet.
	added, buying int
	why           []events.Reason
	// gathered is what the last plan left unsent.
	gathered int
	// spare counts the nodes that may still go before it is at its minimum.
	spare int
}

func (p *planner) preparePools() {
	for _, surveyed := range p.Survey.Pools {
		pl := &pool{Pool: surveyed, object: "pool/" + surveyed.Name, group: &api.Group{}}
		if g := p.out.Ledger.Group(pl.Key); g != nil && p.Survey.PoolOf(pl.Key) == surveyed {
			pl.group = g
		}
		pl.gathered, pl.grewAt = pl.group.Unsent(), pl.group.GrewAt.Time
		for _, n := range pl.Nodes {
			if n.Created.After(pl.grewAt) {
				pl.grewAt = n.Created
			}
		}
		pl.group.Retarget(0) // growth that was never sent is decided afresh
		pl.min, pl.max = int(pl.Spec.MinNodes), int(*cmp.Or(pl.Spec.MaxNodes, new(int32)))
		if g := pl.group; g.Known() {
			pl.max = min(pl.max, g.Reading.Max)
			pl.min = min(max(pl.min, g.Reading.Min), max(pl.max, g.Reading.Min))
		}
		pl.hold = p.holdOf(pl)
		p.pools = append(p.pools, pl)
	}
}

func (p *planner) holdOf(pl *pool) *api.Reason {
	g := pl.group
	switch blocked := g.Reading.Blocked; {
	case pl.Invalid != nil:
		return pl.Invalid
	case p.Now.Before(p.Ledger.HoldUntil.Time):
		return reason(events.CodeLedgerLost, "the Ledger was lost; requests sent under it might land until %s", stamp(p.Ledger.HoldUntil.Time))
	case !g.Known():
		return cmp.Or(outageOf(g), reason(events.CodeProviderUnavailable, "the provider has not been read yet"))
	case blocked != nil && (!pl.observed() || blocked.Code != events.CodeProviderAutoscaling):
		return blocked
	}
	return nil
}

func outageOf(g *api.Group) *api.Reason {
	if g.Outage == nil {
		return nil
	}
	return &g.Outage.Reason
}

func (pl *pool) observed() bool { return pl.Spec.Mode == api.ModeObserve }

// headroom is how many more nodes a pool may order. Victims count until they
// are removed, so that the maximum is never passed even for a moment.
func (p *planner) headroom(pl *pool) int { return p.headroomAfter(pl, nil) }

// headroomAfter is a pool's headroom once these further nodes are bought.
func (p *planner) headroomAfter(pl *pool, more map[*pool]int) int {
	return pl.max - pl.group.Ordered() - pl.buying - more[pl]
}

// cannotGrow says why the pool orders nothing now, its maximum aside. A rate
// limit is no such reason: the order waits for it rather than go elsewhere.
func (p *planner) cannotGrow(pl *pool) *api.Reason {
	g := pl.group
	switch {
	case pl.hold != nil:
		return pl.hold
	case g.Outage != nil && g.Outage.Reason.Code != events.CodeRateLimited:
		return &g.Outage.Reason
	case g.GrowBackoff.Active(p.Now):
		p.wake(g.GrowBackoff.Until.Time)
		return backingOff(g.GrowBackoff)
	case g.Reading.Unfilled > 0:
		return unfilled(g)
	}
	return nil
}

func backingOff(b *api.Backoff) *api.Reason {
	return reason(b.Reason.Code, "%s; backing off until %s", b.Reason.Message, stamp(b.Until.Time))
}

func unfilled(g *api.Group) *api.Reason {
	return reason(events.CodeNeverRegistered, "the provider owes %s that it has not started; lower the size by hand, or mend the cause",
		count(g.Reading.Unfilled, "machine"))
}

func (p *planner) atLimit(pl *pool) *api.Reason {
	if pl.max < int(*pl.Spec.MaxNodes) {
		return reason(events.CodeAtMaxNodes, "pool %s is at the provider's maximum of %d; raise it there", pl.Name, pl.max)
	}
	return reason(events.CodeAtMaxNodes, "pool %s is at its maximum of %d; raise spec.maxNodes", pl.Name, pl.max)
}

// troubles lists everything that holds the pool back or needs attention.
func (pl *pool) troubles(now time.Time) []api.Reason {
	var list []api.Reason
	add := func(r *api.Reason) {
		if r != nil && (len(list) == 0 || list[0] != *r) {
			list = append(list, *r)
		}
	}
	g := pl.group
	add(pl.hold)
	add(outageOf(g))
	if g.Drift != nil {
		add(reason(events.CodeDrift, "the provider reports size %d where %d was confirmed", g.Drift.Size, g.Size))
	}
	if now.Before(g.QuietUntil.Time) {
		add(reason(events.CodeSettling, "an earlier request might land until %s", stamp(g.QuietUntil.Time)))
	}
	for _, b := range []*api.Backoff{g.GrowBackoff, g.ShrinkBackoff} {
		if b.Active(now) {
			add(backingOff(b))
		}
	}
	if g.Reading.Unfilled > 0 {
		add(unfilled(g))
	}
	if n := g.Lost() - g.Reading.Unfilled; n > 0 {
		add(reason(events.CodeNeverRegistered, "%s of the group did not become a Node that this Pool selects", count(n, "machine")))
	}
	if g.Warning != nil {
		add(&g.Warning.Reason)
	}
	return list
}

// prepareNodes builds the templates, and the scratch cluster from the real nodes.
func (p *planner) prepareNodes() {
	byPool := make(map[*Pool]*pool, len(p.pools))
	for _, pl := range p.pools {
		byPool[pl.Pool] = pl
		pl.template = p.templateOf(pl)
	}
	p.price()

	block := make([]node, len(p.Survey.Nodes))
	presented := make([]*snapshot.Node, len(block))
	p.nodes = make([]*node, len(block))
	for i, actual := range p.Survey.Nodes {
		n := &block[i]
		n.Node, n.claims = actual, p.Survey.claims[i]
		if len(n.claims) == 1 {
			n.pool = byPool[n.claims[0]]
		}
		presented[i], n.starting = p.present(n)
		p.nodes[i] = n
	}
	p.sim = fit.New(p.Survey.Snapshot, presented)
	for i, n := range p.nodes {
		n.sim = p.sim.Nodes()[i]
	}
	daemons := p.daemons()
	for _, pl := range p.pools {
		pl.template = p.withDaemons(pl, daemons)
	}
}

// addComing lists the nodes that can take pods, with one for each that is
// ordered and has not registered.
func (p *planner) addComing() {
	for _, n := range p.nodes {
		switch {
		case n.leaving || n.Deleting:
		case n.starting:
			p.arriving = append(p.arriving, room{n.sim, n.pool})
		case n.Ready:
			p.refuges = append(p.refuges, n.sim)
		}
	}
	for _, pl := range p.pools {
		g := pl.group
		coming := g.Target - g.Lost()
		for _, n := range pl.Nodes {
			if g.Counts(n.Name) {
				coming--
			}
		}
		for ; coming > 0 && pl.template != nil; coming-- {
			p.arriving = append(p.arriving, room{p.addNode(pl), pl})
		}
	}
}

// growToMinimum replaces stranded machines, but no running one that the Pool
// merely fails to select: a wrong selector must not buy up to the maximum.
func (p *planner) growToMinimum() {
	for _, pl := range p.pools {
		g := pl.group
		short := min(pl.min-(g.Target-len(g.Unclaimed())), p.headroom(pl))
		if short <= 0 {
			continue
		}
		// A machine that timed out has already made the pool wait long enough.
		if why := p.cannotGrow(pl); why != nil && (why.Code != events.CodeNeverRegistered || g.Reading.Unfilled > 0) {
			continue
		}
		pl.buying += short
		pl.why = append(pl.why, *because(events.CodeBelowMinNodes, pl.object, "pool %s is %s short of its minimum of %d", pl.Name, count(short, "node"), pl.min))
		for ; short > 0 && pl.template != nil && !pl.observed(); short-- {
			p.arriving = append(p.arriving, room{p.addNode(pl), pl})
		}
	}
}
