package whatif

import (
	"slices"
	"strings"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/pool"
	"sluice.dev/sluice/internal/snapshot"
)

// AddPool adds an empty Pool, whose spec must have a template and a price. like is
// a node that has what no template can state: attach limits, and static pods.
func (w *World) AddPool(object *api.Pool, like *snapshot.Node) {
	w.pools = append(w.pools, acting(pool.Parse(object)))
	slices.SortFunc(w.pools, func(a, b *pool.Pool) int { return strings.Compare(a.Name, b.Name) })
	w.models[object.Name] = like
}

// Retire sets spec.retire on a Pool.
func (w *World) Retire(name string) {
	for i, p := range w.pools {
		if p.Name == name {
			w.pools[i] = withSpec(p, func(spec *api.PoolSpec) { spec.Retire = true })
		}
	}
}

// Apart returns a World without Pools in which only these pods wait. It is quick to plan, as it has
// no nodes, unless one of the pods must be near others. It then has all the other nodes, cordoned.
func (w *World) Apart(pods []*snapshot.Pod) *World {
	apart := w.Clone()
	s := &apart.snap
	apart.pools, apart.members = nil, map[string][]string{}
	s.PoolGroups, s.PDBs, s.Requests, s.Buffers, s.Quotas = nil, nil, nil, nil, nil
	s.Deployments, s.StatefulSets, s.Jobs, s.CronJobs = nil, nil, nil, nil
	s.Nodes, s.Unbound = nil, nil

	hosts, near := map[string]bool{}, false
	for _, pod := range pods {
		hosts[pod.Node] = true
		near = near || pod.Shape.Peers != nil && len(pod.Shape.Peers.Affinity) > 0
	}
	if near {
		others := slices.DeleteFunc(slices.Clone(w.snap.Nodes), func(n *snapshot.Node) bool { return hosts[n.Name] })
		s.Nodes = edited(others, func(n *snapshot.Node) { n.Unschedulable = true })
	}
	apart.create(edited(pods, func(pod *snapshot.Pod) { pod.Node, pod.Unschedulable, pod.Delay = "", true, 0 }))
	return apart
}

// unlistedDaemons returns those of a node's pods that come with every node, and that no DaemonSet in the World makes.
func (w *World) unlistedDaemons(like *snapshot.Node, listed []*snapshot.Pod) []*snapshot.Pod {
	return slices.DeleteFunc(slices.Clone(like.Pods), func(pod *snapshot.Pod) bool {
		makes := func(d *snapshot.DaemonSet) bool { return d.Namespace == pod.Namespace && d.Name == pod.Owner.Name }
		same := func(other *snapshot.Pod) bool { return other.OwnerKey() == pod.OwnerKey() }
		return slices.ContainsFunc(w.snap.DaemonSets, makes) || slices.ContainsFunc(listed, same)
	})
}
