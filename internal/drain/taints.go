package drain

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/snapshot"
)

// SetTaints adds or lifts a node's retiring and unneeded taints and its label for load balancers, adds
// the condemned taint, and returns the Node's version. It leaves a later Node of the same name alone.
func (d Drainer) SetTaints(ctx context.Context, planned *snapshot.Node, want snapshot.OwnTaints) (kube.Version, error) {
	return d.editTaints(ctx, planned.Name, func(n *corev1.Node) bool {
		if n.UID != planned.UID {
			return false
		}
		retiring := setTaint(n, corev1.Taint{Key: api.RetireTaint, Effect: corev1.TaintEffectNoSchedule}, want.Retiring)
		unneeded := setTaint(n, corev1.Taint{Key: api.UnneededTaint, Effect: corev1.TaintEffectPreferNoSchedule}, want.Unneeded)
		// A replica whose cache lacks this taint must not lift it.
		condemned := false
		if want.Condemned {
			condemned = setTaint(n, corev1.Taint{Key: api.CondemnedTaint, Effect: corev1.TaintEffectNoSchedule}, true)
		}
		excluded := SetExcluded(n, want.Excluded && slices.ContainsFunc(n.Spec.Taints, isOurs))
		return retiring || unneeded || condemned || excluded
	})
}

// SetExcluded adds or removes Sluice's label that takes a Node out of the cloud's load
// balancers, and reports whether that changed it. Someone else's label stays as it is.
func SetExcluded(n *corev1.Node, want bool) (changed bool) {
	value, labelled := n.Labels[corev1.LabelNodeExcludeBalancers]
	switch {
	case want && !labelled:
		metav1.SetMetaDataLabel(&n.ObjectMeta, corev1.LabelNodeExcludeBalancers, api.ExcludedBySluice)
	case !want && value == api.ExcludedBySluice:
		delete(n.Labels, corev1.LabelNodeExcludeBalancers)
	default:
		return false
	}
	return true
}

func setTaint(n *corev1.Node, taint corev1.Taint, want bool) (changed bool) {
	same := func(t corev1.Taint) bool { return t.Key == taint.Key }
	if slices.ContainsFunc(n.Spec.Taints, same) == want {
		return false
	}
	n.Spec.Taints = slices.DeleteFunc(n.Spec.Taints, same)
	if want {
		n.Spec.Taints = append(n.Spec.Taints, taint)
	}
	return true
}
