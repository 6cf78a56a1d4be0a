package ledger

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/provider"
	"sluice.dev/sluice/internal/snapshot"
)

// maxNeverRegistered bounds the record. Those beyond it get their turn later.
const maxNeverRegistered = 200

// missingCount is the working state of countMissing.
type missingCount struct {
	*entry
	obs  Observation
	next *api.Reading
	// withNode returns the machines that have any Node, and unmatched the Nodes that have no machine.
	withNode  func() map[string]bool
	unmatched func() []*snapshot.Node
	// trustedAt is when the list of members can be believed, and doubts the same for single machines.
	trustedAt time.Time
	doubts    map[string]time.Time

	// doubtful counts the machines that only a stale list may be showing.
	doubtful  int
	overdueAt time.Time
	failure   *api.Reason
}

// countMissing sorts out the machines that are no Node of the Pool. It returns
// the reason if one of them has newly failed to become one.
func (e *entry) countMissing(
	next *api.Reading, obs Observation, memberIndex provider.MemberIndex, pooled map[string]bool, snap *snapshot.Snapshot,
) *api.Reason {
	c := &missingCount{
		entry: e, obs: obs, next: next,
		withNode:  sync.OnceValue(func() map[string]bool { return machinesWithNodes(memberIndex, snap) }),
		unmatched: sync.OnceValue(func() []*snapshot.Node { return unmatchedNodes(e.Provider, memberIndex, snap) }),
		// Members and size may come from different moments. Soon after a shrink, a machine
		// without a Node may be one that it removed, seen in a stale list. Sending that
		// for deletion again would make the provider delete a bystander in its place.
		trustedAt: e.ShrankAt.Add(e.Settle),
	}
	c.doubts = e.followNodeless(next, obs, func(machine string) bool { return pooled[machine] || c.withNode()[machine] })

	live := 0
	for _, m := range obs.Group.Members {
		if m.State == provider.Deleting {
			continue
		}
		live++
		if !pooled[m.ID] {
			c.classify(m)
		}
	}
	next.Unusable = max(next.Unusable, min(next.Unusable+c.doubtful, e.Reading.Unusable))
	slices.SortFunc(next.NeverRegistered, func(a, b api.FailedMachine) int { return strings.Compare(a.Machine, b.Machine) })
	c.countSurge(live)
	c.countUnfilled(live)
	for _, b := range next.SlowBuilds {
		if obs.At.Before(b.Until.Time) {
			c.overdueBy(b.Until.Time)
		}
	}
	next.OverdueAt = api.At(c.overdueAt)
	return c.failure
}

func (c *missingCount) overdueBy(t time.Time) { c.overdueAt = api.Earliest(c.overdueAt, t) }

// classify decides what a live machine without a Node in the Pool is: still to come, leaving,
// in doubt, unusable, or never registered. Only the last may be removed.
func (c *missingCount) classify(m provider.Member) {
	due := later(c.created(m).Add(c.ProvisionTimeout), slowBuildUntil(c.next.SlowBuilds, m.ID))
	trustedAt := later(c.trustedAt, c.doubts[m.ID])
	hasNode := c.withNode()[m.ID]
	failedBefore := listsMachine(c.Reading.NeverRegistered, m.ID)
	reason := cmp.Or(m.Failure, &api.Reason{
		Code: events.CodeNeverRegistered,
		Message: fmt.Sprintf("machine %s did not become a Node of this pool within %s",
			cmp.Or(m.Name, m.ID), due.Sub(c.created(m)).Round(time.Second)),
	})
	switch {
	case !hasNode && m.State != provider.Failed && c.obs.At.Before(due):
		c.overdueBy(due)
	case c.isLeaving(m.ID):
	case !hasNode && c.obs.At.Before(trustedAt) && !failedBefore:
		c.doubtful++
		c.overdueBy(trustedAt)
	case hasNode || m.State == provider.Running || !c.mayListMore():
		c.next.Unusable++
		if c.next.Unusable > c.Reading.Unusable && c.Known() && c.obs.At.Before(due.Add(c.ProvisionTimeout)) {
			c.failure = reason
		}
	case c.couldBe(m, c.unmatched()) != nil:
		c.next.Unusable++
		addProblem(c.next, unmatchedReason(m, c.couldBe(m, c.unmatched())))
	default:
		failed := api.FailedMachine{Machine: m.ID, Name: cmp.Or(m.Name, m.ID), Reason: *reason}
		c.next.NeverRegistered = append(c.next.NeverRegistered, failed)
		if !failedBefore {
			c.failure = reason
		}
	}
}

// mayListMore reports whether one more machine may be listed as never registered.
// While some Node of the Pool matches no machine, any machine might be it.
func (c *missingCount) mayListMore() bool {
	return len(c.next.NonMembers) == 0 && c.next.Blocked == nil && len(c.next.NeverRegistered) < maxNeverRegistered
}

// countSurge counts the machines beyond the group's size.
func (c *missingCount) countSurge(live int) {
	switch {
	// Machines just asked for may not be listed yet, and would seem to have used up the surge.
	case c.Known() && (c.Operation != nil || c.obs.At.Before(c.GrewAt.Add(c.Settle))):
		c.next.Surge = c.Reading.Surge
	case !c.obs.At.Before(c.trustedAt) && (c.Operation == nil || c.Operation.Grows()):
		c.next.Surge = max(0, live-c.uncounted()-c.obs.Group.Size)
	}
}

// countUnfilled counts the machines that the provider owes and has failed to list.
func (c *missingCount) countUnfilled(live int) {
	group, next := c.obs.Group, c.next
	owed := min(group.Size, c.RequestedSize()) - live
	if owed <= 0 {
		return
	}
	due := c.GrewAt.Add(c.ProvisionTimeout)
	if c.Operation == nil && !c.obs.At.Before(due) {
		next.Unfilled = max(0, owed-unlistedBuilds(next.SlowBuilds, c.obs))
	}
	if group.Failure != nil {
		next.Unfilled = max(next.Unfilled, min(owed, cmp.Or(group.FailedBuilds, owed)))
	}
	if next.Unfilled < owed && c.Operation == nil && c.obs.At.Before(due) {
		c.overdueBy(due)
	}
	// Each further loss is a failure, or it would be asked for again without a pause.
	if next.Unfilled > c.Reading.Unfilled {
		c.failure = cmp.Or(group.Failure, &api.Reason{
			Code:    events.CodeNeverRegistered,
			Message: fmt.Sprintf("the provider has not built %d machines within %s", owed, c.ProvisionTimeout),
		})
	}
}

// isLeaving reports whether a machine is being removed, and either had a Node or is past recall.
func (e *entry) isLeaving(machine string) bool {
	return slices.ContainsFunc(e.Removals, func(removal api.NodeRemoval) bool {
		return removal.Machine == machine && (removal.UID != "" || !removal.Cancellable())
	})
}

// cancelRegistered cancels the removal of each machine that has registered after all.
func (e *entry) cancelRegistered(neverRegistered []api.FailedMachine) {
	e.Removals = slices.DeleteFunc(e.Removals, func(removal api.NodeRemoval) bool {
		return removal.UID == "" && removal.Cancellable() && !listsMachine(neverRegistered, removal.Machine)
	})
}

func listsMachine(failed []api.FailedMachine, machine string) bool {
	return slices.ContainsFunc(failed, func(f api.FailedMachine) bool { return f.Machine == machine })
}

// machinesWithNodes errs toward yes: a Node of the same name is enough.
func machinesWithNodes(memberIndex provider.MemberIndex, snap *snapshot.Snapshot) map[string]bool {
	found := map[string]bool{}
	for _, n := range snap.Nodes {
		for _, id := range []provider.Node{identity(n), {Name: n.Name}} {
			if m := memberIndex.Find(id); m != nil {
				found[m.ID] = true
			}
		}
	}
	return found
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
