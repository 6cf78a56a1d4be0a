package retire

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/snapshot"
)

var (
	// scalableKinds are the controllers whose size a PodDisruptionBudget with maxUnavailable can read.
	scalableKinds = []string{"ReplicaSet", "ReplicationController", "StatefulSet"}
	// passingLabels are those of one revision or one pod. Without them, a selector holds still.
	passingLabels = []string{
		appsv1.DefaultDeploymentUniqueLabelKey, appsv1.ControllerRevisionHashLabelKey,
		appsv1.StatefulSetPodNameLabel, appsv1.PodIndexLabel,
	}
)

// TemporaryPDB lets one pod of a workload be unavailable at a time, while a Pool retires.
type TemporaryPDB struct {
	Namespace, Name string
	Selector        *metav1.LabelSelector
	// Pool owns it.
	Pool *api.Pool
}

// PDBs is what must change so that the temporary PodDisruptionBudgets are the right ones.
type PDBs struct {
	Create []TemporaryPDB
	Delete []*snapshot.PDB
	// missing holds the workloads whose own does not exist yet.
	missing map[snapshot.OwnerKey]bool
}

// InPlace reports whether every pod of a node that should have a temporary PodDisruptionBudget has it.
func (p PDBs) InPlace(n *state.Node) bool {
	return len(p.missing) == 0 || !slices.ContainsFunc(n.Pods, func(pod *snapshot.Pod) bool { return p.missing[pod.OwnerKey()] })
}

// PlanPDBs gives a temporary one to each workload on a retiring pool that has none, and deletes all other temporary ones.
func PlanPDBs(v *state.View) PDBs {
	wanted, missing := wantedPDBs(v)
	pdbs := PDBs{missing: missing}
	for _, pdb := range v.Survey.PDBs {
		key := pdb.Namespace + "/" + pdb.Name
		if _, stays := wanted[key]; pdb.Temporary && !stays {
			pdbs.Delete = append(pdbs.Delete, pdb)
		}
		delete(wanted, key)
	}
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		pdbs.Create = append(pdbs.Create, wanted[key])
	}
	return pdbs
}

// wantedPDBs returns them by "namespace/name".
func wantedPDBs(v *state.View) (wanted map[string]TemporaryPDB, missing map[snapshot.OwnerKey]bool) {
	if !slices.ContainsFunc(v.Nodes, (*state.Node).Closed) {
		return nil, nil
	}
	wanted = map[string]TemporaryPDB{}
	missing = map[snapshot.OwnerKey]bool{}
	seen := map[snapshot.OwnerKey]bool{}
	selectors := selectorsOf(v)
	for _, n := range v.Nodes {
		if !n.Closed() {
			continue
		}
		for _, pod := range n.Pods {
			owner := pod.OwnerKey()
			if seen[owner] || pod.DaemonOrMirror || !slices.Contains(scalableKinds, owner.Kind) {
				continue
			}
			seen[owner] = true
			selector := selectors[workloadOf(pod)]
			if len(selector) == 0 {
				continue
			}
			name := pdbName(pod, selector)
			if _, known := wanted[pod.Namespace+"/"+name]; !known {
				wanted[pod.Namespace+"/"+name] = TemporaryPDB{
					Namespace: pod.Namespace, Name: name, Selector: &metav1.LabelSelector{MatchLabels: selector}, Pool: n.Pool.Pool.Pool,
				}
			}
			missing[owner] = !slices.ContainsFunc(v.PDBsOf(pod), func(pdb *snapshot.PDB) bool { return pdb.Name == name })
		}
	}
	return wanted, missing
}

type workload struct{ namespace, kind, name string }

func workloadOf(pod *snapshot.Pod) workload {
	return workload{pod.Namespace, pod.Owner.Kind, workloadName(pod)}
}

// selectorsOf returns the labels that all pods of each workload share. It leaves out those that would
// put any pod under two PodDisruptionBudgets, which the Eviction API refuses, or select another workload's.
func selectorsOf(v *state.View) map[workload]labels.Set {
	pods := slices.Concat(slices.Collect(maps.Values(v.PodsIn(func(string) bool { return true })))...)
	shared := map[workload]labels.Set{}
	for _, pod := range pods {
		if !slices.Contains(scalableKinds, pod.Owner.Kind) {
			continue
		}
		w := workloadOf(pod)
		if _, known := shared[w]; !known {
			shared[w] = maps.Clone(pod.Labels.Set)
			maps.DeleteFunc(shared[w], func(key, _ string) bool { return slices.Contains(passingLabels, key) })
		}
		maps.DeleteFunc(shared[w], func(key, value string) bool { return pod.Labels.Set[key] != value })
	}
	maps.DeleteFunc(shared, func(_ workload, set labels.Set) bool { return len(set) == 0 })

	index := snapshot.IndexSelectors(slices.Collect(maps.Keys(shared)), func(w workload) (string, labels.Selector) {
		return w.namespace, labels.SelectorFromValidatedSet(shared[w])
	})
	for _, pod := range pods {
		for _, w := range index.Picking(pod) {
			if w != workloadOf(pod) || v.HasOwnPDB(pod) {
				delete(shared, w)
			}
		}
	}
	return shared
}

func pdbName(pod *snapshot.Pod, selector labels.Set) string {
	name := workloadName(pod)
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %s %s", pod.Owner.Kind, name, selector))
	return fmt.Sprintf("sluice-%s-%x", strings.Trim(name[:min(len(name), 40)], ".-"), sum[:4])
}

// workloadName is the name of a pod's Deployment, or else of its controller.
func workloadName(pod *snapshot.Pod) string {
	if hash := pod.Labels.Set[appsv1.DefaultDeploymentUniqueLabelKey]; hash != "" {
		return strings.TrimSuffix(pod.Owner.Name, "-"+hash)
	}
	return pod.Owner.Name
}
