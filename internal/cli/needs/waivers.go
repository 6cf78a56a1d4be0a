package needs

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/plan"
	"sluice.dev/sluice/internal/reason"
	"sluice.dev/sluice/internal/snapshot"
)

// appLabels tell a namespace's workloads apart, and outlast their releases.
var appLabels = []string{
	"app.kubernetes.io/name", "app.kubernetes.io/instance", "app.kubernetes.io/component", "app", "k8s-app", "component",
	"batch.kubernetes.io/job-name",
}

// waive returns the remedy for all of a workload's blockers that a waiver ends.
func (c *catalog) waive(w *workload) *remedy {
	var pods []*snapshot.Pod
	var risks []string
	harmless, onlySystem := true, true
	for _, b := range w.waivable {
		if len(pods) == 0 || pods[len(pods)-1] != b.Pod {
			pods = append(pods, b.Pod)
		}
		risk, isSafe := c.riskOf(b)
		if !slices.Contains(risks, risk) {
			risks = append(risks, risk)
		}
		harmless = harmless && isSafe
		onlySystem = onlySystem && b.Code == events.CodeSystemPod
	}
	r := &remedy{tier: risky, what: fmt.Sprintf("Let %s be evicted", w), risk: strings.Join(risks, " ")}
	selector := c.selectorOf(w, pods)
	if selector == nil {
		// Without labels to go by, only the pods themselves can be told.
		edit := func(pod *snapshot.Pod) { pod.SafeToEvict = true }
		r.annotation = &annotation{pods: pods, argument: snapshot.SafeToEvictAnnotation + "=true", edit: edit}
		return r
	}
	covered := c.selected(w.namespace, parsed(selector))
	if onlySystem && harmless && c.mayGuard(w, covered) {
		return c.newPDB(w, selector, covered)
	}
	// A waiver ends every such blocker of every pod that it picks, on whichever node.
	unsafe := slices.IndexFunc(covered, func(pod *snapshot.Pod) bool {
		holdsData := pod.Mounts != nil || pod.LocalVolume != ""
		return !pod.DaemonOrMirror && (!disposable(pod) || holdsData && c.workloadOf(pod) != w)
	})
	switch {
	case harmless && unsafe < 0:
		r.tier = safe
	case harmless:
		r.risk += fmt.Sprintf(" The waiver also picks pod %s, which may lose more. Decide whether that can bear it.", covered[unsafe].Key())
	default:
		if others := c.countOthers(w, covered); others > 0 {
			r.risk += fmt.Sprintf(" The waiver also picks %s of other workloads.", reason.Count(others, "pod"))
		}
	}
	r.waiver, r.subject = &api.Waiver{Namespaces: []string{w.namespace}, Selector: selector}, w.namespace+"-"+w.name
	return r
}

func (c *catalog) countOthers(w *workload, pods []*snapshot.Pod) (others int) {
	for _, pod := range pods {
		if c.workloadOf(pod) != w {
			others++
		}
	}
	return others
}

// disposable reports whether a pod is one of a set that any rollout replaces, and leaves nothing behind on its node.
func disposable(pod *snapshot.Pod) bool {
	replicated := pod.Owner.Kind == snapshot.KindReplicaSet || pod.Owner.Kind == snapshot.KindReplicationController
	return replicated && !pod.OnHostPath && pod.Membership == nil
}

// alone reports whether a pod is its workload's only replica. Files may lack the controller, and then the pods are counted.
func (c *catalog) alone(pod *snapshot.Pod) bool {
	if controller := c.snap.WorkloadOf(pod); controller != nil {
		return controller.Replicas < 2
	}
	sibling := func(other *snapshot.Pod) bool { return other != pod && other.Owner == pod.Owner && !other.Terminating }
	return !slices.ContainsFunc(c.alike[pod.Namespace], func(alike []*snapshot.Pod) bool { return slices.ContainsFunc(alike, sibling) })
}

// riskOf says what an eviction does to the pod of a blocker, and whether that is no more than a rollout does.
func (c *catalog) riskOf(b plan.Blocker) (risk string, isSafe bool) {
	pod := b.Pod
	switch {
	case b.Code == events.CodeLocalStorage && pod.OnHostPath:
		return fmt.Sprintf("What it keeps in hostPath volume %s goes with the node. Decide whether that may be lost.", pod.LocalVolume), false
	case b.Code == events.CodeLocalStorage && disposable(pod) && !snapshot.NamedAsScratch(pod.LocalVolume) && c.alone(pod):
		return fmt.Sprintf("It has one replica, so its emptyDir volume %s may hold the only copy of some data. "+
			"Decide whether that may be deleted at any time.", pod.LocalVolume), false
	case b.Code == events.CodeLocalStorage && disposable(pod):
		return fmt.Sprintf("A pod that moves loses all data in its emptyDir volumes, such as %s. "+
			"A rollout does the same, but this can happen at any time.", pod.LocalVolume), true
	case b.Code == events.CodeLocalStorage:
		return fmt.Sprintf("It loses its emptyDir volumes, such as %s. Decide whether that data may be lost.", pod.LocalVolume), false
	case b.Code == events.CodeSystemPod && disposable(pod):
		return "Its pods start again on other nodes.", true
	case b.Code == events.CodeSystemPod:
		return "It is part of kube-system. Decide whether the cluster can do without it while it moves.", false
	case b.Code == events.CodeNotReplicated && pod.Owner.Kind == "":
		return "Nothing would start it again, and all that it holds is lost. Decide whether it may end, or give it a controller.", false
	case b.Code == events.CodeNotReplicated:
		return "Sluice does not know whether its controller replaces an evicted pod. Decide whether it does.", false
	case b.Code == events.CodeOnlyReplica:
		return "It is down until its volume has followed it and it has started again. Decide whether that may happen at any time.", false
	case b.Code == events.CodeGangMember:
		return "An eviction stops or restarts its whole gang. Decide whether that work may be lost, or wait for its end.", false
	}
	return "The Job loses its work so far, and may fail. Decide whether it may, or wait for its end.", false
}

// selectorOf returns one that picks a workload's pods, also after its next release, or nil.
func (c *catalog) selectorOf(w *workload, pods []*snapshot.Pod) *metav1.LabelSelector {
	if w.kind == kindPod {
		return nil
	}
	i, found := slices.BinarySearchFunc(c.snap.Deployments, w, func(d *snapshot.Deployment, w *workload) int {
		return compareKeys(d.Namespace, d.Name, w.namespace, w.name)
	})
	if found && w.kind == snapshot.KindDeployment {
		own, err := metav1.ParseToLabelSelector(c.snap.Deployments[i].Selector.String())
		if err == nil && len(own.MatchLabels)+len(own.MatchExpressions) > 0 && parsed(own).Matches(pods[0].Labels.Set) {
			return own
		}
	}
	shared := maps.Clone(pods[0].Labels.Set)
	maps.DeleteFunc(shared, func(key, value string) bool {
		differs := func(pod *snapshot.Pod) bool { return pod.Labels.Set[key] != value }
		return !slices.Contains(appLabels, key) || slices.ContainsFunc(pods, differs)
	})
	if len(shared) == 0 {
		return nil
	}
	return &metav1.LabelSelector{MatchLabels: shared}
}

// parsed picks nothing for a selector that cannot be read, as a waiver with it does.
func parsed(selector *metav1.LabelSelector) labels.Selector {
	s, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return labels.Nothing()
	}
	return s
}
