package ledger

import (
	"fmt"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
)

const (
	// maxAttempts is how often one resize request is sent before it is given up.
	maxAttempts = 4
	// maxUncounted is how many further attempts are allowed for those that met a rate limit or never left.
	maxUncounted = 30
	// longestOutagePause bounds the pause between failing calls to a provider.
	longestOutagePause = 2 * time.Minute
	// backoffFactor is how much longer than the first the longest back-off is.
	backoffFactor = 6
)

// Rules are the timings of one provider's groups.
type Rules struct {
	// Settle is the provider's request delay, plus read lag, plus clock skew.
	Settle time.Duration
	// Lifetime is how long a send permit lasts.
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

// Timings hold the Rules of all providers.
type Timings struct {
	// Common is all but the settle time.
	Common Rules
	// Settle has an entry for each cloud that is configured.
	Settle map[api.Cloud]time.Duration
}

// For returns the Rules of a group's provider.
func (t Timings) For(g *api.Group) Rules {
	rules := t.Common
	rules.Settle = t.Settle[g.Provider.Cloud()]
	return rules
}

// Configured reports whether this install has settings for a group's cloud.
func (t Timings) Configured(g *api.Group) bool {
	_, configured := t.Settle[g.Provider.Cloud()]
	return configured
}

// LongestSettle is the longest settle time of any provider.
func (t Timings) LongestSettle() time.Duration {
	var longest time.Duration
	for _, settle := range t.Settle {
		longest = max(longest, settle)
	}
	return longest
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

// Confirmed is the Event of the note that an operation has been applied.
const Confirmed = "ResizeConfirmed"

// Note is something that happened to a group, for the log and Kubernetes Events.
type Note struct {
	Pool string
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
	n := Note{Pool: e.Pool, Warning: warning, Event: event, Message: fmt.Sprintf(format, args...)}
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
	*b = extend(*b, e.now, e.Backoff, backoffFactor*e.Backoff, reason)
	e.note(true, event, "%s; backing off until %s", reason.Message, (*b).Until.Format(time.RFC3339))
}
