package cluster

import (
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"

	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/snapshot"
)

// placement holds Nodes, pods, CSINodes and ResourceSlices together, because a snapshot's node carries its pods, attach limits and devices.
type placement struct {
	interner     snapshot.Interner
	pods         map[key]*snapshot.Pod
	unbound      map[key]*snapshot.Pod
	nodes        map[string]*nodeEntry
	attachLimits map[key]map[string]int
	slices       map[key]*snapshot.Slice
	// slicesOn holds them by node, sorted by name. Those of no one node are under "".
	slicesOn map[string][]*resourcev1.ResourceSlice
	// sortedNodes and sortedUnbound are nil when outdated.
	sortedNodes   []*nodeEntry
	sortedUnbound []*snapshot.Pod
}

// nodeEntry is what is known under one node name.
type nodeEntry struct {
	// node is nil while pods are bound to a Node that is not here.
	node *snapshot.Node
	// pods is sorted. A snapshot gets a copy.
	pods []*snapshot.Pod
	// joined is node with its pods, attach limits and devices, or nil when outdated.
	joined *snapshot.Node
}

func newPlacement() *placement {
	return &placement{
		pods:         map[key]*snapshot.Pod{},
		unbound:      map[key]*snapshot.Pod{},
		nodes:        map[string]*nodeEntry{},
		attachLimits: map[key]map[string]int{},
		slices:       map[key]*snapshot.Slice{},
		slicesOn:     map[string][]*resourcev1.ResourceSlice{},
	}
}

// edit changes the entry of that name, making and dropping it as needed.
func (p *placement) edit(name string, change func(*nodeEntry)) {
	entry := p.nodes[name]
	if entry == nil {
		entry = &nodeEntry{}
		p.nodes[name] = entry
		p.sortedNodes = nil
	}
	change(entry)
	entry.joined = nil
	if entry.node == nil && len(entry.pods) == 0 {
		delete(p.nodes, name)
		p.sortedNodes = nil
	}
}

func (p *placement) fill(snap *snapshot.Snapshot) {
	if p.sortedNodes == nil {
		for _, name := range slices.Sorted(maps.Keys(p.nodes)) {
			p.sortedNodes = append(p.sortedNodes, p.nodes[name])
		}
	}
	snap.Nodes = make([]*snapshot.Node, 0, len(p.sortedNodes))
	for _, entry := range p.sortedNodes {
		if entry.node == nil {
			snap.OnUnknownNodes = append(snap.OnUnknownNodes, entry.pods...)
			continue
		}
		if entry.joined == nil {
			entry.joined = p.join(entry)
		}
		snap.Nodes = append(snap.Nodes, entry.joined)
	}
	slices.SortFunc(snap.OnUnknownNodes, snapshot.ComparePods)
	if p.sortedUnbound == nil {
		p.sortedUnbound = slices.SortedFunc(maps.Values(p.unbound), snapshot.ComparePods)
	}
	snap.Unbound = p.sortedUnbound
	snap.SharedSlices = slices.Clone(p.slicesOn[""])
}

func (p *placement) join(entry *nodeEntry) *snapshot.Node {
	n := entry.node.WithPods(slices.Clone(entry.pods))
	n.AttachLimits = p.attachLimits[key{name: n.Name}]
	if own := p.slicesOn[n.Name]; len(own) > 0 {
		n.Devices = snapshot.DevicesOf(own)
		n.Allocatable = n.Allocatable.With(n.Devices.Counts().List())
	}
	return n
}

func (p *placement) invalidateNode(name string) {
	if entry := p.nodes[name]; entry != nil {
		entry.joined = nil
	}
}

type nodeIndex struct{ *placement }

func (x nodeIndex) put(obj kube.Object) bool {
	node := snapshot.NodeOf(obj.(*corev1.Node))
	x.interner.Compact(node)
	if entry := x.nodes[node.Name]; entry != nil && reflect.DeepEqual(entry.node, node) {
		return false
	}
	x.edit(node.Name, func(entry *nodeEntry) { entry.node = node })
	return true
}

func (x nodeIndex) remove(k key) bool {
	if !x.has(k) {
		return false
	}
	x.edit(k.name, func(entry *nodeEntry) { entry.node = nil })
	return true
}

func (x nodeIndex) has(k key) bool {
	entry := x.nodes[k.name]
	return entry != nil && entry.node != nil
}

func (x nodeIndex) keys() []key {
	var keys []key
	for name, entry := range x.nodes {
		if entry.node != nil {
			keys = append(keys, key{name: name})
		}
	}
	return keys
}

type podIndex struct{ *placement }

func (x podIndex) put(obj kube.Object) bool {
	full := obj.(*corev1.Pod)
	if snapshot.Finished(full) {
		return x.remove(keyOf(obj))
	}
	pod := x.interner.PodOf(full)
	k := key{pod.Namespace, pod.Name} // the interned namespace
	if reflect.DeepEqual(x.pods[k], pod) {
		return false
	}
	x.remove(k)
	x.pods[k] = pod
	if pod.Node == "" {
		x.unbound[k] = pod
		x.sortedUnbound = nil
		return true
	}
	x.edit(pod.Node, func(entry *nodeEntry) {
		i, _ := slices.BinarySearchFunc(entry.pods, pod, snapshot.ComparePods)
		entry.pods = slices.Insert(entry.pods, i, pod)
	})
	return true
}

func (x podIndex) remove(k key) bool {
	pod := x.pods[k]
	if pod == nil {
		return false
	}
	delete(x.pods, k)
	if pod.Node == "" {
		delete(x.unbound, k)
		x.sortedUnbound = nil
		return true
	}
	x.edit(pod.Node, func(entry *nodeEntry) {
		entry.pods = slices.DeleteFunc(entry.pods, func(other *snapshot.Pod) bool { return other == pod })
	})
	return true
}

func (x podIndex) has(k key) bool { return x.pods[k] != nil }

func (x podIndex) keys() []key { return slices.Collect(maps.Keys(x.pods)) }

// csiNodeIndex keeps attach limits, which a snapshot shows on the node of the same name.
type csiNodeIndex struct{ *placement }

func (x csiNodeIndex) put(obj kube.Object) bool {
	k := keyOf(obj)
	limits := snapshot.AttachLimitsOf(obj.(*storagev1.CSINode))
	changed := !maps.Equal(x.attachLimits[k], limits)
	x.attachLimits[k] = limits
	if changed {
		x.invalidateNode(k.name)
	}
	return changed
}

func (x csiNodeIndex) remove(k key) bool {
	changed := len(x.attachLimits[k]) > 0
	delete(x.attachLimits, k)
	x.invalidateNode(k.name)
	return changed
}

func (x csiNodeIndex) has(k key) bool {
	_, ok := x.attachLimits[k]
	return ok
}

func (x csiNodeIndex) keys() []key { return slices.Collect(maps.Keys(x.attachLimits)) }
