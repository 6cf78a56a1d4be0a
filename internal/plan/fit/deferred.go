package fit

import corev1 "k8s.io/api/core/v1"

// Deferred reports whether all that keeps the pod off n is something that placing
// further pods can mend: a spread's skew, or a pod that it must be near.
func (p *Probe) Deferred(n *Node) bool {
	peers := p.shape.Peers
	if peers == nil || len(peers.Spread)+len(peers.Affinity) == 0 || n.Removed ||
		n.Free.Lacks(&p.shape.Requests) != "" || !p.nodeRules.admits(n) {
		return false
	}
	_, holder := p.clash(n, nil)
	return holder == nil && p.avoided(n, nil) == nil && p.repelled(n, nil) == nil && (p.volumes == nil || p.mountable(n, nil)) &&
		p.allocatable(n, nil)
}

// ZoneOf is equal for nodes that share every domain of the pod's spread, their hostname aside. The pod must have Peers.
func (p *Probe) ZoneOf(n *Node) (zone string) {
	for _, s := range p.shape.Peers.Spread {
		if value, labelled := n.Labels[s.Key]; labelled && s.Key != corev1.LabelHostname {
			zone += "=" + value
		}
		zone += ","
	}
	return zone
}

// ZoneHasItsShare reports whether the pod's spread keeps it off every node of n's zone.
func (p *Probe) ZoneHasItsShare(n *Node) bool {
	for i, s := range p.shape.Peers.Spread {
		if s.Key != corev1.LabelHostname && p.breaksSpread(i, n, nil) {
			return true
		}
	}
	return false
}
