package placement

import (
	"cmp"
	"slices"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/plan/fit"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/snapshot"
)

// FillBuffers places the pods of the CapacityBuffers on nodes, and returns for each how many do not fit. Call it within a WhatIf.
func FillBuffers(c *state.Cluster, nodes []*fit.Node) (short []int) {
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

// buffersShort is FillBuffers on the mover's destinations, taken back.
func (m *Mover) buffersShort() (short []int) {
	if len(m.cluster.Buffers) > 0 {
		m.cluster.WhatIf(func() { short = FillBuffers(m.cluster, m.destinations) })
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

// schedulerErodesBuffer tries the pods on the emptiest nodes, as the scheduler does. It would use
// the very capacity that a buffer keeps, so that a node was added, and this began again.
func (m *Mover) schedulerErodesBuffer(pods []*snapshot.Pod) (block *state.Block) {
	c := m.cluster
	if len(c.Buffers) == 0 || len(pods) == 0 {
		return nil
	}
	c.WhatIf(func() {
		for _, pod := range pods {
			probe := c.Fit.Probe(pod)
			fitting := slices.DeleteFunc(slices.Clone(m.destinations), func(n *fit.Node) bool { return !probe.Fits(n) })
			if len(fitting) > 0 {
				c.Fit.Place(pod, slices.MaxFunc(fitting, func(a, b *fit.Node) int { return cmp.Compare(freeShare(a), freeShare(b)) }))
			}
		}
		block = m.erodedBuffer(FillBuffers(c, m.destinations))
	})
	return block
}

func freeShare(n *fit.Node) float64 {
	return float64(n.Free.CPU)/float64(max(1, n.Allocatable.CPU)) + float64(n.Free.Memory)/float64(max(1, n.Allocatable.Memory))
}
