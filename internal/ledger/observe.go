package ledger

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/provider"
	"sluice.dev/sluice/internal/snapshot"
)

// Observation is one read of a provider group. It must have begun after the
// Ledger was read.
type Observation struct {
	// Opened is a time before that read of the Ledger. An attempt's expiry counts from it.
	Opened time.Time
	// At is when the provider was asked.
	At    time.Time
	Group provider.Group
	Err   error
}

// Cluster is the Kubernetes side of a group.
type Cluster struct {
	Snapshot *snapshot.Snapshot
	// Nodes are those that the group's Pool selects, and Generation is the Pool's.
	Nodes      []*snapshot.Node
	Generation int64
	// Orphaned says that the group has no Pool, so nothing selects its Nodes.
	Orphaned bool
}

// StillChecks reports whether a read made under one record of a group also
// stands under a later one: nobody has sent to it, or learnt better, in between.
func StillChecks(then, now *api.Group) bool {
	attempt := func(g *api.Group) int {
		if g.Operation == nil {
			return 0
		}
		return g.Operation.Attempt
	}
	return then.Sequence == now.Sequence && attempt(then) == attempt(now) && then.Size == now.Size &&
		(then.Drift == nil) == (now.Drift == nil) && (then.Reading.Blocked == nil) == (now.Reading.Blocked == nil)
}

// Observe folds a read of the provider into the record: it confirms or closes
// the open operation, notices drift, and stores the facts that plans need.
func (r Rules) Observe(g *api.Group, obs Observation, c Cluster, now time.Time) []Note {
	e := &entry{Rules: r, Group: g, now: now}
	// No event will come for a removal whose Node went before its operation closed.
	defer dropVanished(g, c.Snapshot)
	if obs.Err != nil {
		e.unreadable(obs)
		return e.notes
	}
	// A pause that began after this read did is newer knowledge.
	if !g.Outage.Active(obs.At) {
		g.Outage = nil
	}
	if g.Operation != nil {
		e.judge(obs)
	}
	e.compareSize(obs)
	e.updateReading(obs, c)
	return e.notes
}

func (e *entry) unreadable(obs Observation) {
	// Reads that overlap and all fail are one failure, unless the provider says how long to stay away.
	_, throttled := errors.AsType[*provider.ThrottledError](obs.Err)
	if throttled || !e.Outage.Active(obs.At) {
		e.outage(obs.Err)
	}
	op := e.Operation
	switch {
	case op == nil || obs.At.Before(e.settled(op)):
	case errors.Is(obs.Err, provider.ErrNotFound):
		e.giveUp(nil, false)
	case obs.At.Sub(op.Expiry.Time) > e.ProvisionTimeout:
		Abandon(e.Group) // requested nodes count as capacity only so long
	}
}

// judge decides what a read says about the open operation.
func (e *entry) judge(obs Observation) {
	op, size := e.Operation, obs.Group.Size
	live := map[string]bool{}
	for _, m := range obs.Group.Members {
		live[m.ID] = m.State != provider.Deleting
	}
	gone := slices.DeleteFunc(slices.Clone(op.Remove), func(id string) bool { return live[id] })
	settled := !obs.At.Before(e.settled(op))
	applied := size == op.To && len(gone) == len(op.Remove)

	switch {
	case e.busy(obs) && (op.Grows() || !applied):
		// The cloud is at work, perhaps on this very request, and its size may yet flip or fall back.
	case applied && (settled || !obs.At.Before(op.TrustAfter.Time)):
		e.confirm(obs, gone)
	case size == op.From && len(gone) == 0 && !op.Abandoned:
		e.unapplied(obs)
	case settled && size == op.To && shrinking(obs.Group) && obs.Group.Failure == nil:
		e.note(false, Confirmed,
			"size went from %d to %d, and the provider has yet to delete %d of the machines sent for deletion",
			op.From, op.To, len(op.Remove)-len(gone))
		e.Size = op.To
		e.close(gone, true)
	case settled && size == op.To:
		e.failShrink(obs, len(op.Remove)-len(gone))
		e.Size = op.To
		e.giveUp(gone, shrinking(obs.Group))
	case settled:
		e.giveUp(gone, shrinking(obs.Group))
	}
}

// confirm closes an operation that a read shows as applied.
func (e *entry) confirm(obs Observation, gone []string) {
	op := e.Operation
	e.audit(obs.Group.Members)
	e.note(false, Confirmed, "size went from %d to %d", op.From, op.To)
	if op.Attempt > 1 {
		e.quiet(e.settled(op))
		e.GivenUp = new(op.To) // only one of its requests is known to have landed
	}
	if !op.Grows() {
		e.ShrinkBackoff = nil // a repeat may have been refused because the first request landed
	}
	e.Size = op.To
	e.close(gone, false)
	// Its machines have been on their way since the cloud got busy, unless that was with an earlier resize.
	if op.Grows() && !e.Reading.BusySince.Time.Before(op.Expiry.Add(-e.Lifetime)) {
		e.GrewAt = e.Reading.BusySince
	}
}

// failShrink is for an operation that has reached its size, but left some of the machines that it was to remove.
func (e *entry) failShrink(obs Observation, left int) {
	if shrinking(obs.Group) {
		e.fail(*obs.Group.Failure)
		return
	}
	e.warn(events.CodeUnnamedRemoval,
		"the size went from %d to %d, but %d of the machines sent for deletion are still there: check which went instead",
		e.Operation.From, e.Operation.To, left)
	e.fail(api.Reason{Code: events.CodeResizeFailed, Message: notRemoved})
}

// busySince is when the cloud began to be busy, or zero if it is not.
func (e *entry) busySince(obs Observation) time.Time {
	if !obs.Group.Busy {
		return time.Time{}
	}
	return api.Earliest(e.Reading.BusySince.Time, obs.At)
}

// busy reports whether the cloud is at work on a resize. Some never admit that one has failed.
func (e *entry) busy(obs Observation) bool {
	return obs.Group.Busy && obs.At.Sub(e.busySince(obs)) < e.ProvisionTimeout
}

// unapplied abandons an operation that cannot be repeated.
func (e *entry) unapplied(obs Observation) {
	op := e.Operation
	// A failure may be left from an earlier resize, unless the cloud was seen at work on this one.
	failure := obs.Group.Failure
	if failure != nil && op.Accepted && (e.Reading.Busy || !obs.At.Before(e.repeatAt(op))) {
		e.fail(*failure)
		return
	}
	// Growth that is abandoned is asked of another pool, so it must be past landing.
	if obs.At.Before(e.repeatAt(op)) || op.Grows() && obs.At.Before(e.settled(op)) {
		return
	}
	if err := LastAttempt(op).Request.Check(obs.Group); err != nil {
		e.note(true, string(events.CodeResizeFailed), "not repeating the resize from %d to %d: %v", op.From, op.To, err)
		Abandon(e.Group)
		return
	}
	if !hasAttemptsLeft(op) {
		e.fail(api.Reason{
			Code:    events.CodeResizeFailed,
			Message: fmt.Sprintf("the resize from %d to %d had no effect after %d attempts", op.From, op.To, op.Attempt),
		})
	}
}

// giveUp closes an operation that has settled without being confirmed.
func (e *entry) giveUp(gone []string, shrinking bool) {
	op := e.Operation
	e.note(true, "ResizeGivenUp", "the resize from %d to %d was not confirmed", op.From, op.To)
	e.GivenUp = new(op.To)
	e.close(gone, shrinking)
}

// close ends the operation. Its machines that are not gone return to service,
// unless the provider may still delete them.
func (e *entry) close(gone []string, shrinking bool) {
	condemn := !e.Operation.Refused && (shrinking || e.Reading.RemembersRemovals)
	if e.Operation.Grows() {
		e.GrewAt = api.At(e.now)
	} else {
		e.ShrankAt = api.At(e.now)
	}
	for i := range e.Removals {
		removal := &e.Removals[i]
		switch {
		case slices.Contains(gone, removal.Machine):
			e.recordGone(removal)
		case removal.Phase == api.PhaseSent && (condemn || removal.Condemned):
			removal.Condemned = true
			enter(removal, api.PhaseDrained, e.now)
		}
	}
	e.Removals = slices.DeleteFunc(e.Removals, func(removal api.NodeRemoval) bool { return removal.Phase == api.PhaseSent })
	e.Operation = nil
	e.Reading.ChangedAt = api.At(e.now)
}

// compareSize stops sends when the provider reports a size that we did not
// ask for. The doubt lasts a whole settle time even if a read agrees meanwhile,
// because that read may be the stale one.
func (e *entry) compareSize(obs Observation) {
	size, op := obs.Group.Size, e.Operation
	expected := size == e.Size || op != nil && size == op.To
	switch {
	case op == nil && (!e.Known() || e.Reading.Blocked != nil):
		// No size is ours yet, or another writer is in charge.
		if e.Known() && obs.Group.Blocked == nil {
			e.quiet(e.now.Add(e.Settle))
		}
		e.adopt(size)
	case !expected && (e.Drift == nil || e.Drift.Size != size):
		e.Drift = &api.Drift{Size: size, Since: api.At(e.now)}
		e.note(true, string(events.CodeDrift),
			"the provider reports size %d where %d was confirmed; sending nothing for %s", size, e.Size, e.Settle)
	case e.Drift == nil || op != nil && !expected || e.busy(obs) || obs.At.Before(e.Drift.Since.Add(e.Settle)):
	case expected:
		e.Drift = nil
	case e.GivenUp != nil && *e.GivenUp == size:
		e.warn(events.CodeLateRequest, "the size went from %d to %d, as an earlier request had asked: "+
			"unless someone else resized it, raise the provider's settle time", e.Size, size)
		e.adopt(size)
	default:
		e.warn(events.CodeSizeAdopted, "someone else changed the size from %d to %d; going on from there", e.Size, size)
		e.adopt(size)
	}
}

// quiet holds back the next operation until t, or longer if it already is.
func (e *entry) quiet(t time.Time) {
	if t.After(e.QuietUntil.Time) {
		e.QuietUntil = api.At(t)
	}
}

func (e *entry) adopt(size int) {
	if size > e.Size {
		e.GrewAt = api.At(e.now)
	} else if size < e.Size {
		e.ShrankAt = api.At(e.now)
	}
	e.Size = size
	e.Drift = nil
	e.GivenUp = nil
}
