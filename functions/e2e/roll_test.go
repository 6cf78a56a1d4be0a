package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/sandbox/kubelet"
)

func TestAPoolOfTwentyIsRolledAndNoWorkloadNotices(t *testing.T) {
	const size = 20
	w := newWorld(t, setup{pools: generalPool(size), env: []string{"SLUICE_GATHER=1s"}})
	old := w.nodes(general)
	lone := w.startMixedWorkloads(size)
	w.addPool(general, api.PoolSpec{
		MaxNodes: new(int32(size)), ScaleDown: api.ScaleDown{Budgets: []api.Budget{{Nodes: intstr.FromString("25%")}}},
	})
	crashing, _ := w.install()
	server, _ := w.install()
	w.awaitSettled(general, size)
	judge := w.watchDisruptions()

	w.step("a wrong name asks for nothing, and a dry run offers a surge", func(w *world) {
		if p := w.run(nil, "replace", old[0], "no-such-node"); p.State().Success() || !strings.Contains(p.Log(), "no-such-node") {
			w.t.Errorf("a wrong name gave %s: %s", p.State(), p.Log())
		}
		if said := w.run(nil, "replace", "--pool", general, "--dry-run").Output(); !strings.Contains(said, "set spec.maxSurge") {
			w.t.Errorf("the dry run says:\n%s", said)
		}
		if left := w.decodePlan(w.get(server, "/v1/plan").body).Pools[0].ToReplace; left > 0 {
			w.t.Errorf("%d nodes are to be replaced", left)
		}
	})

	w.patch(kube.Pools, general, `{"spec":{"maxSurge":5}}`)
	command, err := w.start(nil, "replace", "--pool", general, "--wait")
	w.check(err)
	left := func() []string {
		return slices.DeleteFunc(w.nodes(general), func(name string) bool { return !slices.Contains(old, name) })
	}
	w.await("drains are under way", func() bool { return len(w.group(general).Removals) > 0 })
	crashing.Kill()
	for n := len(left()); n > 1; n = len(left()) {
		w.await(fmt.Sprintf("fewer than %d old nodes are left", n), func() bool { return len(left()) < n })
	}

	// The Job cannot retry, so its node waits for it.
	w.awaitKept(server, left()[0], events.CodeJobCannotRetry, "backoffLimit")
	for pod := range w.running("report") {
		_, err := w.core.CoreV1().Pods(namespace).Patch(t.Context(), pod, types.MergePatchType,
			[]byte(`{"status":{"phase":"Succeeded"}}`), metav1.PatchOptions{}, "status")
		w.check(err)
	}
	w.check(command.wait())
	if said := command.Output(); !strings.Contains(said, "is gone (20 of 20)") || len(left()) > 0 {
		t.Errorf("%q are left, and the command said:\n%s", left(), said)
	}

	judge.wantWithin("etcd", 1)
	judge.mu.Lock()
	for _, app := range lone {
		if judge.worst[app] > 0 {
			t.Errorf("%s was without a Ready pod", app)
		}
	}
	judge.mu.Unlock()
	job, err := w.core.BatchV1().Jobs(namespace).Get(t.Context(), "report", metav1.GetOptions{})
	w.check(err)
	if job.Status.Failed > 0 {
		t.Errorf("the Job has failed: %+v", job.Status)
	}
	for _, write := range w.cloud.Writes() {
		if *write.Desired > size+5 {
			t.Errorf("the cloud received %s, which is above the surge", describe(write))
		}
	}
	for _, violation := range w.cloud.Violations() {
		t.Error(violation)
	}
	w.awaitCleanedUp()
	moves, again := judge.moves()
	t.Logf("%d pods moved, %d of them twice, in %d resize requests, onto %d nodes", moves, again, len(w.resizes()), len(w.nodes(general)))
}

// startMixedWorkloads runs a lone replica on each node, a StatefulSet under a PodDisruptionBudget, and a Job that cannot retry.
func (w *world) startMixedWorkloads(nodes int) (lone []string) {
	w.t.Helper()
	slowToStart := func(app string, replicas int32, cpu string) *appsv1.Deployment {
		d := deployment(app, replicas, podSpec(cpu))
		d.Spec.Template.Annotations = map[string]string{kubelet.StartAfterAnnotation: "500ms"}
		return d
	}
	etcd, report := slowToStart("etcd", 3, "100m"), slowToStart("report", 1, "100m")
	// A PodDisruptionBudget knows an evicted pod by its name. If its controller first
	// sees the successor of that name, it stays closed for two minutes.
	etcd.Spec.Template.Annotations[kubelet.StopAfterAnnotation] = "3s"
	report.Spec.Template.Spec.RestartPolicy = corev1.RestartPolicyNever
	objects := []kube.Object{
		&appsv1.StatefulSet{ObjectMeta: etcd.ObjectMeta, Spec: appsv1.StatefulSetSpec{
			Replicas: etcd.Spec.Replicas, Selector: etcd.Spec.Selector, Template: etcd.Spec.Template,
		}},
		&batchv1.Job{ObjectMeta: report.ObjectMeta, Spec: batchv1.JobSpec{BackoffLimit: new(int32(0)), Template: report.Spec.Template}},
	}
	replicas := map[string]int{"etcd": 3, "report": 1}
	for i := range nodes {
		app := fmt.Sprint("app", i)
		lone, replicas[app] = append(lone, app), 1
		objects = append(objects, slowToStart(app, 1, "2"))
	}
	for _, obj := range objects {
		w.check(w.custom.Create(w.t.Context(), kube.KindOf(obj), obj, obj))
	}
	for app, want := range replicas {
		w.await("all pods of "+app+" run", func() bool { return len(w.running(app)) == want })
	}
	w.addDisruptionBudget("etcd", 1)
	return lone
}
