package faults

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// judgeCondemned wants a node that the cloud may still delete to stay closed to pods.
func (s *sim) judgeCondemned() {
	for _, name := range s.cloud.condemned() {
		node := s.nodes[name]
		// One that was never tainted was named before it had registered.
		if node == nil || !s.tainted[name] || s.foreign[name] {
			continue
		}
		s.facts[condemned] = 1
		if !slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Effect == corev1.TaintEffectNoSchedule }) {
			s.violate("condemned", "node %s is back in service, though the cloud may still delete it", name)
		}
	}
}
