package snapshot

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// RuntimeClass is what a RuntimeClass adds to the pods that name it.
type RuntimeClass struct {
	Name         string
	Overhead     corev1.ResourceList
	NodeSelector map[string]string
	Tolerations  []corev1.Toleration
}

// RuntimeClassOf converts a RuntimeClass.
func RuntimeClassOf(c *nodev1.RuntimeClass) *RuntimeClass {
	class := &RuntimeClass{Name: c.Name}
	if c.Overhead != nil {
		class.Overhead = c.Overhead.PodFixed
	}
	if c.Scheduling != nil {
		class.NodeSelector = c.Scheduling.NodeSelector
		class.Tolerations = c.Scheduling.Tolerations
	}
	return class
}

// apply edits a pod's spec as admission does, and reports whether their node selectors agree.
func (c *RuntimeClass) apply(spec *corev1.PodSpec) (agree bool) {
	agree = !labels.Conflicts(spec.NodeSelector, c.NodeSelector)
	spec.Overhead = c.Overhead
	spec.Tolerations = slices.Concat(spec.Tolerations, c.Tolerations)
	if len(c.NodeSelector) > 0 {
		spec.NodeSelector = labels.Merge(spec.NodeSelector, c.NodeSelector)
	}
	return agree
}
