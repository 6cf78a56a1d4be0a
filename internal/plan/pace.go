package plan

import (
	"cmp"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/snapshot"
)

// The scheduler spreads each pod as it comes, so small ones that moved first would
// break up the room that a swap has bought for large ones. A swap therefore drains
// in waves, each as many nodes as the budgets allow, and evicts from all nodes of
// a wave one tier of size at a time. A soft taint steers each tier to the kind of new
// node that suits it. The scheduler then comes close to the packing, and can be forecast.

const (
	// tierRatio is how much larger the pods of one tier are than those of the next.
	tierRatio = 1.3
	// tierPatience bounds the wait for a tier, which a disruption budget may let go only slowly.
	tierPatience = 10 * time.Second
)

// tierOf is at least 1.
func tierOf(pod *snapshot.Pod) int {
	return 1 + int(math.Log(sizeOfPod(pod.Shape)/sizeOfPod(&snapshot.Shape{}))/math.Log(tierRatio))
}

// evictionOrder returns the pods of nodes in the order in which a swap would evict them.
func (p *planner) evictionOrder(nodes []*node, allowed allowances) (pods []*snapshot.Pod) {
	for rest := slices.Clone(nodes); len(rest) > 0; {
		first, taken := len(pods), map[*allowance]int{}
		rest = slices.DeleteFunc(rest, func(n *node) bool {
			full := false
			allowed.each(n, func(a *allowance) { full = full || taken[a] >= max(1, a.allowed-a.unready) })
			if full {
				return false
			}
			allowed.each(n, func(a *allowance) { taken[a]++ })
			pods = append(pods, p.moving(n)...)
			return true
		})
		slices.SortStableFunc(pods[first:], func(a, b *snapshot.Pod) int { return cmp.Compare(tierOf(b), tierOf(a)) })
	}
	return pods
}

// draining returns the nodes of the wave under way.
func (p *planner) draining(r *api.Replacement) (nodes []*node) {
	for _, name := range r.Started {
		if n := p.node(name); n != nil && n.victim() != nil && n.victim().Cancellable() {
			nodes = append(nodes, n)
		}
	}
	return nodes
}

// rehouseWave places a wave's pods together, and returns its nodes if their drains
// need no judging one by one. While a tier is on its way, where it lands is a guess:
// if the rest then seems not to fit, all evictions wait until that is known.
func (p *planner) rehouseWave(m *movers) []*node {
	r := p.underWay()
	if r == nil {
		return nil
	}
	wave := p.draining(r)
	if m.rehouseTightly(false, wave) == nil {
		return wave
	}
	if until := r.Since.Add(p.Timing.TaintDelay + tierPatience); p.housed && p.Now.Before(until) {
		p.wake(until)
		for _, pod := range p.moving(wave...) {
			p.out.Held[pod.UID] = true
		}
		return wave
	}
	return nil
}

// pace lets the next tier go once the last has its new nodes, or has had its time, and holds back the others.
func (p *planner) pace(r *api.Replacement) {
	wave := p.draining(r)
	pods := slices.DeleteFunc(p.moving(wave...), func(pod *snapshot.Pod) bool { return pod.Terminating })
	tainting := slices.ContainsFunc(wave, func(n *node) bool { return n.victim().Phase == api.PhaseChosen || n.victim().Phase == api.PhaseTainted })
	held := func(pod *snapshot.Pod) bool { return r.Tier == 0 || tierOf(pod) < r.Tier }
	placed := !p.housed && !tainting && !slices.ContainsFunc(pods, func(pod *snapshot.Pod) bool { return !held(pod) })
	if next := slices.IndexFunc(pods, held); next >= 0 {
		// Controllers get a moment to create the successors, which nothing shows until then.
		due := r.Since.Add(p.Timing.TaintDelay)
		if !placed {
			due = due.Add(tierPatience)
		}
		if !p.Now.Before(due) {
			r.Tier, r.PreferredPool, r.Since = tierOf(pods[next]), p.favourite(r, pods[next]), api.At(p.Now)
			due = p.Now.Add(p.Timing.TaintDelay)
		}
		p.wake(due)
	}
	steered := true
	for _, n := range p.successors(r) {
		n.shunned = len(wave) > 0 && r.PreferredPool != "" && n.pool.Name != r.PreferredPool
		steered = steered && n.shunned == n.OwnTaints.Unneeded
	}
	for _, pod := range pods {
		if held(pod) || !steered {
			p.out.Held[pod.UID] = true
		}
	}
}

// favourite returns the pool of a swap's purchases in which a pod costs least, or "".
// The forecast that approved the swap has assumed the same choice, in pack's favourites.
func (p *planner) favourite(r *api.Replacement, pod *snapshot.Pod) (name string) {
	least, probe := math.Inf(1), p.sim.Probe(pod)
	for _, b := range r.Additions {
		pl := p.pool(b.Pool)
		if pl == nil || pl.template == nil || !probe.Suits(pl.template) {
			continue
		}
		free, share := pl.template.Allocatable.Plus(&pl.template.Requested, -1), 0.0
		pod.Shape.Requests.Each(func(name corev1.ResourceName, amount int64) {
			share = max(share, float64(amount)/float64(max(1, free.Get(name))))
		})
		if share <= 1 && pl.cost*share < least {
			name, least = pl.Name, pl.cost*share
		}
	}
	return name
}

// successors returns the nodes that a swap has bought: the newest of their pools, as far as they have come.
func (p *planner) successors(r *api.Replacement) (all []*node) {
	for _, b := range r.Additions {
		nodes := slices.DeleteFunc(slices.Clone(p.nodes), func(n *node) bool {
			return n.pool == nil || n.pool.Name != b.Pool || !n.refuge || n.victim() != nil || slices.Contains(r.Nodes, n.Name)
		})
		slices.SortStableFunc(nodes, func(a, b *node) int { return b.Created.Compare(a.Created) })
		come := b.Count
		if r.Phase == api.ReplacementScalingUp {
			come -= max(0, b.Ready-p.inService(p.pool(b.Pool)))
		}
		all = append(all, nodes[:max(0, min(come, len(nodes)))]...)
	}
	return all
}
