package draining

import (
	"slices"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/reason"
	"sluice.dev/sluice/internal/snapshot"
)

// A drain expects that no pod comes back. One may if it tolerates the drain's taint, which only a try shows.

// returnWindow is how long after a pod has gone its successor is given to be made and bound.
const returnWindow = 30 * time.Second

// evictTolerantPodsFirst holds a node's other pods while it has any that may come
// back. If one does, the drain ends, and they would have been evicted for nothing.
func evictTolerantPodsFirst(c *state.Cluster, n *state.Node) {
	tolerant := func(pod *snapshot.Pod) bool { return pod.Holds(c.Now) && pod.Shape.ToleratesDrain() }
	mayReturn := func(permit api.EvictionPermit) bool { return successorMayReturn(&c.View, permit) }
	if !slices.ContainsFunc(n.Pods, tolerant) && !slices.ContainsFunc(c.Ledger.Evictions, mayReturn) {
		return
	}
	for _, pod := range n.Pods {
		if tolerant(pod) {
			c.ReleasePod(pod) // whatever its tier in a replacement
		} else {
			c.HoldPod(pod)
		}
	}
}

// successorMayReturn reports whether that of a pod which has just gone could yet be bound to a draining node.
func successorMayReturn(v *state.View, permit api.EvictionPermit) bool {
	w := v.PermitHolder(permit)
	if w.Controller == nil || !w.Controller.ToleratesDrain || w.Missing() == 0 {
		return false
	}
	return len(w.Permitted) < len(permit.Pods) || v.Now.Before(permit.Since.Add(returnWindow))
}

// newestPod is when the youngest pod to be evicted was created. Both that time
// and a later pod's are the API server's, so no other clock matters.
func newestPod(n *state.Node) (created time.Time) {
	for _, pod := range n.Pods {
		if !pod.DaemonOrMirror {
			created = state.Latest(created, pod.Created)
		}
	}
	return created
}

// podReturned names a pod that was made, and bound to a draining node, after its evictions began.
func podReturned(r *api.NodeRemoval, n *state.Node) *state.Block {
	if r.NewestPod.IsZero() || n.DrainID != r.DrainID {
		return nil
	}
	for _, pod := range n.Pods {
		isNew := pod.Created.After(r.NewestPod.Time) || pod.RestartedFor == r.DrainID
		if !pod.DaemonOrMirror && !pod.Terminating && isNew {
			return state.Blockf(events.CodePodReturns, reason.Pod(pod),
				"pod %s came to the node during its drain: it tolerates the taint %s, or sets nodeName; "+
					"narrow its tolerations, or annotate it %s=true", pod.Key(), api.DrainTaint, snapshot.DaemonSetPodAnnotation)
		}
	}
	return nil
}
