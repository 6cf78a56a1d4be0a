package state

import (
	"math"
	"slices"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/reason"
	"sluice.dev/sluice/internal/snapshot"
)

// QuotaBook counts replicas against their namespace's quotas.
type QuotaBook struct {
	quotas []*snapshot.Quota
	pods   map[string][]*snapshot.Pod
	// left is what each cap of a quota still allows.
	left map[*snapshot.Quota][]int64
}

// NewQuotaBook takes the pods by namespace.
func NewQuotaBook(quotas []*snapshot.Quota, pods map[string][]*snapshot.Pod) *QuotaBook {
	return &QuotaBook{quotas: quotas, pods: pods, left: map[*snapshot.Quota][]int64{}}
}

// remaining goes by the quota's status or by the pods, whichever has seen more.
func (b *QuotaBook) remaining(q *snapshot.Quota) []int64 {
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

func (b *QuotaBook) covering(pod *snapshot.Pod) []*snapshot.Quota {
	return slices.DeleteFunc(slices.Clone(b.quotas), func(q *snapshot.Quota) bool {
		return q.Namespace != pod.Namespace || !q.Covers(pod.Shape)
	})
}

// allowed returns how many of n such pods the quotas allow, and if fewer, why.
func (b *QuotaBook) allowed(pod *snapshot.Pod, n int) (int, *Block) {
	var why *Block
	for _, q := range b.covering(pod) {
		for i, c := range q.Caps {
			allowed := int64(math.MaxInt32)
			if each := c.Of(pod.Shape); each > 0 {
				allowed = max(0, b.remaining(q)[i]) / each
			} else if c.Mandatory() {
				allowed = 0
			}
			if allowed < int64(n) {
				n = int(allowed)
				why = Blockf(events.CodeResourceQuota, "resourcequota/"+q.Namespace+"/"+q.Name,
					"%s in quota %s admits %s", c.Name, q.Name, reason.Count(n, "more pod"))
			}
		}
	}
	return n, why
}

// Admit returns how many of n such pods the quotas allow, and if fewer, why. It counts those against them.
func (b *QuotaBook) Admit(pod *snapshot.Pod, n int) (int, *Block) {
	n, why := b.allowed(pod, n)
	for _, q := range b.covering(pod) {
		for i, c := range q.Caps {
			b.remaining(q)[i] -= int64(n) * c.Of(pod.Shape)
		}
	}
	return n, why
}

// AdmitAll counts all of these pods against the quotas, or else none, and says why.
func (b *QuotaBook) AdmitAll(pods []*snapshot.Pod) *Block {
	before := map[*snapshot.Quota][]int64{}
	for q, left := range b.left {
		before[q] = slices.Clone(left)
	}
	for len(pods) > 0 {
		alike := slices.IndexFunc(pods, func(pod *snapshot.Pod) bool { return pod != pods[0] })
		if alike < 0 {
			alike = len(pods)
		}
		if _, why := b.Admit(pods[0], alike); why != nil {
			b.left = before
			return why
		}
		pods = pods[alike:]
	}
	return nil
}
