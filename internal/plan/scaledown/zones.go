package scaledown

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/internal/plan/state"
)

// youngTimerShare divides a pool's delay. A timer that has run for less does not put its node first:
// when a workload shrinks, its nodes become unneeded within moments of each other, and in no useful order.
const youngTimerShare = 5

// family is the nodes among which zones are balanced: those of one pool
// that spans zones, or those of all the pools of one zone and the same price.
type family struct {
	spanning *state.Pool
	rank     float64
}

func familyOf(p *state.Pool) family {
	if p.SpansZones() {
		return family{spanning: p}
	}
	return family{rank: p.Rank}
}

// standing is equal for candidates that may take each other's turn.
type standing struct {
	family
	dryRun, decided, urgent, ready, empty, oldTimer bool
}

func (s *stage) standingOf(cand *candidate) standing {
	return standing{
		family: familyOf(cand.Pool), dryRun: cand.Pool.DryRun(), decided: cand.Outlook() != state.Stays,
		urgent: cand.cause.Urgent, ready: cand.Ready, empty: cand.Workloads == 0,
		oldTimer: s.Now.Sub(cand.since) > cand.Pool.ScaleDown.After/youngTimerShare,
	}
}

// familyZone is the nodes of a family in one zone.
type familyZone struct {
	family
	zone string
}

// zoneCount is how many of those are left.
type zoneCount struct{ nodes int }

// zoneQueue is the candidates of one standing in one zone.
type zoneQueue struct {
	// zone is shared by all its queues.
	zone *zoneCount
	// waiting are their indexes, in order.
	waiting []int
}

// zoneBalance hands out candidates in their order, except that each turn
// goes to the one of that standing whose zone has the most nodes left.
type zoneBalance struct {
	candidates []candidate
	standings  []standing
	queues     map[standing][]zoneQueue
	counts     map[familyZone]*zoneCount
}

func (s *stage) newZoneBalance(candidates []candidate) *zoneBalance {
	b := &zoneBalance{
		candidates: candidates, standings: make([]standing, len(candidates)),
		queues: map[standing][]zoneQueue{}, counts: map[familyZone]*zoneCount{},
	}
	for _, n := range s.Nodes {
		if n.Pool != nil && n.InService() && !n.Fit.Removed {
			b.countOf(n).nodes++
		}
	}
	for i := range candidates {
		b.standings[i] = s.standingOf(&candidates[i])
		queues, zone := b.queues[b.standings[i]], b.countOf(candidates[i].Node)
		at := slices.IndexFunc(queues, func(q zoneQueue) bool { return q.zone == zone })
		if at < 0 {
			at, queues = len(queues), append(queues, zoneQueue{zone: zone})
			b.queues[b.standings[i]] = queues
		}
		queues[at].waiting = append(queues[at].waiting, i)
	}
	return b
}

func (b *zoneBalance) countOf(n *state.Node) *zoneCount {
	key := familyZone{familyOf(n.Pool), n.Labels[corev1.LabelTopologyZone]}
	count := b.counts[key]
	if count == nil {
		count = &zoneCount{}
		b.counts[key] = count
	}
	return count
}

// take returns the candidate that has this turn. Each turn is taken once.
func (b *zoneBalance) take(turn int) candidate {
	var best *zoneQueue
	queues := b.queues[b.standings[turn]]
	for i := range queues {
		if q := &queues[i]; len(q.waiting) > 0 && (best == nil || q.before(best)) {
			best = q
		}
	}
	index := best.waiting[0]
	best.waiting = best.waiting[1:]
	return b.candidates[index]
}

func (q *zoneQueue) before(other *zoneQueue) bool {
	if q.zone.nodes != other.zone.nodes {
		return q.zone.nodes > other.zone.nodes
	}
	return q.waiting[0] < other.waiting[0]
}

// countRemoval notes that a candidate goes.
func (b *zoneBalance) countRemoval(cand *candidate) {
	if cand.InService() && cand.Outlook() == state.Stays {
		b.countOf(cand.Node).nodes--
	}
}

// ifAllGo returns the candidates in the order that they would have if none stayed. It uses up the balance.
func (b *zoneBalance) ifAllGo() []*state.Node {
	nodes := make([]*state.Node, len(b.candidates))
	for turn := range nodes {
		cand := b.take(turn)
		b.countRemoval(&cand)
		nodes[turn] = cand.Node
	}
	return nodes
}
