package ledger

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"time"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/provider"
)

// Key is the digest that identifies an operation.
func Key(group string, sequence int64, from, to int, remove []string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %d %d %d %q", group, sequence, from, to, remove))
	return hex.EncodeToString(sum[:8])
}

// Attempt is one try at an operation. It permits nothing by itself: the
// store turns it into a send permit once the Ledger that records it is written.
type Attempt struct {
	Request provider.ResizeRequest
	// Number counts from 1.
	Number int
	// Expiry is when its request may no longer be sent.
	Expiry time.Time
}

// LastAttempt returns an operation's newest attempt.
func LastAttempt(op *api.Operation) Attempt {
	return Attempt{
		Request: provider.ResizeRequest{Key: op.Key, From: op.From, To: op.To, Remove: op.Remove},
		Number:  op.Attempt,
		Expiry:  op.Expiry.Time,
	}
}

// IsLastOf reports whether a is the newest attempt of op, which may be nil.
func (a Attempt) IsLastOf(op *api.Operation) bool {
	return op != nil && op.Key == a.Request.Key && op.Attempt == a.Number
}

func sendable(g *api.Group, now time.Time) bool {
	return g.Known() && g.Reading.Blocked == nil && !g.Reading.Busy && g.Drift == nil && !g.Outage.Active(now)
}

// MayOpen reports whether the group's own state lets a new operation be opened. See also [Rules.WaitsFor].
func MayOpen(g *api.Group, now time.Time) bool {
	return sendable(g, now) && g.Operation == nil && !g.Reading.Annotated && !now.Before(g.QuietUntil.Time)
}

func hasAttemptsLeft(op *api.Operation) bool {
	return op.Attempt-min(op.Uncounted, maxUncounted) < maxAttempts
}

// MayRepeat reports whether the open operation has expired and may be taken over.
func (r Rules) MayRepeat(g *api.Group, now time.Time) bool {
	op := g.Operation
	return sendable(g, now) && op != nil && !op.Abandoned && hasAttemptsLeft(op) && !now.Before(r.repeatAt(op))
}

// Open records a new operation: a shrink by these drained nodes or, given
// none, the growth that has gathered in the target. It changes nothing if it fails.
func (r Rules) Open(g *api.Group, check Observation, nodes []string, now time.Time) error {
	if !MayOpen(g, now) {
		return errors.New("the group may not be sent to now")
	}
	op := &api.Operation{From: g.Size, To: g.Size + g.Unsent(), Attempt: 1, Expiry: api.At(check.Opened.Add(r.Lifetime))}
	var counted []*api.NodeRemoval
	if len(nodes) > 0 {
		var err error
		op.Remove, counted, err = machinesToRemove(g, nodes)
		if err != nil {
			return err
		}
		op.To = g.Size - len(counted)
	}
	op.Key = Key(g.Key, g.Sequence+1, op.From, op.To, op.Remove)
	if err := checkAttempt(op, check, now); err != nil {
		return err
	}
	op.TrustAfter = api.At(r.trustAfter(g, op, check.Group.Members))
	op.Bystanders, op.Others = r.splitBystanders(g, check)

	g.Sequence++
	g.Operation = op
	g.Reading.ChangedAt = api.At(now)
	for _, removal := range counted {
		enter(removal, api.PhaseSent, now)
	}
	return nil
}

// machinesToRemove returns the sorted machines of a shrink by these nodes, and those of
// their removals that are still counted in the group's size.
func machinesToRemove(g *api.Group, nodes []string) (machines []string, counted []*api.NodeRemoval, err error) {
	for _, node := range nodes {
		removal := g.Removal(node)
		switch {
		case removal != nil && removal.Phase == api.PhaseDrained:
			counted = append(counted, removal)
		case removal != nil && removal.Phase == api.PhaseRemoved && removal.Condemned: // it has left the size already
		default:
			return nil, nil, fmt.Errorf("node %s is not drained", node)
		}
		machines = append(machines, removal.Machine)
	}
	for _, condemned := range g.Condemned() {
		if !slices.Contains(nodes, condemned.Node) {
			return nil, nil, fmt.Errorf("the shrink leaves out node %s, which might go in place of another", condemned.Node)
		}
	}
	slices.Sort(machines)
	return machines, counted, nil
}

// checkAttempt says why a read of the provider does not support an operation's newest attempt.
func checkAttempt(op *api.Operation, check Observation, now time.Time) error {
	if check.Err != nil {
		return check.Err
	}
	if !now.Before(op.Expiry.Time) {
		return errors.New("the check took longer than an attempt's lifetime")
	}
	return LastAttempt(op).Request.Check(check.Group)
}

// trustAfter guards against a stale read that matches by accident. A grow can
// ask for the size that the last shrink left behind. A shrink can ask for the
// size that the group had before the machines to remove were built.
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

// Repeat takes over an expired operation, with the identical request. It returns
// false, and changes nothing, while the provider's answer leaves open whether
// the last request landed.
func (r Rules) Repeat(g *api.Group, check Observation, now time.Time) bool {
	if !r.MayRepeat(g, now) {
		return false
	}
	op := *g.Operation
	op.Attempt++
	op.Accepted = false
	if expiry := api.At(check.Opened.Add(r.Lifetime)); !expiry.Before(&op.Expiry) {
		op.Expiry = expiry
	}
	if checkAttempt(&op, check, now) != nil {
		return false
	}
	g.Operation = &op
	return true
}

// Abandon stops repeating the open operation. It stays open until it has settled,
// because a request for it may still be on its way.
func Abandon(g *api.Group) {
	if g.Operation != nil {
		g.Operation.Abandoned = true
		retarget(g, 0)
	}
}
