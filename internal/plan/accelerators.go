package plan

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"sluice.dev/sluice/internal/snapshot"
)

// acceleratorPrefixes are those of the accelerators whose names do not say "gpu".
var acceleratorPrefixes = []string{"nvidia.com/", "google.com/tpu", "aws.amazon.com/neuron", "habana.ai/"}

func accelerator(name corev1.ResourceName) bool {
	return strings.Contains(string(name), "gpu") ||
		slices.ContainsFunc(acceleratorPrefixes, func(prefix string) bool { return strings.HasPrefix(string(name), prefix) })
}

func hasAccelerators(r *snapshot.Resources) bool {
	return slices.ContainsFunc(r.Extended, func(e snapshot.Extended) bool { return e.Amount > 0 && accelerator(e.Name) })
}

// reservation keeps a pool with accelerators from growing for pods that do not ask for it.
type reservation struct {
	// template is the pool's next node, and ordinary those of the pools without accelerators.
	template *snapshot.Node
	ordinary []*snapshot.Node
}

// reserveAccelerators reserves no pool in a cluster that has nothing else to grow.
func (p *planner) reserveAccelerators() {
	var ordinary []*snapshot.Node
	var accelerated []*pool
	for _, pl := range p.pools {
		next := pl.blueprint()
		switch {
		case hasAccelerators(&next.Allocatable):
			accelerated = append(accelerated, pl)
		case !pl.Spec.Retire || len(pl.Nodes) > 0:
			ordinary = append(ordinary, next)
		}
	}
	for _, pl := range accelerated {
		if len(ordinary) > 0 && !pl.Spec.GrowForAnyPod {
			pl.reservation = &reservation{template: pl.template, ordinary: ordinary}
		}
	}
}

// growsFor reports whether such a pod is a reason to add a node to the pool, if it fits there.
func (pl *pool) growsFor(s *snapshot.Shape) bool {
	r := pl.reservation
	return r == nil || hasAccelerators(&s.Requests) || r.selectedBy(s) || r.toleratedBy(s)
}

// selectedBy reports whether a pod requires a label that sets the pool apart from the ordinary ones.
func (r *reservation) selectedBy(s *snapshot.Shape) bool {
	for key, value := range s.NodeSelector {
		if r.setsApart(corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}}) {
			return true
		}
	}
	if s.Affinity == nil {
		return false
	}
	terms := s.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
	return slices.ContainsFunc(terms, func(t corev1.NodeSelectorTerm) bool { return slices.ContainsFunc(t.MatchExpressions, r.setsApart) })
}

func (r *reservation) setsApart(required corev1.NodeSelectorRequirement) bool {
	key := required.Key
	value, labelled := r.template.Labels[key]
	if !labelled || describesAnyNode(key) {
		return false
	}
	switch required.Operator {
	case corev1.NodeSelectorOpNotIn, corev1.NodeSelectorOpDoesNotExist:
		return false
	case corev1.NodeSelectorOpExists:
		return !slices.ContainsFunc(r.ordinary, func(n *snapshot.Node) bool { return labels.Set(n.Labels).Has(key) })
	}
	named := required.Operator != corev1.NodeSelectorOpIn || slices.Contains(required.Values, value)
	return named && !slices.ContainsFunc(r.ordinary, func(n *snapshot.Node) bool {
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
func (r *reservation) toleratedBy(s *snapshot.Shape) bool {
	for _, taint := range r.template.Taints {
		named := slices.ContainsFunc(s.Tolerations, func(t corev1.Toleration) bool { return t.Key == taint.Key })
		shared := slices.ContainsFunc(r.ordinary, func(n *snapshot.Node) bool {
			return slices.ContainsFunc(n.Taints, func(t corev1.Taint) bool { return t.Key == taint.Key && t.Value == taint.Value })
		})
		if named && !shared {
			return true
		}
	}
	return false
}

// goesFirst reports whether a batch asks for a reserved pool that others of these do not.
// They may have the capacity that it leaves, but must not crowd it out onto a further node.
func (p *planner) goesFirst(b *batch, all []*batch) bool {
	return slices.ContainsFunc(p.pools, func(pl *pool) bool {
		return pl.reservation != nil && pl.growsFor(b.shape()) &&
			slices.ContainsFunc(all, func(other *batch) bool { return !pl.growsFor(other.shape()) && other.probe.Suits(pl.template) })
	})
}
