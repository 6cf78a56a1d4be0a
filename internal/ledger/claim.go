package ledger

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/provider"
)

// Key is the digest that identifies an operation.
func Key(group string, sequence int64, from, to int, victims []string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %d %d %d %q", group, sequence, from, to, victims))
	return hex.EncodeToString(sum[:8])
}

func sendable(g *api.Group, now time.Time) bool {
	return g.Known() && g.Reading.Blocked == nil && !g.Reading.Busy && g.Drift == nil && !g.Outage.Active(now)
}

// MayOpen reports whether the group's own state lets a new operation be claimed. See also [Rules.WaitsFor].
func MayOpen(g *api.Group, now time.Time) bool {
	return sendable(g, now) && g.Operation == nil && !g.Reading.Annotated && !now.Before(g.QuietUntil.Time)
}

// MayRepeat reports whether the open operation has expired and may be taken over.
func (r Rules) MayRepeat(g *api.Group, now time.Time) bool {
	op := g.Operation
	return sendable(g, now) && op != nil && !op.Abandoned && op.Attempt < maxAttempts && !now.Before(r.repeatAt(op))
}

// SendPermit is the permission for one request. It counts only once the Ledger that
// records it has been written with success.
type SendPermit struct {
	Request provider.ResizeRequest
	Attempt int
	// Expiry is when the permission ends.
	Expiry time.Time
}

func claimOf(op *api.Operation) SendPermit {
	return SendPermit{
		Request: provider.ResizeRequest{Key: op.Key, From: op.From, To: op.To, Remove: op.Remove},
		Attempt: op.Attempt, Expiry: op.Expiry.Time,
	}
}

// Open claims a new operation: a shrink by the named drained victims, or with
// none named, the growth that has gathered in the target.
func (r Rules) Open(g *api.Group, check Observation, victims []string, now time.Time) (SendPermit, error) {
	if !MayOpen(g, now) {
		return SendPermit{}, errors.New("the group may not be sent to now")
	}
	op := &api.Operation{From: g.Size, To: g.Size + g.Unsent(), Attempt: 1, Expiry: api.At(check.Opened.Add(r.Lifetime))}
	var counted []*api.NodeRemoval
	for _, node := range victims {
		switch v := g.Removal(node); {
		case v != nil && v.Phase == api.PhaseDrained:
			counted = append(counted, v)
		case v != nil && v.Phase == api.PhaseRemoved && v.Condemned: // it has left the size already
		default:
			return SendPermit{}, fmt.Errorf("node %s is not a drained victim", node)
		}
		op.Remove = append(op.Remove, g.Removal(node).Machine)
		op.To = g.Size - len(counted)
	}
	for _, v := range g.Condemned() {
		if len(victims) > 0 && !slices.Contains(victims, v.Node) {
			return SendPermit{}, fmt.Errorf("the shrink leaves out node %s, which might go in place of another", v.Node)
		}
	}
	slices.Sort(op.Remove)
	op.Key = Key(g.Key, g.Sequence+1, op.From, op.To, op.Remove)
	if err := permitted(op, check, now); err != nil {
		return SendPermit{}, err
	}
	op.TrustAfter = api.At(r.trustAfter(g, op, check.Group.Members))
	op.Bystanders, op.Others = r.census(g, check)

	g.Sequence++
	g.Operation, g.Reading.ChangedAt = op, api.At(now)
	for _, v := range counted {
		v.Enter(api.PhaseSent, now)
	}
	return claimOf(op), nil
}

// errExpired means that the check took so long that its claim would be void.
var errExpired = errors.New("the check took longer than an attempt's lifetime")

func permitted(op *api.Operation, check Observation, now time.Time) error {
	switch {
	case check.Err != nil:
		return check.Err
	case !now.Before(op.Expiry.Time):
		return errExpired
	}
	return claimOf(op).Request.Check(check.Group)
}

// trustAfter guards against a stale read that matches by accident. A grow can
// ask for the size that the last shrink left behind. A shrink can ask for the
// size, without its victims, that the group had before they were built.
func (r Rules) trustAfter(g *api.Group, op *api.Operation, members []provider.Member) time.Time {
	var last time.Time
	if op.Grows() {
		last = g.ShrankAt.Time
	}
	for _, m := range members {
		built := m.Created
		if built.IsZero() {
			built = g.GrewAt.Time
		}
		if built.After(last) && slices.Contains(op.Remove, m.ID) {
			last = built
		}
	}
	if last.IsZero() {
		return last
	}
	return last.Add(r.Settle)
}

// Repeat takes over an expired operation, with the identical payload. It returns
// false, and changes nothing, while the provider's answer leaves open whether
// the last request landed.
func (r Rules) Repeat(g *api.Group, check Observation, now time.Time) (SendPermit, bool) {
	if !r.MayRepeat(g, now) {
		return SendPermit{}, false
	}
	op := *g.Operation
	op.Attempt, op.Accepted, op.Expiry = op.Attempt+1, false, api.At(check.Opened.Add(r.Lifetime))
	if op.Expiry.Before(&g.Operation.Expiry) {
		op.Expiry = g.Operation.Expiry
	}
	if permitted(&op, check, now) != nil {
		return SendPermit{}, false
	}
	g.Operation = &op
	return claimOf(&op), true
}

// Abandon stops repeating the open operation. It stays open until it has settled,
// because a request for it may still be on its way.
func Abandon(g *api.Group) {
	if g.Operation != nil {
		g.Operation.Abandoned = true
		g.Retarget(0)
	}
}

// ErrLapsed is the outcome of a claim that ran out before its request could start.
var ErrLapsed = errors.New("the claim expired before its request was sent")

// Sent is what came of using a claim.
type Sent struct {
	Permit  SendPermit
	Receipt provider.Receipt
	Err     error
	// At is when the call returned.
	At time.Time
}

// Record notes what came of a request. It confirms nothing: only a read does.
func (r Rules) Record(g *api.Group, sent Sent, now time.Time) []Note {
	op := g.Operation
	if op == nil || op.Key != sent.Permit.Request.Key || op.Attempt != sent.Permit.Attempt {
		return nil
	}
	if sent.Err == nil {
		op.Accepted, op.RequestID = true, sent.Receipt.RequestID
		return nil
	}
	// The claim is spent, so nobody need wait for it to run out.
	op.Expiry = api.At(api.Earliest(op.Expiry.Time, sent.At))
	e := &entry{Rules: r, Group: g, now: now}
	var refused *provider.RefusedError
	if errors.Is(sent.Err, provider.ErrStale) && op.Attempt == 1 {
		e.withdraw()
	} else if errors.As(sent.Err, &refused) && (op.Attempt == 1 || !op.Grows()) {
		// The refusal of a repeat says nothing of the first request, so that growth stays ordered.
		op.Refused = op.Attempt == 1
		e.fail(api.Reason{Code: provider.CodeOf(sent.Err, events.CodeResizeFailed), Message: sent.Err.Error()})
	} else if !errors.Is(sent.Err, ErrLapsed) && !errors.Is(sent.Err, provider.ErrStale) {
		e.outage(sent.Err)
	}
	return e.notes
}

// withdraw closes an operation whose only request the provider has turned down
// for certain. Nothing can land, so the next one need not wait.
func (e *entry) withdraw() {
	for i := range e.Removals {
		if v := &e.Removals[i]; v.Phase == api.PhaseSent {
			v.Enter(api.PhaseDrained, e.now)
		}
	}
	e.Operation = nil
	e.Retarget(0)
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
	reason := api.Reason{Code: provider.CodeOf(err, events.CodeProviderUnavailable), Message: err.Error()}
	next := e.Outage.Extend(e.now, e.Poll, longestOutagePause, reason)
	var throttled *provider.ThrottledError
	if errors.As(err, &throttled) {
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
