package plan_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
)

// underused returns a world in which n1 is due to go, and has n2 for its pods.
func underused(t *testing.T) *world {
	w := newWorld(t)
	w.pool("general").Spec.ScaleDown.After = "0s"
	w.node("general", "n1")
	w.node("general", "n2").Annotations[autoscalerKey+"scale-down-disabled"] = "true"
	return w
}

// serving adds a Deployment that has made its pods, one on each of these nodes.
func (w *world) serving(app, requests string, nodes ...string) (*appsv1.Deployment, []*corev1.Pod) {
	replicas := int32(len(nodes))
	d := add(w, &appsv1.Deployment{
		ObjectMeta: w.meta("shop", app),
		Spec:       appsv1.DeploymentSpec{Replicas: &replicas, Selector: selecting(app), Template: corev1.PodTemplateSpec{Spec: podSpec(requests)}},
		Status:     appsv1.DeploymentStatus{Replicas: replicas, UpdatedReplicas: replicas},
	})
	var pods []*corev1.Pod
	for i, node := range nodes {
		pods = append(pods, w.running(node, fmt.Sprint(app, "-", i), requests))
	}
	return d, pods
}

// members does the same for a StatefulSet.
func (w *world) members(app string, nodes ...string) (*appsv1.StatefulSet, []*corev1.Pod) {
	d, pods := w.serving(app, "0.1/1Mi", nodes...)
	w.remove(d)
	for _, pod := range pods {
		pod.OwnerReferences[0].Kind, pod.OwnerReferences[0].Name = "StatefulSet", app
	}
	return add(w, &appsv1.StatefulSet{ObjectMeta: d.ObjectMeta, Spec: appsv1.StatefulSetSpec{Replicas: d.Spec.Replicas, Template: d.Spec.Template}}), pods
}

// evicting takes the drains that are due as far as their first evictions.
func (w *world) evicting() outcome {
	w.t.Helper()
	w.plan()
	w.taint()
	w.plan()
	return w.after(timing.TaintDelay).plan()
}

// wantEvictions checks which pods of draining nodes the plan lets go.
func (w *world) wantEvictions(o outcome, want ...string) outcome {
	w.t.Helper()
	var got []string
	for _, obj := range w.objects {
		pod, ok := obj.(*corev1.Pod)
		if !ok || pod.DeletionTimestamp != nil || o.Held[pod.UID] {
			continue
		}
		if slices.ContainsFunc(w.ledger.Groups, func(g api.Group) bool {
			v := g.Removal(pod.Spec.NodeName)
			return v != nil && v.Phase == api.PhaseEvicting
		}) {
			got = append(got, pod.Name)
		}
	}
	return o.equal("evictions", got, want)
}

// succeed replaces an evicted pod by one that is starting on another node.
func (w *world) succeed(pod *corev1.Pod, node string) *corev1.Pod {
	w.remove(pod)
	next := add(w, pod.DeepCopy())
	next.UID, next.CreationTimestamp, next.DeletionTimestamp = pod.UID+"-next", metav1.NewTime(w.now), nil
	next.Spec.NodeName, next.Status = node, corev1.PodStatus{Phase: corev1.PodPending}
	return next
}

func (w *world) ready(pods ...*corev1.Pod) {
	for _, pod := range pods {
		pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{
			{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(w.now)},
		}}
	}
}

func crash(pod *corev1.Pod) {
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionFalse}}
}

// warns takes a code followed by its object.
func (o outcome) warns(want ...string) outcome {
	o.t.Helper()
	var got []string
	for _, w := range o.Plan.Warnings {
		got = append(got, string(w.Code)+" "+w.Object)
	}
	return o.equal("warnings", got, want)
}

// says checks that the reason to keep a node holds some text.
func (o outcome) says(node, text string) outcome {
	o.t.Helper()
	if !slices.ContainsFunc(o.Plan.Kept, func(k events.Kept) bool { return k.Node == node && strings.Contains(k.Reasons[0].Message, text) }) {
		o.t.Errorf("node %s is not kept with %q: %+v", node, text, o.Plan.Kept)
	}
	return o
}

func TestOneReplicaServesWhileTheOtherMoves(t *testing.T) {
	for name, nodes := range map[string][]string{"one node": {"n1", "n1"}, "two nodes": {"n1", "n3"}} {
		t.Run(name, func(t *testing.T) {
			w := underused(t)
			w.node("general", "n3")
			_, pods := w.serving("web", "0.5", nodes...)
			w.wantEvictions(w.evicting(), "web-0")
			pods[0].DeletionTimestamp = &metav1.Time{Time: w.now}
			w.wantEvictions(w.plan())
			next := w.succeed(pods[0], "n2")
			w.wantEvictions(w.after(time.Minute).plan()).calledOff()
			w.ready(next)
			w.wantEvictions(w.plan(), "web-1")
		})
	}
}

func TestStatefulSetMembersGoOneAtATimeEachAvailableBeforeTheNext(t *testing.T) {
	w := underused(t)
	set, pods := w.members("etcd", "n1", "n1", "n1")
	set.Spec.MinReadySeconds = 30
	o := w.evicting()
	for _, pod := range pods {
		w.wantEvictions(o, pod.Name)
		w.ready(w.succeed(pod, "n2"))
		w.wantEvictions(w.after(29 * time.Second).plan())
		o = w.after(time.Second).plan()
	}
	if len(w.ledger.Evictions) > 0 {
		t.Errorf("permits are left: %+v", w.ledger.Evictions)
	}
}

func TestOnePodShowsThatSuccessorsComeAndThenAsManyGoAsInARollout(t *testing.T) {
	w := underused(t)
	d, pods := w.serving("web", "0.1", slices.Repeat([]string{"n1"}, 8)...)
	d.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxUnavailable: new(intstr.FromString("40%"))}
	w.wantEvictions(w.evicting(), "web-0")
	w.ready(w.succeed(pods[0], "n2"))
	w.wantEvictions(w.plan(), "web-1", "web-2", "web-3")

	// A pod that fails by itself uses up the allowance too.
	crash(pods[7])
	w.wantEvictions(w.plan(), "web-7")
}

func TestAPermitOutlivesItsDrainForAsLongAsAnEvictionMayBeOnItsWay(t *testing.T) {
	w := underused(t)
	other := w.node("general", "n3")
	w.serving("web", "0.5", "n3", "n1")
	w.group("general").Unneeded = []api.Unneeded{{Since: api.At(w.now.Add(-time.Hour)), Nodes: []string{"n3"}}}
	w.wantEvictions(w.evicting(), "web-0")
	other.Annotations[autoscalerKey+"scale-down-disabled"] = "true"
	w.wantEvictions(w.plan()).calledOff("n3 ScaleDownDisabled")
	w.wantEvictions(w.after(30*time.Second).plan(), "web-1")
}

func TestADrainIsNotStalledWhileTheDrainsBeforeItMoveOn(t *testing.T) {
	w := underused(t)
	w.node("general", "n3")
	_, pods := w.members("db", "n1", "n1", "n1", "n3", "n3", "n3", "n3")
	w.evicting()
	for _, pod := range pods[:3] {
		next := w.succeed(pod, "n2")
		w.plan().calledOff()
		w.after(timing.DrainTimeout - time.Second).ready(next)
		w.plan().calledOff()
	}
	w.wantEvictions(w.plan(), "db-3")
}

func TestAWorkloadWhosePodsCannotBeMadeAgainLosesOneAtMost(t *testing.T) {
	for name, reported := range map[string]bool{"with ReplicaFailure": true, "in silence": false} {
		t.Run(name, func(t *testing.T) {
			w := underused(t)
			w.node("general", "n3")
			d, pods := w.serving("web", "0.1", slices.Repeat([]string{"n1", "n3"}, 6)...)
			w.wantEvictions(w.evicting(), "web-0")
			w.remove(pods[0])
			w.wantEvictions(w.plan()).warns()
			if reported {
				d.Status.Conditions = []appsv1.DeploymentCondition{{Type: appsv1.DeploymentReplicaFailure, Status: corev1.ConditionTrue, Message: "violates PodSecurity"}}
				w.plan().calledOff("n1 WorkloadShort", "n3 WorkloadShort").says("n1", "violates PodSecurity").warns("SuccessorMissing deployment/shop/web")
			} else {
				w.after(timing.DrainTimeout).plan().calledOff("n1 DrainStalled", "n3 DrainStalled").warns("SuccessorMissing deployment/shop/web")
			}
			w.taint()
			w.after(48*time.Hour).plan().drains().unneeded().keeps("n1", events.CodeWorkloadShort).keeps("n3", events.CodeWorkloadShort)
		})
	}
}

func TestAShortWorkloadOfAnyKindKeepsItsReadyPods(t *testing.T) {
	template := corev1.PodTemplateSpec{Spec: podSpec("0.1")}
	for kind, create := range map[string]func(*world){
		"ReplicaSet": func(w *world) {
			add(w, &appsv1.ReplicaSet{ObjectMeta: w.meta("shop", "web-1"), Spec: appsv1.ReplicaSetSpec{Replicas: new(int32(2)), Template: template}})
		},
		"ReplicationController": func(w *world) {
			add(w, &corev1.ReplicationController{ObjectMeta: w.meta("shop", "web-1"), Spec: corev1.ReplicationControllerSpec{Replicas: new(int32(2))}})
		},
		"StatefulSet": func(w *world) {
			add(w, &appsv1.StatefulSet{ObjectMeta: w.meta("shop", "web-1"), Spec: appsv1.StatefulSetSpec{Replicas: new(int32(2)), Template: template}}).
				Status.Replicas = 2 // so that it is not about to create one
		},
	} {
		t.Run(kind, func(t *testing.T) {
			w := underused(t)
			create(w)
			pod := w.running("n1", "web-0", "0.1")
			pod.OwnerReferences[0].Kind = kind
			w.plan().keeps("n1", events.CodeWorkloadShort).says("n1", "1 of 2 pods")
			pod.Annotations[autoscalerKey+"safe-to-evict"] = "true" // most pods have it for their emptyDir
			w.plan().keeps("n1", events.CodeWorkloadShort)
			pod.Annotations[api.AllowDowntimeAnnotation] = "true"
			w.wantEvictions(w.evicting(), "web-0")
		})
	}
}

func TestAShortageHoldsNeitherUnreadyPodsNorOtherWorkloads(t *testing.T) {
	w := underused(t)
	_, pods := w.serving("web", "0.1", "n1", "n2", "n2")
	crash(pods[0])
	w.serving("api", "0.1", "n1", "n2")
	w.running("n1", "orphan-0", "0.1")
	w.pending("orphan-1", "40")
	w.wantEvictions(w.evicting(), "api-0", "orphan-0", "web-0")
}

func TestAScaleUpDelaysARemovalWithoutRestartingItsTimer(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	w.node("general", "n1")
	w.node("general", "n2")
	_, pods := w.serving("web", "1.1", "n1", "n2", "n2")
	w.plan().unneeded("n1")
	crash(pods[2])
	w.after(9 * time.Minute).plan().unneeded("n1")
	w.after(2*time.Minute).plan().keeps("n1", events.CodeWorkloadShort)
	w.ready(pods[2])
	w.plan().drains("n1 Underutilized")
}

func TestALoneDatabaseKeepsItsNodeUnlessSomeoneSaysOtherwise(t *testing.T) {
	lone := func(t *testing.T) (*world, *corev1.Pod) {
		w := underused(t)
		_, pods := w.members("pg", "n1")
		w.claimed("data", nil)
		mount(pods[0], "data")
		return w, pods[0]
	}
	w, _ := lone(t)
	w.plan().drains().keeps("n1", events.CodeOnlyReplica).says("n1", "claim data")

	w = underused(t)
	_, pods := w.serving("pg", "0.1", "n1")
	w.claimed("data", nil)
	mount(pods[0], "data")
	w.plan().drains().keeps("n1", events.CodeOnlyReplica)

	for name, waive := range map[string]func(*world, *corev1.Pod){
		"safe to evict":  func(_ *world, p *corev1.Pod) { p.Annotations[autoscalerKey+"safe-to-evict"] = "true" },
		"allow downtime": func(_ *world, p *corev1.Pod) { p.Annotations[api.AllowDowntimeAnnotation] = "true" },
		"its own budget": func(w *world, _ *corev1.Pod) { w.budget("pg", 1) },
		"a request":      func(w *world, _ *corev1.Pod) { w.nodeNamed("n1").Annotations[api.RemoveAnnotation] = "true" },
		"no data":        func(_ *world, p *corev1.Pod) { p.Spec.Volumes = nil },
	} {
		t.Run(name, func(t *testing.T) {
			w, pod := lone(t)
			waive(w, pod)
			w.wantEvictions(w.evicting(), "pg-0")
		})
	}
}

func (w *world) job(nodes ...string) (*batchv1.Job, []*corev1.Pod) {
	var pods []*corev1.Pod
	for i, node := range nodes {
		pods = append(pods, w.running(node, fmt.Sprint("batch-", i), "0.1"))
		pods[i].OwnerReferences[0].Kind = "Job"
	}
	return add(w, &batchv1.Job{ObjectMeta: w.meta("shop", "batch-1"), Spec: batchv1.JobSpec{Completions: new(int32(100))}}), pods
}

func TestAJobKeepsItsNodeOnlyIfAnEvictionCouldFailIt(t *testing.T) {
	onEviction := func(action batchv1.PodFailurePolicyAction) batchv1.PodFailurePolicyRule {
		return batchv1.PodFailurePolicyRule{Action: action, OnPodConditions: []batchv1.PodFailurePolicyOnPodConditionsPattern{{Type: corev1.DisruptionTarget}}}
	}
	failOn := func(operator batchv1.PodFailurePolicyOnExitCodesOperator, code int32) batchv1.PodFailurePolicyRule {
		return batchv1.PodFailurePolicyRule{Action: "FailJob", OnExitCodes: &batchv1.PodFailurePolicyOnExitCodesRequirement{Operator: operator, Values: []int32{code}}}
	}
	type edit func(*batchv1.Job, *corev1.Pod)
	policy := func(limit int32, rules ...batchv1.PodFailurePolicyRule) edit {
		return func(j *batchv1.Job, _ *corev1.Pod) {
			j.Spec.BackoffLimit, j.Spec.PodFailurePolicy = &limit, &batchv1.PodFailurePolicy{Rules: rules}
		}
	}
	perIndex := func(failures string) edit {
		return func(j *batchv1.Job, p *corev1.Pod) {
			j.Spec.BackoffLimitPerIndex, j.Status.Failed, p.Annotations[batchv1.JobIndexFailureCountAnnotation] = new(int32(1)), 40, failures
		}
	}
	for name, tc := range map[string]struct {
		keeps bool
		edit
	}{
		"no retry":                   {true, policy(0)},
		"one retry":                  {false, policy(1)},
		"the default limit":          {false, func(j *batchv1.Job, _ *corev1.Pod) { j.Status.Failed = 5 }},
		"the default limit, used up": {true, func(j *batchv1.Job, _ *corev1.Pod) { j.Status.Failed = 6 }},
		"ignores evictions":          {false, policy(0, onEviction("Ignore"), failOn("NotIn", 1))},
		"fails on evictions":         {true, policy(9, onEviction("FailJob"))},
		"fails on a kill first":      {true, policy(9, failOn("In", 137), onEviction("Ignore"))},
		"fails on its own code":      {false, policy(9, failOn("In", 42))},
		"its index has a retry":      {false, perIndex("0")},
		"its index has none":         {true, perIndex("1")},
		"a deadline":                 {true, func(j *batchv1.Job, _ *corev1.Pod) { j.Spec.ActiveDeadlineSeconds = new(int64(3600)) }},
		"a work queue that ends":     {true, func(j *batchv1.Job, _ *corev1.Pod) { j.Spec.Completions, j.Status.Succeeded = nil, 1 }},
		"missing from the files":     {false, func(j *batchv1.Job, _ *corev1.Pod) { j.Name, j.Spec.BackoffLimit = "other", new(int32(0)) }},
		"waived": {false, func(j *batchv1.Job, p *corev1.Pod) {
			j.Spec.BackoffLimit, p.Annotations[autoscalerKey+"safe-to-evict"] = new(int32(0)), "true"
		}},
		"ended": {false, func(j *batchv1.Job, p *corev1.Pod) {
			j.Spec.BackoffLimit, p.Status.Phase = new(int32(0)), corev1.PodSucceeded
		}},
	} {
		t.Run(name, func(t *testing.T) {
			w := underused(t)
			job, pods := w.job("n1")
			job.Status.Active = 1
			tc.edit(job, pods[0])
			if o := w.plan(); tc.keeps {
				o.drains().keeps("n1", events.CodeJobCannotRetry)
			} else if len(o.Plan.Drains) != 1 {
				t.Errorf("the node stays: %+v", o.Plan.Kept)
			}
		})
	}
}

func TestDrainsTogetherUseNoMoreRetriesThanAJobHas(t *testing.T) {
	w := underused(t)
	w.node("general", "n3")
	w.node("general", "n4")
	job, _ := w.job("n1", "n3", "n4", "n4")
	job.Spec.BackoffLimit = new(int32(1))
	w.plan().drains("n1 Underutilized").keeps("n3", events.CodeJobCannotRetry).keeps("n4", events.CodeJobCannotRetry)
	w.plan().drains().calledOff()
	job.Status.Failed = 1
	w.plan().calledOff("n1 JobCannotRetry")
}

func TestAPodWhoseTemplateNamesItsNodeIsNotEvicted(t *testing.T) {
	w := underused(t)
	d, pods := w.serving("agent", "0.1", "n1")
	d.Spec.Template.Spec.NodeName = "n1"
	w.plan().drains().keeps("n1", events.CodePodReturns)
	pods[0].Annotations[autoscalerKey+"daemonset-pod"] = "true"
	w.plan().drains("n1 Empty")
}

func TestARequestedRemovalWaitsForASuccessorThatMayComeBack(t *testing.T) {
	for _, comesBack := range []bool{false, true} {
		w, _, _, pod := leaving(t)
		w.plan().drains("n1 RemoveRequested")
		w.taint()
		w.plan()
		w.after(timing.TaintDelay).plan()
		w.remove(pod)
		w.plan().resizes()
		if comesBack {
			w.running("n1", "web-1", "1").CreationTimestamp = metav1.NewTime(w.now)
			w.after(timing.TaintDelay).plan().resizes().calledOff("n1 PodReturns")
		} else {
			w.after(timing.TaintDelay).plan().resizes("general 2>1 n1")
		}
	}
}

func TestAPendingPodUsesNoDisruptionBudget(t *testing.T) {
	w := underused(t)
	pod := w.running("n1", "web-0", "0.1")
	w.budget("web", 0)
	w.plan().keeps("n1", events.CodePodDisruptionBudget)
	pod.Status.Phase = corev1.PodPending
	w.plan().drains("n1 Underutilized")
}

func TestAWholeWorkloadThatCannotCreatePodsLosesNone(t *testing.T) {
	for _, nodes := range [][]string{{"n1"}, {"n1", "n2", "n2"}} {
		w := underused(t)
		d, _ := w.serving("web", "0.1", nodes...)
		d.Status.Conditions = []appsv1.DeploymentCondition{
			{Type: appsv1.DeploymentReplicaFailure, Status: corev1.ConditionTrue, Message: "violates PodSecurity"},
		}
		w.plan().drains().keeps("n1", events.CodeWorkloadShort).says("n1", "violates PodSecurity")
		d.Status.Conditions = nil
		w.plan().drains("n1 Underutilized")
	}
}
