// Package placement finds new nodes for the pods of nodes that go.
package placement

import (
	"cmp"
	"maps"
	"slices"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/plan/cost"
	"sluice.dev/sluice/internal/plan/disruption"
	"sluice.dev/sluice/internal/plan/fit"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/reason"
	"sluice.dev/sluice/internal/snapshot"
)

// Need says how much a removal may ask of the nodes that stay.
type Need int

const (
	// Required takes any capacity that there is.
	Required Need = iota
	// Optional leaves every pool its headroom, every CapacityBuffer its capacity, and pods without requests what they are taken to use.
	// It also gathers no workload in one zone that prefers several.
	Optional
)

// Mover places pods on a list of destinations, one node's after another's.
type Mover struct {
	cluster *state.Cluster
	// destinations are tried in order, so that the last of them stay free to go too.
	destinations []*fit.Node
	// next is, by shape, the destination that last took such a pod. Those before it
	// were full, so the search starts there and comes round to them last.
	next map[*snapshot.Shape]int
	free Free
	// forBuffers are the destinations again, in the order in which CapacityBuffers take them.
	forBuffers []*fit.Node
	// short holds, for each CapacityBuffer, how many of its pods the destinations cannot take.
	short []int
}

// strategy is how one move chooses among the destinations.
type strategy struct {
	need Need
	// bestFit tries every destination for each pod, in place of taking the first.
	bestFit bool
	// avoid are the domains that a pod stays out of.
	avoid []fit.Gathering
}

// NewMover returns one that tries the destinations in order. The caller may reorder them between moves.
func NewMover(c *state.Cluster, destinations []*fit.Node) *Mover {
	m := &Mover{cluster: c, destinations: destinations, next: map[*snapshot.Shape]int{}, free: FreeOn(&c.View, destinations)}
	m.forBuffers = inBufferOrder(c, destinations)
	m.short = m.buffersShort()
	return m
}

// Move places the pods of nodes that have left Fit: all or none. It says why if none.
func (m *Mover) Move(need Need, nodes ...*state.Node) *state.Block {
	return m.move(strategy{need: need}, nodes)
}

// MoveTightly is Move for a replacement, which leaves so little capacity that the first fit may waste it.
func (m *Mover) MoveTightly(need Need, nodes ...*state.Node) *state.Block {
	if m.move(strategy{need: need}, nodes) == nil {
		return nil
	}
	return m.move(strategy{need: need, bestFit: true}, nodes)
}

func (m *Mover) move(s strategy, nodes []*state.Node) *state.Block {
	c := m.cluster
	for _, n := range nodes {
		if block := disruption.SoleWayToVolume(&c.View, n); block != nil {
			return block
		}
	}
	pods := c.Successors(nodes...)
	freeBefore := maps.Clone(m.free)
	nextBefore := make([]int, len(pods))
	for i, pod := range pods {
		nextBefore[i] = m.next[pod.Shape]
	}

	if s.need == Optional {
		if block := cmp.Or(m.wantedByBuffer(nodes), m.schedulerErodesBuffer(pods)); block != nil {
			return block
		}
	}
	var block *state.Block
	var short []int
	c.Try(func() bool {
		for _, n := range nodes {
			if n.InService() {
				m.free.Subtract(&c.View, n.Pool, n.Fit)
			}
		}
		block = m.placeAll(s, pods)
		short = m.buffersShort()
		if block == nil && s.need == Optional {
			block = cmp.Or(m.free.eroded(&c.View, freeBefore), m.erodedBuffer(short))
		}
		return block == nil
	})
	if block == nil {
		m.short = short
	} else {
		m.free = freeBefore
		for i, pod := range pods {
			m.next[pod.Shape] = nextBefore[i]
		}
	}
	return block
}

func (m *Mover) placeAll(s strategy, pods []*snapshot.Pod) *state.Block {
	for _, pod := range pods {
		probe := m.cluster.Fit.Probe(pod)
		if why := probe.Blocked(); why != nil {
			return state.BlockFor(reason.Pod(pod), why)
		}
		if block := m.placeApart(s, pod, probe); block != nil {
			return block
		}
	}
	return nil
}

// placeApart places a pod outside the zone of all its other replicas, if it prefers that. Only a required move may then give up.
func (m *Mover) placeApart(s strategy, pod *snapshot.Pod, probe *fit.Probe) *state.Block {
	apart := s
	apart.avoid = m.cluster.Fit.Gatherings(pod)
	if len(apart.avoid) > 0 && m.place(apart, pod, probe) {
		return nil
	}
	if !m.place(s, pod, probe) {
		return state.Blockf(events.CodeNoRoomElsewhere, reason.Pod(pod), "pod %s fits on no node that stays", pod.Key())
	}
	if len(apart.avoid) > 0 && s.need == Optional {
		return state.Blockf(events.CodeKeepsSpread, reason.Pod(pod),
			"pod %s prefers to be apart from its other replicas, and fits only in their %s", pod.Key(), apart.avoid[0].Key)
	}
	return nil
}

func (m *Mover) place(s strategy, pod *snapshot.Pod, probe *fit.Probe) bool {
	// Whether a pod with rules about its neighbours fits on a node changes as others are placed.
	resumes := probe.Plain()
	start := 0
	if resumes {
		start = m.next[pod.Shape]
	}
	mismatch := func(i int) float64 { return cost.Mismatch(&pod.Shape.Requests, &m.destinations[i].Free) }
	best := -1
	for k := 0; k < len(m.destinations) && (best < 0 || s.bestFit); k++ {
		i := (start + k) % len(m.destinations)
		if m.takes(s, m.destinations[i], pod, probe) && (best < 0 || mismatch(i) < mismatch(best)) {
			best = i
		}
	}
	if best < 0 {
		return false
	}
	m.put(pod, m.destinations[best])
	if resumes {
		m.next[pod.Shape] = best
	}
	return true
}

func (m *Mover) takes(s strategy, n *fit.Node, pod *snapshot.Pod, probe *fit.Probe) bool {
	if !probe.Fits(n) || probe.DevicesInDoubt(n) ||
		slices.ContainsFunc(s.avoid, func(g fit.Gathering) bool { return g.Completes(n) }) {
		return false
	}
	if s.need == Optional {
		free := n.Free.Plus(&n.PodSummary().Assumed, -1)
		if free.Lacks(&pod.Shape.Requests) != "" {
			return false
		}
	}
	// A fresh node is seen with the labels it is expected to get. An eviction needs the real ones.
	return !n.Planned || state.Hypothetical(n) || probe.Suits(m.cluster.Node(n.Name).Node)
}

func (m *Mover) put(pod *snapshot.Pod, n *fit.Node) {
	var p *state.Pool
	if m.free != nil {
		p = m.cluster.PoolOfNode(n)
	}
	m.free.Subtract(&m.cluster.View, p, n)
	m.cluster.Fit.Place(pod, n)
	m.free.Add(&m.cluster.View, p, n)
}
