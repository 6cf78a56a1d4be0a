package plan

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/internal/fit"
	"sluice.dev/sluice/internal/pack"
	"sluice.dev/sluice/internal/snapshot"
)

// room is a node that is not in service yet: starting, ordered or only considered.
type room struct {
	*fit.Node
	pool *pool
}

// trial is one way to house batches.
type trial struct {
	// seed are nodes to buy before anything is placed.
	seed map[*pool]int
	// podByPod places even plain pods in the scratch cluster, where others can follow them.
	podByPod bool
	// refine fits the purchase to the scheduler's ways, for a round of this kind.
	refine bool
	round  pack.Round
	// below, if set, makes it a swap: the purchase must cost less, whatever the pools'
	// priorities. rooms are then used in place of the arriving nodes, for these evictions.
	below     float64
	rooms     []room
	evictions []*snapshot.Pod
}

// order is the outcome of a trial.
type order struct {
	buy  map[*pool]int
	left []*batch
	cost float64
	// load is what the pods take of each pool's rooms, for the pools that keep headroom.
	load map[*pool]snapshot.Resources
	// staged says that it leaves pods to the next round on purpose.
	staged bool
}

func (o order) better(other order) bool {
	if a, b := sizeOfAll(o.left), sizeOfAll(other.left); a != b {
		return a < b
	}
	return o.cost < other.cost*(1-1e-9)
}

// attempt is a trial in progress.
type attempt struct {
	*planner
	order
	sellers []*pool
	rooms   []room
	swap    bool
}

// try makes an attempt, and undoes it.
func (p *planner) try(batches []*batch, sellers []*pool, t trial) order {
	defer p.sim.Rollback(p.sim.Checkpoint())
	return p.attempt(batches, sellers, t)
}

// attempt houses batches on the arriving nodes and on new ones from sellers. Pods
// with rules about their neighbours are placed one by one in the scratch cluster.
// The others are packed by arithmetic into what is left.
func (p *planner) attempt(batches []*batch, sellers []*pool, t trial) order {
	a := &attempt{planner: p, order: order{buy: map[*pool]int{}}, sellers: sellers, rooms: slices.Clone(p.arriving)}
	if a.swap = t.below > 0; a.swap {
		a.rooms = t.rooms
	}
	for _, pl := range sellers {
		for range t.seed[pl] {
			a.open(pl)
		}
	}
	var first, plain, ruled []*batch
	var dims dimensions
	for _, b := range batches {
		own := &batch{pods: b.pods, probe: b.probe}
		switch {
		case p.goesFirst(b, batches):
			first = append(first, own)
		case b.probe.Plain() && !t.podByPod && dims.admit(b.shape()):
			plain = append(plain, own)
		default:
			ruled = append(ruled, own)
		}
	}
	ruled = append(first, ruled...)
	for _, r := range a.rooms {
		a.burden(r.pool, &r.Free, 1)
	}
	before := len(a.rooms)
	a.placeRuled(ruled)
	for _, r := range a.rooms[:before] {
		a.burden(r.pool, &r.Free, -1)
	}
	a.packPlain(plain, &dims, t)
	a.left = nonEmpty(append(ruled, plain...))
	maps.DeleteFunc(a.buy, func(_ *pool, n int) bool { return n == 0 })
	for _, pl := range sellers {
		a.cost += pl.cost * float64(a.buy[pl])
	}
	return a.order
}

func (a *attempt) burden(pl *pool, each *snapshot.Resources, n int) {
	if pl != nil && pl.headroom != nil {
		if a.load == nil {
			a.load = map[*pool]snapshot.Resources{}
		}
		a.load[pl] = a.load[pl].Plus(each, int64(n))
	}
}

func (a *attempt) priority(pl *pool) int64 {
	if a.swap {
		return 0
	}
	return pl.tier()
}

func (a *attempt) open(pl *pool) *fit.Node {
	a.buy[pl]++
	a.rooms = append(a.rooms, room{a.addNode(pl), pl})
	return a.rooms[len(a.rooms)-1].Node
}

// placeRuled gives pods that follow others a turn after each of those has had one.
func (a *attempt) placeRuled(batches []*batch) {
	var followers []*batch
	for _, b := range batches {
		if b.follows() {
			followers = append(followers, b)
		}
	}
	for _, b := range batches {
		a.placeBatch(b, followers)
	}
	for _, b := range followers {
		a.placeBatch(b, nil)
	}
}

// placeBatch places a batch, opening a node whenever no other takes the next pod.
func (a *attempt) placeBatch(b *batch, followers []*batch) {
	if len(b.pods) == 0 {
		return
	}
	// blocked are nodes that have room, and may yet take a pod once others are placed.
	var blocked []*fit.Node
	visit := func(n *fit.Node) {
		placed := len(n.Placed)
		if a.fill(b, n); len(n.Placed) > placed {
			for _, f := range followers {
				a.fill(f, n)
			}
		}
		if len(b.pods) > 0 && b.probe.Deferred(n) {
			blocked = append(blocked, n)
		}
	}
	if !b.probe.Plain() {
		for _, n := range a.refuges {
			if b.probe.Deferred(n) {
				blocked = append(blocked, n)
			}
		}
	}
	for _, r := range a.rooms {
		visit(r.Node)
	}
	for len(b.pods) > 0 {
		left, again := len(b.pods), blocked
		blocked = blocked[:0] // a visit puts back at most the node that was just read
		for _, n := range again {
			visit(n)
		}
		if len(b.pods) < left {
			continue
		}
		pl := a.sellerFor(b)
		if pl == nil {
			return
		}
		visit(a.open(pl))
	}
}

// sellerFor picks the pool for a batch's next node: by priority, then by the
// price for each pod that the node will take, then the smallest.
func (a *attempt) sellerFor(b *batch) *pool {
	var best *pool
	var bestEach float64
	for _, pl := range a.sellers {
		if a.leewayAfter(pl, a.buy) <= 0 || best != nil && a.priority(pl) < a.priority(best) || !b.probe.Suits(pl.template) {
			continue
		}
		if !pl.growsFor(b.shape()) {
			continue
		}
		// Trying a node is slow, and needless if it would be dearer even when full.
		full := roomFor(new(pl.template.Allocatable.Plus(&pl.template.Requested, -1)), b)
		if full == 0 || best != nil && a.priority(pl) == a.priority(best) && compareCost(pl.cost/float64(full), bestEach) > 0 {
			continue
		}
		mark := a.sim.Checkpoint()
		n, rest := a.sim.Add(pl.specimen()), batch{pods: b.pods, probe: b.probe}
		a.fill(&rest, n)
		taken := len(n.Placed)
		if taken > 0 && len(rest.pods) > 0 && b.probe.Deferred(n) {
			// Spread holds it back only until the other domains have their share.
			taken = min(taken+roomFor(&n.Free, b), (len(b.pods)+1)/2)
		}
		a.sim.Rollback(mark)
		if taken == 0 {
			continue
		}
		each := pl.cost / float64(taken)
		if best == nil || cmp.Or(cmp.Compare(a.priority(best), a.priority(pl)), compareCost(each, bestEach), cmp.Compare(a.size(pl), a.size(best))) < 0 {
			best, bestEach = pl, each
		}
	}
	return best
}

func (a *attempt) size(pl *pool) int { return pl.group.Target + pl.buying + a.buy[pl] }

// compareCost takes prices within half a percent for equal.
func compareCost(a, b float64) int {
	if max(a, b)-min(a, b) <= 0.005*max(a, b) {
		return 0
	}
	return cmp.Compare(a, b)
}

// roomFor is how many more of a batch these resources would hold.
func roomFor(free *snapshot.Resources, b *batch) int {
	room := int64(len(b.pods))
	b.shape().Requests.Each(func(name corev1.ResourceName, amount int64) { room = min(room, max(0, free.Get(name))/amount) })
	return int(room)
}

// reclaim gives draining nodes back to the pods that are left, which is cheaper
// and quicker than buying. It leaves alone what an operator has asked to go.
func (p *planner) reclaim(batches, left []*batch) (reclaimed bool) {
	for _, pl := range p.pools {
		for _, v := range slices.Clone(pl.group.Removals) {
			n := p.nodeOf(&v)
			if n == nil || !v.Cancellable() || !n.Ready || n.RemoveRequested || pl.Spec.Retire || pl.group.Target >= pl.max {
				continue
			}
			mark := p.sim.Checkpoint()
			p.sim.Restore(n.sim)
			i := slices.IndexFunc(left, func(b *batch) bool { return len(b.pods) > 0 && b.probe.Fits(n.sim) })
			if p.sim.Rollback(mark); i < 0 {
				continue
			}
			p.callOff(pl.group, n.Name, *neededFor(left[i].pods[0]))
			for _, b := range left[i:] {
				before := len(b.pods)
				p.fill(b, n.sim)
				whole := batches[slices.IndexFunc(batches, func(other *batch) bool { return other.probe == b.probe })]
				whole.pods = whole.pods[before-len(b.pods):]
			}
			reclaimed = true
		}
	}
	return reclaimed
}
