package demand

import (
	"cmp"
	"slices"

	"sluice.dev/sluice/internal/plan/cost"
	"sluice.dev/sluice/internal/plan/fit"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/snapshot"
)

// Batch is waiting pods that are interchangeable. A pod that does not exist yet stands in it once for each copy.
type Batch struct {
	Pods  []*snapshot.Pod
	Probe *fit.Probe
}

// Batches groups pods, high priority and large ones first.
func Batches(c *state.Cluster, pods []*snapshot.Pod) []*Batch {
	var batches []*Batch
	var b *Batch
	byClass := map[fit.Class]*Batch{}
	for i, pod := range pods {
		if i == 0 || pod != pods[i-1] {
			class := c.Fit.ClassOf(pod)
			if byClass[class] == nil {
				byClass[class] = &Batch{Probe: c.Fit.Probe(pod)}
				batches = append(batches, byClass[class])
			}
			b = byClass[class]
		}
		b.Pods = append(b.Pods, pod)
	}
	slices.SortStableFunc(batches, func(a, b *Batch) int {
		x, y := a.Shape(), b.Shape()
		return cmp.Or(cmp.Compare(y.Priority, x.Priority), cmp.Compare(cost.Size(&y.Requests), cost.Size(&x.Requests)))
	})
	return batches
}

// Shape is that of its pods, of which it must have some.
func (b *Batch) Shape() *snapshot.Shape { return b.Pods[0].Shape }

// HasAffinity reports whether the pods must run near others.
func (b *Batch) HasAffinity() bool {
	return len(b.Pods) > 0 && b.Shape().Peers != nil && len(b.Shape().Peers.Affinity) > 0
}

// Fill places as many of the pods as fit on a node, and takes them out of the batch.
func (b *Batch) Fill(c *state.Cluster, n *fit.Node) {
	for len(b.Pods) > 0 && b.Probe.Fits(n) {
		c.Fit.Place(b.Pods[0], n)
		b.Pods = b.Pods[1:]
	}
}

// NonEmpty drops the batches that have no pods left, in place.
func NonEmpty(batches []*Batch) []*Batch {
	return slices.DeleteFunc(batches, func(b *Batch) bool { return len(b.Pods) == 0 })
}

// Size is how much capacity batches need, on the scale of [cost.Size].
func Size(batches []*Batch) float64 {
	var size float64
	for _, b := range batches {
		size += float64(len(b.Pods)) * cost.PodSize(b.Shape())
	}
	return size
}
