// Package snapshot is the cluster as plain data: what a plan reads, and no more.
//
// Everything in a Snapshot is immutable, so that consecutive snapshots can share
// whatever did not change, and pods that look alike can share one [Shape].
package snapshot

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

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
}

// Node returns the node of that name, or nil.
func (s *Snapshot) Node(name string) *Node {
	i, ok := slices.BinarySearchFunc(s.Nodes, name, func(n *Node, name string) int { return strings.Compare(n.Name, name) })
	if !ok {
		return nil
	}
	return s.Nodes[i]
}

// Deployment is an apps/v1 Deployment.
type Deployment struct {
	Namespace, Name string
	Generation      int64
	Replicas        int
	// Met says that the controller has seen this spec and made all of its pods.
	Met bool
	// Refused is the controller's message if it cannot create pods.
	Refused  string
	Selector labels.Selector
	// Template is the pod that a new replica would be.
	Template *Pod
}

// DaemonSet is an apps/v1 DaemonSet.
type DaemonSet struct {
	Namespace, Name string
	// Template is the pod that it would put on a new node.
	Template *Pod
}

// Budget is a PodDisruptionBudget.
type Budget struct {
	Namespace, Name string
	Selector        labels.Selector
	// Allowed is how many of its pods may be evicted now.
	Allowed int
}
