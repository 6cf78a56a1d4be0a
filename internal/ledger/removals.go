package ledger

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"sync"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/provider"
	"sluice.dev/sluice/internal/snapshot"
)

// A machine that outlives the request for its deletion is condemned while the provider
// might still carry that out. Where the provider remembers removals that is for good, and
// the next shrink sends it again. Elsewhere it ends once the provider has stopped shrinking.

// shrinking reports whether the provider may yet remove a machine that looks alive.
func shrinking(g provider.Group) bool { return g.Shrinking || g.Surplus() > 0 }

// Identify gives each new removal its machine. One that the provider does not
// list is dropped: only membership justifies a removal.
func Identify(g *api.Group, check Observation, snap *snapshot.Snapshot) {
	unsent := g.Unsent()
	memberIndex := sync.OnceValue(func() provider.MemberIndex { return provider.IndexMembers(check.Group.Members) })
	for i := range g.Removals {
		removal := &g.Removals[i]
		if removal.Machine != "" {
			continue
		}
		m := memberIndex().Find(identity(snap.Node(removal.Node)))
		if m != nil && m.State != provider.Deleting {
			removal.Machine = m.ID
		}
	}
	g.Removals = slices.DeleteFunc(g.Removals, func(removal api.NodeRemoval) bool { return removal.Machine == "" })
	retarget(g, unsent)
}

// dropVanished drops the removals whose Node is gone. Those of the open operation stay until
// it closes, condemned ones until their machine goes, and so do machines that never had a Node.
func dropVanished(g *api.Group, snap *snapshot.Snapshot) {
	g.Removals = slices.DeleteFunc(g.Removals, func(removal api.NodeRemoval) bool {
		if removal.Phase == api.PhaseSent || removal.Condemned || removal.UID == "" && removal.Cancellable() {
			return false
		}
		n := snap.Node(removal.Node)
		return n == nil || n.UID != removal.UID
	})
	retarget(g, 0)
}

// followRemovals squares the removals with the provider's members.
func (e *entry) followRemovals(memberIndex provider.MemberIndex, c Cluster, obs Observation) {
	var kept []api.NodeRemoval
	for _, removal := range e.Removals {
		goesOn := e.follow(&removal, memberIndex, c.Snapshot, obs)
		if goesOn {
			kept = append(kept, removal)
		}
	}
	e.Removals = kept
	for _, n := range c.Nodes {
		if (n.DrainTainted || n.OwnTaints.Condemned) && e.Removal(n.Name) == nil {
			e.recoverRemoval(n, memberIndex.Find(identity(n)), obs)
		}
	}
	e.recountCondemned(obs)
}

// follow updates one removal, and reports whether it goes on.
func (e *entry) follow(
	removal *api.NodeRemoval, memberIndex provider.MemberIndex, snap *snapshot.Snapshot, obs Observation,
) bool {
	n := snap.Node(removal.Node)
	switch {
	case removal.Phase == api.PhaseSent:
		return true
	case removal.Condemned:
		return e.followCondemned(removal, n, obs)
	case n == nil || removal.UID == "":
		return true
	}
	m := memberIndex.Find(identity(n))
	switch {
	case removal.Phase == api.PhaseRemoved:
		// It was taken for gone, and only a stale list may say otherwise.
		if m == nil || m.State == provider.Deleting || obs.At.Sub(removal.Since.Time) <= e.Settle {
			return true
		}
		removal.Condemned = m.ID == removal.Machine && (obs.Group.RemembersRemovals || shrinking(obs.Group))
		return removal.Condemned
	case m == nil || m.ID != removal.Machine:
		e.note(true, "ScaleDownFailed", "node %s is no longer the machine that was chosen; it stays", removal.Node)
		return false
	case m.State == provider.Deleting:
		e.recordGone(removal)
	}
	return true
}

func (e *entry) followCondemned(removal *api.NodeRemoval, n *snapshot.Node, obs Observation) bool {
	alive := slices.ContainsFunc(obs.Group.Members, func(m provider.Member) bool {
		return m.ID == removal.Machine && m.State != provider.Deleting
	})
	switch {
	case !alive:
		e.recordGone(removal)
		e.ShrankAt = api.At(e.now) // a stale list may yet show it
	case !obs.Group.RemembersRemovals && e.stoppedShrinking(obs):
		e.warn(events.CodeUnnamedRemoval, "the provider has stopped shrinking and left node %s, which returns to service: "+
			"check whether another went instead", removal.Node)
		if !e.ShrinkBackoff.Active(e.now) {
			e.backOff(&e.ShrinkBackoff, "ScaleDownFailed", api.Reason{Code: events.CodeResizeFailed, Message: notRemoved})
		}
		return false
	case n != nil && n.UID != removal.UID:
		// The machine has registered since, and must take no pod.
		removal.UID = n.UID
		removal.DrainID = drainOf(n)
	}
	return true
}

const notRemoved = "the provider did not remove the machines that were sent for deletion"

// stoppedShrinking wants that to have lasted a settle time, as any one read may be stale.
func (e *entry) stoppedShrinking(obs Observation) bool {
	return !shrinking(obs.Group) && !e.Reading.Shrinking && e.Operation == nil && obs.At.Sub(e.Reading.ChangedAt.Time) > e.Settle
}

// recordGone records that the provider is deleting a machine, or has.
func (e *entry) recordGone(removal *api.NodeRemoval) {
	removal.Condemned = false
	enter(removal, api.PhaseRemoved, e.now)
}

// recoverRemoval rebuilds a record from our taints, which are all that a lost Ledger leaves.
// At the first read, any empty node with a drain's taint may have been sent for deletion.
func (e *entry) recoverRemoval(n *snapshot.Node, m *provider.Member, obs Observation) {
	if m == nil {
		return
	}
	removal := api.NodeRemoval{Node: n.Name, UID: n.UID, Machine: m.ID, DrainID: drainOf(n), Since: api.At(e.now)}
	empty := !slices.ContainsFunc(n.Pods, func(p *snapshot.Pod) bool { return p.Holds(e.now) })
	maybeSent := !e.Known() && empty && (obs.Group.RemembersRemovals || shrinking(obs.Group))
	switch {
	case m.State == provider.Deleting:
		removal.Phase = api.PhaseRemoved
		removal.Reason = api.Reason{Code: events.CodeDeleting, Message: "the provider is deleting it"}
	case maybeSent || n.OwnTaints.Condemned && obs.Group.RemembersRemovals:
		removal.Phase = api.PhaseDrained
		removal.Condemned = true
		removal.Reason = api.Reason{
			Code: events.CodeCondemned, Message: "its taint shows that it may have been sent for deletion",
		}
	default:
		return
	}
	e.Removals = append(e.Removals, removal)
}

// drainOf returns the ID in a Node's drain taint, or one for the taint that it is about to get.
func drainOf(n *snapshot.Node) string {
	sum := sha256.Sum256([]byte(n.UID))
	return cmp.Or(n.DrainID, hex.EncodeToString(sum[:8]))
}

// recountCondemned settles which condemned machines are part of the size. Those
// that the group has beyond it are not: the size fell, and only their deletion is owed.
func (e *entry) recountCondemned(obs Observation) {
	if e.Operation != nil || obs.Group.Size != e.Size {
		return
	}
	surplus := obs.Group.Surplus()
	// One that is about to return to service must not be replaced meanwhile.
	returning := !obs.Group.RemembersRemovals && !shrinking(obs.Group)
	// A stale list lacks the machines of a grow, and so hides a surplus.
	settled := !obs.At.Before(e.GrewAt.Add(e.Settle))
	for i := range e.Removals {
		removal := &e.Removals[i]
		if !removal.Condemned {
			continue
		}
		uncounted := surplus > 0 || returning
		switch {
		case uncounted && removal.Phase != api.PhaseRemoved:
			enter(removal, api.PhaseRemoved, e.now)
		case !uncounted && removal.Phase == api.PhaseRemoved && settled:
			enter(removal, api.PhaseDrained, e.now)
		}
		surplus--
	}
}

// uncounted counts the condemned machines that are no longer part of the size.
func (e *entry) uncounted() int {
	count := 0
	for _, removal := range e.Condemned() {
		if removal.Phase == api.PhaseRemoved {
			count++
		}
	}
	return count
}

// surplusInDoubt says why a shrink must wait for the provider to finish an earlier one.
func (e *entry) surplusInDoubt(obs Observation) *api.Reason {
	doubt := func(format string, args ...any) *api.Reason {
		return &api.Reason{Code: events.CodeMembersInDoubt, Message: fmt.Sprintf(format, args...)}
	}
	surplus, condemned := obs.Group.Surplus(), e.Condemned()
	if surplus > len(condemned) && e.Operation == nil {
		return doubt("the group has %d machines beyond its size of %d, so no node is removed", surplus, obs.Group.Size)
	}
	if obs.Group.RemembersRemovals {
		return nil
	}
	for _, removal := range condemned {
		// If only a status keeps it condemned, and goes on doing so, an ordinary shrink can send it again.
		if surplus > 0 || removal.Phase == api.PhaseRemoved || obs.At.Sub(removal.Since.Time) < e.ProvisionTimeout {
			return doubt("the provider has yet to delete node %s, so no other is removed; "+
				"if it never does, raise the size there by one", removal.Node)
		}
	}
	return nil
}
