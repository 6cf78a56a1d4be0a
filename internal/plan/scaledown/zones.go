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

// zoneIndex numbers the standings and the families' zones, once for all the orders that are tried.
type zoneIndex struct {
	standings int
	// sizes holds how many nodes each zone has in service.
	sizes []int
}

// indexZones gives the candidates their numbers.
func (s *stage) indexZones(candidates []candidate) zoneIndex {
	if len(candidates) == 0 {
		return zoneIndex{}
	}
	standings, zones := map[standing]int{}, map[familyZone]int{}
	for i := range candidates {
		cand := &candidates[i]
		cand.standing = numberOf(standings, s.standingOf(cand))
		cand.zone = numberOf(zones, zoneOf(cand.Node))
	}
	sizes := make([]int, len(zones))
	for _, n := range s.Nodes {
		if n.Pool == nil || !n.InService() || n.Fit.Removed {
			continue
		}
		if zone, hasCandidates := zones[zoneOf(n)]; hasCandidates {
			sizes[zone]++
		}
	}
	return zoneIndex{standings: len(standings), sizes: sizes}
}

func zoneOf(n *state.Node) familyZone {
	return familyZone{familyOf(n.Pool), n.Labels[corev1.LabelTopologyZone]}
}

func numberOf[K comparable](numbers map[K]int, key K) int {
	number, known := numbers[key]
	if !known {
		number = len(numbers)
		numbers[key] = number
	}
	return number
}

// zoneQueue is the candidates of one standing in one zone.
type zoneQueue struct {
	zone int
	// waiting are their indexes, in order.
	waiting []int
}

// zoneBalance hands out candidates in their order, except that each turn
// goes to the one of that standing whose zone has the most nodes left.
type zoneBalance struct {
	candidates []candidate
	// queues are by standing, and left is by zone.
	queues [][]zoneQueue
	left   []int
}

func (x zoneIndex) balance(candidates []candidate) *zoneBalance {
	b := &zoneBalance{candidates: candidates, queues: make([][]zoneQueue, x.standings), left: slices.Clone(x.sizes)}
	for i := range candidates {
		cand := &candidates[i]
		queues := b.queues[cand.standing]
		at := slices.IndexFunc(queues, func(q zoneQueue) bool { return q.zone == cand.zone })
		if at < 0 {
			at, queues = len(queues), append(queues, zoneQueue{zone: cand.zone})
			b.queues[cand.standing] = queues
		}
		queues[at].waiting = append(queues[at].waiting, i)
	}
	return b
}

// take returns the candidate that has this turn. Each turn is taken once.
func (b *zoneBalance) take(turn int) candidate {
	var best *zoneQueue
	queues := b.queues[b.candidates[turn].standing]
	for i := range queues {
		if q := &queues[i]; len(q.waiting) > 0 && (best == nil || b.before(q, best)) {
			best = q
		}
	}
	index := best.waiting[0]
	best.waiting = best.waiting[1:]
	return b.candidates[index]
}

func (b *zoneBalance) before(q, other *zoneQueue) bool {
	if b.left[q.zone] != b.left[other.zone] {
		return b.left[q.zone] > b.left[other.zone]
	}
	return q.waiting[0] < other.waiting[0]
}

// countRemoval notes that a candidate goes.
func (b *zoneBalance) countRemoval(cand *candidate) {
	if cand.InService() && cand.Outlook() == state.Stays {
		b.left[cand.zone]--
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
