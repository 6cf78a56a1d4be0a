package plan

import (
	"cmp"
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
}

func (p *planner) newMovers(refuges []*fit.Node) *movers {
	return &movers{planner: p, refuges: refuges, next: map[*snapshot.Shape]int{}}
}

// moving returns the pods of a node that will need another, largest first.
func (p *planner) moving(n *node) []*snapshot.Pod {
	pods := make([]*snapshot.Pod, 0, n.Workloads)
	for _, pod := range n.Pods {
		// Other controllers replace a pod as soon as it starts to terminate.
		replaced := pod.Terminating && (pod.Owner.Kind != "StatefulSet" || !pod.Holds(p.Now))
		if !pod.Resident && !replaced && !pod.Shape.Expendable() {
			pods = append(pods, pod)
		}
	}
	slices.SortStableFunc(pods, func(a, b *snapshot.Pod) int { return cmp.Compare(sizeOf(&b.Shape.Requests), sizeOf(&a.Shape.Requests)) })
	return pods
}

// rehouse places the pods of a removed node on the refuges: all or none.
func (m *movers) rehouse(n *node) *events.Reason {
	mark := m.sim.Mark()
	pods := m.moving(n)
	starts := make([]int, len(pods))
	for i, pod := range pods {
		starts[i] = m.next[pod.Shape]
	}
	for _, pod := range pods {
		probe := m.sim.Probe(pod)
		why := probe.Blocked()
		if why == nil && m.place(pod, probe) {
			continue
		}
		m.sim.Rollback(mark)
		for i, pod := range pods {
			m.next[pod.Shape] = starts[i]
		}
		if why != nil {
			return new(about(podObject(pod), *why))
		}
		return because(events.CodeNoRoomElsewhere, podObject(pod), "pod %s fits on no node that stays", pod.Key())
	}
	return nil
}

func (m *movers) place(pod *snapshot.Pod, probe *fit.Probe) bool {
	plain, start := probe.Plain(), 0
	if plain {
		start = m.next[pod.Shape]
	}
	for k := range m.refuges {
		i := (start + k) % len(m.refuges)
		// A fresh node is seen with the labels it is expected to get. An eviction needs the real ones.
		if n := m.refuges[i]; probe.Fits(n) && (!n.Planned || probe.Suits(m.node(n.Name).Node)) {
			if m.sim.Place(pod, n); plain {
				m.next[pod.Shape] = i
			}
			return true
		}
	}
	return false
}
