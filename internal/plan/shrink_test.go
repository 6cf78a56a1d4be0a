package plan_test

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
)

const autoscalerKey = "cluster-autoscaler.kubernetes.io/"

// leaving returns a world in which n1 is asked to go, and its one pod fits on n2.
func leaving(t *testing.T) (*world, *api.Pool, *corev1.Node, *corev1.Pod) {
	w := newWorld(t)
	pool, n1 := w.pool("general"), w.node("general", "n1")
	n1.Annotations[api.RemoveAnnotation] = "true"
	w.node("general", "n2")
	w.running("n2", "db-0", "2.5")
	return w, pool, n1, w.running("n1", "web-0", "1")
}

func TestEmptyNodeGoesAfterItsDelay(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	w.node("general", "n1")
	w.running("n1", "logs-0", "0.1").OwnerReferences[0].Kind = "DaemonSet"
	w.plan().unneeded("n1").drains().wakesAt(start.Add(10 * time.Minute))
	w.after(10*time.Minute - time.Second).plan().unneeded("n1").drains()
	w.after(time.Second).plan().unneeded().drains("n1 Empty").resizes()

	w.taint()
	w.plan().draining("n1 Empty Tainting").resizes().wakesAt(w.now.Add(timing.TaintDelay))
	w.after(timing.TaintDelay).plan().draining("n1 Empty Drained").resizes("general 1>0 n1")
}

func TestUseRestartsTheDelay(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	w.node("general", "n1")
	w.plan().unneeded("n1")
	pod := w.after(9*time.Minute).running("n1", "job-0", "3")
	w.plan().unneeded()
	w.remove(pod)
	w.after(2 * time.Minute).plan().drains().wakesAt(w.now.Add(10 * time.Minute))
}

func TestNewNodeDoesNotInheritItsNamesakesTimer(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	old := w.node("general", "n1")
	w.plan().unneeded("n1")
	w.remove(old)
	w.after(time.Hour).register("general", "n1", w.now.Add(-30*time.Minute))
	w.plan().drains().unneeded("n1")
}

func TestMinimumAndBudgetLimitRemovals(t *testing.T) {
	w := newWorld(t)
	pool := w.pool("general")
	pool.Spec.MinNodes, pool.Spec.ScaleDown = 8, api.ScaleDown{After: "0s"}
	for i := range 11 {
		w.node("general", fmt.Sprintf("n%02d", i))
	}
	// The default budget, 10% of 11, rounds up to 2.
	w.plan().drains("n00 Empty", "n01 Empty").keeps("n02", events.CodeBudgetExhausted).keeps("n03", events.CodeAtMinNodes)
	w.plan().drains()
	pool.Spec.ScaleDown.Budgets = []api.Budget{{Nodes: intstr.FromString("50%")}, {Nodes: intstr.FromInt32(3)}}
	w.plan().drains("n02 Empty")
}

func TestAMachineOnItsWayDoesNotMakeUpTheMinimum(t *testing.T) {
	w := newWorld(t)
	pool := w.pool("general")
	pool.Spec.MinNodes, pool.Spec.ScaleDown.After = 1, "0s"
	w.node("general", "a")
	w.node("general", "b")
	w.group("general").Size++
	w.plan().drains("a Empty").keeps("b", events.CodeAtMinNodes)
}

func TestPoolAboveItsMaximumShedsItsEmptiestNodes(t *testing.T) {
	w := newWorld(t)
	w.pool("general").Spec.MaxNodes = new(int32(2))
	for name, cpu := range map[string]string{"a": "3", "b": "1", "c": "2.5"} {
		w.node("general", name)
		w.running(name, "web-"+name, cpu)
	}
	w.plan().drains("b AboveMaxNodes")
	w.plan().drains().calledOff()
}

func TestProtectionsHoldAgainstARequest(t *testing.T) {
	type protect func(*world, *api.Pool, *corev1.Node, *corev1.Pod)
	onPod := func(edit func(*corev1.Pod)) protect {
		return func(_ *world, _ *api.Pool, _ *corev1.Node, p *corev1.Pod) { edit(p) }
	}
	for name, tc := range map[string]struct {
		code events.Code
		protect
	}{
		"bare pod":          {events.CodeNotReplicated, onPod(func(p *corev1.Pod) { p.OwnerReferences = nil })},
		"custom controller": {events.CodeNotReplicated, onPod(func(p *corev1.Pod) { p.OwnerReferences[0].Kind = "Workflow" })},
		"not safe to evict": {events.CodeNotSafeToEvict, onPod(func(p *corev1.Pod) { p.Annotations[autoscalerKey+"safe-to-evict"] = "false" })},
		"on completion":     {events.CodeNotSafeToEvict, onPod(func(p *corev1.Pod) { p.Annotations[autoscalerKey+"safe-to-evict"] = "on-completion" })},
		"do not disrupt":    {events.CodeNotSafeToEvict, onPod(func(p *corev1.Pod) { p.Annotations["karpenter.sh/do-not-disrupt"] = "true" })},
		"system pod":        {events.CodeSystemPod, onPod(func(p *corev1.Pod) { p.Namespace, p.CreationTimestamp = "kube-system", metav1.NewTime(start) })},
		"do not disrupt yet": {events.CodeNotSafeToEvict, onPod(func(p *corev1.Pod) {
			p.Annotations["karpenter.sh/do-not-disrupt"], p.Status.StartTime = "30m", &metav1.Time{Time: start.Add(-29 * time.Minute)}
		})},
		"daemon not to disrupt": {events.CodeNotSafeToEvict, onPod(func(p *corev1.Pod) {
			p.Annotations["karpenter.sh/do-not-disrupt"], p.OwnerReferences[0].Kind = "true", "DaemonSet"
		})},
		"old system pod with data": {events.CodeLocalStorage, onPod(func(p *corev1.Pod) {
			p.Namespace, p.Spec.Volumes = "kube-system", []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{}}}}
		})},
		"paused":         {events.CodePaused, func(w *world, _ *api.Pool, _ *corev1.Node, _ *corev1.Pod) { w.pause() }},
		"rival":          {events.CodeRivalAutoscaler, func(w *world, _ *api.Pool, _ *corev1.Node, _ *corev1.Pod) { w.autoscaler(1) }},
		"resource claim": {events.CodeUnsupported, onPod(func(p *corev1.Pod) { p.Spec.ResourceClaims = []corev1.PodResourceClaim{{Name: "gpu"}} })},
		"no room":        {events.CodeNoRoomElsewhere, onPod(func(p *corev1.Pod) { p.Spec = podSpec("2"); p.Spec.NodeName = "n1" })},
		"local storage": {events.CodeLocalStorage, onPod(func(p *corev1.Pod) {
			p.Spec.Volumes = []corev1.Volume{{Name: "cache", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
		})},
		"two budgets": {events.CodePodDisruptionBudget, func(w *world, _ *api.Pool, _ *corev1.Node, _ *corev1.Pod) {
			w.budget("web", 1).Name = "first"
			w.budget("web", 1)
		}},
		"annotated node": {events.CodeScaleDownDisabled, func(_ *world, _ *api.Pool, n *corev1.Node, _ *corev1.Pod) {
			n.Annotations[autoscalerKey+"scale-down-disabled"] = "true"
		}},
		"minimum":   {events.CodeAtMinNodes, func(_ *world, p *api.Pool, _ *corev1.Node, _ *corev1.Pod) { p.Spec.MinNodes = 2 }},
		"grow only": {events.CodeGrowOnly, func(_ *world, p *api.Pool, _ *corev1.Node, _ *corev1.Pod) { p.Spec.Mode = api.ModeGrowOnly }},
		"no pool":   {events.CodeNoPool, func(_ *world, _ *api.Pool, n *corev1.Node, _ *corev1.Pod) { delete(n.Labels, "nodepool") }},
		"two pools": {events.CodeAmbiguousPool, func(w *world, _ *api.Pool, n *corev1.Node, _ *corev1.Pod) {
			n.Labels["team"] = "a"
			w.pool("team").Spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"team": "a"}}
		}},
		"no member": {events.CodeNotAMember, func(w *world, _ *api.Pool, _ *corev1.Node, _ *corev1.Pod) {
			w.group("general").Reading.NonMembers = []string{"n1"}
		}},
	} {
		t.Run(name+" before the drain", func(t *testing.T) {
			w, pool, node, pod := leaving(t)
			tc.protect(w, pool, node, pod)
			w.plan().drains().keeps("n1", tc.code)
		})
		t.Run(name+" during the drain", func(t *testing.T) {
			w, pool, node, pod := leaving(t)
			w.plan().drains("n1 RemoveRequested")
			w.taint()
			tc.protect(w, pool, node, pod)
			w.plan().calledOff("n1 "+string(tc.code)).keeps("n1", tc.code).resizes()
		})
	}
}

func TestWaiversLetAPodGo(t *testing.T) {
	scratch := []corev1.Volume{{Name: "cache", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
	for name, waive := range map[string]func(*corev1.Pod){
		"safe to evict": func(p *corev1.Pod) {
			p.OwnerReferences, p.Spec.Volumes, p.Annotations[autoscalerKey+"safe-to-evict"] = nil, scratch, "true"
		},
		"safe volume": func(p *corev1.Pod) {
			p.Spec.Volumes, p.Annotations[autoscalerKey+"safe-to-evict-local-volumes"] = scratch, "logs,cache"
		},
		"mirror pod":     func(p *corev1.Pod) { p.OwnerReferences, p.Annotations[corev1.MirrorPodAnnotationKey] = nil, "x" },
		"daemon by word": func(p *corev1.Pod) { p.OwnerReferences, p.Annotations[autoscalerKey+"daemonset-pod"] = nil, "true" },
		"expendable": func(p *corev1.Pod) {
			p.OwnerReferences, p.Spec.Containers, p.Spec.Priority = nil, podSpec("4").Containers, new(int32(-11))
		},
		"old system pod": func(p *corev1.Pod) { p.Namespace = "kube-system" },
		"time is up": func(p *corev1.Pod) {
			p.Annotations["karpenter.sh/do-not-disrupt"], p.Status.StartTime = "30m", &metav1.Time{Time: start.Add(-30 * time.Minute)}
		},
		"daemon not safe": func(p *corev1.Pod) {
			p.OwnerReferences[0].Kind, p.Annotations[autoscalerKey+"safe-to-evict"] = "DaemonSet", "false"
		},
		"finished": func(p *corev1.Pod) { p.OwnerReferences, p.Status.Phase = nil, corev1.PodSucceeded },
	} {
		t.Run(name, func(t *testing.T) {
			w, _, _, pod := leaving(t)
			waive(pod)
			w.plan().drains("n1 RemoveRequested")
		})
	}
}

func TestClosedBudgetStartsNoDrainButDoesNotEndOne(t *testing.T) {
	w, _, _, _ := leaving(t)
	budget := w.budget("web", 0)
	w.plan().drains().keeps("n1", events.CodePodDisruptionBudget)
	budget.Status.DisruptionsAllowed = 1
	w.plan().drains("n1 RemoveRequested")
	w.taint()
	w.plan()
	budget.Status.DisruptionsAllowed = 0
	w.after(timing.TaintDelay).plan().draining("n1 RemoveRequested PodDisruptionBudget")

	w.after(timing.DrainTimeout).plan().calledOff("n1 DrainStalled")
	w.taint()
	budget.Status.DisruptionsAllowed = 1
	w.plan().drains().keeps("n1", events.CodeDrainStalled)
	w.after(timing.Backoff).plan().drains("n1 RemoveRequested")
}

func TestTwoDrainsDoNotCountOnTheSameRoom(t *testing.T) {
	w, _, _, _ := leaving(t)
	w.node("general", "n3").Annotations[api.RemoveAnnotation] = "true"
	w.running("n3", "web-1", "1")
	w.plan().drains("n1 RemoveRequested").keeps("n3", events.CodeNoRoomElsewhere)
	w.plan().drains().keeps("n3", events.CodeNoRoomElsewhere)
}

func TestWithdrawnRequestEndsTheDrain(t *testing.T) {
	w, _, node, _ := leaving(t)
	w.plan()
	delete(node.Annotations, api.RemoveAnnotation)
	w.plan().calledOff("n1 RequestWithdrawn")
}

func TestDrainedNodesWaitBrieflyToShareAPayload(t *testing.T) {
	w, _, _, pod := leaving(t)
	w.node("general", "n3").Annotations[api.RemoveAnnotation] = "true"
	w.plan().drains("n1 RemoveRequested", "n3 RemoveRequested")
	w.taint()
	w.plan()
	w.after(timing.TaintDelay).plan().resizes().wakesAt(w.now.Add(timing.Gather))
	w.after(timing.Gather).plan().resizes("general 3>2 n3")

	pod.DeletionTimestamp = &metav1.Time{Time: w.now}
	w.plan().resizes("general 3>2 n3")
	w.remove(pod)
	w.plan()
	w.after(timing.TaintDelay).plan().resizes("general 3>1 n1 n3")
}

func TestNewDemandReclaimsADrainingNode(t *testing.T) {
	w := newWorld(t)
	w.pool("general").Spec.ScaleDown.After = "0s"
	w.node("general", "n1")
	w.plan().drains("n1 Empty")
	w.taint()
	w.pending("web-0", "3")
	w.plan().calledOff("n1 NeededForPod").resizes().stuck()
}

func TestANodeSentForDeletionIsNeverCalledOffNorCountedAsCapacity(t *testing.T) {
	w := newWorld(t)
	w.pool("general").Spec.ScaleDown.After = "0s"
	w.node("general", "n1")
	w.plan()
	g := w.group("general")
	g.Removals[0].Phase, g.Operation = api.PhaseSent, &api.Operation{From: 1, To: 0}
	w.pending("web-0", "3")
	w.plan().calledOff().resizes("general 0>1")
}
