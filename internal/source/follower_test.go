package source

import (
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
)

// step is an edit, and the event it must cause, if any.
type step struct {
	edit func()
	want string
}

// play edits an object step by step, and then deletes it.
func play(t *testing.T, kind *kube.Kind, obj kube.Object, steps []step, onDelete string) {
	started(t, func(r *rig) {
		for _, s := range steps {
			s.edit()
			r.change(kind, obj)
			if s.want == "" {
				r.expect(5 * time.Second)
			} else {
				r.expect(5*time.Second, "0s "+s.want+"@"+obj.GetResourceVersion())
			}
		}
		r.remove(kind, obj)
		r.expect(5*time.Second, "0s "+onDelete+"@"+obj.GetResourceVersion())
	})
}

func TestAPodIsReportedWhenItsDemandOrUsageChanges(t *testing.T) {
	p := &corev1.Pod{ObjectMeta: inShop("p")}
	p.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "web", Controller: new(true)}}
	play(t, kube.Pods, p, []step{
		{func() {}, ""},
		{func() { p.Status = pendingPod("p").Status }, "pod.pending p"},
		{func() { p.Status.Conditions[0].Message = "0/3 nodes are available" }, ""},
		{func() { p.Spec.Tolerations = []corev1.Toleration{{Key: "gpu"}} }, "pod.pending p"},
		{func() { p.Status.NominatedNodeName = "n1" }, "pod.pending p"},
		{func() { p.Spec.NodeName = "n1" }, "tick Pod:p"},
		{func() { p.Status.Phase, p.Status.PodIP = corev1.PodRunning, "10.0.0.1" }, ""},
		{func() { p.Annotations = map[string]string{"cni.example/ip": "10.0.0.1"} }, ""},
		{func() { p.Annotations["cluster-autoscaler.kubernetes.io/safe-to-evict"] = "true" }, "tick Pod:p"},
		{func() { p.Status.StartTime = &metav1.Time{} }, "tick Pod:p"},
		{func() {
			p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionFalse}}
		}, "tick Pod:p"},
		{func() { delete(p.Annotations, "cluster-autoscaler.kubernetes.io/safe-to-evict") }, "tick Pod:p"},
		{func() { p.Annotations["sluice.dev/eviction-window"] = "{cron: '@daily', duration: 1h}" }, "tick Pod:p"},
		{func() { p.Annotations["sluice.dev/eviction-window"] = "{cron: '@daily', duration: 2h}" }, "tick Pod:p"},
		{func() { p.DeletionTimestamp = &metav1.Time{} }, "tick Pod:p"},
		{func() { p.Status.Phase = corev1.PodSucceeded }, "tick Pod:p"},
		{func() { p.Labels = map[string]string{"done": "yes"} }, ""},
	}, "tick Pod:p")
}

func TestAPodThatNoWorkloadHasForetoldIsReportedOnceTheSchedulerMayTryIt(t *testing.T) {
	p := &corev1.Pod{ObjectMeta: inShop("p"), Spec: corev1.PodSpec{SchedulingGates: []corev1.PodSchedulingGate{{Name: "queue"}}}}
	play(t, kube.Pods, p, []step{
		{func() {}, ""},
		{func() { p.Spec.SchedulingGates = nil }, "pod.pending p"},
		{func() { p.Status = pendingPod("p").Status }, "pod.pending p"},
	}, "tick Pod:p")
}

func TestAPodBeingDeletedIsNotPending(t *testing.T) {
	p := pendingPod("p")
	play(t, kube.Pods, p, []step{
		{func() {}, "pod.pending p"},
		{func() { p.DeletionTimestamp = &metav1.Time{} }, "tick Pod:p"},
	}, "tick Pod:p")
}

func TestANodeIsReportedExceptForHeartbeats(t *testing.T) {
	n := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n"}}
	n.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionFalse}}
	play(t, kube.Nodes, n, []step{
		{func() {}, "node n"},
		{func() { n.Status.Conditions[0].LastHeartbeatTime = metav1.Now() }, ""},
		{func() { n.Status.Images = []corev1.ContainerImage{{SizeBytes: 1}} }, ""},
		{func() { n.Status.Conditions[0].Status = corev1.ConditionTrue }, "node n"},
		{func() { n.Status.Allocatable = corev1.ResourceList{"nvidia.com/gpu": {}} }, "node n"},
		{func() { n.Annotations = map[string]string{api.RemoveAnnotation: "true"} }, "node n"},
		{func() { n.Labels = map[string]string{"nodepool": "general"} }, "node n"},
		{func() { n.Spec.Taints = []corev1.Taint{{Key: api.DrainTaint}} }, "node n"},
	}, "node n")
}

func TestADeploymentIsReportedForItsSpecAndFailures(t *testing.T) {
	d := &appsv1.Deployment{ObjectMeta: inShop("d")}
	play(t, kube.Deployments, d, []step{
		{func() {}, "deployment.change d"},
		{func() { d.Spec.Replicas = new(int32(9)) }, "deployment.change d"},
		{func() { d.Status.Replicas = 4 }, ""},
		{func() {
			d.Status.Conditions = []appsv1.DeploymentCondition{
				{Type: appsv1.DeploymentReplicaFailure, Status: corev1.ConditionTrue},
			}
		}, "deployment.change d"},
		{func() { d.Status.Conditions = nil }, "deployment.change d"},
	}, "deployment.change d")
}

func TestAPDBIsReportedForWhatItAllows(t *testing.T) {
	b := &policyv1.PodDisruptionBudget{ObjectMeta: inShop("b")}
	play(t, kube.PDBs, b, []step{
		{func() {}, "tick PodDisruptionBudget:b"},
		{func() { b.Status.ExpectedPods = 3 }, ""},
		{func() { b.Status.DisruptionsAllowed = 1 }, "tick PodDisruptionBudget:b"},
		{func() { b.Status.CurrentHealthy, b.Status.DesiredHealthy = 2, 1 }, "tick PodDisruptionBudget:b"},
		{func() { b.Spec.Selector = &metav1.LabelSelector{} }, "tick PodDisruptionBudget:b"},
	}, "tick PodDisruptionBudget:b")
}

func TestOtherKindsAreReportedForAllButStatus(t *testing.T) {
	p := &api.Pool{ObjectMeta: metav1.ObjectMeta{Name: "p"}}
	play(t, kube.Pools, p, []step{
		{func() {}, "tick Pool:p"},
		{func() { p.Status.Target, p.Kind = 3, "Pool" }, ""},
		{func() { p.Generation++ }, "tick Pool:p"},
		{func() { p.Spec.MinNodes = 2 }, "tick Pool:p"},
	}, "tick Pool:p")
}

func TestAClusterAutoscalerIsAlsoReportedForItsPodsAndItsExemption(t *testing.T) {
	d := &appsv1.Deployment{ObjectMeta: inShop("cluster-autoscaler")}
	const want = "deployment.change cluster-autoscaler"
	play(t, kube.Deployments, d, []step{
		{func() {}, want},
		{func() { d.Status.Replicas, d.Status.UpdatedReplicas = 1, 1 }, want},
		{func() { d.Annotations = map[string]string{"example.com/note": "x"} }, ""},
		{func() { d.Annotations[api.IgnoreAnnotation] = "true" }, want},
		{func() { d.Annotations = nil }, want},
	}, want)
}

func TestWhatAPlanReadsIsReportedWithoutANewGeneration(t *testing.T) {
	annotate := func(obj kube.Object, key string) func() {
		return func() { obj.SetAnnotations(map[string]string{key: "true"}) }
	}
	namespace, group, handover := &corev1.Namespace{}, &api.PoolGroup{}, &api.Handover{}
	quota := &corev1.ResourceQuota{Spec: corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{"pods": resource.MustParse("9")}}}
	pvc := &corev1.PersistentVolumeClaim{Spec: corev1.PersistentVolumeClaimSpec{VolumeName: "v"}}
	limits, priority := &corev1.LimitRange{}, &schedulingv1.PriorityClass{}
	volume, class, csiNode := &corev1.PersistentVolume{}, &storagev1.StorageClass{}, &storagev1.CSINode{}
	for _, c := range []struct {
		obj  kube.Object
		edit func()
	}{
		{namespace, annotate(namespace, api.PauseAnnotation)},
		{group, func() { group.Spec.MaxNodes = new(int32(3)) }},
		{handover, func() { handover.Spec.Autoscalers = []api.Autoscaler{{Name: "old"}} }},
		{quota, func() { quota.Status.Used = quota.Spec.Hard }},
		{limits, func() { limits.Spec.Limits = []corev1.LimitRangeItem{{Type: corev1.LimitTypeContainer}} }},
		{priority, func() { priority.GlobalDefault = true }},
		{pvc, annotate(pvc, "pv.kubernetes.io/bind-completed")},
		{volume, func() { volume.Status.Phase = corev1.VolumeAvailable }},
		{class, annotate(class, "storageclass.kubernetes.io/is-default-class")},
		{csiNode, func() { csiNode.Spec.Drivers = []storagev1.CSINodeDriver{{Name: "d"}} }},
	} {
		kind := kube.KindOf(c.obj)
		t.Run(kind.Name, func(t *testing.T) {
			c.obj.SetName("x")
			want := "tick " + kind.Name + ":x"
			play(t, kind, c.obj, []step{{func() {}, want}, {annotate(c.obj, "example.com/note"), ""}, {c.edit, want}}, want)
		})
	}
}
