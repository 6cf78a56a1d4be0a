package plan

import (
	appsv1 "k8s.io/api/apps/v1"

	"sluice.dev/sluice/internal/snapshot"
)

// successorKey is all that the size of a pod's successor depends on.
type successorKey struct {
	shape *snapshot.Shape
	// controller is nil unless its template may differ from the pod.
	controller *snapshot.Controller
}

// controllerOf returns the controller whose template makes a pod's successor, or nil.
func (p *planner) controllerOf(pod *snapshot.Pod) *snapshot.Controller {
	if c := p.Survey.ControllerOf(pod); c != nil {
		return c
	}
	if r := p.replicasOf(pod); r != nil {
		return r.controller // files have the Deployment, and seldom its ReplicaSet
	}
	return nil
}

// successorOf returns the pod that needs a place once this one is evicted. It has the
// pod's name, and is the pod itself unless its size or its volumes would differ.
func (p *planner) successorOf(pod *snapshot.Pod) *snapshot.Pod {
	shape := p.successorShape(pod)
	renewed := pod.Mounts != nil && len(pod.Mounts.Renewed) > 0
	if shape == pod.Shape && !renewed {
		return pod
	}
	next := *pod
	next.Shape = shape
	if renewed {
		next.Mounts = &snapshot.Mounts{PVCs: pod.Mounts.PVCs, Templates: pod.Mounts.Renewed}
	}
	return &next
}

// successorShape goes by the template for a pod that was resized in place, or is of an
// older revision. Any other is as admission made it, and so will its successor be.
func (p *planner) successorShape(pod *snapshot.Pod) *snapshot.Shape {
	key := successorKey{shape: pod.Shape}
	if pod.Edited || pod.Owner.Kind == snapshot.KindStatefulSet {
		c := p.controllerOf(pod)
		if c != nil && c.Sizing != nil && (pod.Edited || outdated(pod, c)) {
			key.controller = c
		}
	}
	if key.controller == nil && pod.Shape.Assumed.CPU == 0 && pod.Shape.Assumed.Memory == 0 {
		return pod.Shape
	}
	if shape := p.successorShapes[key]; shape != nil {
		return shape
	}
	requests := pod.Shape.Requests.Plus(&pod.Shape.Assumed, 1)
	if key.controller != nil {
		// A template that a LimitRange refuses still has a size.
		template, _ := p.Survey.Admit(&p.interner, pod.Owner, pod.Namespace, key.controller.Sizing)
		requests = requests.AtLeast(&p.interner.WithSidecars(template.Shape, pod.Shape).Requests)
	}
	p.successorShapes[key] = p.interner.WithRequests(pod.Shape, requests)
	return p.successorShapes[key]
}

func outdated(pod *snapshot.Pod, c *snapshot.Controller) bool {
	return c.Revision != "" && c.Revision != pod.Labels.Set[appsv1.ControllerRevisionHashLabelKey]
}
