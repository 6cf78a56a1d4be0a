package plan

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/internal/snapshot"
)

// excluded reports whether anyone has taken the node out of the cloud's load balancers.
func (n *node) excluded() bool {
	_, labelled := n.Labels[corev1.LabelNodeExcludeBalancers]
	return labelled
}

// wantsExclusion reports whether a node should carry Sluice's label that takes it out of
// the load balancers. It gets it with the taint of its drain, and loses it with that taint.
func (p *planner) wantsExclusion(n *node) bool {
	switch {
	case !n.DrainTainted:
		return false
	case n.excluded():
		return n.OwnTaints.Excluded
	}
	return n.victim() != nil && !p.servesLocalTraffic(n)
}

// servesLocalTraffic reports whether a pod that has yet to be evicted gets its traffic
// through this node alone. The label would cut it off while it counts as Ready.
func (p *planner) servesLocalTraffic(n *node) bool {
	for _, service := range p.Survey.Services {
		if len(service.Local) == 0 {
			continue
		}
		serves := func(pod *snapshot.Pod) bool {
			return !pod.DaemonOrMirror && !pod.Terminating && service.NeedsNodeOf(pod)
		}
		if slices.ContainsFunc(n.Pods, serves) {
			return true
		}
	}
	return false
}

func (p *planner) hasLoadBalancers() bool {
	return slices.ContainsFunc(p.Survey.Services, func(s *snapshot.Service) bool { return s.LoadBalancer })
}
