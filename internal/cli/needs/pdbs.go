package needs

import (
	"fmt"
	"slices"
	"strings"

	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"sluice.dev/sluice/internal/cluster"
	"sluice.dev/sluice/internal/reason"
	"sluice.dev/sluice/internal/snapshot"
)

// mayGuard reports whether a new PodDisruptionBudget over these pods would be the workload's alone, and their only one.
// The Eviction API refuses a pod that is under two.
func (c *catalog) mayGuard(w *workload, pods []*snapshot.Pod) bool {
	guarded := slices.ContainsFunc(c.snap.PDBs, func(pdb *snapshot.PDB) bool {
		return pdb.Namespace == w.namespace &&
			slices.ContainsFunc(pods, func(pod *snapshot.Pod) bool { return pdb.Selector.Matches(pod.Labels.Set) })
	})
	return !guarded && c.countOthers(w, pods) == 0
}

// newPDB is the remedy for pods in kube-system that have none.
func (c *catalog) newPDB(w *workload, selector *metav1.LabelSelector, pods []*snapshot.Pod) *remedy {
	pdb := &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: w.namespace, Name: c.freeName(pdbObject(w.namespace), w.name)},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: selector, MaxUnavailable: new(intstr.FromInt32(1))},
	}
	pdb.Status = cluster.PDBStatus(pdb.Spec, pods, c.snap)
	return &remedy{
		tier: safe, pdb: pdb, what: fmt.Sprintf("Give %s a PodDisruptionBudget", w),
		risk: "One pod at a time starts again on another node. Without this, each keeps its node for its first hour.",
	}
}

// openPDB lets one pod at a time go. It returns nil for a budget that is closed because pods are missing: those need mending.
func (c *catalog) openPDB(object string) *remedy {
	_, namespace, name := reason.Split(object)
	i, found := slices.BinarySearchFunc(c.snap.PDBs, &snapshot.PDB{Namespace: namespace, Name: name}, comparePDBs)
	if !strings.HasPrefix(object, pdbObject(namespace)) || !found || c.snap.PDBs[i].Shut == nil {
		return nil
	}
	shut, pods := c.snap.PDBs[i].Shut, c.selected(namespace, c.snap.PDBs[i].Selector)
	pdb := &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: shut.Labels, Annotations: shut.Annotations},
		Spec:       shut.Spec,
	}
	// The field that it has is kept where that can say it, so that any way of applying replaces the old value.
	counts := pdb.Spec.MinAvailable != nil && pdb.Spec.MinAvailable.Type == intstr.Int
	if counts {
		pdb.Spec.MinAvailable = new(intstr.FromInt(shut.Pods - 1))
	} else {
		pdb.Spec.MinAvailable, pdb.Spec.MaxUnavailable = nil, new(intstr.FromInt32(1))
	}
	pdb.Status = cluster.PDBStatus(pdb.Spec, pods, c.snap)

	r := &remedy{
		tier: risky, pdb: pdb, dropsMinAvailable: shut.Spec.MinAvailable != nil && !counts,
		what: fmt.Sprintf("Let PodDisruptionBudget %s/%s allow one eviction at a time", namespace, name),
	}
	switch {
	case shut.Owner.Kind != "":
		r.risk = fmt.Sprintf("%s %s manages it, and would undo an edit. Decide whether to change it there.", shut.Owner.Kind, shut.Owner.Name)
	case shut.Pods == 1:
		r.risk = "It guards a single pod. Decide whether that may be down while it moves, or add a replica."
	case slices.ContainsFunc(pods, func(pod *snapshot.Pod) bool { return !disposable(pod) || pod.Mounts != nil }):
		r.risk = fmt.Sprintf("Its pods may hold state. Decide whether %d of the %d are enough while one moves.", shut.Pods-1, shut.Pods)
	case len(pods) == 0 || c.countOthers(c.workloadOf(pods[0]), pods) > 0:
		r.risk = "It guards several workloads. Decide whether each can do without one pod while that moves."
	default:
		r.tier = safe
		r.risk = fmt.Sprintf("%d of its %d pods serve while one moves. As it is, it blocks every drain and node upgrade too.",
			shut.Pods-1, shut.Pods)
	}
	return r
}
