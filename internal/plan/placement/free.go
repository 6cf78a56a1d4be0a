package placement

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/plan/fit"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/snapshot"
)

// Free holds what is free in each pool that keeps headroom. It is nil if none does.
type Free map[*state.Pool]snapshot.Resources

// FreeOn adds up what these nodes have free in the scratch cluster.
func FreeOn(v *state.View, nodes []*fit.Node) Free {
	if !slices.ContainsFunc(v.Pools, func(p *state.Pool) bool { return p.Headroom != nil }) {
		return nil
	}
	free := Free{}
	for _, n := range nodes {
		if !n.Removed {
			free.Add(v, v.PoolOfNode(n), n)
		}
	}
	return free
}

// IsHeadroom reports whether what a node has free is of use to a next pod. It is not if the node is cordoned, down, or never got usable.
func IsHeadroom(v *state.View, n *fit.Node) bool {
	existing := v.Node(n.Name)
	return !n.Unschedulable && (existing == nil || existing.NeverUsable == "" && !existing.Down())
}

// Add counts what a next pod could have of a node of a pool, which may be nil.
func (f Free) Add(v *state.View, p *state.Pool, n *fit.Node) { f.count(v, p, n, 1) }

// Subtract undoes Add.
func (f Free) Subtract(v *state.View, p *state.Pool, n *fit.Node) { f.count(v, p, n, -1) }

// count includes the requests of pods that are ending, or each step of a rollout would add a node.
// One that is stuck in deletion frees nothing.
func (f Free) count(v *state.View, p *state.Pool, n *fit.Node, sign int64) {
	if p == nil || p.Headroom == nil || !IsHeadroom(v, n) {
		return
	}
	free := n.Free
	for _, pod := range n.PodSummary().Ending {
		if v.Now.Before(pod.Deadline) {
			free = free.Plus(&pod.Shape.Requests, 1)
		}
	}
	if free.Pods > 0 {
		f[p] = f[p].Plus(&free, sign)
	}
}

// eroded names a pool that has less than its headroom, and less than before.
func (f Free) eroded(v *state.View, before Free) (block *state.Block) {
	for _, p := range v.Pools {
		if p.Headroom == nil {
			continue
		}
		was, is := before[p], f[p]
		p.Headroom.Each(func(name corev1.ResourceName, wanted int64) {
			if block == nil && is.Get(name) < min(wanted, was.Get(name)) {
				block = state.Blockf(events.CodeHeadroom, p.Object,
					"without the node, pool %s would have less than %s of %s free", p.Name, new(snapshot.Quantity(name, wanted)), name)
			}
		})
	}
	return block
}
