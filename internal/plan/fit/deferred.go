package fit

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
