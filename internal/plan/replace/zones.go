package replace

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/snapshot"
)

// area is where a replacement may put the pods of its nodes.
type area struct {
	pools []*state.Pool
	// zones is nil for all of them.
	zones []string
}

func (a area) has(n *snapshot.Node) bool {
	return a.zones == nil || slices.Contains(a.zones, n.Labels[corev1.LabelTopologyZone])
}

// areasFor returns those to try, in order. The cheapest capacity may be in the zone of a pod's other replicas,
// which a drain would refuse. So nodes with pods that prefer several zones get a second try within their own.
func (s *search) areasFor(nodes []*state.Node) []area {
	spread := slices.ContainsFunc(nodes, func(n *state.Node) bool { return slices.ContainsFunc(n.Pods, s.Fit.SpreadSoftly) })
	if !spread {
		return []area{{pools: s.growable}}
	}
	// Nothing says in which zone the next node of the others will be.
	anywhere := area{pools: slices.DeleteFunc(slices.Clone(s.growable), (*state.Pool).SpansZones)}
	var own area
	for _, n := range nodes {
		own.zones = append(own.zones, n.Labels[corev1.LabelTopologyZone])
	}
	for _, p := range anywhere.pools {
		if p.Template != nil && own.has(p.Template) {
			own.pools = append(own.pools, p)
		}
	}
	return []area{anywhere, own}
}
