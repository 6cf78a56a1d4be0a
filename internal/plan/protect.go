package plan

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/snapshot"
)

// systemPodPatience is how long a pod in kube-system keeps its node without a budget.
const systemPodPatience = time.Hour

// replacing lists the controllers that are known to replace an evicted pod.
var replacing = []string{"ReplicaSet", "ReplicationController", "StatefulSet", "Job"}

// offLimits says why a node may not go, whatever runs on it.
func (p *planner) offLimits(n *node) *events.Reason {
	switch {
	case len(n.claims) == 0:
		return &events.Reason{Code: events.CodeNoPool, Message: "no Pool selects this node"}
	case n.pool == nil:
		return because(events.CodeAmbiguousPool, "pool/"+n.claims[1].Name, "both pool %s and pool %s select this node", n.claims[0].Name, n.claims[1].Name)
	}
	pl := n.pool
	switch {
	case pl.hold != nil:
		return new(about(pl.object, *pl.hold))
	case pl.group.IsNonMember(n.Name):
		return because(events.CodeNotAMember, pl.object, "the provider does not list this node in %s", pl.Key)
	case n.Deleting:
		return because(events.CodeNotAMember, nodeObject(n.Name), "someone is deleting the Node")
	case n.Pinned != "":
		return because(events.CodeScaleDownDisabled, nodeObject(n.Name), "the node is annotated %s", n.Pinned)
	}
	return p.cannotShrink(pl)
}

// protection says which of a node's pods must not be evicted, or which data would be lost with it.
func (p *planner) protection(n *node) *events.Reason {
	for _, pod := range n.Pods {
		if pod.Terminating {
			continue
		}
		if why := p.podProtection(pod, n); why != nil {
			return why
		}
	}
	return cmp.Or(p.soleWayToVolume(n), p.jobAtRisk(n))
}

func (p *planner) podProtection(pod *snapshot.Pod, n *node) *events.Reason {
	if until := time.Unix(pod.PinnedUntil, 0); pod.Pinned != "" && (pod.PinnedUntil == 0 || p.Now.Before(until)) {
		p.wake(until)
		return because(events.CodeNotSafeToEvict, podObject(pod), "the pod's annotation %s forbids its eviction", pod.Pinned)
	}
	if pod.DaemonOrMirror {
		return nil
	}
	if why := cmp.Or(p.boundByTemplate(pod), p.hostVolume(pod)); why != nil {
		return why
	}
	switch budgets := p.budgets.of(pod); {
	case pod.Shape.Unsupported != "":
		return unsupported(pod)
	case len(budgets) > 1 && !pod.Pending:
		return because(events.CodePodDisruptionBudget, podObject(pod),
			"the pod is under both budget %s and budget %s, and the Eviction API refuses such a pod", budgets[0].Name, budgets[1].Name)
	case pod.SafeToEvict || pod.Shape.Expendable():
		return nil
	case pod.Owner.Kind == "":
		return because(events.CodeNotReplicated, podObject(pod), "the pod has no controller that would replace it")
	case !slices.Contains(replacing, pod.Owner.Kind):
		return because(events.CodeNotReplicated, podObject(pod), "the pod's controller, a %s, is not known to replace it", pod.Owner.Kind)
	case pod.LocalVolume != "":
		return because(events.CodeLocalStorage, podObject(pod), "the pod keeps data on the node, in volume %s", pod.LocalVolume)
	case pod.Namespace == metav1.NamespaceSystem && (len(budgets) == 0 || budgets[0].Temporary):
		if until := pod.Created.Add(systemPodPatience); pod.Created.IsZero() || p.Now.Before(until) {
			p.wake(until)
			return because(events.CodeSystemPod, podObject(pod), "the pod is in kube-system, has no PodDisruptionBudget, and is less than an hour old")
		}
	}
	return p.onlyReplica(pod, n)
}

// disruptionBudgets finds the PodDisruptionBudgets of pods, and counts the
// evictions that the plan has promised against them.
type disruptionBudgets struct {
	byNamespace map[string][]*snapshot.PDB
	matches     map[budgetKey][]*snapshot.PDB
	promised    map[*snapshot.PDB]int
}

type budgetKey struct {
	namespace string
	labels    snapshot.ID
}

func newDisruptionBudgets(budgets []*snapshot.PDB) *disruptionBudgets {
	d := &disruptionBudgets{
		byNamespace: map[string][]*snapshot.PDB{}, matches: map[budgetKey][]*snapshot.PDB{}, promised: map[*snapshot.PDB]int{},
	}
	for _, b := range budgets {
		d.byNamespace[b.Namespace] = append(d.byNamespace[b.Namespace], b)
	}
	return d
}

func (d *disruptionBudgets) of(pod *snapshot.Pod) []*snapshot.PDB {
	candidates := d.byNamespace[pod.Namespace]
	if len(candidates) == 0 {
		return nil
	}
	key := budgetKey{pod.Namespace, pod.Labels.ID}
	matches, known := d.matches[key]
	if !known {
		for _, b := range candidates {
			if b.Selector.Matches(pod.Labels.Set) {
				matches = append(matches, b)
			}
		}
		d.matches[key] = matches
	}
	return matches
}

// each calls f for every eviction that draining n needs under a budget. The Eviction API asks no budget about a Pending pod.
func (d *disruptionBudgets) each(n *node, f func(*snapshot.Pod, *snapshot.PDB)) {
	for _, pod := range n.Pods {
		if !pod.DaemonOrMirror && !pod.Terminating && !pod.Pending {
			for _, b := range d.of(pod) {
				if !pod.Unready || !b.UnreadyMayGo {
					f(pod, b)
				}
			}
		}
	}
}

// closed names a budget that allows none of the node's evictions. One is enough
// to start, since pods can leave one after another. With now set, evictions
// promised to other drains are taken off first.
func (d *disruptionBudgets) closed(n *node, now bool) (why *events.Reason) {
	d.each(n, func(pod *snapshot.Pod, b *snapshot.PDB) {
		switch object := "poddisruptionbudget/" + b.Namespace + "/" + b.Name; {
		case why != nil:
		case b.Allowed <= 0:
			why = because(events.CodePodDisruptionBudget, object, "budget %s allows no eviction of pod %s", b.Name, pod.Key())
		case now && b.Allowed <= d.promised[b]:
			why = because(events.CodePodDisruptionBudget, object, "other drains are using up budget %s, which covers pod %s", b.Name, pod.Key())
		}
	})
	return why
}

func (d *disruptionBudgets) promise(n *node) {
	d.each(n, func(_ *snapshot.Pod, b *snapshot.PDB) { d.promised[b]++ })
}
