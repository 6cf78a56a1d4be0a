package drain

import (
	"context"
	"fmt"

	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/snapshot"
)

// CreatePDB creates a temporary PodDisruptionBudget, and returns its version. The
// Pool owns it, so the garbage collector removes it even if Sluice never runs again.
func (d Drainer) CreatePDB(
	ctx context.Context, namespace, name string, selector *metav1.LabelSelector, owner *api.Pool,
) (kube.Version, error) {
	stored := &policyv1.PodDisruptionBudget{}
	err := d.Client.Create(ctx, kube.PDBs, &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: namespace, Name: name, Labels: map[string]string{api.TemporaryLabel: "true"},
			OwnerReferences: []metav1.OwnerReference{
				{APIVersion: api.GroupVersion.String(), Kind: kube.Pools.Name, Name: owner.Name, UID: owner.UID},
			},
		},
		Spec: policyv1.PodDisruptionBudgetSpec{
			Selector: selector, MaxUnavailable: new(intstr.FromInt32(1)),
			// A workload that is broken anyway must not hold up the retirement.
			UnhealthyPodEvictionPolicy: new(policyv1.AlwaysAllow),
		},
	}, stored)
	if err != nil {
		return 0, fmt.Errorf("create the temporary PDB %s/%s: %w", namespace, name, err)
	}
	return kube.ParseVersion(stored.ResourceVersion), nil
}

// DeletePDB deletes a temporary PodDisruptionBudget, and never a later one of its name.
func (d Drainer) DeletePDB(ctx context.Context, b *snapshot.PDB) error {
	err := d.Client.Delete(ctx, kube.PDBs, b.Namespace, b.Name, b.UID)
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
		return fmt.Errorf("delete the temporary PDB %s/%s: %w", b.Namespace, b.Name, err)
	}
	return nil
}
