package demand

import (
	"math"
	"slices"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/reason"
	"sluice.dev/sluice/internal/snapshot"
)

// quotaBook counts replicas against their namespace's quotas.
type quotaBook struct {
	quotas []*snapshot.Quota
	pods   map[string][]*snapshot.Pod
	// left is what each cap of a quota still allows.
	left map[*snapshot.Quota][]int64
}

func newQuotaBook(quotas []*snapshot.Quota, pods map[string][]*snapshot.Pod) *quotaBook {
	return &quotaBook{quotas: quotas, pods: pods, left: map[*snapshot.Quota][]int64{}}
}

// remaining goes by the quota's status or by the pods, whichever has seen more.
func (b *quotaBook) remaining(q *snapshot.Quota) []int64 {
	if left, ok := b.left[q]; ok {
		return left
	}
	left := make([]int64, len(q.Caps))
	for i, c := range q.Caps {
		var used int64
		for _, pod := range b.pods[q.Namespace] {
			if q.Covers(pod.Shape) {
				used += c.Of(pod.Shape)
			}
		}
		left[i] = c.Hard - max(used, c.Used)
	}
	b.left[q] = left
	return left
}

// admit returns how many of n such pods the quotas allow, and if fewer, why.
func (b *quotaBook) admit(pod *snapshot.Pod, n int) (int, *state.Block) {
	covering := slices.DeleteFunc(slices.Clone(b.quotas), func(q *snapshot.Quota) bool {
		return q.Namespace != pod.Namespace || !q.Covers(pod.Shape)
	})
	var why *state.Block
	for _, q := range covering {
		for i, c := range q.Caps {
			allowed := int64(math.MaxInt32)
			if each := c.Of(pod.Shape); each > 0 {
				allowed = max(0, b.remaining(q)[i]) / each
			} else if c.Mandatory() {
				allowed = 0
			}
			if allowed < int64(n) {
				n = int(allowed)
				why = state.Blockf(events.CodeResourceQuota, "resourcequota/"+q.Namespace+"/"+q.Name,
					"%s in quota %s admits %s", c.Name, q.Name, reason.Count(n, "more pod"))
			}
		}
	}
	for _, q := range covering {
		for i, c := range q.Caps {
			b.remaining(q)[i] -= int64(n) * c.Of(pod.Shape)
		}
	}
	return n, why
}
