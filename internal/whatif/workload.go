package whatif

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/utils/ptr"

	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/plan/demand"
	"sluice.dev/sluice/internal/reason"
	"sluice.dev/sluice/internal/snapshot"
)

// workload is what a controller goes by when it makes and replaces pods.
type workload struct {
	objectKey
	template *corev1.PodTemplateSpec
	// earlier is the template until now, or nil if that is not known.
	earlier  *corev1.PodTemplateSpec
	replicas int
	// surge and unavailable are how many pods a rollout may run beyond the replicas, and short of them.
	surge, unavailable int
	// keepsPods says that it replaces none by itself: it is paused, or its strategy is OnDelete.
	keepsPods bool

	// The rest is a StatefulSet's.
	firstOrdinal, partition int
	claims                  []corev1.PersistentVolumeClaim
}

func (w *workload) object() string { return reason.Object(w.kind, w.namespace, w.name) }

func (w *workload) labels() labels.Set { return w.template.Labels }

// replicasOf returns the field, or nil for a kind that has none.
func replicasOf(obj kube.Object) **int32 {
	switch o := obj.(type) {
	case *appsv1.Deployment:
		return &o.Spec.Replicas
	case *appsv1.StatefulSet:
		return &o.Spec.Replicas
	case *appsv1.ReplicaSet:
		return &o.Spec.Replicas
	}
	return nil
}

// workloadOf returns nil for any other object.
func workloadOf(obj kube.Object) *workload {
	if obj == nil {
		return nil
	}
	w := &workload{objectKey: keyOf(obj)}
	if replicas := replicasOf(obj); replicas != nil {
		w.replicas = int(ptr.Deref(*replicas, 1))
	}
	switch o := obj.(type) {
	case *appsv1.Deployment:
		w.template, w.keepsPods = &o.Spec.Template, o.Spec.Paused
		w.setStrategy(o.Spec.Strategy)
	case *appsv1.StatefulSet:
		rolling := ptr.Deref(o.Spec.UpdateStrategy.RollingUpdate, appsv1.RollingUpdateStatefulSetStrategy{})
		w.template, w.claims = &o.Spec.Template, o.Spec.VolumeClaimTemplates
		w.keepsPods = o.Spec.UpdateStrategy.Type == appsv1.OnDeleteStatefulSetStrategyType
		w.unavailable = max(1, scaled(rolling.MaxUnavailable, w.replicas, false))
		w.partition = int(ptr.Deref(rolling.Partition, 0))
		w.firstOrdinal = int(ptr.Deref(o.Spec.Ordinals, appsv1.StatefulSetOrdinals{}).Start)
	case *appsv1.DaemonSet:
		w.template, w.keepsPods = &o.Spec.Template, o.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType
		w.surge = scaled(ptr.Deref(o.Spec.UpdateStrategy.RollingUpdate, appsv1.RollingUpdateDaemonSet{}).MaxSurge, 1, true)
	case *appsv1.ReplicaSet:
		w.template, w.keepsPods = &o.Spec.Template, true
	}
	// One that has a controller is that controller's business.
	if w.template == nil || w.kind == snapshot.KindReplicaSet && metav1.GetControllerOfNoCopy(obj) != nil {
		return nil
	}
	return w
}

func (w *workload) setStrategy(strategy appsv1.DeploymentStrategy) {
	if strategy.Type == appsv1.RecreateDeploymentStrategyType {
		w.unavailable = w.replicas
		return
	}
	rolling, quarter := ptr.Deref(strategy.RollingUpdate, appsv1.RollingUpdateDeployment{}), new(intstr.FromString("25%"))
	w.surge = scaled(cmp.Or(rolling.MaxSurge, quarter), w.replicas, true)
	w.unavailable = scaled(cmp.Or(rolling.MaxUnavailable, quarter), w.replicas, false)
	if w.surge+w.unavailable == 0 {
		w.unavailable = 1
	}
}

// scaled is zero for a value that is absent, or does not parse.
func scaled(value *intstr.IntOrString, total int, roundUp bool) int {
	pods, _ := intstr.GetScaledValueFromIntOrPercent(value, total, roundUp)
	return max(0, pods)
}

// revision is the pod that a workload is about to make, beside those that it has.
type revision struct {
	next *snapshot.Pod
	// refusal says why the API server would refuse it.
	refusal error
	// outdated reports whether one of its pods is of another template.
	outdated func(*snapshot.Pod) bool
}

// revisionOf prefers what admission has made of a live pod to the template.
func (w *World) revisionOf(of *workload, pods []*snapshot.Pod) revision {
	owner := snapshot.Owner{Kind: of.kind, Name: of.name}
	if of.kind == snapshot.KindDeployment {
		owner = snapshot.Owner{Kind: snapshot.KindReplicaSet, Name: of.name + "-upcoming"}
	}
	next, refusal := w.snap.Admit(w.interner, owner, of.namespace, of.template)
	declared := next.Shape
	next.Name = of.name
	w.turnDown(next)

	r := revision{next: next, refusal: refusal}
	r.outdated = func(pod *snapshot.Pod) bool { return !demand.Resembles(pod.Shape, declared) }
	var formerly *snapshot.Shape
	sameShape := true
	if of.earlier != nil {
		old, _ := w.snap.Admit(w.interner, owner, of.namespace, of.earlier)
		formerly, sameShape = old.Shape, old.Shape.ID == declared.ID
		changed := !sameShape || !within(jsonOf(of.template), jsonOf(of.earlier))
		r.outdated = func(*snapshot.Pod) bool { return changed }
	}
	if len(pods) == 0 {
		return r
	}
	live := slices.MaxFunc(pods, func(a, b *snapshot.Pod) int { return a.Created.Compare(b.Created) })
	if sameShape && demand.Resembles(live.Shape, declared) {
		next.Shape = w.interner.WithRequests(declared, live.Shape.Requests)
		return r
	}
	next.Shape = w.interner.WithSidecars(declared, withoutDropped(live.Shape, formerly, declared))
	return r
}

// turnDown makes a template's pod stand for any that waits for a node. It is judged as it will
// be in the long run: with its gate open, and past the protections of a young pod.
func (w *World) turnDown(pod *snapshot.Pod) {
	pod.Name, pod.Created = pod.Name+"-*", w.in.Now.Add(-longAgo)
	pod.Node, pod.Gated, pod.Delay, pod.Autoscaler, pod.Unschedulable = "", false, 0, false, true
}

// withoutDropped leaves out the containers that a new template no longer has, lest they pass for injected sidecars.
func withoutDropped(live, formerly, declared *snapshot.Shape) *snapshot.Shape {
	if formerly == nil {
		return live
	}
	shape := *live
	shape.Containers = slices.DeleteFunc(slices.Clone(live.Containers), func(c snapshot.Container) bool {
		named := func(other snapshot.Container) bool { return other.Name == c.Name }
		return slices.ContainsFunc(formerly.Containers, named) && !slices.ContainsFunc(declared.Containers, named)
	})
	return &shape
}

func jsonOf(template *corev1.PodTemplateSpec) json.RawMessage {
	data, err := json.Marshal(template)
	utilruntime.Must(err)
	return data
}

// within reports whether a stored value has all that a manifest states. It has more: what the API server fills in.
func within(stated, stored json.RawMessage) bool {
	if bytes.Equal(stated, stored) {
		return true
	}
	var statedItems, storedItems []json.RawMessage
	if json.Unmarshal(stated, &statedItems) == nil && json.Unmarshal(stored, &storedItems) == nil {
		return slices.EqualFunc(statedItems, storedItems, within)
	}
	var statedFields, storedFields map[string]json.RawMessage
	if json.Unmarshal(stated, &statedFields) != nil || json.Unmarshal(stored, &storedFields) != nil {
		return false
	}
	for name, value := range statedFields {
		if !within(value, storedFields[name]) {
			return false
		}
	}
	return true
}
