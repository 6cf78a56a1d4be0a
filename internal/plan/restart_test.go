package plan_test

import (
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
)

// loneReplica is an underused n1 with the one pod of Deployment web.
type loneReplica struct {
	*world
	web *appsv1.Deployment
	pod *corev1.Pod
}

func newLoneReplica(t *testing.T) loneReplica {
	w := underused(t)
	web, pods := w.serving("web", "1/1Gi", "n1")
	return loneReplica{w, web, pods[0]}
}

// checked takes the drains that are due past their dry run.
func (w *world) checked() outcome {
	w.t.Helper()
	w.evicting().restarts()
	for i := range w.group("general").Removals {
		w.group("general").Removals[i].Checked = true
	}
	return w.plan()
}

// restarts checks which Deployments the plan restarts for real.
func (o outcome) restarts(want ...string) outcome {
	o.t.Helper()
	var got []string
	for _, r := range o.Restarts {
		if !r.DryRun {
			got = append(got, r.Deployment.Name)
		}
	}
	return o.equal("restarts", got, want)
}

func (s loneReplica) drainID() string { return s.group("general").Removal("n1").DrainID }

func (s loneReplica) annotate() {
	s.web.Generation++
	s.web.Spec.Template.Annotations = map[string]string{api.RestartAnnotation: s.drainID()}
	s.web.Status.UpdatedReplicas = 0
}

func (s loneReplica) surge(node string) *corev1.Pod {
	next := s.running(node, "web-next", "1/1Gi")
	next.OwnerReferences[0].Name = "web-2"
	next.Annotations[api.RestartAnnotation] = s.drainID()
	next.Status.Phase = corev1.PodPending
	return next
}

func (s loneReplica) quota(hard, used string) {
	add(s.world, &corev1.ResourceQuota{
		ObjectMeta: s.meta("shop", "team"),
		Spec:       corev1.ResourceQuotaSpec{Hard: resources(hard)}, Status: corev1.ResourceQuotaStatus{Used: resources(used)},
	})
}

func (s loneReplica) repelItself(key string) {
	s.nodeNamed("n1").Labels["zone"], s.nodeNamed("n2").Labels["zone"] = "a", "a"
	s.pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{LabelSelector: selecting("web"), TopologyKey: key}},
	}}
}

func (s loneReplica) mountWith(mode corev1.PersistentVolumeAccessMode) {
	claim, _ := s.claimed("data", nil)
	claim.Spec.AccessModes = []corev1.PersistentVolumeAccessMode{mode}
	mount(s.pod, "data")
}

func TestALoneReplicaIsRestartedWhereItsRolloutKeepsItServing(t *testing.T) {
	for name, edit := range map[string]func(loneReplica){
		"by default":            func(loneReplica) {},
		"safe to evict":         func(s loneReplica) { s.pod.Annotations[autoscalerKey+"safe-to-evict"] = "true" },
		"an open budget":        func(s loneReplica) { s.budget("web", 1) },
		"a shared claim":        func(s loneReplica) { s.mountWith(corev1.ReadWriteMany) },
		"quota for one more":    func(s loneReplica) { s.quota("2", "1") },
		"anti-affinity by host": func(s loneReplica) { s.repelItself(corev1.LabelHostname) },
		"a host port":           func(s loneReplica) { s.pod.Spec.Containers[0].Ports = []corev1.ContainerPort{{HostPort: 80}} },
	} {
		t.Run(name, func(t *testing.T) {
			s := newLoneReplica(t)
			edit(s)
			s.wantEvictions(s.checked().restarts("web"))
		})
	}
}

func TestALoneReplicaIsEvictedWhereItsOwnerAcceptsDowntime(t *testing.T) {
	rolling := func(surge int32, unavailable intstr.IntOrString) func(loneReplica) {
		return func(s loneReplica) {
			s.web.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{
				MaxSurge: new(intstr.FromInt32(surge)), MaxUnavailable: &unavailable,
			}
		}
	}
	for name, edit := range map[string]func(loneReplica){
		"Recreate":       func(s loneReplica) { s.web.Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType },
		"maxUnavailable": rolling(1, intstr.FromInt32(1)),
		"no surge":       rolling(0, intstr.FromString("25%")),
		"the annotation": func(s loneReplica) { s.pod.Annotations[api.AllowDowntimeAnnotation] = "true" },
		"the Pool":       func(s loneReplica) { s.objects[0].(*api.Pool).Spec.Eviction.StartFirst = new(false) },
		"it is down":     func(s loneReplica) { crash(s.pod) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newLoneReplica(t)
			s.web.Spec.Paused = true
			edit(s)
			s.wantEvictions(s.checked().restarts(), "web-0")
		})
	}
}

func TestWhereARestartIsImpossibleOnlyASavingIsGivenUp(t *testing.T) {
	for says, edit := range map[string]func(loneReplica){
		"paused":              func(s loneReplica) { s.web.Spec.Paused = true },
		"middle of a rollout": func(s loneReplica) { s.web.Status.Replicas = 2 },
		"owned by a Revision": func(s loneReplica) { s.web.OwnerReferences = []metav1.OwnerReference{{Kind: "Revision"}} },
		"cpu in quota team":   func(s loneReplica) { s.quota("1500m", "0") },
		"further ReplicaSet":  func(s loneReplica) { s.quota("count/replicasets.apps=3", "count/replicasets.apps=3") },
		"anti-affinity":       func(s loneReplica) { s.repelItself("zone") },
		"claim data": func(s loneReplica) {
			s.mountWith(corev1.ReadWriteOnce)
			s.budget("web", 1) // which waives OnlyReplica
		},
	} {
		t.Run(says, func(t *testing.T) {
			s := newLoneReplica(t)
			edit(s)
			s.plan().drains().keeps("n1", events.CodeCannotRestart).says("n1", says).says("n1", api.AllowDowntimeAnnotation)
			s.nodeNamed("n1").Annotations[api.RemoveAnnotation] = "true"
			s.wantEvictions(s.checked().restarts(), "web-0")
		})
	}
}

func TestARestartWaitsForTheOwnersBudget(t *testing.T) {
	s := newLoneReplica(t)
	budget := s.budget("web", 1)
	s.nodeNamed("n1").Annotations[api.RemoveAnnotation] = "true"
	s.evicting()
	s.group("general").Removals[0].Checked = true
	budget.Status.DisruptionsAllowed = 0
	s.wantEvictions(s.plan().restarts().draining("n1 RemoveRequested PodDisruptionBudget"))
	budget.Status.DisruptionsAllowed = 1
	s.wantEvictions(s.plan().restarts("web"))
}

func TestTheSurgePodIsCountedOnceWhateverTheCacheHasSeen(t *testing.T) {
	for name, see := range map[string]func(loneReplica){
		"the template": loneReplica.annotate,
		"the template, with other requests than the pod's": func(s loneReplica) {
			s.annotate()
			s.web.Spec.Template.Spec = podSpec("900m/1Gi")
		},
		"the pod":         func(s loneReplica) { s.surge("") },
		"both":            func(s loneReplica) { s.annotate(); s.surge("") },
		"the pod's place": func(s loneReplica) { s.annotate(); s.surge("n2") },
	} {
		t.Run(name, func(t *testing.T) {
			s := newLoneReplica(t)
			s.running("n2", "full-0", "3/1Gi") // which leaves capacity for one
			s.checked().restarts("web")
			see(s)
			s.wantEvictions(s.plan().restarts().resizes().calledOff().draining("n1 Underutilized Restarting"))
		})
	}
}

func TestASuccessorThatIsNeverReadyCostsNeitherThePodNorASecondRestart(t *testing.T) {
	s := newLoneReplica(t)
	s.nodeNamed("n1").Annotations[api.RemoveAnnotation] = "true"
	s.checked().restarts("web")
	s.annotate()
	s.surge("n2")
	crash(s.pod)
	s.wantEvictions(s.after(time.Minute).plan().restarts())
	s.ready(s.pod)
	s.after(timing.DrainTimeout).plan().calledOff("n1 DrainStalled").unmet("DrainEnds node/n1 1").mentions("was restarted")
	s.taint()
	s.after(24*time.Hour).plan().drains().keeps("n1", events.CodeRestarting)

	s.pod.Annotations[api.AllowDowntimeAnnotation] = "true"
	s.wantEvictions(s.checked().restarts(), "web-0")
}

func TestAnEvictionWaitsUntilNoRestartCanBeOnItsWay(t *testing.T) {
	s := newLoneReplica(t)
	s.nodeNamed("n1").Annotations[api.RemoveAnnotation] = "true"
	s.checked().restarts("web")
	s.web.Spec.Paused = true
	s.wantEvictions(s.plan().restarts())
	s.wantEvictions(s.after(29 * time.Second).plan().restarts())
	s.wantEvictions(s.after(time.Second).plan().restarts(), "web-0")

	// And the other way round.
	s.web.Spec.Paused = false
	s.wantEvictions(s.plan().restarts())
	s.wantEvictions(s.after(30 * time.Second).plan().restarts("web"))
}

func TestARestartThatIsRevertedIsNotRepeated(t *testing.T) {
	s := newLoneReplica(t)
	s.checked().restarts("web")
	s.web.Generation += 2
	s.plan().restarts().calledOff("n1 CannotRestart").unmet("RestartHolds deployment/shop/web 1").mentions("reverted")
	s.taint()
	s.after(29*time.Minute).plan().drains().keeps("n1", events.CodeCannotRestart)
	s.objects[0].(*api.Pool).Generation++
	s.plan().drains("n1 Underutilized")
}

func TestRestartsUnderOneQuotaTakeTurns(t *testing.T) {
	s := newLoneReplica(t)
	s.serving("worker", "1/1Gi", "n1")
	s.quota("3", "0")
	s.nodeNamed("n1").Annotations[api.RemoveAnnotation] = "true"
	s.checked().restarts("web")
	s.annotate()
	s.ready(s.surge("n2"))
	s.wantEvictions(s.plan().restarts())
	s.pod.DeletionTimestamp = &metav1.Time{Time: s.now.Add(time.Minute)}
	s.plan()
	s.wantEvictions(s.after(time.Minute).plan().restarts())
	s.remove(s.pod)
	s.wantEvictions(s.plan().restarts("worker"))
}

func TestARolloutDelaysARemovalWithoutRestartingItsTimer(t *testing.T) {
	s := newLoneReplica(t)
	s.objects[0].(*api.Pool).Spec.ScaleDown.After = "10m"
	s.plan().unneeded("n1")
	s.web.Status.Replicas = 2
	s.after(10*time.Minute).plan().drains().keeps("n1", events.CodeCannotRestart)
	s.web.Status.Replicas = 1
	s.plan().drains("n1 Underutilized")
}

func TestPastItsDeadlineALoneReplicaStillGetsOneRestart(t *testing.T) {
	s := newLoneReplica(t)
	s.budget("web", 0)
	s.objects[0].(*api.Pool).Spec.ScaleDown.ForceAfter = "1h"
	s.nodeNamed("n1").Annotations[api.RemoveAnnotation] = "true"
	s.plan().drains()
	s.wantEvictions(s.after(time.Hour).checked().restarts("web"))
	s.annotate()
	s.surge("n2")
	s.wantEvictions(s.after(time.Minute).plan().restarts())
	s.after(timing.DrainTimeout).plan().calledOff("n1 DrainStalled")
	s.taint()
	s.after(time.Minute).plan()
	s.wantEvictions(s.after(timing.Backoff).checked().restarts(), "web-0")
}
