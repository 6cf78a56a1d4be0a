package snapshot

import (
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
)

// Admit returns the pod that a controller would get for a template, after the
// API server's built-in admission. The error says why it would get none.
func (s *Snapshot) Admit(in *Interner, owner Owner, namespace string, t *corev1.PodTemplateSpec) (*Pod, error) {
	p := &corev1.Pod{ObjectMeta: t.ObjectMeta, Spec: t.Spec}
	p.Namespace, p.Name = namespace, owner.Name
	p.OwnerReferences = []metav1.OwnerReference{{Kind: owner.Kind, Name: owner.Name, Controller: new(true)}}
	if owner.Kind == KindReplicaSet {
		// Rules that go by the revision must not count the pods of earlier ones.
		p.Labels = labels.Merge(p.Labels, labels.Set{appsv1.DefaultDeploymentUniqueLabelKey: "upcoming"})
	}
	for _, c := range s.Priorities {
		if c.Name == t.Spec.PriorityClassName || c.Default && t.Spec.PriorityClassName == "" {
			p.Spec.PriorityClassName = c.Name
			p.Spec.Priority = new(c.Value)
			p.Spec.PreemptionPolicy = c.Preemption
		}
	}
	// A class that is missing refuses nothing here: files seldom have it, and a live controller reports it.
	class := find(s.Runtimes, func(c *RuntimeClass) int { return strings.Compare(c.Name, ptr.Deref(t.Spec.RuntimeClassName, "")) })
	if class != nil {
		agree := class.apply(&p.Spec)
		if !agree {
			return in.PodOf(p), fmt.Errorf("the pod's nodeSelector contradicts that of RuntimeClass %s", class.Name)
		}
	}
	var ranges []*LimitRange
	for _, l := range s.LimitRanges {
		if l.Namespace == namespace {
			ranges = append(ranges, l)
		}
	}
	if len(ranges) == 0 {
		return in.PodOf(p), nil
	}
	p.Spec.InitContainers = withRangeDefaults(p.Spec.InitContainers, ranges)
	p.Spec.Containers = withRangeDefaults(p.Spec.Containers, ranges)
	pod := in.PodOf(p)
	for _, l := range ranges {
		if err := l.check(p, pod.Shape); err != nil {
			return pod, fmt.Errorf("LimitRange %s refuses the pod: %w", l.Name, err)
		}
	}
	return pod, nil
}

// WithSidecars returns a template's shape with the containers that admission has
// added to a pod of an earlier template.
func (in *Interner) WithSidecars(template, pod *Shape) *Shape {
	inTemplate := func(c Container) bool {
		return slices.ContainsFunc(template.Containers, func(own Container) bool { return own.Name == c.Name })
	}
	if !slices.ContainsFunc(pod.Containers, inTemplate) {
		return template // the containers were renamed, so no sidecar can be told apart
	}
	shape := *template
	for _, c := range pod.Containers {
		if c.Lasting && !inTemplate(c) {
			shape.Requests = shape.Requests.Plus(&c.Requests, 1)
		}
	}
	return in.shape(&shape)
}
