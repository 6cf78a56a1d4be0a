package cluster

import (
	"cmp"

	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"sluice.dev/sluice/internal/snapshot"
)

// NoPDBStatus is the status.observedGeneration of a PDB whose manifest has no status. No controller
// reports it. The zeros of such a PDB say nothing, whereas those of a real status forbid every eviction.
const NoPDBStatus = -1

// putWithComputedStatus adds PDBs with the status that their controller would give them.
func (s *Store) putWithComputedStatus(pdbs []*policyv1.PodDisruptionBudget) {
	if len(pdbs) == 0 {
		return
	}
	ComputePDBStatus(s.Snapshot(), pdbs)
	for _, pdb := range pdbs {
		s.Put(pdb)
	}
}

// ComputePDBStatus gives PDBs the status that follows from a snapshot's pods.
func ComputePDBStatus(snap *snapshot.Snapshot, pdbs []*policyv1.PodDisruptionBudget) {
	index := snapshot.IndexSelectors(pdbs, func(b *policyv1.PodDisruptionBudget) (string, labels.Selector) {
		return b.Namespace, snapshot.PDBOf(b).Selector
	})
	covered := map[*policyv1.PodDisruptionBudget][]*snapshot.Pod{}
	for _, pods := range snap.PodsByNamespace() {
		for _, pod := range pods {
			for _, pdb := range index.Picking(pod) {
				covered[pdb] = append(covered[pdb], pod)
			}
		}
	}
	for _, pdb := range pdbs {
		pdb.Status = PDBStatus(pdb.Spec, covered[pdb], snap)
		pdb.Status.ObservedGeneration = pdb.Generation
	}
}

// PDBStatus returns the status that the controller gives a PDB which selects these pods.
func PDBStatus(
	spec policyv1.PodDisruptionBudgetSpec, covered []*snapshot.Pod, snap *snapshot.Snapshot,
) policyv1.PodDisruptionBudgetStatus {
	expected := len(covered)
	if spec.MinAvailable == nil || spec.MinAvailable.Type != intstr.Int {
		expected = desiredReplicas(covered, snap)
	}
	desired, err := intstr.GetScaledValueFromIntOrPercent(cmp.Or(spec.MaxUnavailable, spec.MinAvailable), expected, true)
	if err != nil || expected == 0 {
		return policyv1.PodDisruptionBudgetStatus{}
	}
	if spec.MaxUnavailable != nil {
		desired = max(0, expected-desired)
	}
	healthy := 0
	for _, pod := range covered {
		if pod.Ready() {
			healthy++
		}
	}
	return policyv1.PodDisruptionBudgetStatus{
		ExpectedPods:       int32(expected),
		DesiredHealthy:     int32(desired),
		CurrentHealthy:     int32(healthy),
		DisruptionsAllowed: int32(max(0, healthy-desired)),
	}
}

// desiredReplicas adds up the replicas that the pods' controllers want, or returns zero if one
// has no such number. A controller that the files lack is taken to want the pods that it has.
func desiredReplicas(pods []*snapshot.Pod, snap *snapshot.Snapshot) int {
	sum := 0
	workloads := map[snapshot.Owner]*snapshot.Controller{}
	counted := map[*snapshot.Controller]bool{}
	for _, pod := range pods {
		workload, known := workloads[pod.Owner]
		if !known {
			workload = snap.WorkloadOf(pod)
			workloads[pod.Owner] = workload
		}
		switch {
		case pod.Owner.Kind == snapshot.KindJob || pod.Owner.Kind == snapshot.KindDaemonSet:
			return 0
		case workload != nil && !counted[workload]:
			sum += workload.Replicas
			counted[workload] = true
		case workload == nil && pod.Owner.Kind != "" && !pod.Terminating:
			sum++
		}
	}
	return sum
}
