package estimate

import (
	"cmp"
	"math"
	"slices"

	"sluice.dev/sluice/internal/plan/demand"
	"sluice.dev/sluice/internal/snapshot"
)

// schedulingQueue returns the order in which the scheduler will try the pods of some
// batches, as indexes, and whether that order is known. If not, it mixes them evenly.
func schedulingQueue(batches []*demand.Batch) (queue []int, known bool) {
	type entry struct {
		pod   *snapshot.Pod
		batch int
		turn  float64
	}
	var entries []entry
	unknown := 0
	for i, b := range batches {
		for k, pod := range b.Pods {
			entries = append(entries, entry{pod, i, (float64(k) + 0.5) / float64(len(b.Pods))})
			if pod.Queued == 0 || pod.Steered {
				unknown++
			}
		}
	}
	known = unknown*10 <= len(entries) // the last few of a burst have yet to be tried, and come last
	slices.SortStableFunc(entries, func(a, b entry) int {
		byPriority := cmp.Compare(b.pod.Shape.Priority, a.pod.Shape.Priority)
		if known {
			return cmp.Or(byPriority, cmp.Compare(cmp.Or(a.pod.Queued, math.MaxUint64), cmp.Or(b.pod.Queued, math.MaxUint64)))
		}
		return cmp.Or(byPriority, cmp.Compare(a.turn, b.turn))
	})
	for _, e := range entries {
		queue = append(queue, e.batch)
	}
	return queue, known
}

// evictionQueue returns the batches' indexes in the order in which their pods are evicted.
func evictionQueue(batches []*demand.Batch, evictions []*snapshot.Pod) (queue []int) {
	batchOf := map[*snapshot.Pod]int{}
	for i, b := range batches {
		for _, pod := range b.Pods {
			batchOf[pod] = i
		}
	}
	for _, pod := range evictions {
		if i, ok := batchOf[pod]; ok {
			queue = append(queue, i)
		}
	}
	return queue
}
