package cluster

import (
	"cmp"
	"slices"

	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"sluice.dev/sluice/internal/snapshot"
)

// putUnreported adds budgets with the status that their controller would give them.
func (s *Store) putUnreported(budgets []*policyv1.PodDisruptionBudget) {
	if len(budgets) == 0 {
		return
	}
	snap, byNamespace := s.Snapshot(), map[string][]*snapshot.Pod{}
	lists := [][]*snapshot.Pod{snap.Unbound, snap.OnUnknownNodes}
	for _, n := range snap.Nodes {
		lists = append(lists, n.Pods)
	}
	for _, pod := range slices.Concat(lists...) {
		byNamespace[pod.Namespace] = append(byNamespace[pod.Namespace], pod)
	}
	for _, b := range budgets {
		selector := snapshot.PDBOf(b).Selector
		covered := slices.DeleteFunc(slices.Clone(byNamespace[b.Namespace]), func(p *snapshot.Pod) bool { return !selector.Matches(p.Labels.Set) })
		b.Status = budgetStatus(b.Spec, covered, snap)
		b.Status.ObservedGeneration = b.Generation
		s.Put(b)
	}
}

func budgetStatus(spec policyv1.PodDisruptionBudgetSpec, covered []*snapshot.Pod, snap *snapshot.Snapshot) policyv1.PodDisruptionBudgetStatus {
	expected := len(covered)
	if spec.MinAvailable == nil || spec.MinAvailable.Type != intstr.Int {
		expected = scaleOf(covered, snap)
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
		ExpectedPods: int32(expected), DesiredHealthy: int32(desired), CurrentHealthy: int32(healthy), DisruptionsAllowed: int32(max(0, healthy-desired)),
	}
}

// scaleOf adds up the replicas that the pods' controllers want, or returns zero if one
// has no such number. A controller that the files lack is taken to want the pods that it has.
func scaleOf(pods []*snapshot.Pod, snap *snapshot.Snapshot) (sum int) {
	owners, counted := map[snapshot.Owner]*snapshot.Controller{}, map[*snapshot.Controller]bool{}
	for _, pod := range pods {
		c, known := owners[pod.Owner]
		if !known {
			c = snap.WorkloadOf(pod)
			owners[pod.Owner] = c
		}
		switch kind := pod.Owner.Kind; {
		case kind == snapshot.KindJob || kind == "DaemonSet":
			return 0
		case c != nil && !counted[c]:
			sum, counted[c] = sum+c.Replicas, true
		case c == nil && kind != "" && !pod.Terminating:
			sum++
		}
	}
	return sum
}
