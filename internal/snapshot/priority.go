package snapshot

import (
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
)

// PriorityClass is a PriorityClass.
type PriorityClass struct {
	Name       string
	Value      int32
	Default    bool
	Preemption *corev1.PreemptionPolicy
}

// PriorityClassOf converts a PriorityClass.
func PriorityClassOf(c *schedulingv1.PriorityClass) *PriorityClass {
	return &PriorityClass{Name: c.Name, Value: c.Value, Default: c.GlobalDefault, Preemption: c.PreemptionPolicy}
}
