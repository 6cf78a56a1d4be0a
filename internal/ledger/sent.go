package ledger

import (
	"errors"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/provider"
)

// ErrLapsed is the outcome of a send permit that ran out before its request could start.
var ErrLapsed = errors.New("the send permit expired before its request was sent")

// Sent is what came of using a send permit.
type Sent struct {
	Attempt Attempt
	Receipt provider.Receipt
	Err     error
	// At is when the call returned.
	At time.Time
}

// Record notes what came of a request. It confirms nothing: only a read does.
func (r Rules) Record(g *api.Group, sent Sent, now time.Time) []Note {
	op := g.Operation
	if !sent.Attempt.IsLastOf(op) {
		return nil
	}
	if sent.Err == nil {
		op.Accepted = true
		op.RequestID = sent.Receipt.RequestID
		g.NotSent = 0
		return nil
	}
	// The permit is spent, so nobody need wait for it to run out.
	op.Expiry = api.At(api.Earliest(op.Expiry.Time, sent.At))

	e := &entry{Rules: r, Group: g, now: now}
	first := op.Attempt == 1
	stale := errors.Is(sent.Err, provider.ErrStale)
	_, refused := errors.AsType[*provider.RefusedError](sent.Err)
	_, throttled := errors.AsType[*provider.ThrottledError](sent.Err)
	_, notSent := errors.AsType[*provider.NotSentError](sent.Err)
	lapsed := errors.Is(sent.Err, ErrLapsed)
	switch {
	case stale && first:
		e.withdraw()
	// The refusal of a repeat says nothing of the first request, so that growth is still counted on.
	case refused && (first || !op.Grows()):
		op.Refused = first
		e.fail(api.Reason{Code: provider.CodeOf(sent.Err, events.CodeResizeFailed), Message: display.Message(sent.Err.Error())})
	case stale:
	case lapsed:
		op.Uncounted++
	case notSent && first:
		e.outage(sent.Err)
		if !throttled {
			e.countNotSent(sent.Err)
		}
		e.withdraw()
	// No cloud promises that a request which got a 429 was not applied, so its operation stays open.
	case throttled || notSent && !refused:
		op.Uncounted++
		e.outage(sent.Err)
	default:
		e.outage(sent.Err)
	}
	return e.notes
}

// countNotSent backs off a group that can be read, but not be sent to. Each read ends its outage.
func (e *entry) countNotSent(err error) {
	e.NotSent++
	if e.NotSent < maxAttempts {
		return
	}
	e.NotSent = 0
	e.fail(api.Reason{Code: provider.CodeOf(err, events.CodeProviderUnavailable), Message: display.Message(err.Error())})
}

// withdraw closes an operation whose only request never left, or failed its precondition.
// Nothing can land, so the next one need not wait.
func (e *entry) withdraw() {
	for i := range e.Removals {
		if removal := &e.Removals[i]; removal.Phase == api.PhaseSent {
			enter(removal, api.PhaseDrained, e.now)
		}
	}
	e.Operation = nil
	retarget(e.Group, 0)
}

// fail abandons the open operation and backs the group off in its direction.
func (e *entry) fail(reason api.Reason) {
	Abandon(e.Group)
	if e.Operation.Grows() {
		e.backOff(&e.GrowBackoff, "FailedToScaleUpGroup", reason)
	} else {
		e.backOff(&e.ShrinkBackoff, "ScaleDownFailed", reason)
	}
}

// outage pauses all calls for the group.
func (e *entry) outage(err error) {
	reason := api.Reason{Code: provider.CodeOf(err, events.CodeProviderUnavailable), Message: display.Message(err.Error())}
	next := extend(e.Outage, e.now, e.Poll, longestOutagePause, reason)
	if throttled, ok := errors.AsType[*provider.ThrottledError](err); ok {
		next.Until = api.At(e.now.Add(throttled.RetryAfter))
	}
	if e.Outage.Active(next.Until.Time) {
		return // another replica was told to stay away for longer
	}
	if e.Outage == nil || e.Outage.Reason.Code != reason.Code {
		e.note(true, string(reason.Code), "%s", reason.Message)
	}
	e.Outage = next
}
