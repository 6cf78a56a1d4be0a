package state

import (
	"cmp"
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/pool"
	"sluice.dev/sluice/internal/reason"
)

// Group is a PoolGroup during planning. Like a Pool's, its counts are made
// anew from each snapshot, so a node that leaves it is simply not found again.
type Group struct {
	*pool.Group
	// Object names it in reasons.
	Object string
	Nodes  []*Node
	// Pools are those whose next node would be in it.
	Pools  []*Pool
	Limits []*Limit
}

// Limit is one upper bound of a PoolGroup, with what is used of it.
type Limit struct {
	pool.Limit
	group *Group
	// used is what the registered nodes take. One that is leaving counts until it is removed.
	used int64
	// unpriced and currency are for a limit on price.
	unpriced *Pool
	currency string
}

// Left is what remains once the nodes that were asked for, and these further ones, are there.
func (l *Limit) Left(further Additions) int64 {
	left := l.Max - l.used
	for _, p := range l.group.Pools {
		left -= int64(p.unregistered+p.adding+further[p]) * l.OfNext(p)
	}
	return left
}

// OfNext is how much of the limit a pool's next node takes.
func (l *Limit) OfNext(p *Pool) int64 { return l.Of(p.nextNode(), p.Pool) }

// Unpriced returns a pool that has or has ordered nodes under a limit on price, and has no price. What is left is then unknown.
func (l *Limit) Unpriced() *Pool { return l.unpriced }

// findUnpriced leaves out the nodes of no Pool, such as a control plane's: nothing could give them a price.
func (g *Group) findUnpriced() *Pool {
	for _, n := range g.Nodes {
		if n.Pool != nil && !n.Pool.Priced() {
			return n.Pool
		}
	}
	for _, p := range g.Pools {
		if p.unregistered > 0 && !p.Priced() {
			return p
		}
	}
	return nil
}

// LacksPrice says why a pool cannot be shown to stay within a limit on price, or is nil.
func (l *Limit) LacksPrice(p *Pool) *api.Reason {
	switch {
	case !l.Price:
		return nil
	case l.unpriced != nil:
		return reason.New(events.CodeNoPrice, "PoolGroup %s has a maxPricePerHour, and its nodes of pool %s have no price, "+
			"so none of its pools grows; set that Pool's spec.pricePerHour", l.group.Name, l.unpriced.Name)
	case !p.Priced():
		return reason.New(events.CodeNoPrice, "PoolGroup %s has a maxPricePerHour, and pool %s has no price, "+
			"so it does not grow; set its spec.pricePerHour", l.group.Name, p.Name)
	}
	return nil
}

// allows is how many nodes of a pool fit into what is left.
func (l *Limit) allows(p *Pool, further Additions) int {
	each := l.OfNext(p)
	switch {
	case l.Price && (l.unpriced != nil || !p.Priced()):
		return 0
	case each > 0:
		return int(min(max(0, l.Left(further))/each, math.MaxInt32))
	case p.Template == nil && !l.Price:
		return 0 // a node of unknown size cannot be shown to stay within the limit
	}
	return math.MaxInt32
}

// addGroups sorts nodes and pools into the PoolGroups.
func (c *Cluster) addGroups() {
	for _, object := range c.Survey.PoolGroups {
		g := &Group{Group: pool.ParseGroup(object), Object: "poolgroup/" + object.Name}
		for _, n := range c.Nodes {
			if g.Selects(n.Labels) {
				g.Nodes = append(g.Nodes, n)
				n.Groups = append(n.Groups, g)
			}
		}
		g.Pools = slices.DeleteFunc(slices.Clone(c.Pools), func(p *Pool) bool { return !g.covers(p) })
		for _, limit := range g.Group.Limits {
			l := &Limit{Limit: limit, group: g, used: c.usedOf(limit, g)}
			if limit.Price {
				l.unpriced, l.currency = g.findUnpriced(), c.Survey.Currency
			}
			g.Limits = append(g.Limits, l)
		}
		for _, p := range g.Pools {
			p.limits = append(p.limits, g.Limits...)
		}
		if g.Invalid != nil {
			g.holdPools()
		}
		c.Groups = append(c.Groups, g)
	}
}

// covers reports whether a pool's next node may be in the group. Where the pool's
// nodes disagree on a label, any of them decides: a limit must not be passed in doubt.
func (g *Group) covers(p *Pool) bool {
	next := p.nextNode().Labels
	if g.Selects(next) {
		return true
	}
	i := slices.IndexFunc(g.Nodes, func(n *Node) bool { return n.Pool == p })
	return i >= 0 && g.Selects(labels.Merge(g.Nodes[i].Labels, next))
}

func (v *View) usedOf(limit pool.Limit, g *Group) int64 {
	var used int64
	for _, n := range g.Nodes {
		var owner *pool.Pool
		if n.Pool != nil {
			owner = n.Pool.Pool
		}
		if r := n.Removal(); r == nil || r.Phase != api.PhaseRemoved {
			used += limit.Of(n.Fit.Node, owner)
		}
	}
	// A fresh node that lacks its labels yet is counted for what it will be.
	for _, p := range g.Pools {
		for _, n := range p.Nodes {
			if !v.isFresh(n) || g.Selects(n.Labels) {
				continue
			}
			if later := v.Node(n.Name).Fit.Node; g.Selects(later.Labels) {
				used += limit.Of(later, p.Pool)
			}
		}
	}
	return used
}

// holdPools stops every pool that has a node in the group, or would add one. Nothing
// shows that a resize would keep to a limit or a budget that cannot be read.
func (g *Group) holdPools() {
	hold := reason.New(events.CodeInvalidPool,
		"PoolGroup %s cannot be read and may cover this pool, so it is not resized: %s", g.Name, g.Invalid.Message)
	for _, p := range g.Pools {
		p.Hold = cmp.Or(p.Hold, hold)
	}
	for _, n := range g.Nodes {
		if n.Pool != nil {
			n.Pool.Hold = cmp.Or(n.Pool.Hold, hold)
		}
	}
}
