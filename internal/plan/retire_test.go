package plan_test

import (
	"maps"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
)

func (w *world) pause() {
	add(w, &corev1.Namespace{ObjectMeta: w.meta("", "kube-system")}).Annotations[api.PauseAnnotation] = "true"
}

// autoscaler adds a Deployment that is known for the Cluster Autoscaler by its image alone.
func (w *world) autoscaler(replicas int32) *appsv1.Deployment {
	d := w.deployment("scaler", replicas, "0")
	d.Spec.Template.Spec.Containers[0].Image = "example.com:5000/autoscaling/cluster-autoscaler:v1.34.0"
	d.Status = appsv1.DeploymentStatus{ObservedGeneration: d.Generation, Replicas: replicas, UpdatedReplicas: replicas}
	return d
}

// retiring returns a world whose pool old has two full nodes, and whose pool new is empty.
func retiring(t *testing.T) (*world, *api.Pool) {
	w := newWorld(t)
	old := w.pool("old")
	old.Spec.Retire, old.Spec.MinNodes, old.Spec.Priority = true, 2, 10
	w.pool("new")
	w.loaded("old", "n1", "3")
	w.loaded("old", "n2", "3")
	return w, old
}

func TestRetirementBuysFirstAndEvictsOnlyUnderABudget(t *testing.T) {
	w, _ := retiring(t)
	out := w.plan().resizes("new 0>2").drains().keeps("n1", events.CodeWaitingForRoom).marks("n1 retiring", "n2 retiring")
	if b := out.NewPDBs; len(b) != 1 || b[0].Pool.Name != "old" || !maps.Equal(b[0].Selector.MatchLabels, map[string]string{"app": "web"}) {
		t.Fatalf("budgets %+v", b)
	}
	w.confirm()
	w.after(time.Minute).plan().resizes().drains()

	w.register("new", "m1", w.now)
	w.plan().resizes().drains("n1 Retiring").keeps("n2", events.CodeWaitingForRoom).keeps("m1", events.CodeNeededForPod)
	w.taint()
	w.plan()
	w.after(timing.TaintDelay).plan().draining("n1 Retiring Tainting")

	budget := w.budget("web", 1)
	budget.Name, budget.Labels[api.TemporaryLabel] = out.NewPDBs[0].Name, "true"
	if out = w.after(timing.TaintDelay).plan().draining("n1 Retiring Evicting"); len(out.NewPDBs)+len(out.OldPDBs) > 0 {
		t.Errorf("budgets to add %+v, to delete %+v", out.NewPDBs, out.OldPDBs)
	}
}

func TestEndingARetirementRestoresThePool(t *testing.T) {
	w, old := retiring(t)
	w.node("new", "m1")
	budget := w.budget("web", 1)
	budget.Labels[api.TemporaryLabel] = "true"
	node := w.node("old", "n3")
	node.Spec.Taints = []corev1.Taint{{Key: api.RetireTaint, Effect: corev1.TaintEffectNoSchedule}}
	w.plan().drains("n1 Retiring", "n3 Retiring")
	old.Spec.Retire, old.Spec.MinNodes = false, 0
	out := w.plan().calledOff("n1 RequestWithdrawn", "n3 RequestWithdrawn").marks("n3").resizes()
	if len(out.OldPDBs) != 1 || len(out.NewPDBs) > 0 {
		t.Errorf("budgets to add %+v, to delete %+v", out.NewPDBs, out.OldPDBs)
	}
}

func TestTemporaryBudgetNeverOverlapsAnother(t *testing.T) {
	for name, edit := range map[string]func(*world){
		"the workload has one": func(w *world) { w.budget("web", 1) },
		"only a sibling has one": func(w *world) {
			w.running("elsewhere", "web-9", "1").Labels["canary"] = "yes"
			w.budget("x", 1).Spec.Selector.MatchLabels = map[string]string{"canary": "yes"}
		},
		"another workload shares its labels": func(w *world) { w.running("elsewhere", "web-9", "1").OwnerReferences[0].Name = "twin" },
	} {
		w, _ := retiring(t)
		edit(w)
		if got := w.plan().NewPDBs; len(got) > 0 {
			t.Errorf("%s: %+v", name, got)
		}
	}
}

func TestRetirementKeepsWhatItCannotMoveAndBuysNothingForIt(t *testing.T) {
	w, _ := retiring(t)
	w.running("n1", "pet-0", "0.1").OwnerReferences = nil
	w.plan().resizes("new 0>1").keeps("n1", events.CodeNotReplicated)
	w.group("old").Reading.Min = 2
	w.plan().resizes().keeps("n2", events.CodeAtMinNodes)
}

func TestRetirementWaitsForAPodThatFoundNoNode(t *testing.T) {
	w, _ := retiring(t)
	w.node("new", "m1")
	w.node("new", "m2")
	w.pending("web-9", "3").Spec.NodeSelector = map[string]string{"nodepool": "old"}
	w.plan().drains().keeps("n1", events.CodeWaitingForRoom).stuck("web-9 NodeSelector Retiring")
}

func TestNothingRetiresUntilTheAutoscalersPodIsGone(t *testing.T) {
	w, _ := retiring(t)
	w.node("new", "m1")
	d := w.autoscaler(1)
	w.plan().drains().resizes().marks().keeps("n1", events.CodeRivalAutoscaler)

	pod := w.running("m1", "scaler-0", "0")
	d.Spec.Replicas, d.Status.Replicas, pod.DeletionTimestamp = new(int32(0)), 0, &metav1.Time{Time: w.now.Add(-time.Hour)}
	w.plan().drains().marks().keeps("n1", events.CodeRivalAutoscaler)
	w.remove(d)
	pod.Spec.Containers = d.Spec.Template.Spec.Containers
	w.plan().drains().marks()
	w.remove(pod)
	w.plan().drains("n1 Retiring")
}

func TestWhichAutoscalersHaltRemovals(t *testing.T) {
	for name, tc := range map[string]struct {
		edit   func(*world, *appsv1.Deployment)
		halted bool
	}{
		"its operator": {func(_ *world, d *appsv1.Deployment) {
			d.Spec.Template.Spec.Containers[0].Image = "example.com/cluster-autoscaler-operator"
		}, false},
		"declared harmless": {func(w *world, d *appsv1.Deployment) {
			d.Annotations[api.IgnoreAnnotation] = "true"
			w.running("n2", "scaler-0", "0").Spec.Containers = d.Spec.Template.Spec.Containers
		}, false},
		"by its label, in kube-system": {func(_ *world, d *appsv1.Deployment) {
			d.Namespace = "kube-system"
			d.Spec.Template.Spec.Containers[0].Image, d.Labels["k8s-app"] = "fork", "cluster-autoscaler"
		}, true},
		"a tenant's Deployment with its labels": {func(_ *world, d *appsv1.Deployment) {
			d.Spec.Template.Spec.Containers[0].Image, d.Labels["k8s-app"] = "nginx", "cluster-autoscaler"
			d.Spec.Template.Labels["app.kubernetes.io/name"] = "cluster-autoscaler"
		}, false},
		"pods with its labels and name": {func(w *world, d *appsv1.Deployment) {
			w.remove(d)
			w.running("n2", "cluster-autoscaler", "0").Labels["k8s-app"] = "cluster-autoscaler"
			w.running("n2", "web-9", "0").Labels["app.kubernetes.io/name"] = "cluster-autoscaler"
		}, false},
		"stopped by an unfinished takeover": {func(w *world, d *appsv1.Deployment) {
			w.remove(d)
			add(w, &api.Handover{ObjectMeta: w.meta("", api.HandoverName), Spec: api.HandoverSpec{Phase: api.HandoverSettling}})
		}, true},
		"back after a takeover": {func(w *world, d *appsv1.Deployment) {
			d.Spec.Template.Spec.Containers[0].Image = "fork"
			add(w, &api.Handover{ObjectMeta: w.meta("", api.HandoverName), Spec: api.HandoverSpec{Autoscalers: []api.Autoscaler{{Namespace: d.Namespace, Name: d.Name}}}})
		}, true},
	} {
		w, _, _, _ := leaving(t)
		tc.edit(w, w.autoscaler(1))
		if out := w.plan(); (len(out.Plan.Drains) == 0) != tc.halted || (len(out.Plan.Pools[0].Reasons) > 0) != tc.halted {
			t.Errorf("%s: %+v", name, out.Plan)
		}
	}
}

func TestOnlyTheOperatorsAutoscalerStopsGrowth(t *testing.T) {
	for namespace, grows := range map[string]bool{"kube-system": false, "cluster-autoscaler": false, "tenant": true} {
		for _, bare := range []bool{false, true} {
			w := underused(t)
			d := w.autoscaler(1)
			d.Namespace = namespace
			annotations := d.Annotations
			if bare {
				w.remove(d)
				pod := w.running("n2", "scaler-0", "0")
				pod.Namespace, pod.Spec.Containers, annotations = namespace, d.Spec.Template.Spec.Containers, pod.Annotations
			}
			w.plan().drains().keeps("n1", events.CodeRivalAutoscaler)
			w.pendingMany("big", 3, "3")
			if resizes := w.plan().Plan.Resizes; (len(resizes) > 0) != grows {
				t.Errorf("in %s, as a bare pod %t: resizes %+v", namespace, bare, resizes)
			}
			annotations[api.IgnoreAnnotation] = "true"
			w.plan().resizes("general 2>3")
		}
	}
}

func TestObserveWorksBesideARunningAutoscaler(t *testing.T) {
	w, pool, _, _ := leaving(t)
	pool.Spec.Mode = api.ModeObserve
	w.autoscaler(1)
	w.plan().drains("n1 RemoveRequested").marks()
}

func TestPauseOrdersNothingAndLiftsTheMarks(t *testing.T) {
	w, _ := retiring(t)
	w.node("old", "n3").Spec.Taints = []corev1.Taint{{Key: api.RetireTaint, Effect: corev1.TaintEffectNoSchedule}}
	w.pending("big-0", "3")
	w.pending("big-1", "3")
	w.pause()
	w.plan().resizes().drains().marks("n3").stuck("big-1 Paused Paused")
}
