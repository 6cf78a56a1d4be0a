package ledger

import (
	"fmt"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
)

const (
	// maxAttempts is how often one payload is sent before it is given up.
	maxAttempts = 4
	// longestOutagePause bounds the pause between failing calls to a provider.
	longestOutagePause = 2 * time.Minute
	// backoffFactor is how much longer than the first the longest back-off is.
	backoffFactor = 6
	// backoffMemory is how long after a back-off a failure still counts as the next in a row.
	backoffMemory = 3 * time.Hour
	warningLife   = time.Hour
)

// Rules are the timings of one provider's groups.
type Rules struct {
	// Settle is the provider's request delay, plus read lag, plus clock skew.
	Settle time.Duration
	// Lifetime is how long a claim permits its request.
	Lifetime time.Duration
	// Poll and Refresh are the shortest and longest gaps between two reads.
	Poll, Refresh time.Duration
	// ProvisionTimeout is how long a machine may take to register.
	ProvisionTimeout time.Duration
	// BuildTimeout is how long it may take while the provider reports it as building.
	BuildTimeout time.Duration
	// Backoff is the first pause after a group fails.
	Backoff time.Duration
}

// Confirmed is the Event of the note that an operation has been applied.
const Confirmed = "ResizeConfirmed"

// Note is something that happened to a group, for the log and Kubernetes Events.
type Note struct {
	// Key is that of the operation concerned, if any.
	Key     string
	Warning bool
	// Event is the reason of the Kubernetes Event.
	Event   string
	Message string
}

// entry is one group under change, with the notes that the change gives.
type entry struct {
	Rules
	*api.Group
	now   time.Time
	notes []Note
}

func (e *entry) note(warning bool, event, format string, args ...any) {
	n := Note{Warning: warning, Event: event, Message: fmt.Sprintf(format, args...)}
	if e.Operation != nil {
		n.Key = e.Operation.Key
	}
	e.notes = append(e.notes, n)
}

// warn also keeps the note in the record, where the Pool's status finds it.
func (e *entry) warn(code events.Code, format string, args ...any) {
	e.note(true, string(code), format, args...)
	e.Warning = &api.Warning{Reason: api.Reason{Code: code, Message: fmt.Sprintf(format, args...)}, At: api.At(e.now)}
}

func (e *entry) backOff(b **api.Backoff, event string, reason api.Reason) {
	*b = (*b).Extend(e.now, e.Backoff, backoffFactor*e.Backoff, reason)
	e.note(true, event, "%s; backing off until %s", reason.Message, (*b).Until.Format(time.RFC3339))
}

// settled is when the operation's last request can no longer land unseen.
func (r Rules) settled(op *api.Operation) time.Time { return op.Expiry.Add(r.Settle) }

// repeatAt is when the operation may be taken over. A request that was accepted
// gets time to show before it is taken for lost.
func (r Rules) repeatAt(op *api.Operation) time.Time {
	if op.Accepted {
		return r.settled(op)
	}
	return op.Expiry.Time
}

// Age forgets what has run out.
func Age(g *api.Group, now time.Time) {
	if g.Warning != nil && now.Sub(g.Warning.At.Time) > warningLife {
		g.Warning = nil
	}
	for _, b := range []**api.Backoff{&g.GrowBackoff, &g.ShrinkBackoff} {
		if *b != nil && now.Sub((*b).Until.Time) > backoffMemory {
			*b = nil
		}
	}
}

// Forgettable reports whether a group whose Pool is gone can leave the Ledger.
// Until then, a new Pool for it would mistake a stale read for the truth.
func (r Rules) Forgettable(g *api.Group, now time.Time) bool {
	return g.Operation == nil && len(g.Removals) == 0 && (!g.Reading.Annotated || g.Outage != nil) && !now.Before(g.QuietUntil.Time) &&
		now.Sub(g.GrewAt.Time) >= r.Settle && now.Sub(g.ShrankAt.Time) >= r.Settle
}
