package cluster

import (
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/snapshot"
)

// placement holds nodes and pods together, because a snapshot's node carries its pods.
type placement struct {
	interner *snapshot.Interner
	pods     map[name]*snapshot.Pod
	unbound  map[name]*snapshot.Pod
	sites    map[string]*site
	limits   map[name]map[string]int
	// order and waiting are nil when outdated.
	order   []*site
	waiting []*snapshot.Pod
}

// site is a node name, with whatever is known under it.
type site struct {
	// node is nil while pods name a Node that is not here.
	node *snapshot.Node
	// pods is sorted. A snapshot gets a copy.
	pods []*snapshot.Pod
	// built is node with pods, or nil when outdated.
	built *snapshot.Node
}

func newPlacement(in *snapshot.Interner) *placement {
	return &placement{
		interner: in, pods: map[name]*snapshot.Pod{}, unbound: map[name]*snapshot.Pod{}, sites: map[string]*site{},
		limits: map[name]map[string]int{},
	}
}

// edit changes the site of that name, making and dropping it as needed.
func (p *placement) edit(node string, change func(*site)) {
	s := p.sites[node]
	if s == nil {
		s = &site{}
		p.sites[node], p.order = s, nil
	}
	change(s)
	s.built = nil
	if s.node == nil && len(s.pods) == 0 {
		delete(p.sites, node)
		p.order = nil
	}
}

func (p *placement) fill(snap *snapshot.Snapshot) {
	if p.order == nil {
		for _, node := range slices.Sorted(maps.Keys(p.sites)) {
			p.order = append(p.order, p.sites[node])
		}
	}
	snap.Nodes = make([]*snapshot.Node, 0, len(p.order))
	for _, s := range p.order {
		if s.node == nil {
			snap.OnUnknownNodes = append(snap.OnUnknownNodes, s.pods...)
			continue
		}
		if s.built == nil {
			s.built = s.node.WithPods(slices.Clone(s.pods))
			s.built.AttachLimits = p.limits[name{name: s.node.Name}]
		}
		snap.Nodes = append(snap.Nodes, s.built)
	}
	slices.SortFunc(snap.OnUnknownNodes, snapshot.ComparePods)
	if p.waiting == nil {
		p.waiting = slices.SortedFunc(maps.Values(p.unbound), snapshot.ComparePods)
	}
	snap.Unbound = p.waiting
}

type nodeShelf struct{ *placement }

func (p nodeShelf) put(obj kube.Object) bool {
	node := snapshot.NodeOf(obj.(*corev1.Node))
	if s := p.sites[node.Name]; s != nil && reflect.DeepEqual(s.node, node) {
		return false
	}
	p.edit(node.Name, func(s *site) { s.node = node })
	return true
}

func (p nodeShelf) remove(n name) bool {
	if !p.has(n) {
		return false
	}
	p.edit(n.name, func(s *site) { s.node = nil })
	return true
}

func (p nodeShelf) has(n name) bool {
	s := p.sites[n.name]
	return s != nil && s.node != nil
}

func (p nodeShelf) names() []name {
	var names []name
	for node, s := range p.sites {
		if s.node != nil {
			names = append(names, name{name: node})
		}
	}
	return names
}

type podShelf struct{ *placement }

func (p podShelf) put(obj kube.Object) bool {
	full := obj.(*corev1.Pod)
	if snapshot.Finished(full) {
		return p.remove(nameOf(obj))
	}
	pod := p.interner.PodOf(full)
	n := name{pod.Namespace, pod.Name}
	if reflect.DeepEqual(p.pods[n], pod) {
		return false
	}
	p.remove(n)
	p.pods[n] = pod
	if pod.Node == "" {
		p.unbound[n], p.waiting = pod, nil
		return true
	}
	p.edit(pod.Node, func(s *site) {
		i, _ := slices.BinarySearchFunc(s.pods, pod, snapshot.ComparePods)
		s.pods = slices.Insert(s.pods, i, pod)
	})
	return true
}

func (p podShelf) remove(n name) bool {
	pod := p.pods[n]
	if pod == nil {
		return false
	}
	delete(p.pods, n)
	if pod.Node == "" {
		delete(p.unbound, n)
		p.waiting = nil
		return true
	}
	p.edit(pod.Node, func(s *site) {
		s.pods = slices.DeleteFunc(s.pods, func(other *snapshot.Pod) bool { return other == pod })
	})
	return true
}

func (p podShelf) has(n name) bool { return p.pods[n] != nil }

func (p podShelf) names() []name { return slices.Collect(maps.Keys(p.pods)) }
