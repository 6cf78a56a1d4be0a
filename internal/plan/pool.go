package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/snapshot"
)

// unpriced stands for a Pool without a price.
const unpriced = -1

// maxOwed is how many nameless machines a provider may owe before its group grows
// no more. They cannot be cancelled, and may all arrive in the end.
const maxOwed = 3

// pool is a Pool during planning.
type pool struct {
	*Pool
	object string
	// group is its record in the output, or a blank if it has none.
	group    *api.Group
	min, max int
	// ownMin is the minimum that the Pool and its schedules ask for.
	ownMin int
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
	// rank is its cost, made equal for pools that differ by a few pages of memory.
	rank float64
	// reservation is set if it grows only for the pods that ask for its accelerators.
	reservation *reservation
	// limits are those of the PoolGroups over it.
	limits []*limit
	// unregistered counts the machines that it pays for and that have no Node.
	unregistered int
	// unusable are its nodes that take no pods.
	unusable []*node

	// added counts the hypothetical nodes, and buying those that are not ordered yet.
	added, buying int
	// tried is nil until specimen makes it.
	tried *snapshot.Node
	why   []events.Reason
	// inUse holds the reasons to keep a node, by the percentage of it that is used.
	inUse map[int]*events.Reason
	// shortfall says why its headroom is not kept.
	shortfall *api.Reason
	// reclaimed says that a drain was called off for its headroom.
	reclaimed bool
	// vacating counts the nodes that the plan counts on going, and that are no victims yet.
	vacating int
	// gathered is what the last plan left unsent.
	gathered int
}

func (p *planner) preparePools() {
	for _, surveyed := range p.Survey.Pools {
		pl := &pool{Pool: surveyed, object: "pool/" + surveyed.Name, group: &api.Group{}, inUse: map[int]*events.Reason{}}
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
		var until time.Time
		pl.ownMin, until = pl.minimumAt(p.Now)
		p.wake(until)
		pl.min, pl.max = pl.ownMin, int(*cmp.Or(pl.Spec.MaxNodes, new(int32)))
		if g := pl.group; g.Known() {
			pl.max = min(pl.max, g.Reading.Max)
			pl.min = min(max(pl.min, g.Reading.Min), max(pl.max, g.Reading.Min))
		}
		pl.hold = p.holdOf(pl)
		p.pools = append(p.pools, pl)
	}
}

// pool returns the one of that name, or nil.
func (p *planner) pool(name string) *pool {
	if i := slices.IndexFunc(p.pools, func(pl *pool) bool { return pl.Name == name }); i >= 0 {
		return p.pools[i]
	}
	return nil
}

func (p *planner) holdOf(pl *pool) *api.Reason {
	g := pl.group
	switch blocked := g.Reading.Blocked; {
	case pl.Invalid != nil:
		return pl.Invalid
	case p.paused:
		return reason(events.CodePaused, "Sluice is paused; run `sluice resume`")
	case p.Now.Before(p.Ledger.HoldUntil.Time):
		return reason(events.CodeLedgerLost, "the Ledger was lost; requests sent under it might land until %s", stamp(p.Ledger.HoldUntil.Time))
	case p.otherAutoscaler != nil && !pl.observed():
		return &api.Reason{Code: p.otherAutoscaler.Code, Message: p.otherAutoscaler.Message}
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

// cannotGrow says why the pool orders nothing now, its maximum aside. A rate
// limit is no such reason: the order waits for it rather than go elsewhere.
func (p *planner) cannotGrow(pl *pool) *api.Reason {
	g := pl.group
	switch {
	case pl.hold != nil:
		return pl.hold
	case pl.Spec.Retire:
		return reason(events.CodeRetiring, "pool %s is retiring", pl.Name)
	case g.Outage != nil && g.Outage.Reason.Code != events.CodeRateLimited:
		return &g.Outage.Reason
	case g.GrowBackoff.Active(p.Now):
		p.wake(g.GrowBackoff.Until.Time)
		return backingOff(g.GrowBackoff)
	case g.Reading.Unfilled >= maxOwed:
		return unfilled(g)
	}
	return p.condemnedStopsGrowth(pl)
}

func backingOff(b *api.Backoff) *api.Reason {
	return reason(b.Reason.Code, "%s; backing off until %s", b.Reason.Message, stamp(b.Until.Time))
}

func unfilled(g *api.Group) *api.Reason {
	return reason(events.CodeNeverRegistered, "the provider owes %s that it does not name; lower the size by hand, or mend the cause",
		count(g.Reading.Unfilled, "machine"))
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
	if condemned := g.Condemned(); len(condemned) > 0 {
		add(condemnedReason(&condemned[0]))
	}
	for _, problem := range g.Reading.Problems {
		add(&problem)
	}
	if g.Reading.Unfilled > 0 {
		add(unfilled(g))
	}
	if n := g.Lost() - g.Reading.Unfilled; n > 0 {
		add(reason(events.CodeNeverRegistered, "%s of the group did not become a Node that this Pool selects", count(n, "machine")))
	}
	add(pl.Overridden)
	add(pl.shortfall)
	add(g.Reading.GrowOnly)
	add(g.Reading.Remark)
	if g.Warning != nil {
		add(&g.Warning.Reason)
	}
	return list
}

// growToMinimum replaces machines that never came, but no running one that the Pool
// merely fails to select: a wrong selector must not buy up to the maximum.
func (p *planner) growToMinimum() {
	for _, pl := range p.pools {
		g := pl.group
		short := min(pl.min-(g.Target-len(g.FailedMachines())-g.Reading.Unfilled), p.leeway(pl))
		if short <= 0 {
			continue
		}
		// A machine that timed out has already made the pool wait long enough.
		if why := p.cannotGrow(pl); why != nil && (why.Code != events.CodeNeverRegistered || g.Reading.Unfilled >= maxOwed) {
			continue
		}
		code := events.CodeBelowMinNodes
		if pl.scheduled() {
			code = events.CodeSchedule
		}
		p.order(pl, short, *because(code, pl.object, "pool %s is %s short of %s", pl.Name, count(short, "node"), pl.describeMin()))
	}
}

// scheduled reports whether a schedule sets the minimum in force.
func (pl *pool) scheduled() bool { return pl.min == pl.ownMin && pl.min > int(pl.Spec.MinNodes) }

func (pl *pool) describeMin() string {
	if pl.scheduled() {
		return fmt.Sprintf("its scheduled minimum of %d", pl.min)
	}
	return fmt.Sprintf("its minimum of %d", pl.min)
}

// order makes a purchase part of the plan. Its nodes count as room from here on.
func (p *planner) order(pl *pool, nodes int, why ...events.Reason) {
	if nodes <= 0 {
		return
	}
	pl.buying, pl.why = pl.buying+nodes, append(pl.why, why...)
	for ; nodes > 0 && pl.template != nil && !pl.observed(); nodes-- {
		p.arriving = append(p.arriving, room{p.addNode(pl), pl})
	}
}
