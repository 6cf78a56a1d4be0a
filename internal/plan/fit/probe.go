package fit

import (
	"cmp"
	"slices"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/reason"
	"sluice.dev/sluice/internal/snapshot"
)

// Probe tests one pod, or any of its class, against the nodes of a cluster as
// they are at the time of each call.
type Probe struct {
	cluster   *Cluster
	pod       *snapshot.Pod
	shape     *snapshot.Shape
	nodeRules *nodeRules
	// volumes is nil for a pod without PVCs, and claims for one without resource claims.
	volumes *volumes
	claims  *claims
	// own is nil until the pod's own terms are first needed.
	own *ownTerms
	// repellers are the terms that keep the pod away, as of that version of the index.
	repellers []*repeller
	version   int
}

// Probe prepares to test a pod. It is cheap: the counting waits for a node that has capacity.
func (c *Cluster) Probe(pod *snapshot.Pod) *Probe {
	c.learn(pod.Shape.Peers)
	return &Probe{
		cluster: c, pod: pod, shape: pod.Shape, nodeRules: c.nodeRulesOf(pod.Shape), volumes: c.volumesOf(pod), claims: c.claimsOf(pod),
	}
}

// Class is equal for pods that are interchangeable in this cluster.
type Class struct {
	shape               snapshot.ID
	selections, volumes string
	claims              claimsClass
	// terminating pods do not count towards a spread.
	terminating bool
}

// ClassOf returns the class of a pod. Labels matter only as far as a selector
// tells them apart: one in the snapshot's pods and templates, or in a pod that
// the cluster has been shown since.
func (c *Cluster) ClassOf(pod *snapshot.Pod) Class {
	c.learn(pod.Shape.Peers)
	class := Class{shape: pod.Shape.ID, selections: c.profileOf(pod).signature, claims: c.claimsOf(pod).class()}
	class.terminating = pod.Terminating && class.selections != ""
	if pod.Mounts != nil {
		class.volumes = signatureOf(pod)
	}
	return class
}

// Plain reports whether the pod fits on exactly those nodes that suit it and have
// its requests free, wherever other pods go.
func (p *Probe) Plain() bool {
	return p.shape.Unsupported == "" && len(p.shape.Ports) == 0 && p.shape.Peers == nil && p.claims == nil &&
		len(p.repelledBy()) == 0 && (p.volumes == nil || p.volumes.plain())
}

// Blocked returns the reason that the pod fits on no node, whatever is added, or nil.
func (p *Probe) Blocked() *api.Reason {
	if p.shape.Unsupported != "" {
		return reason.New(events.CodeUnsupported, "Sluice does not model %s", p.shape.Unsupported)
	}
	return cmp.Or(p.blockedByVolumes(), p.blockedByClaims())
}

func (p *Probe) blockedByVolumes() *api.Reason {
	switch {
	case p.volumes == nil:
		return nil
	case p.volumes.fault != "":
		return reason.New(events.CodeVolume, "%s", p.volumes.fault)
	}
	if pvc, user := p.contested(nil); user != nil {
		return reason.New(events.CodeVolume, "claim %s is ReadWriteOncePod and pod %s uses it", pvc.Name, user.Key())
	}
	return nil
}

// Suits reports whether n is of a kind that the pod accepts, capacity and neighbours aside.
func (p *Probe) Suits(n *snapshot.Node) bool { return p.SuitsDevicesAside(n) && p.equipped(n) }

// SuitsDevicesAside is Suits for a pod whose resource claims are taken to be met.
func (p *Probe) SuitsDevicesAside(n *snapshot.Node) bool {
	h := p.nodeRules
	return h.untolerated(n) == nil && !h.cordoned(n) && h.selects(n) && (p.volumes == nil || p.unreachable(n) == nil)
}

// Fits reports whether the pod can be placed on n.
func (p *Probe) Fits(n *Node) bool {
	return !n.Removed && n.Free.Lacks(&p.shape.Requests) == "" && p.nodeRules.admits(n) && p.allowed(n, nil)
}

// FitsByPreempting reports whether the pod may preempt, and would fit on n without
// those of the pods it came with whose priority is under both below and the pod's own.
func (p *Probe) FitsByPreempting(n *Node, below int32) bool {
	if p.shape.NeverPreempts || n.Removed {
		return false
	}
	below = min(below, p.shape.Priority)
	if n.PodSummary().LowestPriority >= below {
		return p.Fits(n)
	}
	return p.fitsWithout(&preemptible{node: n, preempted: true, leaves: func(pod *snapshot.Pod) bool { return pod.Shape.Priority < below }})
}

// FitsWithout reports whether the pod would fit on n once some of the pods it came with were gone.
func (p *Probe) FitsWithout(n *Node, leaves func(*snapshot.Pod) bool) bool {
	return p.fitsWithout(&preemptible{node: n, leaves: leaves})
}

func (p *Probe) fitsWithout(gone *preemptible) bool {
	n := gone.node
	if n.Removed || !p.nodeRules.admits(n) {
		return false
	}
	free := n.Free
	for _, pod := range n.Pods {
		if gone.include(pod) {
			free = free.Plus(&pod.Shape.Requests, 1)
		}
	}
	return free.Lacks(&p.shape.Requests) == "" && p.allowed(n, gone)
}

// preemptible are the pods that a node came with and that are taken for gone. Nil is none.
type preemptible struct {
	node   *Node
	leaves func(*snapshot.Pod) bool
	// preempted says that they would not end by themselves.
	preempted bool
}

// include is for a pod that the node came with.
func (v *preemptible) include(pod *snapshot.Pod) bool { return v != nil && v.leaves(pod) }

func (v *preemptible) count(matters func(*snapshot.Pod) bool) (n int32) {
	if v == nil {
		return 0
	}
	for _, pod := range v.node.Pods {
		if v.include(pod) && matters(pod) {
			n++
		}
	}
	return n
}

// allowed runs the filters other than resources, selectors and taints.
func (p *Probe) allowed(n *Node, gone *preemptible) bool {
	if p.shape.Unsupported != "" {
		return false
	}
	if _, holder := p.clash(n, gone); holder != nil {
		return false
	}
	if p.shape.Peers != nil && (p.avoided(n, gone) != nil || p.skewed(n, gone) != nil || p.lonely(n, gone) != nil) {
		return false
	}
	return p.repelled(n, gone) == nil && (p.volumes == nil || p.mountable(n, gone)) && p.allocatable(n, gone)
}

// Why returns the reason that the pod does not fit on n, or nil if it does.
func (p *Probe) Why(n *Node) *api.Reason {
	if why := p.Blocked(); why != nil {
		return why
	}
	h := p.nodeRules
	if !h.selects(n.Node) {
		return reason.New(events.CodeNodeSelector, "%s", h.mismatch(n.Node))
	}
	taint := h.untolerated(n.Node)
	if taint == nil && h.cordoned(n.Node) {
		taint = &cordon
	}
	if taint != nil {
		return reason.New(events.CodeTaint, "the pod does not tolerate the taint %s", taint.ToString())
	}
	if why := p.whyVolumes(n); why != nil {
		return why
	}
	if name := n.Free.Lacks(&p.shape.Requests); name != "" {
		asked, free := snapshot.Quantity(name, p.shape.Requests.Get(name)), snapshot.Quantity(name, max(0, n.Free.Get(name)))
		return reason.New(events.CodeInsufficientResources, "the pod requests %s of %s, and the node has %s free",
			&asked, name, &free)
	}
	if port, holder := p.clash(n, nil); holder != nil {
		return reason.New(events.CodeHostPort, "host port %s is taken by pod %s", port, holder.Key())
	}
	if why := p.whyPeers(n); why != nil {
		return why
	}
	return p.whyClaims(n)
}

// clash returns a host port that the pod needs, and the pod on n that holds it.
func (p *Probe) clash(n *Node, gone *preemptible) (snapshot.Port, *snapshot.Pod) {
	for _, port := range p.shape.Ports {
		for _, other := range n.PodSummary().Listeners {
			if !gone.include(other) && slices.ContainsFunc(other.Shape.Ports, port.Clashes) {
				return port, other
			}
		}
		for _, other := range n.listeners {
			if slices.ContainsFunc(other.Shape.Ports, port.Clashes) {
				return port, other
			}
		}
	}
	return snapshot.Port{}, nil
}
