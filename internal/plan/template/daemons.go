package template

import (
	"sluice.dev/sluice/internal/plan/cost"
	"sluice.dev/sluice/internal/plan/fit"
	"sluice.dev/sluice/internal/snapshot"
)

// DaemonPods returns the pod that each DaemonSet would put on a new node.
func DaemonPods(snap *snapshot.Snapshot, interner *snapshot.Interner) []*snapshot.Pod {
	var pods []*snapshot.Pod
	for _, ds := range snap.DaemonSets {
		pod, err := snap.Admit(interner, snapshot.Owner{Kind: "DaemonSet", Name: ds.Name}, ds.Namespace, ds.Template)
		if err == nil {
			pods = append(pods, pod)
		}
	}
	return pods
}

// WithDaemons returns the node with the pods that would come with it, or nil if it is unknown.
// A live node's pod is the truer one, as it has been through admission.
func (t Template) WithDaemons(daemons []*snapshot.Pod, cluster *fit.Cluster) *snapshot.Node {
	if t.Node == nil {
		return nil
	}
	const notOnNode = -1
	var pods []*snapshot.Pod
	indexOf := map[snapshot.OwnerKey]int{}
	for _, pod := range daemons {
		indexOf[pod.OwnerKey()] = notOnNode
		if cluster.Probe(pod).Suits(t.Node) {
			indexOf[pod.OwnerKey()] = len(pods)
			pods = append(pods, pod)
		}
	}
	if t.sample == nil {
		return t.Node.WithPods(pods)
	}
	for _, live := range t.sample.Pods {
		i, known := indexOf[live.OwnerKey()]
		switch {
		case !live.DaemonOrMirror || live.Terminating:
		case !known:
			pods = append(pods, live)
		case i != notOnNode && cost.Size(&live.Shape.Requests) > cost.Size(&pods[i].Shape.Requests):
			pods[i] = live
		}
	}
	return t.Node.WithPods(pods)
}
