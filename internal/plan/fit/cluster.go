// Package fit answers whether a pod can run on a node, as kube-scheduler's
// filters would. A [Cluster] is a scratch copy of a snapshot, on which nodes can
// be added and removed and pods placed, and any of that undone.
//
// Nothing is counted until a [Probe] asks for it. From then on each change updates
// the counts that it touches, and probes read them where they stand.
package fit

import (
	"sluice.dev/sluice/internal/plan/devices"
	"sluice.dev/sluice/internal/snapshot"
)

// Cluster is a snapshot under hypothetical change. It is not safe for concurrent use.
type Cluster struct {
	snap    *snapshot.Snapshot
	nodes   []*Node
	journal []step

	nodeRules map[snapshot.ID]*nodeRules
	peers     peerIndex
	layout    layout
	storage   storage
	devices   *inventory
	// running holds what runningByDomain has counted.
	running map[termID]map[string]int64
}

// Node is a node of a Cluster. Its Pods are those it came with.
type Node struct {
	*snapshot.Node
	// Free is what its pods, and those placed, leave.
	Free snapshot.Resources
	// Placed are the pods put on it since.
	Placed []*snapshot.Pod
	// Removed says that it is being drained: its pods count as gone, and it takes no others.
	Removed bool

	// added says that it came by Add, so that its index may pass to another node.
	added bool
	index int
	// judge is the set of rules that last looked at an added node, and judgement what it found.
	judge     *nodeRules
	judgement judgement
	// listeners are the placed pods that have host ports.
	listeners []*snapshot.Pod
	// attached is nil when outdated.
	attached *attachments
	// stock is nil until needed.
	stock *devices.Stock
}

// boundPod is a pod on a node.
type boundPod struct {
	pod  *snapshot.Pod
	node *Node
}

// step is one change that Rollback can undo.
type step struct {
	action action
	boundPod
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
func New(snap *snapshot.Snapshot, nodes []*snapshot.Node) *Cluster {
	c := &Cluster{
		snap: snap, nodes: make([]*Node, len(nodes)), nodeRules: map[snapshot.ID]*nodeRules{},
		peers: newPeerIndex(), layout: newLayout(), storage: newStorage(), running: map[termID]map[string]int64{},
	}
	block := make([]Node, len(nodes))
	for i, n := range nodes {
		block[i] = nodeOf(n, i)
		c.nodes[i] = &block[i]
		for _, peers := range n.PodSummary().Peers {
			c.hold(peers, &block[i])
		}
	}
	c.foresee()
	return c
}

func nodeOf(n *snapshot.Node, index int) Node {
	return Node{Node: n, Free: n.Allocatable.Plus(&n.Requested, -1), index: index}
}

// Nodes returns the nodes in the order they were given or added, removed ones included.
func (c *Cluster) Nodes() []*Node { return c.nodes }

// Add brings in a node with the pods it lists. Once that is rolled back, the result must not be used.
func (c *Cluster) Add(n *snapshot.Node) *Node {
	node := new(nodeOf(n, len(c.nodes)))
	node.added = true
	c.nodes = append(c.nodes, node)
	for _, peers := range n.PodSummary().Peers {
		c.hold(peers, node)
	}
	c.storage.useAll(node)
	c.countAll(node, 1)
	c.journal = append(c.journal, step{added, boundPod{node: node}})
	return node
}

func (c *Cluster) undoAdd(n *Node) {
	c.setRemoved(n, true)
	c.layout.forget(n)
	for _, peers := range n.PodSummary().Peers {
		c.release(peers)
	}
	for _, pod := range n.PodSummary().WithPVCs {
		c.storage.unuse(pod)
	}
	c.nodes = c.nodes[:n.index]
	c.layout.truncate(n.index)
}

// Remove drains a node. Its pods' successors are scheduled while its Node is still
// there, so it remains an empty domain for each spread constraint that looks at it.
func (c *Cluster) Remove(n *Node) {
	if !n.Removed {
		c.setRemoved(n, true)
		c.journal = append(c.journal, step{removed, boundPod{node: n}})
	}
}

// Restore brings a removed node back, with its pods.
func (c *Cluster) Restore(n *Node) {
	if n.Removed {
		c.setRemoved(n, false)
		c.journal = append(c.journal, step{restored, boundPod{node: n}})
	}
}

func (c *Cluster) setRemoved(n *Node, removed bool) {
	delta := int32(1)
	n.Removed = removed
	if removed {
		delta = -1
	}
	c.layout.count(n, delta)
	c.countAll(n, delta)
}

// Place puts a pod on a node, whether it fits or not.
func (c *Cluster) Place(pod *snapshot.Pod, n *Node) {
	if pod.Mounts != nil {
		c.bind(pod, n)
		c.storage.use(user{boundPod{pod, n}, true})
		n.attached = nil
	}
	if len(pod.Shape.Claims) > 0 {
		c.takeDevices(pod, n)
	}
	if len(pod.Shape.Ports) > 0 {
		n.listeners = append(n.listeners, pod)
	}
	if pod.Shape.Peers != nil {
		c.hold(pod.Shape.Peers, n)
	}
	for _, s := range c.profileOf(pod).selections {
		s.placed = append(s.placed, boundPod{pod, n})
	}
	if !n.Removed {
		c.count(pod, n, 1)
	}
	n.Free = n.Free.Plus(&pod.Shape.Requests, -1)
	n.Placed = append(n.Placed, pod)
	c.journal = append(c.journal, step{placed, boundPod{pod, n}})
}

func (c *Cluster) undoPlace(pod *snapshot.Pod, n *Node) {
	pop(&n.Placed)
	n.Free = n.Free.Plus(&pod.Shape.Requests, 1)
	if !n.Removed {
		c.count(pod, n, -1)
	}
	for _, s := range c.profileOf(pod).selections {
		pop(&s.placed)
	}
	if pod.Shape.Peers != nil {
		c.release(pod.Shape.Peers)
	}
	if len(pod.Shape.Ports) > 0 {
		pop(&n.listeners)
	}
	if len(pod.Shape.Claims) > 0 {
		c.returnDevices(pod, n)
	}
	if pod.Mounts != nil {
		c.storage.unbind()
		c.storage.unuse(pod)
		n.attached = nil
	}
}

func pop[T any](list *[]T) T {
	last := (*list)[len(*list)-1]
	*list = (*list)[:len(*list)-1]
	return last
}

// Checkpoint is a state that a Cluster can return to.
type Checkpoint int

// Checkpoint returns the present state.
func (c *Cluster) Checkpoint() Checkpoint { return Checkpoint(len(c.journal)) }

// Rollback undoes every change since the checkpoint.
func (c *Cluster) Rollback(to Checkpoint) {
	for len(c.journal) > int(to) {
		switch last := pop(&c.journal); last.action {
		case added:
			c.undoAdd(last.node)
		case removed:
			c.setRemoved(last.node, false)
		case restored:
			c.setRemoved(last.node, true)
		case placed:
			c.undoPlace(last.pod, last.node)
		}
	}
}
