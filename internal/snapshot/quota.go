package snapshot

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Quota is a ResourceQuota, reduced to what it says about pods.
type Quota struct {
	Namespace, Name string
	Caps            []Cap
	Scopes          []corev1.ScopedResourceSelectorRequirement
}

// Cap is one line of a quota.
type Cap struct {
	// Name is as the quota spells it.
	Name     corev1.ResourceName
	Resource corev1.ResourceName
	// OnLimits says that it counts limits rather than requests.
	OnLimits   bool
	Hard, Used int64
}

// QuotaOf converts a ResourceQuota.
func QuotaOf(q *corev1.ResourceQuota) *Quota {
	out := &Quota{Namespace: q.Namespace, Name: q.Name}
	for _, scope := range q.Spec.Scopes {
		exists := corev1.ScopedResourceSelectorRequirement{ScopeName: scope, Operator: corev1.ScopeSelectorOpExists}
		out.Scopes = append(out.Scopes, exists)
	}
	if q.Spec.ScopeSelector != nil {
		out.Scopes = append(out.Scopes, q.Spec.ScopeSelector.MatchExpressions...)
	}
	for _, name := range slices.Sorted(maps.Keys(q.Spec.Hard)) {
		out.Caps = append(out.Caps, capOf(q, name))
	}
	return out
}

// capOf turns a line about anything but pods into a cap on a resource that no pod asks for.
func capOf(q *corev1.ResourceQuota, name corev1.ResourceName) Cap {
	bare := strings.TrimPrefix(string(name), "requests.")
	bare = strings.TrimPrefix(bare, "count/")
	bare, onLimits := strings.CutPrefix(bare, "limits.")
	resource := corev1.ResourceName(bare)
	hard := ResourcesOf(corev1.ResourceList{resource: q.Spec.Hard[name]})
	used := ResourcesOf(corev1.ResourceList{resource: q.Status.Used[name]})
	return Cap{Name: name, Resource: resource, OnLimits: onLimits, Hard: hard.Get(resource), Used: used.Get(resource)}
}

// Of returns how much one pod counts against the cap.
func (c Cap) Of(s *Shape) int64 {
	if c.OnLimits {
		return s.Limits.Get(c.Resource)
	}
	return s.Requests.Get(c.Resource)
}

// Mandatory reports whether the cap refuses a pod that does not state its resource.
func (c Cap) Mandatory() bool {
	return c.Resource == corev1.ResourceCPU || c.Resource == corev1.ResourceMemory
}

// Covers reports whether the quota's scopes take in a pod.
func (q *Quota) Covers(s *Shape) bool {
	bestEffort := s.Requests.CPU == 0 && s.Requests.Memory == 0
	for _, scope := range q.Scopes {
		var in bool
		switch scope.ScopeName {
		case corev1.ResourceQuotaScopeBestEffort:
			in = bestEffort
		case corev1.ResourceQuotaScopeNotBestEffort:
			in = !bestEffort
		case corev1.ResourceQuotaScopeTerminating:
			in = s.Timed
		case corev1.ResourceQuotaScopeNotTerminating:
			in = !s.Timed
		case corev1.ResourceQuotaScopePriorityClass:
			in = s.PriorityClass != "" && (len(scope.Values) == 0 || slices.Contains(scope.Values, s.PriorityClass))
			if scope.Operator == corev1.ScopeSelectorOpNotIn || scope.Operator == corev1.ScopeSelectorOpDoesNotExist {
				in = !in
			}
		}
		if !in {
			return false
		}
	}
	return true
}
