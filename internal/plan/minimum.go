package plan

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/internal/api"
)

// usable reports whether a node takes pods, or would without Sluice's own taints.
func (n *node) usable() bool {
	closes := func(t corev1.Taint) bool {
		if t.Effect == corev1.TaintEffectPreferNoSchedule || t.Key == api.DrainTaint || t.Key == api.RetireTaint {
			return false
		}
		// A taint that the pool's next node will not have was put on this one by hand.
		return passing(t) || n.pool.template != nil && !hasTaint(n.pool.template.Taints, t)
	}
	return n.Ready && !n.starting && !n.Unschedulable && !n.Pressured && !n.Deleting && !slices.ContainsFunc(n.Taints, closes)
}

// countUnregistered notes how many of the pool's machines have yet to become Nodes.
func (pl *pool) countUnregistered() {
	g := pl.group
	missing := g.Target + g.Reading.Surge
	for _, n := range pl.Nodes {
		if g.Counts(n.Name) {
			missing--
		}
	}
	// A machine that has failed costs nothing, and one that the Pool does not select has its own Node.
	pl.unregistered = max(0, missing-g.Lost())
}

// spare is how many nodes the pool has above its minimum. A machine that has no Node yet may never get one.
func (pl *pool) spare() int { return pl.group.Target - pl.group.Lost() - pl.unregistered - pl.min }

// spareFor is how many nodes like n the pool can give up. A usable node does not go
// while one that takes no pods would be left to make up the minimum.
func (pl *pool) spareFor(n *node) int {
	spare := pl.spare()
	if pl.min == 0 || !n.usable() {
		return spare
	}
	for _, other := range pl.unusable {
		if pl.group.Counts(other.Name) {
			spare--
		}
	}
	return spare
}

// removalTally counts the nodes that one selection takes from each pool, beyond those that the plan already counts on going.
type removalTally struct {
	all, usable map[*pool]int
}

func newRemovalTally() removalTally {
	return removalTally{all: map[*pool]int{}, usable: map[*pool]int{}}
}

// taken is how many nodes of a pool go.
func (t removalTally) taken(pl *pool) int { return pl.vacating + t.all[pl] }

// allows reports whether the node's pool keeps its minimum without it.
func (t removalTally) allows(n *node) bool {
	pl := n.pool
	return t.taken(pl) < pl.spare() && (!n.usable() || pl.vacating+t.usable[pl] < pl.spareFor(n))
}

func (t removalTally) add(n *node) {
	t.all[n.pool]++
	if n.usable() {
		t.usable[n.pool]++
	}
}
