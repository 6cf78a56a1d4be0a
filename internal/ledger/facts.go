package ledger

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	apiequality "k8s.io/apimachinery/pkg/api/equality"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/provider"
	"sluice.dev/sluice/internal/snapshot"
)

// maxStranded bounds the record. Those beyond it get their turn later.
const maxStranded = 200

func identity(n *snapshot.Node) provider.Node {
	return provider.Node{Name: n.Name, ProviderID: n.ProviderID}
}

// learn stores what a read says about the group's bounds, template and machines.
func (e *entry) learn(obs Observation, c Cluster) {
	group, old := obs.Group, e.Reading
	next := api.Reading{At: api.At(obs.At), ChangedAt: old.ChangedAt, Generation: c.Generation, Facts: api.Facts{
		ID: group.ID, Min: group.Min, Max: group.Max, Blocked: group.Blocked,
		Template: group.Template, Unschedulable: group.Unschedulable, GrowOnly: group.GrowOnly, Remark: group.Remark, Annotated: len(group.Marks) > 0,
		Shrinking: shrinking(group), RemembersRemovals: group.RemembersRemovals,
		OneResizePerCluster: group.OneResizePerCluster, BilledMonthly: group.BilledMonthly,
	}}
	next.ChangesAt, next.BusySince, next.Busy = api.At(group.ChangesAt), api.At(e.busySince(obs)), e.busy(obs)
	roster := provider.NewRoster(group.Members)
	e.followVictims(roster, c, obs)
	next.GrowOnly = cmp.Or(next.GrowOnly, e.surplusInDoubt(obs), aboveMax(group))

	pooled := make(map[string]bool, len(c.Nodes))
	for _, n := range c.Nodes {
		m := roster.Find(identity(n))
		if m != nil {
			if pooled[m.ID] = true; m.Outdated {
				next.Outdated = append(next.Outdated, n.Name)
			}
			if boot := n.Created.Sub(m.Created); boot < e.ProvisionTimeout { // a later Node is not the machine's first
				next.BootSeconds = max(next.BootSeconds, int(boot/time.Second))
			}
		}
		if (m == nil || m.State == provider.Deleting) && e.Removal(n.Name) == nil {
			next.NonMembers = append(next.NonMembers, n.Name)
		}
	}
	e.followBuilds(&next, obs, pooled)
	failure := e.countMissing(&next, obs, roster, pooled, c.Snapshot)

	// A machine that has registered after all must not be removed as if it had not.
	e.Removals = slices.DeleteFunc(e.Removals, func(v api.NodeRemoval) bool {
		return v.UID == "" && v.Cancellable() && !listed(next.NeverRegistered, v.Machine)
	})
	if failure != nil && !c.Orphaned && !e.GrowBackoff.Active(e.now) {
		event := "ScaleUpFailed"
		if failure.Code == events.CodeNeverRegistered {
			event = "ScaleUpTimedOut"
		}
		e.backOff(&e.GrowBackoff, event, *failure)
	}
	if next.Blocked != nil && (old.Blocked == nil || old.Blocked.Code != next.Blocked.Code) {
		e.note(true, string(next.Blocked.Code), "%s", next.Blocked.Message)
	}
	if !apiequality.Semantic.DeepEqual(old.Facts, next.Facts) {
		next.ChangedAt = api.At(e.now)
	}
	e.Reading = next
	e.Reading.Nodes = Registered(e.Group, c.Nodes)
}

// aboveMax says why no shrink can be sent, if one machine fewer is still more than the provider takes.
func aboveMax(g provider.Group) *api.Reason {
	if g.Size <= g.Max || g.Admits(g.Size-1) {
		return nil
	}
	return &api.Reason{Code: events.CodeAboveProviderMax, Message: fmt.Sprintf(
		"the group has size %d, and the provider takes none above %d: raise its maximum there, and lower the Pool's maxNodes instead",
		g.Size, g.Max)}
}

func listed(stranded []api.FailedMachine, machine string) bool {
	return slices.ContainsFunc(stranded, func(s api.FailedMachine) bool { return s.Machine == machine })
}

// countMissing sorts out the machines that are no Node of the Pool. It returns
// the reason if one of them has newly failed to become one.
func (e *entry) countMissing(next *api.Reading, obs Observation, roster provider.Roster, pooled map[string]bool, snap *snapshot.Snapshot) *api.Reason {
	var failure *api.Reason
	var overdueAt time.Time
	registered := sync.OnceValue(func() map[string]bool { return machinesWithNodes(roster, snap) })
	doubts := e.followNodeless(next, obs, func(machine string) bool { return pooled[machine] || registered()[machine] })
	// Members and size may come from different moments. Soon after a shrink, a
	// machine without a Node may be one of its victims, seen in a stale list.
	// Naming it again would make the provider delete a bystander in its place.
	trusted := e.ShrankAt.Add(e.Settle)
	unmatched := sync.OnceValue(func() []*snapshot.Node { return unmatchedNodes(e.Provider, roster, snap) })
	live, doubtful := 0, 0
	for _, m := range obs.Group.Members {
		if m.State == provider.Deleting {
			continue
		}
		live++
		if pooled[m.ID] {
			continue
		}
		nodes, due, trusted := registered(), e.created(m).Add(e.ProvisionTimeout), trusted
		if until := slowBuildUntil(next.SlowBuilds, m.ID); until.After(due) {
			due = until
		}
		if until := doubts[m.ID]; until.After(trusted) {
			trusted = until
		}
		reason := cmp.Or(m.Failure, &api.Reason{
			Code: events.CodeNeverRegistered,
			Message: fmt.Sprintf("machine %s did not become a Node of this pool within %s",
				cmp.Or(m.Name, m.ID), due.Sub(e.created(m)).Round(time.Second)),
		})
		switch {
		case !nodes[m.ID] && m.State != provider.Failed && obs.At.Before(due):
			overdueAt = api.Earliest(overdueAt, due)
		case e.isLeaving(m.ID):
		case !nodes[m.ID] && obs.At.Before(trusted) && !listed(e.Reading.NeverRegistered, m.ID):
			doubtful++
			overdueAt = api.Earliest(overdueAt, trusted)
		// While some Node matches no machine, this one might be it.
		case nodes[m.ID] || m.State == provider.Running || len(next.NonMembers) > 0 || next.Blocked != nil || len(next.NeverRegistered) >= maxStranded:
			next.Unusable++
			if next.Unusable > e.Reading.Unusable && e.Known() && obs.At.Before(due.Add(e.ProvisionTimeout)) {
				failure = reason
			}
		case e.couldBe(m, unmatched()) != nil:
			next.Unusable++
			addProblem(next, unmatchedReason(m, e.couldBe(m, unmatched())))
		default:
			next.NeverRegistered = append(next.NeverRegistered, api.FailedMachine{Machine: m.ID, Name: cmp.Or(m.Name, m.ID), Reason: *reason})
			if !listed(e.Reading.NeverRegistered, m.ID) {
				failure = reason
			}
		}
	}
	next.Unusable = max(next.Unusable, min(next.Unusable+doubtful, e.Reading.Unusable))
	slices.SortFunc(next.NeverRegistered, func(a, b api.FailedMachine) int { return strings.Compare(a.Machine, b.Machine) })

	// Machines just ordered may not be listed yet, and would seem to have used up the surge.
	if !obs.At.Before(trusted) && (e.Operation == nil || e.Operation.Grows()) {
		next.Surge = max(0, live-e.uncounted()-obs.Group.Size)
	}
	if e.Known() && (e.Operation != nil || obs.At.Before(e.GrewAt.Add(e.Settle))) {
		next.Surge = e.Reading.Surge
	}
	if owed := min(obs.Group.Size, e.RequestedSize()) - live; owed > 0 {
		due := e.GrewAt.Add(e.ProvisionTimeout)
		if e.Operation == nil && !obs.At.Before(due) {
			next.Unfilled = max(0, owed-unlistedBuilds(next.SlowBuilds, obs))
		}
		if obs.Group.Failure != nil {
			next.Unfilled = max(next.Unfilled, min(owed, cmp.Or(obs.Group.FailedBuilds, owed)))
		}
		if next.Unfilled < owed && e.Operation == nil && obs.At.Before(due) {
			overdueAt = api.Earliest(overdueAt, due)
		}
		// Each further loss is a failure, or it would be ordered again without a pause.
		if next.Unfilled > e.Reading.Unfilled {
			failure = cmp.Or(obs.Group.Failure, &api.Reason{
				Code: events.CodeNeverRegistered, Message: fmt.Sprintf("the provider has not built %d machines within %s", owed, e.ProvisionTimeout),
			})
		}
	}
	for _, b := range next.SlowBuilds {
		if obs.At.Before(b.Until.Time) {
			overdueAt = api.Earliest(overdueAt, b.Until.Time)
		}
	}
	next.OverdueAt = api.At(overdueAt)
	return failure
}

// isLeaving reports whether a machine is a victim that had a Node, or is past recall.
func (e *entry) isLeaving(machine string) bool {
	return slices.ContainsFunc(e.Removals, func(v api.NodeRemoval) bool { return v.Machine == machine && (v.UID != "" || !v.Cancellable()) })
}

// machinesWithNodes errs toward yes: a Node of the same name is enough.
func machinesWithNodes(roster provider.Roster, snap *snapshot.Snapshot) map[string]bool {
	found := map[string]bool{}
	for _, n := range snap.Nodes {
		for _, id := range []provider.Node{identity(n), {Name: n.Name}} {
			if m := roster.Find(id); m != nil {
				found[m.ID] = true
			}
		}
	}
	return found
}

// Identify gives each new victim its machine. One that the provider does not
// list is dropped: only membership justifies a removal.
func Identify(g *api.Group, check Observation, snap *snapshot.Snapshot) {
	unsent := g.Unsent()
	roster := sync.OnceValue(func() provider.Roster { return provider.NewRoster(check.Group.Members) })
	for i := range g.Removals {
		if v := &g.Removals[i]; v.Machine == "" {
			if m := roster().Find(identity(snap.Node(v.Node))); m != nil && m.State != provider.Deleting {
				v.Machine = m.ID
			}
		}
	}
	g.Removals = slices.DeleteFunc(g.Removals, func(v api.NodeRemoval) bool { return v.Machine == "" })
	g.Retarget(unsent)
}

// DropVanished forgets the victims whose Node is gone. Those of the open
// operation stay until it closes, condemned ones until their machine goes, and so do
// machines that never had a Node.
func DropVanished(g *api.Group, snap *snapshot.Snapshot) {
	g.Removals = slices.DeleteFunc(g.Removals, func(v api.NodeRemoval) bool {
		if v.Phase == api.PhaseSent || v.Condemned || v.UID == "" && v.Cancellable() {
			return false
		}
		n := snap.Node(v.Node)
		return n == nil || n.UID != v.UID
	})
	g.Retarget(0)
}

// Registered counts the Nodes that stand for machines in the group's target.
func Registered(g *api.Group, nodes []*snapshot.Node) int {
	count := 0
	for _, n := range nodes {
		if g.Counts(n.Name) {
			count++
		}
	}
	return count
}
