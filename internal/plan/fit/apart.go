package fit

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/internal/snapshot"
)

// A soft spread constraint or a preferred anti-affinity keeps no pod off a node. It still
// says that the workload's owner wants its replicas apart, which a removal can respect.

// Gathering is the one domain, such as a zone, in which all the other replicas of a pod now are.
type Gathering struct {
	// Key is the node label of the domain.
	Key string

	topology *topology
	domain   domain
}

// Completes reports whether the pod would be in that domain too on n, or cannot be shown not to be.
func (g Gathering) Completes(n *Node) bool {
	d := g.topology.domainOf(n)
	return d == g.domain || d == nowhere
}

// Gatherings returns the domains in which a pod would end a spread that it prefers, and that the snapshot has.
func (c *Cluster) Gatherings(pod *snapshot.Pod) (gatherings []Gathering) {
	for _, t := range apartTerms(pod) {
		if !c.isSpread(pod, t) {
			continue
		}
		others := c.tallyOf(t.Key, nil, c.selectionOf(t.Pods))
		if len(others.counts) != 1 {
			continue
		}
		for d := range others.counts {
			gatherings = append(gatherings, Gathering{Key: t.Key, topology: others.topology, domain: d})
		}
	}
	return gatherings
}

// SpreadSoftly reports whether a pod's workload prefers to run in several domains that are wider than a node, and does.
func (c *Cluster) SpreadSoftly(pod *snapshot.Pod) bool {
	return slices.ContainsFunc(apartTerms(pod), func(t snapshot.Term) bool { return c.isSpread(pod, t) })
}

func (c *Cluster) isSpread(pod *snapshot.Pod, t snapshot.Term) bool {
	return t.Key != corev1.LabelHostname && t.Pods.Picks(pod, c.snap) && len(c.runningByDomain(t)) > 1
}

// SpreadOwedTo measures what a node does for the pods that prefer to be apart. Each of
// their terms counts 1 if the pod is alone in its domain, and less the more it has beside it.
func (c *Cluster) SpreadOwedTo(n *Node) (sum float64) {
	for _, pod := range n.Pods {
		for _, t := range apartTerms(pod) {
			if t.Pods.Picks(pod, c.snap) {
				sum += 1 / float64(max(1, c.runningBeside(n, t)))
			}
		}
	}
	return sum
}

// runningBeside counts the snapshot's pods that a term picks in a node's domain.
func (c *Cluster) runningBeside(n *Node, t snapshot.Term) (count int64) {
	if t.Key != corev1.LabelHostname {
		return c.runningByDomain(t)[n.Labels[t.Key]]
	}
	for pod := range n.PodsLike(t.Pods.Needs) {
		if t.Pods.Picks(pod, c.snap) {
			count++
		}
	}
	return count
}

func apartTerms(pod *snapshot.Pod) []snapshot.Term {
	if pod.Shape.Preferences == nil {
		return nil
	}
	return pod.Shape.Preferences.Apart
}
