package snapshot

import (
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// LimitRange is a LimitRange.
type LimitRange struct {
	Namespace, Name string
	Items           []corev1.LimitRangeItem
}

// LimitRangeOf converts a LimitRange, with the defaults that the API server gives one.
func LimitRangeOf(l *corev1.LimitRange) *LimitRange {
	out := &LimitRange{Namespace: l.Namespace, Name: l.Name, Items: slices.Clone(l.Spec.Limits)}
	for i := range out.Items {
		if item := &out.Items[i]; item.Type == corev1.LimitTypeContainer {
			item.Default = filled(item.Default, item.Max)
			item.DefaultRequest = filled(filled(item.DefaultRequest, item.Default), item.Min)
		}
	}
	return out
}

// filled returns list with the defaults for what it does not state.
func filled(list, defaults corev1.ResourceList) corev1.ResourceList {
	out := corev1.ResourceList{}
	maps.Copy(out, defaults)
	maps.Copy(out, list)
	return out
}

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

// Admit returns the pod that a controller would get for a template, after the
// API server's built-in admission. The error says why it would get none.
func (s *Snapshot) Admit(in *Interner, owner Owner, namespace string, t *corev1.PodTemplateSpec) (*Pod, error) {
	p := &corev1.Pod{ObjectMeta: t.ObjectMeta, Spec: t.Spec}
	p.Namespace, p.Name = namespace, owner.Name
	p.OwnerReferences = []metav1.OwnerReference{{Kind: owner.Kind, Name: owner.Name, Controller: new(true)}}
	if owner.Kind == "ReplicaSet" {
		// Rules that go by the revision must not count the pods of earlier ones.
		p.Labels = labels.Merge(p.Labels, labels.Set{appsv1.DefaultDeploymentUniqueLabelKey: "upcoming"})
	}
	for _, c := range s.Priorities {
		if c.Name == t.Spec.PriorityClassName || c.Default && t.Spec.PriorityClassName == "" {
			p.Spec.PriorityClassName, p.Spec.Priority, p.Spec.PreemptionPolicy = c.Name, new(c.Value), c.Preemption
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

func withRangeDefaults(containers []corev1.Container, ranges []*LimitRange) []corev1.Container {
	containers = slices.Clone(withDefaultRequests(containers))
	for i := range containers {
		r := &containers[i].Resources
		for _, l := range ranges {
			for _, item := range l.Items {
				if item.Type == corev1.LimitTypeContainer {
					r.Requests, r.Limits = filled(r.Requests, item.DefaultRequest), filled(r.Limits, item.Default)
				}
			}
		}
	}
	return containers
}

func (l *LimitRange) check(p *corev1.Pod, shape *Shape) error {
	for _, item := range l.Items {
		var subjects []corev1.ResourceRequirements
		switch item.Type {
		case corev1.LimitTypePod:
			subjects = append(subjects, corev1.ResourceRequirements{Requests: shape.Requests.List(), Limits: shape.Limits.List()})
		case corev1.LimitTypeContainer:
			for _, c := range slices.Concat(p.Spec.InitContainers, p.Spec.Containers) {
				subjects = append(subjects, c.Resources)
			}
		}
		for _, r := range subjects {
			if err := within(item, r); err != nil {
				return err
			}
		}
	}
	return nil
}

func within(item corev1.LimitRangeItem, r corev1.ResourceRequirements) error {
	for _, name := range slices.Sorted(maps.Keys(filled(filled(r.Requests, item.Min), filled(item.Max, item.MaxLimitRequestRatio)))) {
		request := r.Requests[name]
		limit, limited := r.Limits[name]
		if least, ok := item.Min[name]; ok && request.Cmp(least) < 0 {
			return fmt.Errorf("its request for %s is below %s", name, &least)
		}
		if most, ok := item.Max[name]; ok && (!limited || limit.Cmp(most) > 0 || request.Cmp(most) > 0) {
			return fmt.Errorf("its %s is not limited to %s", name, &most)
		}
		if ratio, ok := item.MaxLimitRequestRatio[name]; ok && (!limited || limit.AsApproximateFloat64() > ratio.AsApproximateFloat64()*request.AsApproximateFloat64()) {
			return fmt.Errorf("its limit for %s is more than %s times its request", name, &ratio)
		}
		if limited && item.Type == corev1.LimitTypeContainer && request.Cmp(limit) > 0 {
			return fmt.Errorf("its request for %s is above the default limit of %s", name, &limit)
		}
	}
	return nil
}

// WithSidecars returns a template's shape with the containers that admission has
// added to a pod of an earlier template.
func (in *Interner) WithSidecars(template, pod *Shape) *Shape {
	named := func(c Container) bool {
		return slices.ContainsFunc(template.Containers, func(own Container) bool { return own.Name == c.Name })
	}
	if !slices.ContainsFunc(pod.Containers, named) {
		return template // the containers were renamed, so none can be told for a sidecar
	}
	shape := *template
	for _, c := range pod.Containers {
		if c.Lasting && !named(c) {
			shape.Requests = shape.Requests.Plus(&c.Requests, 1)
		}
	}
	return in.shape(&shape)
}
