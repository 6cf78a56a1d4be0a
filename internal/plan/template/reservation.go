package template

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"sluice.dev/sluice/internal/plan/cost"
	"sluice.dev/sluice/internal/snapshot"
)

// Reservation keeps a pool with accelerators from growing for pods that do not ask for it.
type Reservation struct {
	// Node is the pool's next node, and Ordinary are those of the pools without accelerators.
	Node     *snapshot.Node
	Ordinary []*snapshot.Node
}

// Admits reports whether a pod asks for the pool: by its requests, a resource claim, a selector or a toleration.
func (r *Reservation) Admits(s *snapshot.Shape) bool {
	claims := len(s.Claims) > 0 && cost.HasAccelerators(new(r.Node.Devices.Counts()))
	return cost.HasAccelerators(&s.Requests) || claims || r.selectedBy(s) || r.toleratedBy(s)
}

// selectedBy reports whether a pod requires a label that sets the pool apart from the ordinary ones.
func (r *Reservation) selectedBy(s *snapshot.Shape) bool {
	for key, value := range s.NodeSelector {
		required := corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}}
		if r.setsApart(required) {
			return true
		}
	}
	if s.Affinity == nil {
		return false
	}
	terms := s.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
	return slices.ContainsFunc(terms, func(t corev1.NodeSelectorTerm) bool {
		return slices.ContainsFunc(t.MatchExpressions, r.setsApart)
	})
}

func (r *Reservation) setsApart(required corev1.NodeSelectorRequirement) bool {
	key := required.Key
	value, labelled := r.Node.Labels[key]
	if !labelled || describesAnyNode(key) {
		return false
	}
	switch required.Operator {
	case corev1.NodeSelectorOpNotIn, corev1.NodeSelectorOpDoesNotExist:
		return false
	case corev1.NodeSelectorOpExists:
		return !slices.ContainsFunc(r.Ordinary, func(n *snapshot.Node) bool { return labels.Set(n.Labels).Has(key) })
	}
	named := required.Operator != corev1.NodeSelectorOpIn || slices.Contains(required.Values, value)
	return named && !slices.ContainsFunc(r.Ordinary, func(n *snapshot.Node) bool {
		other, has := n.Labels[key]
		return has && other == value
	})
}

// describesAnyNode is true of the labels for a platform or a place. To want one is not to want an accelerator.
func describesAnyNode(key string) bool {
	return strings.HasSuffix(key, corev1.LabelOSStable) || strings.HasSuffix(key, corev1.LabelArchStable) ||
		strings.HasPrefix(key, "topology.") || strings.HasPrefix(key, "failure-domain.")
}

// toleratedBy reports whether a pod tolerates, by name, a taint that no ordinary pool has.
func (r *Reservation) toleratedBy(s *snapshot.Shape) bool {
	for _, taint := range r.Node.Taints {
		named := slices.ContainsFunc(s.Tolerations, func(t corev1.Toleration) bool { return t.Key == taint.Key })
		shared := slices.ContainsFunc(r.Ordinary, func(n *snapshot.Node) bool {
			return slices.ContainsFunc(n.Taints, func(t corev1.Taint) bool { return t.Key == taint.Key && t.Value == taint.Value })
		})
		if named && !shared {
			return true
		}
	}
	return false
}
