package fit

import (
	"slices"

	"sluice.dev/sluice/internal/snapshot"
)

// tally counts pods by domain, on the nodes that are not removed.
type tally struct {
	*topology
	// selections must all pick a pod.
	selections []*selection
	// scope is set for a spread constraint, which counts neither the nodes
	// outside it nor terminating pods.
	scope *scope

	// counts has no zeros. It is a map because most selectors pick pods on few nodes.
	counts map[domain]int32
	total  int32
	// levels holds, for each count above zero, how many domains have it. None is below floor.
	levels []int32
	floor  int32
}

// tallyOf returns the tally of the pods that all the selections pick.
func (c *Cluster) tallyOf(key string, within *scope, selections ...*selection) *tally {
	first, topology := selections[0], c.topologyOf(key)
	for _, t := range first.tallies {
		if t.topology == topology && t.scope == within && slices.Equal(t.selections, selections) {
			return t
		}
	}
	t := c.newTally(topology)
	t.selections, t.scope = selections, within
	first.tallies = append(first.tallies, t)
	for _, n := range c.nodes {
		if n.Removed {
			continue
		}
		for pod := range n.PodsLike(first.Needs) {
			if t.takes(pod, c.profileOf(pod)) {
				t.add(n, 1)
			}
		}
	}
	for _, r := range first.placed {
		if !r.node.Removed && t.takes(r.pod, c.profileOf(r.pod)) {
			t.add(r.node, 1)
		}
	}
	return t
}

func (c *Cluster) newTally(t *topology) *tally {
	c.peers.counting = true
	return &tally{topology: t, counts: map[domain]int32{}}
}

// holdersOf returns the tally of the pods that have an anti-affinity term.
func (c *Cluster) holdersOf(r *repeller) *tally {
	if r.tally == nil {
		r.tally = c.newTally(c.topologyOf(r.Key))
		for _, n := range r.holders {
			if !n.Removed {
				r.tally.add(n, 1)
			}
		}
	}
	return r.tally
}

func (t *tally) picks(p *profile) bool {
	for _, s := range t.selections {
		if !slices.Contains(p.selections, s) {
			return false
		}
	}
	return true
}

func (t *tally) takes(pod *snapshot.Pod, p *profile) bool {
	// To the scheduler, a spread constraint with an empty selector counts nothing.
	return t.picks(p) && (t.scope == nil || !pod.Terminating && !t.selections[0].Empty())
}

func (t *tally) add(n *Node, delta int32) {
	d := t.domainOf(n)
	if d == nowhere || t.scope != nil && !t.scope.has(n) {
		return
	}
	before := t.counts[d]
	after := before + delta
	t.total += delta
	if after == 0 {
		delete(t.counts, d)
	} else {
		t.counts[d] = after
	}
	if t.scope == nil {
		return
	}
	for int(after) >= len(t.levels) {
		t.levels = append(t.levels, 0)
	}
	if before > 0 {
		t.levels[before]--
	}
	if after > 0 {
		t.levels[after]++
		t.floor = min(t.floor, after)
	}
}

// least returns the lowest count among the domains in scope, or zero if there are fewer than minDomains.
func (t *tally) least(minDomains int32) int32 {
	if domains := t.scope.size(); domains < max(1, int(minDomains)) || len(t.counts) < domains {
		return 0
	}
	for t.levels[t.floor] == 0 {
		t.floor++
	}
	return t.floor
}
