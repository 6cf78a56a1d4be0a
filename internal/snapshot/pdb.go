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
}

// PDBOf converts a PodDisruptionBudget.
func PDBOf(b *policyv1.PodDisruptionBudget) *PDB {
	out := &PDB{Namespace: b.Namespace, Name: b.Name, Selector: selectorOf(b.Spec.Selector, labels.Everything())}
	if b.Status.ObservedGeneration >= b.Generation {
		out.Allowed = int(b.Status.DisruptionsAllowed)
		out.UnreadyMayGo = b.Status.DesiredHealthy > 0 && b.Status.CurrentHealthy >= b.Status.DesiredHealthy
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
