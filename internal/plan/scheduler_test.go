package plan_test

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/sandbox/workload"
)

// scheduler models kube-scheduler's queue and its scores for resources. It shares nothing with the planner's forecast.
type scheduler struct {
	*world
	random *rand.Rand
	// refusal is how long it takes to turn a pod down. A binding takes a quarter of that.
	refusal time.Duration
	hosts   []*host
	// queue is to be tried, and parked waits for a change of the nodes.
	queue, parked []*queued
	version       int
	// waited is the sum of the bound pods' waits.
	waited time.Duration
}

type host struct {
	node       *corev1.Node
	size, free workload.Size
}

type queued struct {
	pod      *corev1.Pod
	size     workload.Size
	created  time.Time
	failures int
	tried    time.Time
}

func (q *queued) fits(free workload.Size) bool {
	return q.size.Milli <= free.Milli && q.size.Mebi <= free.Mebi && q.size.GPUs <= free.GPUs
}

func (q *queued) takenFrom(free workload.Size) workload.Size {
	return workload.Size{Milli: free.Milli - q.size.Milli, Mebi: free.Mebi - q.size.Mebi, GPUs: free.GPUs - q.size.GPUs}
}

func (q *queued) backoffEnds() time.Time {
	if q.failures == 0 {
		return time.Time{}
	}
	return q.tried.Add(min(10*time.Second, time.Second<<min(q.failures-1, 4))).Truncate(time.Second)
}

// nodeChanged takes up again the pods for which the node is large enough.
func (s *scheduler) nodeChanged(h *host) {
	s.parked = slices.DeleteFunc(s.parked, func(q *queued) bool {
		if q.fits(h.size) {
			s.queue = append(s.queue, q)
		}
		return q.fits(h.size)
	})
	slices.SortStableFunc(s.queue, func(a, b *queued) int {
		return cmp.Or(a.backoffEnds().Compare(b.backoffEnds()), a.tried.Compare(b.tried))
	})
}

// unclaimed is what a node has free beside the other pods that are nominated to it.
func (s *scheduler) unclaimed(h *host, self *queued) workload.Size {
	free := h.free
	for _, list := range [][]*queued{s.queue, s.parked} {
		for _, q := range list {
			if q != self && q.pod.Status.NominatedNodeName == h.node.Name {
				free = q.takenFrom(free)
			}
		}
	}
	return free
}

// nominate is a write by a field manager.
func nominate(pod *corev1.Pod, node, manager string) {
	pod.Status.NominatedNodeName = node
	pod.ManagedFields = []metav1.ManagedFieldsEntry{{
		Manager: manager, Subresource: "status", FieldsV1: metav1.NewFieldsV1(`{"f:status":{"f:nominatedNodeName":{}}}`),
	}}
}

// tryNext returns how long it took.
func (s *scheduler) tryNext() time.Duration {
	q := s.queue[0]
	s.queue = s.queue[1:]
	var best *host
	bestScore := math.Inf(-1)
	for _, h := range s.hosts {
		if len(h.node.Spec.Taints) > 0 || !q.fits(h.free) || !q.fits(s.unclaimed(h, q)) {
			continue
		}
		if q.pod.Status.NominatedNodeName == h.node.Name {
			best = h
			break
		}
		cpu, memory := float64(h.free.Milli-q.size.Milli)/float64(h.size.Milli), float64(h.free.Mebi-q.size.Mebi)/float64(h.size.Mebi)
		leastAllocated, balanced := math.Floor(50*(cpu+memory)), math.Floor(100-50*math.Abs(cpu-memory))
		if score := leastAllocated + balanced + s.random.Float64(); score > bestScore {
			best, bestScore = h, score
		}
	}
	q.pod.Status.NominatedNodeName = ""
	if best == nil {
		s.version++
		q.failures, q.tried, q.pod.ResourceVersion = q.failures+1, s.now, fmt.Sprint(s.version)
		q.pod.Status.Conditions = []corev1.PodCondition{{
			Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable,
			LastTransitionTime: metav1.NewTime(q.created),
		}}
		s.parked = append(s.parked, q)
		return s.refusal
	}
	best.free = q.takenFrom(best.free)
	q.pod.Spec.NodeName, q.pod.Status.Conditions = best.node.Name, nil
	s.waited += s.now.Sub(q.created)
	return s.refusal / 4
}
