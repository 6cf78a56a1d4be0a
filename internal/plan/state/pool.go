package state

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"k8s.io/utils/ptr"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/plan/template"
	"sluice.dev/sluice/internal/pool"
	"sluice.dev/sluice/internal/provider"
	"sluice.dev/sluice/internal/reason"
	"sluice.dev/sluice/internal/snapshot"
)

// Pool is a Pool during planning. Its exported fields do not change once the Cluster is built.
type Pool struct {
	*pool.Pool
	// Object names it in reasons.
	Object string
	// Record is its group in the View's Record, or a blank if it has none.
	Record *api.Group
	// Min and Max are the bounds in force: its own, its schedules' and the provider's.
	Min, Max int
	// Hold says why it is not resized at all.
	Hold *api.Reason
	// Closed says that it retires, and that its nodes are to take no more pods.
	Closed bool
	// Template is its next node, or nil if that is unknown.
	Template *snapshot.Node
	// GrewAt is when it last got a node or asked for one.
	GrewAt time.Time
	// Cost is that of one node. Rank is the same, made equal for pools that differ by a few pages of memory.
	Cost, Rank float64
	// Tier is its place in the order of pools for a scale-up, once [Cluster.RankPools] has run. The highest goes first.
	Tier int64

	// spansZones says that its nodes are in more than one zone.
	spansZones bool
	// ownMin is the minimum that the Pool and its schedules ask for.
	ownMin int
	// learned is what Template is drawn from.
	learned template.Template
	// reservation is set if it grows only for the pods that ask for its accelerators.
	reservation *template.Reservation
	// limits are those of the PoolGroups over it.
	limits []*Limit
	// clusterAllows is how many more nodes all pools together may add. They share it.
	clusterAllows *int
	// unusable are its nodes that take no pods.
	unusable []*Node
	// health is that of its nodes, or of its zone's if those are mostly down.
	health health
	// onTrial says that it gets one node at a time.
	onTrial bool
	// unregistered counts the machines that it pays for and that have no Node.
	unregistered int
	// unsent is the growth that the last plan decided and nobody has sent.
	unsent int

	// adding counts the nodes that this plan adds, for these reasons.
	adding  int
	reasons []events.Reason
	// departed counts those that [Cluster.OnceSettled] takes to be gone.
	departed int
	// vacating counts the nodes that the plan counts on going, and whose drain has not started.
	vacating int

	// due counts its nodes that are to be replaced, and replacing lists those whose turn it is.
	due       int
	replacing []*Node
	// maySurge says that it may grow past its maximum for those.
	maySurge bool

	// newNodes numbers its hypothetical nodes, and specimen is one of them. Neither is taken back.
	newNodes int
	specimen *snapshot.Node
}

func (c *Cluster) addPools() {
	clusterAllows := maxClusterNodes
	claims := sync.OnceValue(c.Survey.ClaimsByNode)
	for _, surveyed := range c.Survey.Pools {
		p := &Pool{Pool: surveyed, Object: reason.Pool(surveyed.Name), Record: &api.Group{}}
		if g := c.Record.Group(p.Key); g != nil && c.Survey.PoolOf(p.Key) == surveyed {
			p.Record = g
			p.unsent = c.Ledger.Group(p.Key).Unsent()
		}
		p.GrewAt = p.Record.GrewAt.Time
		for _, n := range p.Nodes {
			p.GrewAt = Latest(p.GrewAt, n.Created)
		}
		c.setBounds(p)
		p.Hold = c.holdOf(p)
		p.Closed = c.closes(p)
		p.countUnregistered()
		p.learned = template.Of(template.Input{
			Pool: surveyed, Record: p.Record, Now: c.Now, StartsBy: c.StartsBy, Wanted: c.labelWanted, Claims: claims, Timeless: c.Timeless,
		})
		c.judgeTemplate(p)
		p.Template = p.learned.Node
		clusterAllows -= p.Record.RequestedSize()
		p.clusterAllows = &clusterAllows
		c.Pools = append(c.Pools, p)
	}
	setCosts(c.Pools)
}

func (c *Cluster) setBounds(p *Pool) {
	ownMin, until := p.MinimumAt(c.Now)
	c.WakeAt(until)
	p.ownMin = ownMin
	p.Min = ownMin
	p.Max = int(ptr.Deref(p.Spec.MaxNodes, 0))
	if p.Record.Known() {
		provider := &p.Record.Reading
		p.Max = min(p.Max, provider.Max)
		p.Min = min(max(p.Min, provider.Min), max(p.Max, provider.Min))
	}
}

func (v *View) holdOf(p *Pool) *api.Reason {
	switch {
	case p.Invalid != nil:
		return p.Invalid
	case v.Halts.Paused:
		return reason.New(events.CodePaused, "Sluice is paused; run `sluice resume`")
	case v.Now.Before(v.Ledger.HoldUntil.Time):
		return reason.New(events.CodeLedgerLost,
			"the Ledger was lost; requests sent under it might land until %s", display.Time(v.Ledger.HoldUntil.Time))
	case v.YieldsToAutoscaler(p) && v.Halts.Autoscaler.StopsGrowth:
		return new(reason.Stored(v.Halts.Autoscaler.Reason))
	case !p.Record.Known():
		return cmp.Or(p.Outage(), reason.New(events.CodeProviderUnavailable, "the provider has not been read yet"))
	}
	return p.BlockedByProvider()
}

// closes leaves out passing faults, such as an outage: they do not open a retiring pool's nodes again.
func (v *View) closes(p *Pool) bool {
	reading := &p.Record.Reading
	growOnly := cmp.Or(provider.NeverShrinks(p.Spec.Provider), reading.GrowOnly) // the first holds before any read
	neverShrinks := api.NeverShrinks(growOnly)
	active := p.Invalid == nil && p.KeepsNodes == nil && cmp.Or(p.Spec.Mode, api.ModeActive) == api.ModeActive
	return p.Spec.Retire && active && !v.Halts.Paused && v.Halts.Contested == nil && reading.Blocked == nil && !neverShrinks
}

// Pool returns the one of that name, or nil.
func (v *View) Pool(name string) *Pool {
	return v.findPool(func(p *Pool) bool { return p.Name == name })
}

// PoolOfRecord returns the Pool in charge of a group of the Record, or nil.
func (v *View) PoolOfRecord(g *api.Group) *Pool {
	return v.findPool(func(p *Pool) bool { return p.Record == g })
}

func (v *View) findPool(wanted func(*Pool) bool) *Pool {
	if i := slices.IndexFunc(v.Pools, wanted); i >= 0 {
		return v.Pools[i]
	}
	return nil
}

// Outage says why calls to the pool's provider fail, if they do.
func (p *Pool) Outage() *api.Reason {
	if p.Record.Outage == nil {
		return nil
	}
	return &p.Record.Outage.Reason
}

// Unusable returns the pool's nodes that take no pods. Do not edit the list.
func (p *Pool) Unusable() []*Node { return slices.Clip(p.unusable) }

// Unsent is the growth that the last plan decided and nobody has sent.
func (p *Pool) Unsent() int { return p.unsent }

// MembersInDoubt reports whether the provider takes no deletions for the moment. That
// usually passes, so drains and timers wait for it rather than end. If nothing has
// changed for a provision timeout they end, as they hold capacity in other pools.
func (v *View) MembersInDoubt(p *Pool) bool {
	reading := &p.Record.Reading
	return reading.GrowOnly != nil && reading.GrowOnly.Code == events.CodeMembersInDoubt &&
		v.Now.Sub(reading.ChangedAt.Time) < v.Timing.ProvisionTimeout
}
