package state

import (
	"slices"

	"sluice.dev/sluice/internal/snapshot"
)

// reserveForDaemons has each fresh node seen with the pods that come with its pool's nodes, as it was before it registered.
// Most are created only once the node is Ready.
func (c *Cluster) reserveForDaemons() {
	var foreseen []*snapshot.Node
	for i, n := range c.Nodes {
		lacking := c.lackingDaemons(n)
		if len(lacking) == 0 {
			continue
		}
		if foreseen == nil {
			for _, other := range c.Nodes {
				foreseen = append(foreseen, other.Fit.Node)
			}
		}
		foreseen[i] = foreseen[i].WithPods(slices.Concat(n.Pods, lacking))
	}
	if foreseen != nil {
		c.showToPods(foreseen)
	}
}

// lackingDaemons returns the pods of its pool's Template that a fresh node has yet to get, and has room for.
func (c *Cluster) lackingDaemons(n *Node) (lacking []*snapshot.Pod) {
	if !n.Fit.Planned || n.Pool == nil || n.Pool.Template == nil {
		return nil
	}
	free, owed := n.Fit.Free, n.Pool.Template.Requested
	for _, pod := range n.PodSummary().Daemons {
		owed = owed.Plus(&pod.Shape.Requests, -1)
	}
	reserve := func(pod *snapshot.Pod) {
		if free.Lacks(&pod.Shape.Requests) == "" {
			free, owed = free.Plus(&pod.Shape.Requests, -1), owed.Plus(&pod.Shape.Requests, -1)
			lacking = append(lacking, pod)
		}
	}
	for _, pod := range n.Pool.Template.Pods {
		present := hasSibling(n.PodSummary().Daemons, pod) || hasSibling(n.PodSummary().Ending, pod)
		if pod.Owner.Kind == snapshot.KindDaemonSet && !present && c.Fit.Probe(pod).SuitsDevicesAside(n.Fit.Node) {
			reserve(pod)
		}
	}
	// The others, such as mirror pods, have no owner in common from node to node. Only the sum tells whether they have come.
	for _, pod := range n.Pool.Template.Pods {
		if pod.Owner.Kind != snapshot.KindDaemonSet && n.Starting && owed.Lacks(&pod.Shape.Requests) == "" {
			reserve(pod)
		}
	}
	return lacking
}

func hasSibling(pods []*snapshot.Pod, of *snapshot.Pod) bool {
	return slices.ContainsFunc(pods, func(pod *snapshot.Pod) bool { return pod.OwnerKey() == of.OwnerKey() })
}

// ReservesFor reports whether the node is already seen with a pod of that one's DaemonSet, which it has yet to get.
func (n *Node) ReservesFor(pod *snapshot.Pod) bool { return hasSibling(n.Fit.Pods[len(n.Pods):], pod) }
