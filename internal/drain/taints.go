package drain

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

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
		condemned := want.Condemned && setTaint(n, corev1.Taint{Key: api.CondemnedTaint, Effect: corev1.TaintEffectNoSchedule}, true)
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
	if n.Spec.Taints = slices.DeleteFunc(n.Spec.Taints, same); want {
		n.Spec.Taints = append(n.Spec.Taints, taint)
	}
	return true
}

// CreatePDB creates a temporary PodDisruptionBudget, and returns its version. The
// Pool owns it, so the garbage collector removes it even if Sluice never runs again.
func (d Drainer) CreatePDB(ctx context.Context, namespace, name string, selector *metav1.LabelSelector, owner *api.Pool) (kube.Version, error) {
	stored := &policyv1.PodDisruptionBudget{}
	err := d.Client.Create(ctx, kube.PDBs, &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace, Name: name, Labels: map[string]string{api.TemporaryLabel: "true"},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: api.GroupVersion.String(), Kind: kube.Pools.Name, Name: owner.Name, UID: owner.UID}},
		},
		Spec: policyv1.PodDisruptionBudgetSpec{
			Selector: selector, MaxUnavailable: new(intstr.FromInt32(1)),
			// A workload that is broken anyway must not hold up the retirement.
			UnhealthyPodEvictionPolicy: new(policyv1.AlwaysAllow),
		},
	}, stored)
	if err != nil {
		return 0, fmt.Errorf("create the temporary budget %s/%s: %w", namespace, name, err)
	}
	return kube.ParseVersion(stored.ResourceVersion), nil
}

// DeletePDB deletes a temporary PodDisruptionBudget, and never a later one of its name.
func (d Drainer) DeletePDB(ctx context.Context, b *snapshot.PDB) error {
	err := d.Client.Delete(ctx, kube.PDBs, b.Namespace, b.Name, b.UID)
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
		return fmt.Errorf("delete the temporary budget %s/%s: %w", b.Namespace, b.Name, err)
	}
	return nil
}
