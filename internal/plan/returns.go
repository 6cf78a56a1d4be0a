package plan

import (
	"slices"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/snapshot"
)

// A drain expects that no pod comes back. One does if its template names the node,
// which shows beforehand, and may if it tolerates the drain's taint, which only a try shows.

// returnWindow is how long after a pod has gone its successor is given to be made and bound.
const returnWindow = 30 * time.Second

// boundByTemplate says why a pod's successor could run on no other node.
func (p *planner) boundByTemplate(pod *snapshot.Pod) *events.Reason {
	c := p.controllerOf(pod)
	if c == nil || c.NodeName != pod.Node {
		return nil
	}
	return because(events.CodePodReturns, podObject(pod),
		"the template of %s %s sets nodeName, so the pod's successor would come straight back; remove that, or annotate the pod %s=true",
		c.Kind, c.Name, snapshot.DaemonSetPodAnnotation)
}

// evictTolerantPodsFirst holds a node's other pods while it has any that may come
// back. If one does, the drain ends, and they would have been evicted for nothing.
func (p *planner) evictTolerantPodsFirst(n *node) {
	tolerant := func(pod *snapshot.Pod) bool { return pod.Holds(p.Now) && pod.Shape.ToleratesDrain() }
	if !slices.ContainsFunc(n.Pods, tolerant) && !slices.ContainsFunc(p.Ledger.Evictions, p.mayReturn) {
		return
	}
	for _, pod := range n.Pods {
		if tolerant(pod) {
			delete(p.out.Held, pod.UID) // whatever its tier in a replacement
		} else {
			p.out.Held[pod.UID] = true
		}
	}
}

// mayReturn reports whether the successor of a pod that has just gone could yet be bound to a draining node.
func (p *planner) mayReturn(permit api.EvictionPermit) bool {
	r := p.workloads().byRef[permit.Workload]
	if r.controller == nil || !r.controller.ToleratesDrain || r.missing() == 0 {
		return false
	}
	return len(r.permitted) < len(permit.Pods) || p.Now.Before(permit.Since.Add(returnWindow))
}

// noteNewestPod remembers the age of a node's pods as its evictions begin. Both
// that time and a later pod's are the API server's, so no other clock matters.
func (p *planner) noteNewestPod(v *api.NodeRemoval, n *node) {
	if !v.NewestPod.IsZero() {
		return
	}
	for _, pod := range n.Pods {
		if !pod.DaemonOrMirror && pod.Created.After(v.NewestPod.Time) {
			v.NewestPod = api.At(pod.Created)
		}
	}
}

// returned names a pod that was made, and bound to a draining node, after its evictions began.
func (p *planner) returned(v *api.NodeRemoval, n *node) *events.Reason {
	if v.NewestPod.IsZero() || n.DrainID != v.DrainID {
		return nil
	}
	for _, pod := range n.Pods {
		if !pod.DaemonOrMirror && !pod.Terminating && pod.Created.After(v.NewestPod.Time) {
			return because(events.CodePodReturns, podObject(pod),
				"pod %s came to the node during its drain: it tolerates the taint %s, or sets nodeName; narrow its tolerations, or annotate it %s=true",
				pod.Key(), api.DrainTaint, snapshot.DaemonSetPodAnnotation)
		}
	}
	return nil
}
