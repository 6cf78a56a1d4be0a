package template

import (
	"sync"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/internal/plan/cost"
	"sluice.dev/sluice/internal/plan/fit"
	"sluice.dev/sluice/internal/snapshot"
)

// Daemons are the pods that come with a node.
type Daemons struct {
	interner *snapshot.Interner
	// declared has the pod that each DaemonSet's template makes.
	declared []*snapshot.Pod
	// admitted returns each one's smallest live pod, which has been through admission.
	admitted func() map[snapshot.OwnerKey]*snapshot.Pod
}

// DaemonsOf finds those of a cluster.
func DaemonsOf(snap *snapshot.Snapshot, interner *snapshot.Interner) Daemons {
	d := Daemons{interner: interner, admitted: sync.OnceValue(func() map[snapshot.OwnerKey]*snapshot.Pod { return smallestLive(snap) })}
	for _, ds := range snap.DaemonSets {
		pod, err := snap.Admit(interner, snapshot.Owner{Kind: snapshot.KindDaemonSet, Name: ds.Name}, ds.Namespace, ds.Template)
		if err == nil {
			d.declared = append(d.declared, pod)
		}
	}
	return d
}

func smallestLive(snap *snapshot.Snapshot) map[snapshot.OwnerKey]*snapshot.Pod {
	smallest := map[snapshot.OwnerKey]*snapshot.Pod{}
	for _, n := range snap.Nodes {
		for _, pod := range n.PodSummary().Daemons {
			if other := smallest[pod.OwnerKey()]; other == nil || other.Shape != pod.Shape && larger(other, pod) {
				smallest[pod.OwnerKey()] = pod
			}
		}
	}
	return smallest
}

func larger(a, b *snapshot.Pod) bool {
	return cost.Size(&a.Shape.Requests) > cost.Size(&b.Shape.Requests)
}

// AddDaemons puts on Node the pods that would come with it. A live pod is truer than its template:
// one of the pool's own node, or else one from anywhere. What they added is remembered for an empty pool.
func (t *Template) AddDaemons(daemons Daemons, cluster *fit.Cluster) {
	if t.Node == nil {
		return
	}
	var declared []*snapshot.Pod
	known := map[snapshot.OwnerKey]bool{}
	for _, pod := range daemons.declared {
		known[pod.OwnerKey()] = true
		if cluster.Probe(pod).SuitsDevicesAside(t.Node) {
			declared = append(declared, pod)
		}
	}
	var pods []*snapshot.Pod
	onSample := map[snapshot.OwnerKey]*snapshot.Pod{}
	if t.sample != nil {
		for _, live := range t.sample.PodSummary().Daemons {
			onSample[live.OwnerKey()] = live
			if !known[live.OwnerKey()] {
				pods = append(pods, live)
			}
		}
	}
	for _, pod := range declared {
		live := onSample[pod.OwnerKey()]
		if live == nil && !t.settled {
			live = daemons.admitted()[pod.OwnerKey()]
		}
		if live != nil && larger(live, pod) {
			pod = live
		}
		pods = append(pods, pod)
	}

	base := t.Node.WithPods(declared).Requested
	t.Node = t.Node.WithPods(pods)
	beyond := snapshot.Resources{}.AtLeast(new(t.Node.Requested.Plus(&base, -1)))
	if !t.settled {
		remembered := t.known.daemons
		t.addUnseen(daemons.interner, snapshot.Resources{}.AtLeast(new(remembered.Plus(&beyond, -1))))
		beyond = beyond.AtLeast(&remembered)
	}
	if t.sample != nil {
		t.known.daemons = beyond
	}
}

// addUnseen adds a pod that stands for requests which no live pod shows.
func (t *Template) addUnseen(interner *snapshot.Interner, requests snapshot.Resources) {
	if len(requests.List()) == 0 {
		return
	}
	pod := interner.PodOf(&corev1.Pod{})
	pod.DaemonOrMirror = true
	pod.Shape = interner.WithRequests(pod.Shape, requests)
	t.Node = t.Node.WithPods(append(t.Node.Pods, pod))
}
