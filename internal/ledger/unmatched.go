package ledger

import (
	"cmp"
	"fmt"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/provider"
	"sluice.dev/sluice/internal/snapshot"
)

// unmatchedNodes returns the Nodes that nobody accounts for: they are none of this group's
// machines, and the provider has put them in no other. A provider ID that two share proves nothing.
func unmatchedNodes(ref api.ProviderRef, memberIndex provider.MemberIndex, snap *snapshot.Snapshot) []*snapshot.Node {
	holders := map[string]int{}
	for _, n := range snap.Nodes {
		holders[n.ProviderID]++
	}
	var unmatched []*snapshot.Node
	for _, n := range snap.Nodes {
		shared := n.ProviderID != "" && holders[n.ProviderID] > 1
		if shared || memberIndex.Find(identity(n)) == nil && !n.FromAnother(ref) {
			unmatched = append(unmatched, n)
		}
	}
	return unmatched
}

// couldBe returns one of these Nodes that has come up since the machine was made, or nil.
// Readiness counts too, because a new machine can take over an old Node of its name.
func (e *entry) couldBe(m provider.Member, nodes []*snapshot.Node) *snapshot.Node {
	made := m.Created.Add(-e.Settle)
	for _, n := range nodes {
		if !n.Created.Before(made) || n.Ready && !n.ReadySince.Before(made) {
			return n
		}
	}
	return nil
}

func unmatchedReason(m provider.Member, n *snapshot.Node) api.Reason {
	return api.Reason{Code: events.CodeUnmatchedNode, Message: fmt.Sprintf(
		"machine %s has no Node, but is kept because node %s, with the provider ID %.80q, could be it: "+
			"correct that ID, or delete the machine yourself", cmp.Or(m.Name, m.ID), n.Name, n.ProviderID)}
}
