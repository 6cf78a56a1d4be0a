package demand

import (
	"cmp"
	"math"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/extension"
	"sluice.dev/sluice/internal/plan/cost"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/reason"
	"sluice.dev/sluice/internal/snapshot"
)

// maxBuffered bounds the pods of all CapacityBuffers. They are placed again for each node that might go.
const maxBuffered = 5000

// ListBuffers works out the pods that CapacityBuffers keep capacity for.
func ListBuffers(c *state.Cluster) {
	var buffers []*state.Buffer
	namespaces := map[string]bool{}
	for _, b := range c.Survey.Buffers {
		if b.DeletionTimestamp == nil && cmp.Or(b.Spec.Strategy, extension.ActiveCapacity) == extension.ActiveCapacity {
			buffers = append(buffers, &state.Buffer{CapacityBuffer: b, Object: reason.Object("capacitybuffer", b.Namespace, b.Name)})
			namespaces[b.Namespace] = true
		}
	}
	if len(buffers) == 0 {
		return
	}
	pods := c.PodsIn(func(namespace string) bool { return namespaces[namespace] })
	quotas := state.NewQuotaBook(c.Survey.Quotas, pods)
	left := maxBuffered
	for _, b := range buffers {
		var scalable *snapshot.Controller
		b.Pod, scalable, b.Refusal = bufferPod(&c.View, b, pods[b.Namespace])
		if b.Refusal != nil {
			continue
		}
		wanted, stated := bufferSize(&b.Spec, b.Pod, scalable)
		if !stated {
			b.Refusal = state.Blockf(events.CodeInvalidValue, b.Object, "it needs replicas, a percentage, or limits on what its pod requests")
			continue
		}
		if wanted > left {
			c.ReportCutShort(reason.For(events.CodeSearchLimit, "", "CapacityBuffers keep capacity for at most %d pods", maxBuffered))
		}
		b.Count, b.Quota = quotas.Admit(b.Pod, min(wanted, left))
		left -= b.Count
	}
	// Small pods would break up the capacity that large ones need.
	slices.SortStableFunc(buffers, func(a, b *state.Buffer) int { return cmp.Compare(podSizeOf(b), podSizeOf(a)) })
	c.KeepBuffers(buffers)
}

func podSizeOf(b *state.Buffer) float64 {
	if b.Pod == nil {
		return 0
	}
	return cost.PodSize(b.Pod.Shape)
}

// scalableGroups are the API groups of the kinds that a buffer can follow.
var scalableGroups = map[string]string{
	snapshot.KindDeployment: appsv1.GroupName, snapshot.KindReplicaSet: appsv1.GroupName, snapshot.KindStatefulSet: appsv1.GroupName,
	snapshot.KindJob: batchv1.GroupName, snapshot.KindReplicationController: corev1.GroupName,
}

// bufferPod returns a buffer's pod, and the workload that it follows, if any.
func bufferPod(v *state.View, b *state.Buffer, pods []*snapshot.Pod) (*snapshot.Pod, *snapshot.Controller, *state.Block) {
	ref := b.Spec.ScalableRef
	if (ref == nil) == (b.Spec.PodTemplateRef == nil) {
		return nil, nil, state.Blockf(events.CodeInvalidValue, b.Object, "it needs either podTemplateRef or scalableRef")
	}
	if ref == nil {
		pod, refusal := podFromTemplate(v, b.Namespace, b.Spec.PodTemplateRef.Name, b.Name)
		return pod, nil, refusal
	}
	if group, known := scalableGroups[ref.Kind]; !known || ref.APIGroup != "" && ref.APIGroup != group {
		return nil, nil, state.Blockf(events.CodeUnsupported, b.Object, "Sluice cannot follow a %.60s of %.60q; use podTemplateRef",
			ref.Kind, ref.APIGroup)
	}
	scalable := v.Survey.Controller(ref.Kind, b.Namespace, ref.Name)
	if scalable == nil {
		return nil, nil, state.Blockf(events.CodeCreationRefused, b.Object, "%s %s does not exist", ref.Kind, ref.Name)
	}
	like := exampleOf(v, scalable, pods)
	if like == nil {
		return nil, nil, state.Blockf(events.CodeCreationRefused, b.Object, "%s %s has no pod to copy", ref.Kind, ref.Name)
	}
	pod := standIn(like, b.Name)
	pod.Mounts = nil // a further replica has volumes of its own
	return pod, scalable, nil
}

// exampleOf returns a workload's newest pod, or else one from its template, or nil.
func exampleOf(v *state.View, scalable *snapshot.Controller, pods []*snapshot.Pod) (newest *snapshot.Pod) {
	for _, pod := range pods {
		if w := v.WorkloadOf(pod); w != nil && w.Controller == scalable || v.Survey.ControllerOf(pod) == scalable {
			newest = newer(newest, pod)
		}
	}
	var template *corev1.PodTemplateSpec
	if scalable.Creating != nil {
		template = scalable.Creating.Template
	}
	if i := slices.IndexFunc(v.Survey.Deployments, func(d *snapshot.Deployment) bool { return d.Controller == scalable }); i >= 0 {
		template = v.Survey.Deployments[i].Template
	}
	if newest != nil || template == nil {
		return newest
	}
	pod, _ := v.Survey.Admit(&v.Interner, ownerKeyOf(scalable).Owner, scalable.Namespace, template) // one that is refused still has a size
	return pod
}

// bufferSize takes the smallest of the amounts that are stated, and rounds down, as the Cluster Autoscaler does.
func bufferSize(spec *extension.BufferSpec, pod *snapshot.Pod, scalable *snapshot.Controller) (size int, stated bool) {
	amount := int64(math.MaxInt64)
	if spec.Replicas != nil {
		amount = int64(*spec.Replicas)
	}
	if spec.Percentage != nil && scalable != nil {
		amount = min(amount, int64(cmp.Or(scalable.Replicas, scalable.Parallelism))*int64(*spec.Percentage)/100)
	}
	limits := snapshot.ResourcesOf(spec.Limits)
	for name := range spec.Limits {
		if each := pod.Shape.Requests.Get(name); each > 0 {
			amount = min(amount, limits.Get(name)/each)
		}
	}
	return int(min(max(amount, 0), math.MaxInt32)), amount != math.MaxInt64
}
