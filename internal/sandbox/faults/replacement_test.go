package faults

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
)

// The causes for which the first pool's nodes are replaced, of which a seed has one at most.
const (
	expiry  fact = "replacement by age"
	request fact = "replacement on request"
	repair  fact = "replacement by condition"
	drift   fact = "replacement for drift"
)

var (
	causes     = []fact{expiry, request, repair, drift}
	causeCodes = map[events.Code]fact{
		events.CodeExpired: expiry, events.CodeReplaceRequested: request, events.CodeRepair: repair, events.CodeDrifted: drift,
	}
)

// roll is what the judge remembers of replacements.
type roll struct {
	// due holds the nodes that were to be replaced.
	due map[string]bool
	// emptyAt is when each node was last seen without a pod that fills it.
	emptyAt map[string]time.Time
	// judgedDrains holds the IDs of the drains that have been judged.
	judgedDrains map[string]bool
}

func newRoll() roll {
	return roll{due: map[string]bool{}, emptyAt: map[string]time.Time{}, judgedDrains: map[string]bool{}}
}

// chooseCause gives some of the seeds that have no other story a roll.
func (sc *scenario) chooseCause(d dice) {
	if sc.trouble != "" || sc.enabled[takeover] || sc.enabled[schedule] || !d.chance(0.15) {
		return
	}
	sc.cause = pick(d, causes...)
	if sc.cause == drift && sc.provider != api.CloudOVH {
		sc.cause = request // only that simulator outdates its machines
	}
	sc.enabled[sc.cause] = true
	if d.flip() {
		first := &sc.pools[0]
		first.max, first.surge = first.size, 1
	}
}

// makeDue gives the first pool's nodes their cause.
func (s *sim) makeDue() {
	var nodes []string
	for _, n := range s.poolNodes() {
		// A node that is added during the storm is too young to expire, or to fall sick without stopping repairs.
		if n.Labels["pool"] == "a" && (s.cause == drift || s.cause == request || n.CreationTimestamp.Time.Before(s.began)) {
			nodes = append(nodes, n.Name)
			s.due[n.Name] = true
		}
	}
	switch s.cause {
	case expiry:
		s.patch(kube.Pools, "a", `{"spec":{"expireAfter":"1h"}}`)
	case drift:
		for name := range s.cloud.machines("a") {
			s.due[name] = true
		}
		s.must(s.cloud.(ovhCloud).ReleaseVersion("a"))
		s.patch(kube.Pools, "a", `{"spec":{"replaceDrifted":true}}`)
	case request:
		for _, name := range nodes {
			s.patch(kube.Nodes, name, `{"metadata":{"annotations":{%q:"true"}}}`, api.ReplaceAnnotation)
		}
	default:
		s.patch(kube.Pools, "a", `{"spec":{"repair":[{"condition":"KernelDeadlock","after":"5s"}]}}`)
		for _, name := range nodes {
			s.deadlock(name)
		}
	}
}

func (s *sim) deadlock(name string) {
	node := s.nodes[name].DeepCopy()
	node.Status.Conditions = append(node.Status.Conditions,
		corev1.NodeCondition{Type: "KernelDeadlock", Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now()})
	_, err := s.typed.CoreV1().Nodes().UpdateStatus(s.ctx, node, metav1.UpdateOptions{})
	s.must(err)
	s.follow()
}

// noteEmptyNodes is called at every change, in a seed with a roll.
func (s *sim) noteEmptyNodes() {
	fills := func(pod string) bool {
		return len(s.pods[pod].OwnerReferences) > 0 && s.pods[pod].DeletionTimestamp == nil
	}
	for _, n := range s.poolNodes() {
		if !slices.ContainsFunc(s.podsOn(n.Name), fills) {
			s.emptyAt[n.Name] = time.Now()
		}
	}
}

// judgeReplacements looks at each new drain for such a cause. Where a pod fills a node, some node must have
// been empty lately: the old one, or its successor. A replica may have planned a freeze and a stall ago.
func (s *sim) judgeReplacements() {
	s.noteEmptyNodes()
	for _, g := range s.ledger.Spec.Groups {
		for _, r := range g.Removals {
			cause := causeCodes[r.Reason.Code]
			if cause == "" || s.judgedDrains[r.DrainID] {
				continue
			}
			s.judgedDrains[r.DrainID] = true
			s.note(cause)
			hadPlace := false
			for _, at := range s.emptyAt {
				hadPlace = hadPlace || time.Since(at) <= maxFreeze+maxStall+maxDelay
			}
			if !hadPlace && s.shape != packed {
				s.violate("new node first", "node %s is drained for %s, and no node has a place for its pod", r.Node, r.Reason.Code)
			}
		}
	}
}

// unreplaced names a node that is still due, though nothing stands in the way of its successor.
func (s *sim) unreplaced() string {
	p := s.pools[0]
	mayGrow := s.cloud.size(p.name) < p.max+p.surge && (s.groupMax == 0 || s.total() < s.groupMax)
	waiting := slices.ContainsFunc(sorted(s.pods), func(pod *corev1.Pod) bool { return pod.Spec.NodeName == "" })
	mayShrink := s.cloud.size(p.name) > s.cloud.floor(p.name)
	if !mayGrow || !mayShrink || waiting || s.scarred[p.name] {
		return ""
	}
	for _, n := range s.poolNodes() {
		// Heat gives a new server the name of an old one, and a node that has been silent has lost its conditions.
		if s.due[n.Name] && n.CreationTimestamp.Time.Before(s.began) && n.Name != s.dataNode && !s.wasSilent[n.Name] {
			return fmt.Sprintf("node %s has not had its %s", n.Name, s.cause)
		}
	}
	return ""
}
