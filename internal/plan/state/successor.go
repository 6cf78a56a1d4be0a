package state

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"

	"sluice.dev/sluice/internal/plan/cost"
	"sluice.dev/sluice/internal/snapshot"
)

// successorKey is all that the size of a pod's successor depends on.
type successorKey struct {
	shape *snapshot.Shape
	// controller is nil unless its template may differ from the pod.
	controller *snapshot.Controller
}

// Successors returns the pods that will need another node once these nodes are drained, largest first.
// Each has the name of the pod that it succeeds, and is that pod unless its size or its volumes would differ.
func (v *View) Successors(nodes ...*Node) []*snapshot.Pod {
	var pods []*snapshot.Pod
	for _, n := range nodes {
		pods = slices.Grow(pods, n.Workloads)
		for _, pod := range n.Pods {
			// Other controllers replace a pod as soon as it starts to terminate.
			replaced := pod.Terminating && (pod.Owner.Kind != snapshot.KindStatefulSet || !pod.Holds(v.Now))
			replaced = replaced || v.hasSurgePod(pod, n)
			if !pod.DaemonOrMirror && !replaced && !pod.Shape.Expendable() && !v.Abandoned(pod, n) {
				pods = append(pods, v.successorOf(pod))
			}
		}
	}
	slices.SortStableFunc(pods, func(a, b *snapshot.Pod) int {
		return cmp.Compare(cost.Size(&b.Shape.Requests), cost.Size(&a.Shape.Requests))
	})
	return pods
}

// ControllerOf returns the controller whose template makes a pod's successor, or nil.
func (v *View) ControllerOf(pod *snapshot.Pod) *snapshot.Controller {
	if controller := v.Survey.ControllerOf(pod); controller != nil {
		return controller
	}
	if w := v.WorkloadOf(pod); w != nil {
		return w.Controller // files have the Deployment, and seldom its ReplicaSet
	}
	return nil
}

func (v *View) successorOf(pod *snapshot.Pod) *snapshot.Pod {
	shape := v.successorShape(pod)
	renewsVolumes := pod.Mounts != nil && len(pod.Mounts.Renewed) > 0
	if shape == pod.Shape && !renewsVolumes {
		return pod
	}
	next := *pod
	next.Shape = shape
	if renewsVolumes {
		next.Mounts = &snapshot.Mounts{PVCs: pod.Mounts.PVCs, Templates: pod.Mounts.Renewed}
	}
	return &next
}

// successorShape goes by the template for a pod that was resized in place, or is of an
// older revision. Any other is as admission made it, and so will its successor be.
func (v *View) successorShape(pod *snapshot.Pod) *snapshot.Shape {
	key := successorKey{shape: pod.Shape}
	if pod.Edited || pod.Owner.Kind == snapshot.KindStatefulSet {
		controller := v.ControllerOf(pod)
		if controller != nil && controller.Sizing != nil && (pod.Edited || outdated(pod, controller)) {
			key.controller = controller
		}
	}
	if key.controller == nil && pod.Shape.Assumed.CPU == 0 && pod.Shape.Assumed.Memory == 0 {
		return pod.Shape
	}
	if shape := v.successorShapes[key]; shape != nil {
		return shape
	}
	requests := pod.Shape.Requests.Plus(&pod.Shape.Assumed, 1)
	shape := pod.Shape
	if key.controller != nil {
		// A template that a LimitRange refuses still has a size.
		template, _ := v.Survey.Admit(&v.Interner, pod.Owner, pod.Namespace, key.controller.Sizing)
		requests = requests.AtLeast(&v.Interner.WithSidecars(template.Shape, pod.Shape).Requests)
		shape = v.Interner.WithClaims(shape, template.Shape.Claims)
	}
	v.successorShapes[key] = v.Interner.WithRequests(shape, requests)
	return v.successorShapes[key]
}

func outdated(pod *snapshot.Pod, controller *snapshot.Controller) bool {
	return controller.Revision != "" && controller.Revision != pod.Labels.Set[appsv1.ControllerRevisionHashLabelKey]
}
