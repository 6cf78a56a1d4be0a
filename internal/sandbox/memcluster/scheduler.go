package memcluster

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/watch"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"
)

// amounts are in thousandths for CPU, and in whole units otherwise.
type amounts map[corev1.ResourceName]int64

func amountsOf(list corev1.ResourceList) amounts {
	a := amounts{}
	for name, quantity := range list {
		if name == corev1.ResourceCPU {
			a[name] = quantity.MilliValue()
		} else {
			a[name] = quantity.Value()
		}
	}
	return a
}

func requestsOf(pod *corev1.Pod) amounts {
	requests := amountsOf(resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}))
	requests[corev1.ResourcePods] = 1
	return requests
}

// host is a Node and what its pods have taken.
type host struct {
	node              *corev1.Node
	allocatable, used amounts
}

// schedule tries every waiting pod, by priority and then by age.
func (s *store) schedule() error {
	var waiting []*corev1.Pod
	for _, e := range s.objects[pods] {
		pod := e.object.(*corev1.Pod)
		if pod.Spec.NodeName == "" && isActive(pod) &&
			pod.Spec.SchedulerName == corev1.DefaultSchedulerName && len(pod.Spec.SchedulingGates) == 0 {
			waiting = append(waiting, pod)
		}
	}
	if len(waiting) == 0 {
		return nil
	}
	slices.SortFunc(waiting, func(a, b *corev1.Pod) int {
		return cmp.Or(
			cmp.Compare(ptr.Deref(b.Spec.Priority, 0), ptr.Deref(a.Spec.Priority, 0)),
			a.CreationTimestamp.Compare(b.CreationTimestamp.Time),
			cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	hosts := s.hosts()
	for _, pod := range waiting {
		if err := s.place(pod, hosts); err != nil {
			return fmt.Errorf("schedule pod %s: %w", keyOf(pod), err)
		}
	}
	return nil
}

func (s *store) hosts() []*host {
	var hosts []*host
	byName := map[string]*host{}
	for _, node := range all[*corev1.Node](s, nodes) {
		byName[node.Name] = &host{node: node, allocatable: amountsOf(node.Status.Allocatable), used: amounts{}}
		hosts = append(hosts, byName[node.Name])
	}
	for _, e := range s.objects[pods] {
		// A terminating pod keeps its capacity until it is gone.
		if pod := e.object.(*corev1.Pod); byName[pod.Spec.NodeName] != nil && !isFinished(pod) {
			byName[pod.Spec.NodeName].take(requestsOf(pod))
		}
	}
	return hosts
}

func (s *store) place(pod *corev1.Pod, hosts []*host) error {
	requests, affinity := requestsOf(pod), nodeaffinity.GetRequiredNodeAffinity(pod)
	var best *host
	refusals := map[string]int{}
	for _, h := range hosts {
		reason := h.refusal(pod, requests, affinity)
		if reason == "" && s.extender != nil {
			reason = s.extender(pod, h.node)
		}
		if reason != "" {
			refusals[reason]++
		} else if best == nil || h.emptierThan(best, requests) {
			best = h
		}
	}
	condition := corev1.PodCondition{Type: corev1.PodScheduled, Status: corev1.ConditionTrue}
	switch {
	case best != nil:
		best.take(requests)
		pod = pod.DeepCopy()
		pod.Spec.NodeName = best.node.Name
	case isMarkedUnschedulable(pod):
		return nil
	default:
		pod = pod.DeepCopy()
		condition.Status = corev1.ConditionFalse
		condition.Reason = corev1.PodReasonUnschedulable
		condition.Message = explain(len(hosts), refusals)
	}
	s.setCondition(pod, condition)
	_, err := s.commit(pods, watch.Modified, pod)
	return err
}

func isMarkedUnschedulable(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonUnschedulable
	})
}

func explain(hosts int, refusals map[string]int) string {
	if hosts == 0 {
		return "no nodes available to schedule pods"
	}
	var counts []string
	for _, reason := range slices.Sorted(maps.Keys(refusals)) {
		counts = append(counts, fmt.Sprintf("%d %s", refusals[reason], reason))
	}
	return fmt.Sprintf("0/%d nodes are available: %s.", hosts, strings.Join(counts, ", "))
}

// refusal says why the pod cannot run here, or is empty if it can.
func (h *host) refusal(pod *corev1.Pod, requests amounts, affinity nodeaffinity.RequiredNodeAffinity) string {
	if !slices.ContainsFunc(h.node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	}) {
		return "not ready"
	}
	if h.node.Spec.Unschedulable &&
		!tolerates(pod, corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}) {
		return "cordoned"
	}
	for _, taint := range h.node.Spec.Taints {
		if taint.Effect != corev1.TaintEffectPreferNoSchedule && !tolerates(pod, taint) {
			return "with an untolerated taint"
		}
	}
	if matches, err := affinity.Match(h.node); err != nil || !matches {
		return "not matching the pod's node selector or affinity"
	}
	var lacking corev1.ResourceName
	for name, amount := range requests {
		if amount > 0 && amount > h.allocatable[name]-h.used[name] && (lacking == "" || name < lacking) {
			lacking = name
		}
	}
	if lacking != "" {
		return "with insufficient " + string(lacking)
	}
	return ""
}

func tolerates(pod *corev1.Pod, taint corev1.Taint) bool {
	return slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool {
		return t.ToleratesTaint(klog.Logger{}, &taint, false)
	})
}

func (h *host) take(requests amounts) {
	for name, amount := range requests {
		h.used[name] += amount
	}
}

// emptierThan spreads pods: by the share of CPU and memory that would be
// taken, and then by the number of pods.
func (h *host) emptierThan(other *host, requests amounts) bool {
	return cmp.Or(
		cmp.Compare(h.shareWith(requests), other.shareWith(requests)),
		cmp.Compare(h.used[corev1.ResourcePods], other.used[corev1.ResourcePods])) < 0
}

func (h *host) shareWith(requests amounts) float64 {
	var share float64
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		share += float64(h.used[name]+requests[name]) / float64(max(h.allocatable[name], 1))
	}
	return share
}
