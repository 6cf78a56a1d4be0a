// Package snapshot is the cluster as plain data: what a plan reads, and no more.
//
// Everything in a Snapshot is immutable, so that consecutive snapshots can share
// whatever did not change, and pods that look alike can share one [Shape].
package snapshot

import (
	"slices"
	"strings"

	"sluice.dev/sluice/internal/api"
)

// Snapshot is the cluster at one moment. Its lists are sorted by namespace and name.
type Snapshot struct {
	Pools []*api.Pool
	Nodes []*Node
	// Unbound pods wait for a node.
	Unbound []*Pod
	// Adrift pods are bound to a Node that is not in the snapshot.
	Adrift      []*Pod
	Deployments []*Deployment
	DaemonSets  []*DaemonSet
	Budgets     []*Budget

	Quotas      []*Quota
	LimitRanges []*LimitRange
	Priorities  []*PriorityClass
}

// Node returns the node of that name, or nil.
func (s *Snapshot) Node(name string) *Node {
	i, ok := slices.BinarySearchFunc(s.Nodes, name, func(n *Node, name string) int { return strings.Compare(n.Name, name) })
	if !ok {
		return nil
	}
	return s.Nodes[i]
}
