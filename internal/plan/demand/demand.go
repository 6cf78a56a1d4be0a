// Package demand finds the pods that need a node, and places those for which the nodes in
// service have capacity. It returns the rest in batches, for which nodes are to be added.
package demand

import (
	"slices"
	"strings"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/snapshot"
)

// Demand is a number of copies of a pod.
type Demand struct {
	// Pod need not exist yet. It is then named by [upcomingName].
	Pod   *snapshot.Pod
	Count int
}

// Source is one kind of demand.
type Source interface {
	// Demand returns what needs a node now. The source itself reports what it passes over, and why.
	Demand(*state.Cluster) []Demand
}

// sources are asked in order. No pod may come from two of them.
var sources = []Source{pendingPods{}, upcomingPods{}}

// Collect asks every source.
func Collect(c *state.Cluster) []*snapshot.Pod {
	var all []Demand
	for _, source := range sources {
		all = append(all, source.Demand(c)...)
	}
	return expand(all)
}

// expand lists each pod once for each copy.
func expand(all []Demand) []*snapshot.Pod {
	pods := make([]*snapshot.Pod, 0, len(all))
	for _, d := range all {
		pods = slices.Grow(pods, d.Count)
		for range d.Count {
			pods = append(pods, d.Pod)
		}
	}
	return pods
}

// upcomingName is the name of the pods that an object has yet to create. No real pod has such a name.
func upcomingName(owner string) string { return owner + "-*" }

// Upcoming reports whether a pod does not exist yet.
func Upcoming(pod *snapshot.Pod) bool { return strings.HasSuffix(pod.Name, "*") }

// Entries lists pods with their reasons, for a report. The copies of one that does not exist yet share an entry.
func Entries(pods []*snapshot.Pod, reasons ...events.Reason) []events.Stuck {
	var entries []events.Stuck
	for i, pod := range pods {
		switch {
		case i > 0 && pod == pods[i-1]:
			entries[len(entries)-1].Replicas++
		case Upcoming(pod):
			entries = append(entries, events.Stuck{Pod: pod.Key(), Replicas: 1, Reasons: reasons})
		default:
			entries = append(entries, events.Stuck{Pod: pod.Key(), Reasons: reasons})
		}
	}
	return entries
}
