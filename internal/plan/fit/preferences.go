package fit

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"sluice.dev/sluice/internal/snapshot"
)

// termID is equal for equal terms.
type termID struct {
	pods snapshot.ID
	key  string
}

// Preference adds up the weights of the pod's preferred affinities that n meets. As in the scheduler,
// a pod affinity counts once for each pod in n's domain. Only pods that are running count.
func (p *Probe) Preference(n *snapshot.Node) (weight int64) {
	preferences := p.shape.Preferences
	if preferences == nil {
		return 0
	}
	if terms, err := nodeaffinity.NewPreferredSchedulingTerms(preferences.Nodes); err == nil {
		weight = terms.Score(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: n.Name, Labels: n.Labels}})
	}
	for _, t := range preferences.Pods {
		if value, labelled := n.Labels[t.Key]; labelled {
			weight += int64(t.Weight) * p.cluster.runningByDomain(t.Term)[value]
		}
	}
	return weight
}

// runningByDomain counts the snapshot's pods that a term picks, by the value of its key on their nodes.
func (c *Cluster) runningByDomain(t snapshot.Term) map[string]int64 {
	id := termID{pods: t.Pods.ID, key: t.Key}
	if counts, known := c.running[id]; known {
		return counts
	}
	counts := map[string]int64{}
	for _, n := range c.nodes {
		value, labelled := n.Labels[t.Key]
		if n.added || !labelled {
			continue
		}
		for pod := range n.PodsLike(t.Pods.Needs) {
			if t.Pods.Picks(pod, c.snap) {
				counts[value]++
			}
		}
	}
	c.running[id] = counts
	return counts
}
