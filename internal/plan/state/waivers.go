package state

import (
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/internal/snapshot"
)

// Waives reports whether one of the node's pods is safe to evict: by its annotation, by the
// safeToEvict of the node's Pool or PoolGroups, or for being expendable. A pod's own protections hold all the same.
func (n *Node) Waives(pod *snapshot.Pod) bool {
	return pod.SafeToEvict || pod.Shape.Expendable() || n.Pool != nil && n.Pool.Waivers.Cover(pod) ||
		slices.ContainsFunc(n.Groups, func(g *Group) bool { return g.Waivers.Cover(pod) })
}

// WaivedPods returns such pods on the nodes that are being drained.
func (v *View) WaivedPods() map[types.UID]bool {
	waived := map[types.UID]bool{}
	for _, n := range v.Nodes {
		if !n.Leaving() {
			continue
		}
		for _, pod := range n.Pods {
			if n.Waives(pod) {
				waived[pod.UID] = true
			}
		}
	}
	return waived
}
