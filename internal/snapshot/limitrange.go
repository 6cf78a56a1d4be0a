package snapshot

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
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
		item := &out.Items[i]
		if item.Type == corev1.LimitTypeContainer {
			item.Default = withDefaults(item.Default, item.Max)
			item.DefaultRequest = withDefaults(item.DefaultRequest, item.Default, item.Min)
		}
	}
	return out
}

// withDefaults returns list with the first of the defaults for each resource that it does not state.
func withDefaults(list corev1.ResourceList, defaults ...corev1.ResourceList) corev1.ResourceList {
	out := corev1.ResourceList{}
	for _, fallback := range slices.Backward(defaults) {
		maps.Copy(out, fallback)
	}
	maps.Copy(out, list)
	return out
}

func withRangeDefaults(containers []corev1.Container, ranges []*LimitRange) []corev1.Container {
	containers = slices.Clone(withDefaultRequests(containers))
	for i := range containers {
		r := &containers[i].Resources
		for _, l := range ranges {
			for _, item := range l.Items {
				if item.Type == corev1.LimitTypeContainer {
					r.Requests = withDefaults(r.Requests, item.DefaultRequest)
					r.Limits = withDefaults(r.Limits, item.Default)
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
			if err := checkLimits(item, r); err != nil {
				return err
			}
		}
	}
	return nil
}

func checkLimits(item corev1.LimitRangeItem, r corev1.ResourceRequirements) error {
	mentioned := withDefaults(r.Requests, item.Min, item.Max, item.MaxLimitRequestRatio)
	for _, name := range slices.Sorted(maps.Keys(mentioned)) {
		request := r.Requests[name]
		limit, limited := r.Limits[name]
		if least, ok := item.Min[name]; ok && request.Cmp(least) < 0 {
			return fmt.Errorf("its request for %s is below %s", name, &least)
		}
		if most, ok := item.Max[name]; ok && (!limited || limit.Cmp(most) > 0 || request.Cmp(most) > 0) {
			return fmt.Errorf("its %s is not limited to %s", name, &most)
		}
		ratio, ok := item.MaxLimitRequestRatio[name]
		if ok && (!limited || limit.AsApproximateFloat64() > ratio.AsApproximateFloat64()*request.AsApproximateFloat64()) {
			return fmt.Errorf("its limit for %s is more than %s times its request", name, &ratio)
		}
		if limited && item.Type == corev1.LimitTypeContainer && request.Cmp(limit) > 0 {
			return fmt.Errorf("its request for %s is above the default limit of %s", name, &limit)
		}
	}
	return nil
}
