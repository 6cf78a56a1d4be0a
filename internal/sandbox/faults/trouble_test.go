package faults

import (
	"net/http"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/kube"
)

// A trouble is a way in which the cluster does not do what Sluice expects of it. It
// outlasts the storm by a spell, in which nothing else goes wrong and no demand changes.
const spell = 30 * time.Minute

const startupTaint = "node.cilium.io/agent-not-ready"

const (
	// retries is how often a failure may be repeated in a spell. With the settings here, a back-off allows four tries.
	retries = 5
	// podsPerNode is the most that any shape puts on one.
	podsPerNode = 3
	// longUnschedulable is how long a pod may be so without being in a list of the plan.
	longUnschedulable = 6 * time.Minute
)

// troubles holds the state of a seed's trouble, and what the invariants remember of it.
type troubles struct {
	troubled bool
	// variant chooses between a trouble's two forms.
	variant bool
	// unusable are the nodes that came so, and original those that were there before the trouble.
	unusable, original map[string]bool
	// awaited has the node of each evicted pod that has no successor yet.
	awaited []string

	// calm is true during the spell. added then counts new nodes by pool, and drains and evictions count by node.
	calm                     bool
	added, drains, evictions map[string]int
}

func (s *sim) beginTrouble() {
	s.troubles = troubles{
		troubled: true, variant: s.flip(), unusable: map[string]bool{}, original: map[string]bool{},
		added: map[string]int{}, drains: map[string]int{}, evictions: map[string]int{},
	}
	s.tracef("trouble: %s, variant %t", s.trouble, s.variant)
	for name := range s.nodes {
		s.original[name] = true
	}
	s.after(s.storm+10*time.Second, func() {
		s.provoke()
		s.calm = true
	})
	s.after(s.storm+spell, s.endTrouble)
}

// provoke makes the last change of demand: one with which the trouble shows.
func (s *sim) provoke() {
	app, nodes := anywhere, s.total()
	if s.shape == pinned {
		app, nodes = "a", s.cloud.size("a")
	}
	switch {
	case s.trouble == returningPods:
		s.scale(app, 2)
	case s.shape == packed:
		s.scale(app, podsPerNode*(nodes+2))
	default:
		s.scale(app, nodes+2)
	}
}

// endTrouble mends the cause. Nodes that were unusable may stay so.
func (s *sim) endTrouble() {
	s.tracef("the trouble ends, after %v new nodes and the evictions %v", s.added, s.evictions)
	s.troubled, s.calm = false, false
	if s.flip() {
		for _, n := range sorted(s.nodes) {
			if s.unusable[n.Name] {
				s.recoverNode(n.Name)
			}
		}
	}
	if s.trouble == refusingScheduler {
		// Nothing shows that the scheduler has been mended. Sluice would try again after a day, or after an edit.
		for _, p := range s.pools {
			s.patch(kube.Pools, p.name, `{"spec":{"priority":1}}`)
		}
	}
	s.reconcile()
}

// mutate is a webhook that sees each new object.
func (s *sim) mutate(obj metav1.Object) {
	if !s.troubled {
		return
	}
	switch obj := obj.(type) {
	case *corev1.Node:
		if s.trouble == unusableNodes {
			s.spoilNode(obj)
		}
	case *corev1.Pod:
		if len(s.awaited) == 0 || len(obj.OwnerReferences) == 0 {
			return
		}
		node := s.awaited[0]
		s.awaited = s.awaited[1:]
		if s.nodes[node] != nil {
			s.note(returningPods)
			obj.Spec.NodeName = node
		}
	}
}

// spoilNode has one keep a startup taint, or never turn Ready.
func (s *sim) spoilNode(n *corev1.Node) {
	s.note(unusableNodes)
	s.unusable[n.Name] = true
	key := startupTaint
	if s.variant {
		key = corev1.TaintNodeNotReady
		n.Status.Conditions = []corev1.NodeCondition{
			{Type: corev1.NodeReady, Status: corev1.ConditionFalse, LastTransitionTime: metav1.Now()},
		}
	}
	n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule})
}

// extendScheduler refuses every node, or those that were there before the trouble.
func (s *sim) extendScheduler(_ *corev1.Pod, n *corev1.Node) (refusal string) {
	if !s.troubled || s.trouble != refusingScheduler || s.variant && !s.original[n.Name] {
		return ""
	}
	s.facts[refusingScheduler] = 1
	return "refused by an extender"
}

// noteEvicted follows each pod that an eviction has stopped.
func (s *sim) noteEvicted(pod *corev1.Pod) {
	node := pod.Spec.NodeName
	if s.troubled && s.trouble == returningPods {
		s.awaited = append(s.awaited, node)
	}
	if !s.calm {
		return
	}
	s.evictions[node]++
	if pods := s.evictions[node]; pods > retries*podsPerNode {
		s.violate("bounded", "%d pods were evicted from node %s, though no demand changed", pods, node)
	}
}

func (s *sim) judgeDrainBegun(node string) {
	if !s.calm {
		return
	}
	s.drains[node]++
	if s.drains[node] > retries+1 {
		s.violate("bounded", "node %s was drained %d times, though no demand changed", node, s.drains[node])
	}
}

// judgeAdded allows a pool to grow once as far as it may, and then one node for each retry.
func (s *sim) judgeAdded(p poolPlan, nodes int) {
	if !s.calm {
		return
	}
	s.added[p.name] += nodes
	if s.added[p.name] > p.max+retries {
		s.violate("bounded", "%d nodes were added to pool %s, though no demand changed", s.added[p.name], p.name)
	}
}

// judgeLists asks a replica for its plan, if a pod has long been unschedulable.
func (s *sim) judgeLists() {
	overdue := slices.DeleteFunc(sorted(s.pods), func(pod *corev1.Pod) bool {
		verdict := conditionOf(pod, corev1.PodScheduled)
		return verdict == nil || verdict.Reason != corev1.PodReasonUnschedulable ||
			time.Since(verdict.LastTransitionTime.Time) < longUnschedulable
	})
	if len(overdue) == 0 {
		return
	}
	request, err := http.NewRequestWithContext(s.ctx, http.MethodGet, "http://"+sinkHost+"/v1/plan", nil)
	s.must(err)
	s.deliver(delivery{request: request, answered: func(r reply) {
		if r.status != http.StatusOK {
			s.violate("listed", "there is no plan, long after the faults have stopped: %d %s", r.status, r.body)
			return
		}
		var plan events.Plan
		s.must(json.Unmarshal(r.body, &plan))
		for _, pod := range overdue {
			s.judgeListed(&plan, pod.Name)
		}
	}})
}

func (s *sim) judgeListed(plan *events.Plan, name string) {
	pod := s.pods[name]
	if pod == nil || pod.Spec.NodeName != "" {
		return
	}
	s.facts[listedPod] = 1
	lists := func(entry events.Stuck) bool { return entry.Pod == pod.Namespace+"/"+name && len(entry.Reasons) > 0 }
	if !slices.ContainsFunc(slices.Concat(plan.Stuck, plan.Waiting), lists) {
		s.violate("listed", "pod %s has been unschedulable for %s, and the plan does not say why", name, longUnschedulable)
	}
}
