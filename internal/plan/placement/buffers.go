package placement

import (
	"cmp"
	"slices"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/plan/fit"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/snapshot"
)

// FillBuffers places the pods of the CapacityBuffers on the nodes in service, and returns for each how many do not fit.
// Call it within a WhatIf.
func FillBuffers(c *state.Cluster) (short []int) {
	return fillBuffers(c, inBufferOrder(c, c.Destinations()))
}

// inBufferOrder is the same for whoever asks. What fits depends on it, and a node
// that was added because of one order must not be found unneeded in another.
func inBufferOrder(c *state.Cluster, nodes []*fit.Node) []*fit.Node {
	if len(c.Buffers) == 0 {
		return nil
	}
	return slices.SortedStableFunc(slices.Values(nodes), func(a, b *fit.Node) int { return cmp.Compare(a.Name, b.Name) })
}

func fillBuffers(c *state.Cluster, nodes []*fit.Node) (short []int) {
	for _, b := range c.Buffers {
		left := b.Count
		if left > 0 {
			probe := c.Fit.Probe(b.Pod)
			for before := -1; left > 0 && left != before && (before < 0 || !probe.Plain()); {
				before = left // a pod placed in one zone can open another to the next
				for _, n := range nodes {
					for ; left > 0 && probe.Fits(n); left-- {
						c.Fit.Place(b.Pod, n)
					}
				}
			}
		}
		short = append(short, left)
	}
	return short
}

// buffersShort is fillBuffers on the mover's destinations, taken back.
func (m *Mover) buffersShort() (short []int) {
	if len(m.cluster.Buffers) > 0 {
		m.cluster.WhatIf(func() { short = fillBuffers(m.cluster, m.forBuffers) })
	}
	return short
}

// erodedBuffer names one that has less capacity than it asks for, and less than before.
func (m *Mover) erodedBuffer(short []int) *state.Block {
	for i, b := range m.cluster.Buffers {
		if short[i] > m.short[i] {
			return state.Blockf(events.CodeHeadroom, b.Object, "without the node, CapacityBuffer %s would lack capacity", b.Name)
		}
	}
	return nil
}

// wantedByBuffer names one that lacks capacity, and that a node would have some for. Other buffers may have
// taken that and could do without, but once the node had gone, another would be added in its place.
func (m *Mover) wantedByBuffer(nodes []*state.Node) *state.Block {
	for i, b := range m.cluster.Buffers {
		if m.short[i] == 0 {
			continue
		}
		probe := m.cluster.Fit.Probe(b.Pod)
		takes := func(n *state.Node) bool {
			return n.InService() && probe.Suits(n.Fit.Node) && n.Fit.Free.Lacks(&b.Pod.Shape.Requests) == ""
		}
		if probe.Plain() && slices.ContainsFunc(nodes, takes) {
			return state.Blockf(events.CodeHeadroom, b.Object, "CapacityBuffer %s lacks capacity, and the node has some for it", b.Name)
		}
	}
	return nil
}

// schedulerErodesBuffer tries the pods on the emptiest nodes, as the scheduler does. It would use
// the very capacity that a buffer keeps, so that a node was added, and this began again.
func (m *Mover) schedulerErodesBuffer(pods []*snapshot.Pod) (block *state.Block) {
	c := m.cluster
	if len(c.Buffers) == 0 || len(pods) == 0 {
		return nil
	}
	c.WhatIf(func() {
		shares := make([]float64, len(m.forBuffers))
		for i, n := range m.forBuffers {
			shares[i] = freeShare(n)
		}
		for _, pod := range pods {
			probe, best := c.Fit.Probe(pod), -1
			for i, n := range m.forBuffers {
				if (best < 0 || shares[i] > shares[best]) && probe.Fits(n) {
					best = i
				}
			}
			if best >= 0 {
				c.Fit.Place(pod, m.forBuffers[best])
				shares[best] = freeShare(m.forBuffers[best])
			}
		}
		block = m.erodedBuffer(fillBuffers(c, m.forBuffers))
	})
	return block
}

func freeShare(n *fit.Node) float64 {
	return float64(n.Free.CPU)/float64(max(1, n.Allocatable.CPU)) + float64(n.Free.Memory)/float64(max(1, n.Allocatable.Memory))
}
