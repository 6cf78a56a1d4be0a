// Package fit answers whether a pod can run on a node, as kube-scheduler's
// filters would. A [Cluster] is a scratch copy of a snapshot, on which nodes can
// be added and removed and pods placed, and any of that undone.
package fit

import (
	"sluice.dev/sluice/internal/snapshot"
)

// Cluster is a snapshot under hypothetical change. It is not safe for concurrent use.
type Cluster struct {
	nodes   []*Node
	journal []step
	rules   map[snapshot.ID]*rules
}

// Node is a node of a Cluster. Its Pods are those it came with.
type Node struct {
	*snapshot.Node
	// Free is what its pods, and those placed, leave.
	Free snapshot.Resources
	// Placed are the pods put on it since.
	Placed []*snapshot.Pod
	// Removed says that it has left the cluster, with all its pods.
	Removed bool
}

// step is one change that Rollback can undo.
type step struct {
	action action
	node   *Node
}

type action int

const (
	added action = iota
	removed
	restored
	placed
)

// New returns a cluster of these nodes. They stand in for the snapshot's own,
// so that a caller can present a node as it is going to be.
func New(_ *snapshot.Snapshot, nodes []*snapshot.Node) *Cluster {
	c := &Cluster{nodes: make([]*Node, len(nodes)), rules: map[snapshot.ID]*rules{}}
	block := make([]Node, len(nodes))
	for i, n := range nodes {
		block[i] = nodeOf(n)
		c.nodes[i] = &block[i]
	}
	return c
}

func nodeOf(n *snapshot.Node) Node { return Node{Node: n, Free: n.Allocatable.Plus(&n.Requested, -1)} }

// Nodes returns the nodes in the order they were given or added, removed ones included.
func (c *Cluster) Nodes() []*Node { return c.nodes }

// Add brings in a node with the pods it lists.
func (c *Cluster) Add(n *snapshot.Node) *Node {
	node := new(nodeOf(n))
	c.nodes = append(c.nodes, node)
	c.journal = append(c.journal, step{added, node})
	return node
}

// Remove takes a node out, with its pods.
func (c *Cluster) Remove(n *Node) {
	n.Removed = true
	c.journal = append(c.journal, step{removed, n})
}

// Restore brings a removed node back, with its pods.
func (c *Cluster) Restore(n *Node) {
	n.Removed = false
	c.journal = append(c.journal, step{restored, n})
}

// Place puts a pod on a node, whether it fits or not.
func (c *Cluster) Place(pod *snapshot.Pod, n *Node) {
	n.Free = n.Free.Plus(&pod.Shape.Requests, -1)
	n.Placed = append(n.Placed, pod)
	c.journal = append(c.journal, step{placed, n})
}

// Mark is a state that a Cluster can return to.
type Mark int

// Mark returns the present state.
func (c *Cluster) Mark() Mark { return Mark(len(c.journal)) }

// Rollback undoes every change since the mark.
func (c *Cluster) Rollback(to Mark) {
	for len(c.journal) > int(to) {
		last := c.journal[len(c.journal)-1]
		c.journal = c.journal[:len(c.journal)-1]
		switch n := last.node; last.action {
		case added:
			c.nodes = c.nodes[:len(c.nodes)-1]
		case removed:
			n.Removed = false
		case restored:
			n.Removed = true
		case placed:
			pod := n.Placed[len(n.Placed)-1]
			n.Placed = n.Placed[:len(n.Placed)-1]
			n.Free = n.Free.Plus(&pod.Shape.Requests, 1)
		}
	}
}
