package ledger

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/provider"
	"sluice.dev/sluice/internal/snapshot"
)

// A victim that outlives the request for its deletion is condemned while the provider
// might still carry that out. Where the provider remembers victims that is for good, and
// the next shrink names it again. Elsewhere it ends once the provider has stopped shrinking.

// shrinking reports whether the provider may yet remove a machine that looks alive.
func shrinking(g provider.Group) bool { return g.Shrinking || g.Surplus() > 0 }

// followVictims squares the victims with the provider's members.
func (e *entry) followVictims(roster provider.Roster, c Cluster, obs Observation) {
	var kept []api.NodeRemoval
	for _, v := range e.Removals {
		if e.follow(&v, roster, c.Snapshot, obs) {
			kept = append(kept, v)
		}
	}
	e.Removals = kept
	for _, n := range c.Nodes {
		if (n.DrainTainted || n.OwnTaints.Condemned) && e.Removal(n.Name) == nil {
			e.recoverVictim(n, roster.Find(identity(n)), obs)
		}
	}
	e.recountCondemned(obs)
}

// follow updates one victim, and reports whether it still is one.
func (e *entry) follow(v *api.NodeRemoval, roster provider.Roster, snap *snapshot.Snapshot, obs Observation) bool {
	n := snap.Node(v.Node)
	switch {
	case v.Phase == api.PhaseSent:
		return true
	case v.Condemned:
		return e.followCondemned(v, n, obs)
	case n == nil || v.UID == "":
		return true
	}
	switch m := roster.Find(identity(n)); {
	case v.Phase == api.PhaseRemoved:
		// It was taken for gone, and only a stale list may say otherwise.
		if m == nil || m.State == provider.Deleting || obs.At.Sub(v.Since.Time) <= e.Settle {
			return true
		}
		v.Condemned = m.ID == v.Machine && (obs.Group.RemembersRemovals || shrinking(obs.Group))
		return v.Condemned
	case m == nil || m.ID != v.Machine:
		e.note(true, "ScaleDownFailed", "node %s is no longer the machine that was chosen; it stays", v.Node)
		return false
	case m.State == provider.Deleting:
		e.markGone(v)
	}
	return true
}

func (e *entry) followCondemned(v *api.NodeRemoval, n *snapshot.Node, obs Observation) bool {
	alive := slices.ContainsFunc(obs.Group.Members, func(m provider.Member) bool {
		return m.ID == v.Machine && m.State != provider.Deleting
	})
	switch {
	case !alive:
		e.markGone(v)
		e.ShrankAt = api.At(e.now) // a stale list may yet show it
	case !obs.Group.RemembersRemovals && e.stoppedShrinking(obs):
		e.warn(events.CodeUnnamedRemoval, "the provider has stopped shrinking and left node %s, which returns to service: "+
			"check whether another went instead", v.Node)
		if !e.ShrinkBackoff.Active(e.now) {
			e.backOff(&e.ShrinkBackoff, "ScaleDownFailed", api.Reason{Code: events.CodeResizeFailed, Message: notRemoved})
		}
		return false
	case n != nil && n.UID != v.UID:
		// The machine has registered since, and must take no pod.
		v.UID, v.DrainID = n.UID, drainOf(n)
	}
	return true
}

const notRemoved = "the provider did not remove the named machines"

// stoppedShrinking wants that to have lasted a settle time, as any one read may be stale.
func (e *entry) stoppedShrinking(obs Observation) bool {
	return !shrinking(obs.Group) && !e.Reading.Shrinking && e.Operation == nil && obs.At.Sub(e.Reading.ChangedAt.Time) > e.Settle
}

// markGone records that the provider is deleting a victim, or has.
func (e *entry) markGone(v *api.NodeRemoval) {
	v.Condemned = false
	v.Enter(api.PhaseRemoved, e.now)
}

// recoverVictim rebuilds a record from our taints, which are all that a lost Ledger leaves.
// At the first read, any empty node with a drain's taint may have been sent for deletion.
func (e *entry) recoverVictim(n *snapshot.Node, m *provider.Member, obs Observation) {
	if m == nil {
		return
	}
	v := api.NodeRemoval{Node: n.Name, UID: n.UID, Machine: m.ID, DrainID: drainOf(n), Since: api.At(e.now)}
	empty := !slices.ContainsFunc(n.Pods, func(p *snapshot.Pod) bool { return p.Holds(e.now) })
	maybeSent := !e.Known() && empty && (obs.Group.RemembersRemovals || shrinking(obs.Group))
	switch {
	case m.State == provider.Deleting:
		v.Phase = api.PhaseRemoved
		v.Reason = api.Reason{Code: events.CodeDeleting, Message: "the provider is deleting it"}
	case maybeSent || n.OwnTaints.Condemned && obs.Group.RemembersRemovals:
		v.Phase, v.Condemned = api.PhaseDrained, true
		v.Reason = api.Reason{Code: events.CodeCondemned, Message: "its taint shows that it may have been sent for deletion"}
	default:
		return
	}
	e.Removals = append(e.Removals, v)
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
	for i := range e.Removals {
		v := &e.Removals[i]
		switch uncounted := surplus > 0 || returning; {
		case !v.Condemned:
			continue
		case uncounted && v.Phase != api.PhaseRemoved:
			v.Enter(api.PhaseRemoved, e.now)
		case !uncounted && v.Phase == api.PhaseRemoved:
			v.Enter(api.PhaseDrained, e.now)
		}
		surplus--
	}
}

// uncounted counts the condemned machines that are no longer part of the size.
func (e *entry) uncounted() int {
	return len(slices.DeleteFunc(e.Condemned(), func(v api.NodeRemoval) bool { return v.Phase != api.PhaseRemoved }))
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
	for _, v := range condemned {
		// If only a status keeps it condemned, and goes on doing so, an ordinary shrink can name it again.
		if surplus > 0 || v.Phase == api.PhaseRemoved || obs.At.Sub(v.Since.Time) < e.ProvisionTimeout {
			return doubt("the provider has yet to delete node %s, so no other is removed; "+
				"if it never does, raise the size there by one", v.Node)
		}
	}
	return nil
}
