package plan

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/fit"
	"sluice.dev/sluice/internal/snapshot"
)

// movers finds new nodes for the pods of nodes that go.
type movers struct {
	*planner
	// refuges are tried in order, so that the last of them stay free to go too.
	refuges []*fit.Node
	// next is, by shape, the refuge that last took such a pod. Those before it
	// were full, so the search starts there and comes round to them last.
	next map[*snapshot.Shape]int
	// free is nil unless some pool keeps headroom.
	free reserves
	// thorough tries every refuge for each pod, in place of taking the first.
	thorough bool
	// optional also leaves a refuge's pods without requests the room that they are taken to use.
	optional bool
}

func (p *planner) newMovers(refuges []*fit.Node) *movers {
	return &movers{planner: p, refuges: refuges, next: map[*snapshot.Shape]int{}, free: p.reservesOn(refuges)}
}

// moving returns the successors of the nodes' pods, which will need another node, largest first.
func (p *planner) moving(nodes ...*node) []*snapshot.Pod {
	var pods []*snapshot.Pod
	for _, n := range nodes {
		pods = slices.Grow(pods, n.Workloads)
		for _, pod := range n.Pods {
			// Other controllers replace a pod as soon as it starts to terminate.
			replaced := pod.Terminating && (pod.Owner.Kind != "StatefulSet" || !pod.Holds(p.Now))
			if !pod.DaemonOrMirror && !replaced && !pod.Shape.Expendable() {
				pods = append(pods, p.successorOf(pod))
			}
		}
	}
	slices.SortStableFunc(pods, func(a, b *snapshot.Pod) int { return cmp.Compare(sizeOf(&b.Shape.Requests), sizeOf(&a.Shape.Requests)) })
	return pods
}

// rehouse places the pods of removed nodes on the refuges: all or none. A
// removal that is optional must also leave every pool its headroom.
func (m *movers) rehouse(optional bool, nodes ...*node) *events.Reason {
	// A volume that several nodes reach is lost with the last of them.
	for _, n := range nodes {
		if why := m.soleWayToVolume(n); why != nil {
			return why
		}
	}
	m.optional = optional
	mark, free := m.sim.Checkpoint(), maps.Clone(m.free)
	pods := m.moving(nodes...)
	starts := make([]int, len(pods))
	for i, pod := range pods {
		starts[i] = m.next[pod.Shape]
	}
	for _, n := range nodes {
		if n.refuge && m.free != nil {
			m.free.count(n.pool, n.sim, -1)
		}
	}
	why := m.placeAll(pods)
	if why == nil && optional && m.free != nil {
		why = m.eroded(free, m.free)
	}
	if why != nil {
		m.sim.Rollback(mark)
		for i, pod := range pods {
			m.next[pod.Shape] = starts[i]
		}
		m.free = free
	}
	return why
}

func (m *movers) placeAll(pods []*snapshot.Pod) *events.Reason {
	for _, pod := range pods {
		probe := m.sim.Probe(pod)
		if why := probe.Blocked(); why != nil {
			return new(about(podObject(pod), *why))
		}
		if !m.place(pod, probe) {
			return because(events.CodeNoRoomElsewhere, podObject(pod), "pod %s fits on no node that stays", pod.Key())
		}
	}
	return nil
}

// rehouseTightly is rehouse for a swap, which leaves so little room that the first fit may waste it.
func (m *movers) rehouseTightly(optional bool, nodes []*node) *events.Reason {
	if m.rehouse(optional, nodes...) == nil {
		return nil
	}
	m.thorough = true
	defer func() { m.thorough = false }()
	return m.rehouse(optional, nodes...)
}

func (m *movers) place(pod *snapshot.Pod, probe *fit.Probe) bool {
	plain, start := probe.Plain(), 0
	if plain {
		start = m.next[pod.Shape]
	}
	best := -1
	for k := 0; k < len(m.refuges) && (best < 0 || m.thorough); k++ {
		i := (start + k) % len(m.refuges)
		n := m.refuges[i]
		if m.takes(n, pod, probe) && (best < 0 || mismatch(pod, n) < mismatch(pod, m.refuges[best])) {
			best = i
		}
	}
	if best < 0 {
		return false
	}
	if m.put(pod, m.refuges[best]); plain {
		m.next[pod.Shape] = best
	}
	return true
}

func (m *movers) takes(n *fit.Node, pod *snapshot.Pod, probe *fit.Probe) bool {
	if !probe.Fits(n) {
		return false
	}
	if free := n.Free.Plus(&n.PodSummary().Assumed, -1); m.optional && free.Lacks(&pod.Shape.Requests) != "" {
		return false
	}
	// A fresh node is seen with the labels it is expected to get. An eviction needs the real ones.
	return !n.Planned || hypothetical(n) || probe.Suits(m.node(n.Name).Node)
}

// mismatch is how far a pod's mix of CPU and memory is from what a node has free.
func mismatch(pod *snapshot.Pod, n *fit.Node) float64 {
	angle := func(r *snapshot.Resources) float64 {
		return math.Atan2(perGiB*float64(r.Memory)/(1<<30), perCore*float64(r.CPU)/1000)
	}
	return math.Abs(angle(&pod.Shape.Requests) - angle(&n.Free))
}

func (m *movers) put(pod *snapshot.Pod, n *fit.Node) {
	if m.free == nil {
		m.sim.Place(pod, n)
		return
	}
	pl := m.poolOf(n)
	m.free.count(pl, n, -1)
	m.sim.Place(pod, n)
	m.free.count(pl, n, 1)
}
