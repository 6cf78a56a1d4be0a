package plan_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/events"
)

// deployment adds one that has just been edited, so its status is behind.
func (w *world) deployment(app string, replicas int32, requests string) *appsv1.Deployment {
	d := add(w, &appsv1.Deployment{ObjectMeta: w.meta("shop", app), Spec: appsv1.DeploymentSpec{
		Replicas: &replicas, Selector: selecting(app),
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": app}}, Spec: podSpec(requests)},
	}})
	d.Generation = 2
	return d
}

// serving returns a world with full nodes that each run one 3 CPU replica of web.
func serving(t *testing.T, replicas int) (*world, []*corev1.Pod) {
	w := newWorld(t)
	w.pool("general")
	var pods []*corev1.Pod
	for i := range replicas {
		name := fmt.Sprint("n", i)
		w.node("general", name)
		pods = append(pods, w.running(name, "web-"+name, "3"))
	}
	return w, pods
}

func (o outcome) counts(lacking, counted int, codes ...events.Code) outcome {
	o.t.Helper()
	if a := o.Plan.Ahead; len(a) != 1 || a[0].Lacking != lacking || a[0].Counted != counted ||
		!slices.EqualFunc(a[0].Reasons, codes, func(r events.Reason, c events.Code) bool { return r.Code == c }) {
		o.t.Errorf("ahead: got %+v, want %d lacking, %d counted, %v", a, lacking, counted, codes)
	}
	return o
}

func TestThousandReplicasAreOneResizeAndNeverCountedTwice(t *testing.T) {
	w, _ := serving(t, 0)
	d := w.deployment("web", 1000, "1")
	w.plan().resizes("general 0>250").counts(1000, 1000)
	w.confirm()

	// Pods appear, first unseen by the scheduler and then unschedulable, with the status behind and ahead of them.
	for i := range 400 {
		w.untried(fmt.Sprint("web-new", i), "1")
	}
	w.plan().resizes().counts(600, 600)
	w.pendingMany("web", 300, "1")
	d.Status = appsv1.DeploymentStatus{ObservedGeneration: 2, Replicas: 100, UpdatedReplicas: 100}
	w.plan().resizes().counts(300, 300)
	d.Status.Replicas, d.Status.UpdatedReplicas = 900, 900
	w.plan().resizes().counts(100, 100)
}

func TestReplicaOnANodeThatIsNotSeenYetIsNotLacking(t *testing.T) {
	w, _ := serving(t, 0)
	w.deployment("web", 1, "3")
	w.running("unseen", "web-0", "3")
	w.plan().resizes()
}

func TestRolloutBuysOnlyItsSurge(t *testing.T) {
	w, _ := serving(t, 8)
	d := w.deployment("web", 8, "3")
	w.plan().resizes()
	d.Spec.Template.Spec = podSpec("3.5")
	w.plan().resizes("general 8>10")
	w.confirm()
	for _, pod := range w.pendingMany("web", 2, "3.5") {
		pod.OwnerReferences[0].Name, pod.CreationTimestamp = "web-2", metav1.NewTime(w.now)
	}
	w.plan().resizes()
}

func TestRecreateReusesTheRoomOfItsOldPods(t *testing.T) {
	w, pods := serving(t, 4)
	w.deployment("web", 4, "3.5").Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType
	w.plan().resizes()
	for _, pod := range pods {
		pod.DeletionTimestamp = &metav1.Time{Time: w.now}
	}
	w.plan().resizes()
}

func TestPausedDeploymentScalesItsOldTemplate(t *testing.T) {
	w, pods := serving(t, 2)
	d := w.deployment("web", 2, "0.1")
	d.Spec.Paused = true
	w.plan().resizes()
	d.Spec.Replicas = new(int32(4))
	w.plan().resizes("general 2>4")
	for _, pod := range pods {
		w.remove(pod)
	}
	w.plan().resizes().counts(4, 0, events.CodeRolloutPaused)
}

func TestInjectedSidecarsCount(t *testing.T) {
	for requests, want := range map[string]string{"1": "general 1>6", "1.5": "general 1>10"} {
		w, pods := serving(t, 1)
		pods[0].Spec.Containers = append(podSpec("1").Containers, corev1.Container{Name: "proxy", Resources: corev1.ResourceRequirements{Requests: resources("1")}})
		w.running("n0", "other-0", "2")
		w.deployment("web", 10, requests).Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType
		w.plan().resizes(want)
	}
}

func TestLimitRangeDefaultsAndRefusesReplicas(t *testing.T) {
	w, _ := serving(t, 0)
	d := w.deployment("web", 10, "")
	add(w, &corev1.LimitRange{ObjectMeta: w.meta("shop", "defaults"), Spec: corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{{
		Type: corev1.LimitTypeContainer, DefaultRequest: resources("2"), Max: resources("3"),
	}}}})
	w.plan().resizes("general 0>5")
	d.Spec.Template.Spec.Containers[0].Resources.Limits = resources("1")
	w.plan().resizes("general 0>3")
	d.Spec.Template.Spec.Containers[0].Resources.Limits = resources("3.5")
	w.plan().resizes().counts(10, 0, events.CodeCreationRefused)
}

func TestQuotaBoundsReplicas(t *testing.T) {
	for name, tc := range map[string]struct {
		quota   corev1.ResourceQuota
		counted int
	}{
		"pods":        {corev1.ResourceQuota{Spec: corev1.ResourceQuotaSpec{Hard: resources("pods=10")}}, 8},
		"object":      {corev1.ResourceQuota{Spec: corev1.ResourceQuotaSpec{Hard: resources("count/pods=10 count/secrets=0 services=0")}}, 8},
		"requests":    {corev1.ResourceQuota{Spec: corev1.ResourceQuotaSpec{Hard: resources("requests.cpu=2600m")}}, 8},
		"no limit":    {corev1.ResourceQuota{Spec: corev1.ResourceQuotaSpec{Hard: resources("limits.memory=1Ti")}}, 0},
		"status used": {corev1.ResourceQuota{Spec: corev1.ResourceQuotaSpec{Hard: resources("pods=10")}, Status: corev1.ResourceQuotaStatus{Used: resources("pods=7")}}, 3},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.pool("general")
			w.node("general", "n1")
			w.running("n1", "web-0", "0.25")
			w.running("n1", "web-1", "0.25")
			w.deployment("web", 100, "0.25")
			tc.quota.ObjectMeta = w.meta("shop", "team")
			quota := add(w, &tc.quota)
			w.plan().resizes().stuck().counts(98, tc.counted, events.CodeResourceQuota)

			quota.Spec.Scopes = []corev1.ResourceQuotaScope{corev1.ResourceQuotaScopeBestEffort}
			w.plan().resizes("general 1>7")
		})
	}
}

func TestDeploymentsShareAQuota(t *testing.T) {
	w, _ := serving(t, 0)
	w.deployment("api", 3, "3")
	w.deployment("web", 3, "3")
	add(w, &corev1.ResourceQuota{ObjectMeta: w.meta("shop", "team"), Spec: corev1.ResourceQuotaSpec{Hard: resources("pods=4")}})
	w.plan().resizes("general 0>4")
}

func TestRefusedReplicasAreNoDemand(t *testing.T) {
	w, _ := serving(t, 0)
	w.deployment("web", 3, "3").Status.Conditions = []appsv1.DeploymentCondition{{Type: appsv1.DeploymentReplicaFailure, Status: corev1.ConditionTrue}}
	w.plan().resizes().counts(3, 0, events.CodeCreationRefused)
}

func TestDemandThatNeverComesIsReleasedAndNotBoughtAgain(t *testing.T) {
	w, _ := serving(t, 0)
	d := w.deployment("web", 1, "3")
	w.plan().resizes("general 0>1").wakesAt(start.Add(timing.AheadTimeout))
	w.confirm()
	node := w.after(time.Minute).register("general", "n1", w.now)
	w.plan().keeps("n1", events.CodeNeededForPod)
	w.after(time.Minute).plan().unneeded("n1").counts(1, 0, events.CodeDemandExpired)

	w.remove(node)
	w.group("general").Size = 0
	d.Generation, d.Spec.Replicas = 3, new(int32(5))
	w.after(time.Hour).plan().resizes()
	w.pending("web-0", "3").CreationTimestamp = metav1.NewTime(w.now)
	w.plan().resizes("general 0>5")
}

func TestReplicasPreemptExpendablePodsRatherThanBuy(t *testing.T) {
	w, pods := serving(t, 2)
	for _, pod := range pods {
		pod.Spec.Priority = new(int32(-100))
	}
	d := w.deployment("api", 3, "3")
	w.plan().resizes("general 2>3")

	add(w, &schedulingv1.PriorityClass{ObjectMeta: w.meta("", "idle"), Value: -100})
	d.Spec.Template.Spec.PriorityClassName = "idle"
	w.plan().resizes()
}

func TestReplicasWithoutRoomShareOneEntry(t *testing.T) {
	w, _ := serving(t, 0)
	w.deployment("web", 30, "5")
	if got := w.plan().stuck("web-* InsufficientResources").Plan.Stuck[0].Replicas; got != 30 {
		t.Errorf("the entry stands for %d replicas, want 30", got)
	}
}
