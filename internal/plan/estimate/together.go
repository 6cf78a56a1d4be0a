package estimate

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/internal/plan/cost"
	"sluice.dev/sluice/internal/plan/demand"
	"sluice.dev/sluice/internal/plan/fit"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/snapshot"
)

// site is where a bundle could go: a node that is there, or else a new one of a pool.
type site struct {
	node *fit.Node
	pool *state.Pool
	// served is how many pods would have a place: of the bundle, and of those that follow it.
	served int
}

// placeBundles places each bundle on one node, and then those that follow it.
// A single pod that none follows stays in its batch, which is placed more cheaply as a whole.
func (a *attempt) placeBundles(bundles []*bundle) {
	for i := 0; i < len(bundles); i++ {
		u := bundles[i]
		if len(u.members) == 1 && len(u.nearby) == 0 {
			continue
		}
		best := a.siteFor(u, len(bundles)-i)
		if best.served == 0 {
			continue
		}
		if best.node == nil {
			best.node = a.open(best.pool)
		}
		for _, b := range a.placeMembers(u, best.node) {
			b.Pods = b.Pods[1:]
		}
		bundles = append(bundles, u.nearby...)
	}
}

// siteFor returns the site that serves most pods. Among equals, a node that is there comes
// before a new one. remaining is how many bundles there are to place, this one included.
func (a *attempt) siteFor(u *bundle, remaining int) (best site) {
	followers := u.followers()
	all := len(u.members)
	for _, f := range followers {
		all += f.pods
	}
	for _, n := range a.nodesFor(u) {
		if !u.members[0].Probe.Fits(n) {
			continue
		}
		if served := a.served(u, followers, n); served > best.served {
			best = site{node: n, served: served}
		}
		if best.served == all {
			return best
		}
	}
	for _, p := range a.Pools {
		growsForIt := func(b *demand.Batch) bool { return p.GrowsFor(b.Shape()) }
		if p.CanAdd(a.Add) <= 0 || !slices.ContainsFunc(u.members, growsForIt) {
			continue
		}
		next := site{pool: p}
		a.cluster.WhatIf(func() { next.served = a.served(u, followers, a.cluster.AddSpecimen(p)) })
		tied := next.served == best.served && best.pool != nil
		if next.served > best.served || tied && a.comparePools(u, remaining, p, best.pool) < 0 {
			best = next
		}
	}
	return best
}

// nodesFor includes the nodes in service if the bundle's first pod follows another, which may have been placed there.
func (a *attempt) nodesFor(u *bundle) (nodes []*fit.Node) {
	if u.members[0].HasAffinity() {
		nodes = a.cluster.Destinations()
	}
	for _, n := range a.nodes {
		nodes = append(nodes, n.Node)
	}
	return nodes
}

// comparePools orders pools for a bundle as poolFor does for a pod.
func (a *attempt) comparePools(u *bundle, remaining int, p, q *state.Pool) int {
	priceEach := func(p *state.Pool) float64 {
		return p.Cost / float64(max(1, copiesThatFit(&u.requests, p.FreeOnNewNode(), remaining)))
	}
	return cmp.Or(
		cmp.Compare(a.priority(q), a.priority(p)), cost.Compare(priceEach(p), priceEach(q)),
		a.compareEquals(p, q, u.members...),
	)
}

// served counts the pods that have a place if a bundle goes on n.
func (a *attempt) served(u *bundle, followers []followerKind, n *fit.Node) (pods int) {
	a.cluster.WhatIf(func() {
		pods = len(a.placeMembers(u, n))
		if pods == 0 {
			return
		}
		for _, f := range followers {
			if a.hasNodeNear(f.bundle, n) {
				pods += f.pods
			}
		}
	})
	return pods
}

// placeMembers puts on n those of a bundle's pods that fit, and returns the batch of each. It leaves the batches as they are.
func (a *attempt) placeMembers(u *bundle, n *fit.Node) (placed []*demand.Batch) {
	taken := map[*demand.Batch]int{}
	for _, b := range u.members {
		if b.Probe.Fits(n) {
			a.cluster.Fit.Place(b.Pods[taken[b]], n)
			taken[b]++
			placed = append(placed, b)
		}
	}
	return placed
}

// hasNodeNear reports whether a node in the domain of another, there or new, suits a bundle and has the capacity for it.
func (a *attempt) hasNodeNear(u *bundle, other *fit.Node) bool {
	takes := func(n *snapshot.Node, free *snapshot.Resources) bool {
		elsewhere := func(key string) bool { return n.Labels[key] == "" || n.Labels[key] != other.Labels[key] }
		return free.Lacks(&u.requests) == "" && !slices.ContainsFunc(u.keys, elsewhere) &&
			!slices.ContainsFunc(u.members, func(b *demand.Batch) bool { return !b.Probe.Suits(n) })
	}
	newNodeTakes := func(p *state.Pool) bool { return p.CanAdd(a.Add) > 0 && takes(p.Template, p.FreeOnNewNode()) }
	return takes(other.Node, &other.Free) || slices.ContainsFunc(a.Pools, newNodeTakes) ||
		slices.ContainsFunc(a.nodesFor(u), func(n *fit.Node) bool { return !n.Removed && takes(n.Node, &n.Free) })
}

// followerKind is bundles with the same members. pods counts those of all.
type followerKind struct {
	*bundle
	pods int
}

// followers lists the bundles that follow u, directly or not.
func (u *bundle) followers() (kinds []followerKind) {
	queue := slices.Clone(u.nearby)
	for i := 0; i < len(queue); i++ {
		next := queue[i]
		at := slices.IndexFunc(kinds, func(k followerKind) bool { return slices.Equal(k.members, next.members) })
		if at < 0 {
			at = len(kinds)
			kinds = append(kinds, followerKind{bundle: next})
		}
		kinds[at].pods += len(next.members)
		queue = append(queue, next.nearby...)
	}
	return kinds
}

// copiesThatFit goes by requests alone, and counts no further than most.
func copiesThatFit(requests, free *snapshot.Resources, most int) int {
	copies := int64(most)
	requests.Each(func(name corev1.ResourceName, amount int64) { copies = min(copies, max(0, free.Get(name))/amount) })
	return int(copies)
}
