package plan_test

import (
	"fmt"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
)

// wholeNodeJob wants pods that each fill a node.
func wholeNodeJob(parallelism int32) batchv1.JobSpec {
	return batchv1.JobSpec{Parallelism: &parallelism, Template: corev1.PodTemplateSpec{Spec: podSpec("3")}}
}

func ownedBy(pod *corev1.Pod, kind, name string) *corev1.Pod {
	pod.OwnerReferences[0].Kind, pod.OwnerReferences[0].Name = kind, name
	return pod
}

func TestAJobGetsNodesForThePodsThatItWillCreate(t *testing.T) {
	ending := []batchv1.JobCondition{{Type: batchv1.JobFailureTarget, Status: corev1.ConditionTrue}}
	for name, c := range map[string]struct {
		edit  func(*world, *batchv1.Job)
		nodes int
	}{
		"its parallelism":  {func(*world, *batchv1.Job) {}, 5},
		"completions left": {func(_ *world, j *batchv1.Job) { j.Spec.Completions, j.Status.Succeeded = new(int32(10)), 8 }, 2},
		"failed indexes": {func(_ *world, j *batchv1.Job) {
			j.Spec.Completions, j.Status.FailedIndexes = new(int32(5)), new("0,2-3")
		}, 2},
		"an empty queue":    {func(_ *world, j *batchv1.Job) { j.Status.Succeeded = 1 }, 0},
		"suspended":         {func(_ *world, j *batchv1.Job) { j.Spec.Suspend = new(true) }, 0},
		"failing":           {func(_ *world, j *batchv1.Job) { j.Status.Conditions = ending }, 0},
		"run elsewhere":     {func(_ *world, j *batchv1.Job) { j.Spec.ManagedBy = new("kueue.x-k8s.io/multikueue") }, 0},
		"another scheduler": {func(_ *world, j *batchv1.Job) { j.Spec.Template.Spec.SchedulerName = "volcano" }, 0},
		"a pod counts once": {func(w *world, _ *batchv1.Job) {
			ownedBy(w.pending("train-a", "3"), "Job", "train")
			ownedBy(w.untried("train-b", "3"), "Job", "train")
		}, 5},
		"a quota": {func(w *world, _ *batchv1.Job) {
			add(w, &corev1.ResourceQuota{ObjectMeta: w.meta("shop", "q"), Spec: corev1.ResourceQuotaSpec{Hard: resources("requests.cpu=10")}})
		}, 3},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.pool("general")
			c.edit(w, add(w, &batchv1.Job{ObjectMeta: w.meta("shop", "train"), Spec: wholeNodeJob(5)}))
			if w.plan(); w.group("general").Target != c.nodes {
				t.Errorf("the pool grows to %d, want %d", w.group("general").Target, c.nodes)
			}
		})
	}
}

func TestAJobThatCreatesNothingStopsBeingDemand(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	add(w, &batchv1.Job{ObjectMeta: w.meta("shop", "train"), Spec: wholeNodeJob(1)})
	w.plan().resizes("general 0>1")
	w.deliver("general", "n1")
	w.plan().resizes().unneeded("n1").mentions("the Job has made no pod since")
}

func (w *world) statefulSet(replicas int32) *appsv1.StatefulSet {
	return add(w, &appsv1.StatefulSet{ObjectMeta: w.meta("shop", "db"), Spec: appsv1.StatefulSetSpec{
		Replicas: &replicas, Template: corev1.PodTemplateSpec{Spec: podSpec("3")},
	}})
}

func TestAStatefulSetGetsAllItsNodesAtOnceUnlessItIsStalled(t *testing.T) {
	for policy, want := range map[appsv1.PodManagementPolicyType][]string{
		appsv1.OrderedReadyPodManagement: nil, appsv1.ParallelPodManagement: {"general 1>4"},
	} {
		w := newWorld(t)
		w.pool("general")
		w.node("general", "n1")
		w.statefulSet(4).Spec.PodManagementPolicy = policy
		first := ownedBy(w.running("n1", "db-0", "3"), "StatefulSet", "db")
		w.plan().resizes("general 1>4")
		crash(first)
		w.plan().resizes(want...)
	}
}

func TestAStatefulSetsPodsGetNodesWhereTheirVolumesAre(t *testing.T) {
	w := newWorld(t)
	w.zoned("a")
	w.zoned("b")
	w.zoned("c").Spec.Priority = 1
	set := w.statefulSet(3)
	set.Spec.Ordinals = &appsv1.StatefulSetOrdinals{Start: 1}
	set.Spec.VolumeClaimTemplates = []corev1.PersistentVolumeClaim{{ObjectMeta: metav1.ObjectMeta{Name: "data"}}}
	placeholder := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: "data"}}
	set.Spec.Template.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: placeholder}}
	add(w, defaultStorageClass())
	for claim, zone := range map[string]string{"data-db-0": "a", "data-db-1": "b", "data-db-3": "b", "data-db-4": "a", "data-db-x-2": "a"} {
		w.claimed(claim, &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
			MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelTopologyZone, Operator: "In", Values: []string{zone}}},
		}}}})
	}
	w.plan().resizes("b 0>2", "c 0>1").stuck()
}

func defaultStorageClass() *storagev1.StorageClass {
	meta := metav1.ObjectMeta{Name: "disks", Annotations: map[string]string{"storageclass.kubernetes.io/is-default-class": "true"}}
	return &storagev1.StorageClass{ObjectMeta: meta, Provisioner: "csi.example.com", VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer)}
}

// nightly runs two pods at 11:00 in Paris, which is an hour after the start.
func (w *world) nightly() *batchv1.CronJob {
	cron := add(w, &batchv1.CronJob{ObjectMeta: w.meta("shop", "report"), Spec: batchv1.CronJobSpec{
		Schedule: "0 11 * * *", TimeZone: new("Europe/Paris"), JobTemplate: batchv1.JobTemplateSpec{Spec: wholeNodeJob(2)},
	}})
	cron.Annotations[api.ScaleAheadAnnotation] = "true"
	return cron
}

func TestACronJobsNodesAreAskedForByThePoolsMeasuredStartTime(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	run := start.Add(time.Hour)
	w.nightly()
	w.plan().resizes().wakesAt(run.Add(-7*time.Minute - 15*time.Second))

	// A node that takes three minutes.
	pod := w.pending("web-0", "3")
	w.plan().resizes("general 0>1")
	w.deliver("general", "n1")
	w.bind(pod, "n1")
	w.plan()
	askAt := run.Add(-4*time.Minute - 45*time.Second)
	w.at(askAt.Add(-time.Second)).plan().resizes().wakesAt(askAt)
	w.at(askAt).plan().resizes("general 1>3")
	w.deliver("general", "n2")
	w.register("general", "n3", w.now)
	w.plan().resizes().keeps("n2", events.CodeNeededForPod)

	// The Job takes the run's place, before the CronJob's status says so.
	add(w, &batchv1.Job{ObjectMeta: w.meta("shop", fmt.Sprint("report-", run.Unix()/60)), Spec: wholeNodeJob(2)})
	w.at(run).plan().resizes().keeps("n3", events.CodeNeededForPod)
}

func TestACronJobThatIsAlwaysNearKeepsNoNodeThatMustGo(t *testing.T) {
	for cause, makeDue := range urgentRemovals() {
		t.Run(string(cause), func(t *testing.T) {
			w := newWorld(t)
			pool := w.pool("general")
			w.pool("other")
			cron := w.nightly()
			cron.Spec.Schedule, cron.Spec.JobTemplate.Spec = "*/5 * * * *", wholeNodeJob(1)
			makeDue(w, pool, w.node("general", "n1"))
			w.plan().drains("n1 " + string(cause))
			w.confirm()
			w.plan().calledOff()
			if w.confirm(); w.group("general").Size+w.group("other").Size != 2 {
				t.Errorf("the runs do not get one new node: %+v", w.ledger.Groups)
			}
		})
	}
}

func TestACronJobsNodesGoIfItsRunDoesNotCome(t *testing.T) {
	for name, edit := range map[string]func(*world, *batchv1.CronJob){
		"missed":      func(w *world, _ *batchv1.CronJob) { w.after(time.Minute + timing.AheadTimeout) },
		"suspended":   func(_ *world, c *batchv1.CronJob) { c.Spec.Suspend = new(true) },
		"rescheduled": func(_ *world, c *batchv1.CronJob) { c.Spec.Schedule = "0 3 * * *" },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.pool("general")
			w.node("general", "n1")
			w.node("general", "n2")
			cron := w.nightly()
			w.after(59 * time.Minute).plan().unneeded()
			edit(w, cron)
			w.plan().resizes().unneeded("n1", "n2")
		})
	}
}

func TestACronJobGetsNoNodeUnlessItAsksAndWillRun(t *testing.T) {
	for name, c := range map[string]struct {
		edit     func(*batchv1.CronJob)
		warnings int
	}{
		"not asked":         {func(c *batchv1.CronJob) { c.Annotations = nil }, 0},
		"a typo":            {func(c *batchv1.CronJob) { c.Annotations[api.ScaleAheadAnnotation] = "ture" }, 1},
		"suspended":         {func(c *batchv1.CronJob) { c.Spec.Suspend = new(true) }, 0},
		"no time of day":    {func(c *batchv1.CronJob) { c.Spec.Schedule = "@every 1m" }, 1},
		"another scheduler": {func(c *batchv1.CronJob) { c.Spec.JobTemplate.Spec.Template.Spec.SchedulerName = "volcano" }, 1},
		"the last one runs": {func(c *batchv1.CronJob) {
			c.Spec.ConcurrencyPolicy, c.Status.Active = batchv1.ForbidConcurrent, []corev1.ObjectReference{{Name: "earlier"}}
		}, 0},
	} {
		w := newWorld(t)
		w.pool("general")
		c.edit(w.nightly())
		if warnings := w.after(59 * time.Minute).plan().resizes().Plan.Warnings; len(warnings) != c.warnings {
			t.Errorf("%s: the warnings are %v", name, warnings)
		}
	}
}

func TestAnOrderedSetWhosePodsStartSlowlyDoesNotGetItsNodesOverAndOver(t *testing.T) {
	for took, want := range map[time.Duration][]string{time.Minute: {"general 1>4"}, 20 * time.Minute: {"general 1>2"}} {
		w := newWorld(t)
		w.pool("general")
		w.statefulSet(4)
		first := ownedBy(w.refused("db-0", "3"), "StatefulSet", "db")
		w.bind(first, w.node("general", "n1").Name)
		w.plan()
		first.Status.Conditions = append(first.Status.Conditions, corev1.PodCondition{
			Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(w.after(took).now),
		})
		ownedBy(w.refused("db-1", "3"), "StatefulSet", "db")
		w.plan().resizes(want...)
	}
}

func TestABarePodThatFitsNowhereNeedsNoVerdictUnlessItMayPreempt(t *testing.T) {
	for name, c := range map[string]struct {
		edit func(*corev1.Pod)
		want []string
	}{
		"plain":                {func(*corev1.Pod) {}, []string{"general 1>2"}},
		"that fits":            {func(p *corev1.Pod) { p.Spec = podSpec("500m") }, nil},
		"of a high priority":   {func(p *corev1.Pod) { p.Spec.Priority = new(int32(100)) }, nil},
		"of another scheduler": {func(p *corev1.Pod) { p.Spec.SchedulerName = "other" }, nil},
		"that never preempts": {func(p *corev1.Pod) {
			p.Spec.Priority, p.Spec.PreemptionPolicy = new(int32(100)), new(corev1.PreemptNever)
		}, []string{"general 1>2"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.pool("general")
			w.node("general", "n1")
			w.running("n1", "busy-0", "3")
			pod := w.untried("new-0", "3")
			pod.OwnerReferences = nil
			c.edit(pod)
			w.plan().resizes(c.want...).stuck()
		})
	}
}
