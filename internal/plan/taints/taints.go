// Package taints works out which of Sluice's taints each node should have, and whether it
// should have the label that takes it out of the cloud's load balancers. The taint of a
// drain is not among them: that follows from the Ledger.
package taints

import (
	"slices"

	"sluice.dev/sluice/internal/plan/disruption"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/snapshot"
)

// Change is a node with the taints that it should have.
type Change struct {
	Node *snapshot.Node
	Want snapshot.OwnTaints
}

// Changes lists the nodes that are not as they should be. With partial set,
// no node has been judged for removal, so soft taints stay as they are.
func Changes(v *state.View, partial bool) []Change {
	var changes []Change
	moving := podsAreMoving(v)
	for _, n := range v.Nodes {
		want := n.OwnTaints
		if r := n.Removal(); r != nil && !r.Cancellable() {
			want.Condemned = want.Condemned || r.Condemned && n.RemovalGroup().Reading.RemembersRemovals
		} else {
			want.Retiring = n.Closed() && !n.Pool.Record.IsNonMember(n.Name)
			want.Excluded = wantsExclusion(v, n)
		}
		if !n.Leaving() && !partial {
			// The scheduler would prefer the nodes that go next for being empty, and each pod would move again and again.
			goesSoon := n.Outlook() != state.Stays && !want.Retiring && !n.Pool.DryRun()
			want.Unneeded = n.Avoided() || moving && goesSoon
		}
		if want != n.OwnTaints {
			changes = append(changes, Change{Node: n.Node, Want: want})
		}
	}
	return changes
}

// podsAreMoving reports whether some node is leaving, and pods are being evicted or are next.
func podsAreMoving(v *state.View) bool {
	leaving := func(n *state.Node) bool { return disruption.StillLeaving(v, n) }
	evicts := func(n *state.Node) bool { return n.Workloads > 0 && (n.Draining() || n.Outlook() == state.GoesNext) }
	return slices.ContainsFunc(v.Nodes, leaving) && slices.ContainsFunc(v.Nodes, evicts)
}

// wantsExclusion gives a node the label with the taint of its drain, and takes it away with that taint.
func wantsExclusion(v *state.View, n *state.Node) bool {
	switch {
	case !n.DrainTainted:
		return false
	case n.Excluded():
		return n.OwnTaints.Excluded
	}
	return n.Leaving() && !servesLocalTraffic(v, n)
}

// servesLocalTraffic reports whether a pod that has yet to be evicted gets its traffic
// through this node alone. The label would cut it off while it counts as Ready.
func servesLocalTraffic(v *state.View, n *state.Node) bool {
	return slices.ContainsFunc(v.Survey.Services, func(service *snapshot.Service) bool {
		serves := func(pod *snapshot.Pod) bool {
			return !pod.DaemonOrMirror && !pod.Terminating && service.NeedsNodeOf(pod)
		}
		return len(service.Local) > 0 && slices.ContainsFunc(n.Pods, serves)
	})
}
