package demand

import (
	"slices"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/plan/fit"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/reason"
	"sluice.dev/sluice/internal/snapshot"
)

// A terminating pod's capacity is waited for if its grace period ends within
// endingSoon, which is sooner than a node would come, and for endingLate after that.
const endingSoon, endingLate = 2 * time.Minute, 30 * time.Second

// Ending is the capacity of the pods that are about to end.
// Without it, each step of a tight rollout would add a node, and each restart of a gang all of its nodes.
type Ending struct {
	cluster *state.Cluster
	// nodes are those in service that have such a pod.
	nodes []*fit.Node
}

// EndingOf finds that of a cluster.
func EndingOf(c *state.Cluster) Ending {
	e := Ending{cluster: c}
	for _, n := range c.Destinations() {
		if slices.ContainsFunc(n.PodSummary().Ending, e.endsSoon) {
			e.nodes = append(e.nodes, n)
		}
	}
	return e
}

func (e Ending) endsSoon(pod *snapshot.Pod) bool {
	left := time.Unix(pod.EndsAt, 0).Sub(e.cluster.Now)
	return pod.Terminating && left <= endingSoon && left > -endingLate
}

// Fill places as many of a batch's pods as will then fit, takes them out of it, and reports them as waiting.
func (e Ending) Fill(b *Batch) {
	for _, n := range e.nodes {
		e.fillNode(b, n)
	}
}

func (e Ending) fillNode(b *Batch, n *fit.Node) {
	c := e.cluster
	var placed []*snapshot.Pod
	for len(b.Pods) > 0 && b.Probe.FitsWithout(n, e.endsSoon) {
		c.Fit.Place(b.Pods[0], n)
		placed = append(placed, b.Pods[0])
		b.Pods = b.Pods[1:]
	}
	if len(placed) == 0 {
		return
	}
	why := reason.For(events.CodeRoomFreeing, reason.Node(n.Name),
		"pods on node %s are about to end, and free their capacity", n.Name)
	c.ReportWaiting(Entries(placed, why)...)
	for _, pod := range n.PodSummary().Ending {
		c.WakeAt(time.Unix(pod.EndsAt, 0).Add(endingLate))
	}
}
