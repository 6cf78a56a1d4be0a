package snapshot

import (
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/internal/api"
)

// PDB is a PodDisruptionBudget.
type PDB struct {
	Namespace, Name string
	Selector        labels.Selector
	// Allowed is how many of its pods may be evicted now.
	Allowed int
	// UnreadyMayGo says that its unready pods may be evicted whatever Allowed is.
	UnreadyMayGo bool
	// Temporary says that Sluice has made it, and UID is then set.
	Temporary bool
	UID       types.UID
	// Shut is set if its spec allows no eviction even now that all its pods are healthy.
	Shut *ShutPDB
}

// ShutPDB is what it takes to propose another spec for a PodDisruptionBudget.
type ShutPDB struct {
	Labels, Annotations map[string]string
	Spec                policyv1.PodDisruptionBudgetSpec
	Pods                int
	// Owner is the controller that would undo an edit, or zero.
	Owner Owner
}

// PDBOf converts a PodDisruptionBudget.
func PDBOf(b *policyv1.PodDisruptionBudget) *PDB {
	out := &PDB{Namespace: b.Namespace, Name: b.Name, Selector: selectorOf(b.Spec.Selector, labels.Everything())}
	if b.Status.ObservedGeneration >= b.Generation {
		out.Allowed = int(b.Status.DisruptionsAllowed)
		out.UnreadyMayGo = b.Status.DesiredHealthy > 0 && b.Status.CurrentHealthy >= b.Status.DesiredHealthy
		out.Shut = shutOf(b)
	}
	if policy := b.Spec.UnhealthyPodEvictionPolicy; policy != nil && *policy == policyv1.AlwaysAllow {
		out.UnreadyMayGo = true
	}
	out.Temporary = b.Labels[api.TemporaryLabel] == "true"
	if out.Temporary {
		out.UID = b.UID
	}
	return out
}

func shutOf(b *policyv1.PodDisruptionBudget) *ShutPDB {
	s := &b.Status
	if s.DisruptionsAllowed > 0 || s.ExpectedPods == 0 || s.CurrentHealthy < s.ExpectedPods || s.DesiredHealthy < s.ExpectedPods {
		return nil
	}
	return &ShutPDB{Labels: b.Labels, Annotations: b.Annotations, Spec: b.Spec, Pods: int(s.ExpectedPods), Owner: ownerOf(b)}
}
