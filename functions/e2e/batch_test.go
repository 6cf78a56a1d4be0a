package e2e

import (
	"fmt"
	"testing"
	"testing/fstest"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/extension"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

// installKinds gives the cluster CRDs of these names that take any content. The real ones are not ours to ship.
func (w *world) installKinds(kinds ...*kube.Kind) {
	w.t.Helper()
	files := fstest.MapFS{}
	for _, k := range kinds {
		files[k.Resource+".yaml"] = &fstest.MapFile{Data: fmt.Appendf(nil, `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[1]s.%[2]s}
spec:
  group: %[2]s
  scope: Namespaced
  names: {plural: %[1]s, kind: %[3]s}
  versions:
    - name: %[4]s
      served: true
      storage: true
      subresources: {status: {}}
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
`, k.Resource, k.GroupVersion.Group, k.Name, k.GroupVersion.Version)}
	}
	w.check(w.plane.InstallCRDs(w.t.Context(), files))
}

func (w *world) createObject(obj kube.Object) {
	w.t.Helper()
	obj.SetNamespace(namespace)
	w.check(w.custom.Create(w.t.Context(), kube.KindOf(obj), obj, obj))
}

// tellOf sends the event that the source will once it has found the object's kind, which can take a minute.
func (w *world) tellOf(server *process, obj kube.Object) {
	w.t.Helper()
	data := fmt.Appendf(nil, `{"changed":[{"kind":%q,"namespace":%q,"name":%q}]}`, kube.KindOf(obj).Key(), namespace, obj.GetName())
	w.deliver(server, binaryEvent(events.TypeTick, data))
}

// awaitGrowth is awaitSettled for a cluster in which timers still run.
func (w *world) awaitGrowth(pool string, size int) {
	w.t.Helper()
	w.await(fmt.Sprintf("pool %s has %d nodes", pool, size), func() bool {
		status := w.pool(pool).Status
		return int(status.ReadyNodes) == size && status.Operation == ""
	})
}

// wholeNodeIn is a pod that fills a node of one pool.
func wholeNodeIn(pool string) corev1.PodTemplateSpec {
	spec := podSpec(wholeNode)
	spec.NodeSelector = map[string]string{"nodepool": pool}
	return corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": pool}}, Spec: spec}
}

func jobIn(pool string, pods int32) batchv1.JobSpec {
	spec := batchv1.JobSpec{Parallelism: &pods, Template: wholeNodeIn(pool)}
	spec.Template.Spec.RestartPolicy = corev1.RestartPolicyNever
	return spec
}

func TestEachKindOfWorkloadGetsItsNodesInOneResize(t *testing.T) {
	names := []string{"db", "job", "cron", "other", "gang", "request", "buffer", "devices"}
	// These also give it a control plane of its own, for the CRDs.
	s := setup{together: true, controllerFlags: []string{"--controllers=resourceclaim-controller"}}
	for _, name := range names {
		s.pools = append(s.pools, ovhsim.PoolSpec{Name: name})
	}
	w := newWorld(t, s)
	for _, name := range names {
		w.addPool(name, api.PoolSpec{MaxNodes: new(int32(3)), ScaleDown: api.ScaleDown{After: "1h"}})
	}
	server, _ := w.install()
	var resizes []string
	grows := func(w *world, pool string, to int) {
		w.t.Helper()
		w.awaitGrowth(pool, to)
		resizes = append(resizes, resize(pool, 0, to))
		w.wantResizes(resizes...)
	}

	w.step("a StatefulSet that makes one pod at a time", func(w *world) {
		template := wholeNodeIn("db")
		w.createObject(&appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Name: "db"}, Spec: appsv1.StatefulSetSpec{
			Replicas: new(int32(3)), Selector: &metav1.LabelSelector{MatchLabels: template.Labels}, Template: template,
		}})
		w.await("all of its pods run", func() bool { return len(w.running("db")) == 3 })
		grows(w, "db", 3)
	})
	w.step("a Job, once it is no longer suspended", func(w *world) {
		job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: "job"}, Spec: jobIn("job", 3)}
		job.Spec.Suspend, job.Spec.Completions = new(true), new(int32(2))
		w.createObject(job)
		w.tellOf(server, job)
		w.wantResizes(resizes...)
		w.check(w.custom.Patch(w.t.Context(), kube.Jobs, namespace, "job", []byte(`{"spec":{"suspend":false}}`), job))
		grows(w, "job", 2)
	})
	w.step("a pod that another scheduler has turned down", func(w *world) {
		spec := wholeNodeIn("other").Spec
		spec.SchedulerName = "other"
		w.addPod("other", spec)
		verdict := []byte(`{"status":{"conditions":[{"type":"PodScheduled","status":"False","reason":"Unschedulable"}]}}`)
		_, err := w.core.CoreV1().Pods(namespace).Patch(w.t.Context(), "other", types.MergePatchType, verdict, metav1.PatchOptions{}, "status")
		w.check(err)
		grows(w, "other", 1)
		w.deletePod("other")
	})

	// Sluice has started without these.
	w.installKinds(kube.KindOf(&extension.PluginsPodGroup{}), kube.ProvisioningRequests, kube.CapacityBuffers)

	w.step("a gang, once all of it can have nodes", func(w *world) {
		gangGetsAllOrNone(w, server, resizes)
		grows(w, "gang", 4)
	})
	w.step("a ProvisioningRequest, which is met when its nodes are usable", func(w *world) {
		w.createObject(&corev1.PodTemplate{ObjectMeta: metav1.ObjectMeta{Name: "request"}, Template: wholeNodeIn("request")})
		request := &extension.ProvisioningRequest{ObjectMeta: metav1.ObjectMeta{Name: "request"}, Spec: extension.RequestSpec{
			Class: extension.ClassAtomicScaleUp, PodSets: []extension.PodSet{{PodTemplateRef: extension.LocalRef{Name: "request"}, Count: 3}},
		}}
		w.createObject(request)
		w.tellOf(server, request)
		w.await("the request is met", func() bool {
			w.check(w.custom.Get(w.t.Context(), kube.ProvisioningRequests, namespace, "request", request))
			return meta.IsStatusConditionTrue(request.Status.Conditions, extension.RequestProvisioned)
		})
		if nodes := w.nodes("request"); len(nodes) != 3 {
			w.t.Errorf("it is met with the nodes %q", nodes)
		}
		grows(w, "request", 3)
	})
	w.step("a CapacityBuffer", func(w *world) {
		w.addBuffer(server, "buffer", 2)
		grows(w, "buffer", 2)
	})
	w.step("a CronJob, minutes before its run", func(w *world) {
		run := time.Now().UTC().Add(6 * time.Minute)
		cron := &batchv1.CronJob{
			ObjectMeta: metav1.ObjectMeta{Name: "cron", Annotations: map[string]string{api.ScaleAheadAnnotation: "true"}},
			Spec: batchv1.CronJobSpec{
				Schedule: fmt.Sprintf("%d %d * * *", run.Minute(), run.Hour()), TimeZone: new("UTC"),
				JobTemplate: batchv1.JobTemplateSpec{Spec: jobIn("cron", 2)},
			},
		}
		w.createObject(cron)
		grows(w, "cron", 2)
	})
	w.step("pods with resource claims", func(w *world) { claimsGetANodeFromZero(w, server, resizes) })
}

// addBuffer asks for whole nodes of a pool, and returns once its status says that they are kept.
func (w *world) addBuffer(server *process, pool string, nodes int32) {
	w.t.Helper()
	w.createObject(&corev1.PodTemplate{ObjectMeta: metav1.ObjectMeta{Name: "buffer"}, Template: wholeNodeIn(pool)})
	buffer := &extension.CapacityBuffer{ObjectMeta: metav1.ObjectMeta{Name: "buffer"}, Spec: extension.BufferSpec{
		PodTemplateRef: &extension.LocalRef{Name: "buffer"}, Replicas: &nodes,
	}}
	w.createObject(buffer)
	w.tellOf(server, buffer)
	w.await("the buffer is kept", func() bool {
		w.check(w.custom.Get(w.t.Context(), kube.CapacityBuffers, namespace, "buffer", buffer))
		return meta.IsStatusConditionTrue(buffer.Status.Conditions, extension.BufferProvisioning)
	})
}

// gangGetsAllOrNone has four pods wait for a pool of at most three, and then raises that.
func gangGetsAllOrNone(w *world, server *process, resizes []string) {
	group := &extension.PluginsPodGroup{ObjectMeta: metav1.ObjectMeta{Name: "gang"}, Spec: extension.PodGroupSpec{MinMember: 4}}
	w.createObject(group)
	w.tellOf(server, group)
	for i := range 4 {
		labels := map[string]string{"scheduling.x-k8s.io/pod-group": "gang"}
		w.createObject(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("gang-", i), Labels: labels}, Spec: wholeNodeIn("gang").Spec})
	}
	w.tickUntil(server, "the gang is stuck", func() bool {
		stuck := w.decodePlan(w.get(server, "/v1/plan").body).Stuck
		return len(stuck) == 4 && stuck[0].Reasons[0].Code == events.CodeAllOrNone
	})
	w.wantResizes(resizes...)
	w.patch(kube.Pools, "gang", `{"spec":{"maxNodes":4}}`)
}
