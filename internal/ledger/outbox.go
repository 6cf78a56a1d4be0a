package ledger

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/display"
)

const (
	// maxOutboxBytes bounds the events that wait for the sink.
	maxOutboxBytes = 384 << 10
	// maxEventHours is how long an event is tried.
	maxEventHours = 24
	// eventOverhead is what an event takes in the Ledger beside its texts.
	eventOverhead = 240

	// claimLife is how long one replica has the outbox to itself, and so how long its crash delays an event.
	claimLife = 30 * time.Second
	// The pause after a failed delivery doubles between these.
	firstRetry, longestRetry = time.Second, 2 * time.Minute
)

// News is what one round adds to the outbox.
type News struct {
	Events []api.OutgoingEvent
	// Announced and Resizes replace the outbox's lists.
	Announced []api.Announced
	Resizes   []api.ResizeOrigin
}

// Announce puts news in the outbox. It returns the events that had to be dropped, as the oldest or too old.
func Announce(spec *api.LedgerSpec, news News, now time.Time) (dropped []api.OutgoingEvent) {
	box := &spec.Outbox
	box.Announced = news.Announced
	box.Resizes = news.Resizes
	box.Events = append(box.Events, news.Events...)
	for size := sizeOfEvents(box.Events); len(box.Events) > 0; box.Events = box.Events[1:] {
		oldest := box.Events[0]
		if size <= maxOutboxBytes && !tooOld(oldest, now) {
			break
		}
		size -= SizeOfEvent(oldest)
		dropped = append(dropped, oldest)
	}
	return dropped
}

// ExpireOutbox is for a replica without a sink. It forgets the outbox once no replica has had a use for it for long.
func ExpireOutbox(spec *api.LedgerSpec, now time.Time) {
	if waiting := spec.Outbox.Events; len(waiting) > 0 && tooOld(waiting[len(waiting)-1], now) {
		spec.Outbox = api.Outbox{}
	}
}

func tooOld(e api.OutgoingEvent, now time.Time) bool {
	return now.Sub(e.Time.Time) > maxEventHours*time.Hour
}

// SpareOutboxBytes is what is left for events that could as well be told later. The rest is kept for those that could not.
func SpareOutboxBytes(box *api.Outbox) int { return maxOutboxBytes/4 - sizeOfEvents(box.Events) }

// SizeOfEvent is about what an event takes in the Ledger.
func SizeOfEvent(e api.OutgoingEvent) int {
	return eventOverhead + len(e.Subject) + len(e.Pool) + len(e.Data) + len(e.Cause.Event) + len(e.Cause.TraceParent) +
		len(e.Cause.TraceState)
}

func sizeOfEvents(list []api.OutgoingEvent) (size int) {
	for _, e := range list {
		size += SizeOfEvent(e)
	}
	return size
}

// OutboxDue is when a replica should next take the outbox, or zero if it is empty.
func OutboxDue(box *api.Outbox) time.Time {
	var due time.Time
	subjects := map[string]bool{}
	for _, e := range box.Events {
		if !subjects[e.Subject] {
			subjects[e.Subject] = true
			due = api.Earliest(due, later(e.Time.Time, e.RetryAt.Time))
		}
	}
	if due.IsZero() {
		return due
	}
	if box.Backoff != nil {
		due = later(due, box.Backoff.Until.Time)
	}
	return later(due, box.ClaimedUntil.Time)
}

// ClaimOutbox takes the outbox for the replica whose write succeeds, if an event is due. The claim is known by its end.
func ClaimOutbox(spec *api.LedgerSpec, now time.Time) (claimed bool) {
	if due := OutboxDue(&spec.Outbox); due.IsZero() || due.After(now) {
		return false
	}
	spec.Outbox.ClaimedUntil = api.At(now.Add(claimLife))
	return true
}

// SinkAskedForPause reports whether a Retry-After of the sink is in force.
func SinkAskedForPause(box *api.Outbox, now time.Time) bool {
	return box.Backoff.Active(now) && box.Backoff.Reason.Code == events.CodeRateLimited
}

// Delivery is what came of a claim on the outbox.
type Delivery struct {
	// Claim is its end. It is zero if the sink has only answered a decision.
	Claim time.Time
	// Done holds the IDs of the events that the sink has taken or refused for good, and Failed of those to try again.
	Done, Failed []string
	// Outage is why the sink takes no event at all, if so.
	Outage error
	// RetryAt is when it has asked to be tried again, or zero.
	RetryAt time.Time
}

// RecordDelivery ends a claim.
func RecordDelivery(spec *api.LedgerSpec, d Delivery, now time.Time) {
	box := &spec.Outbox
	box.Events = slices.DeleteFunc(box.Events, func(e api.OutgoingEvent) bool { return slices.Contains(d.Done, e.ID) })
	for i := range box.Events {
		if e := &box.Events[i]; slices.Contains(d.Failed, e.ID) {
			next := extend(&api.Backoff{Failures: e.Failures}, now, firstRetry, longestRetry, api.Reason{})
			e.Failures, e.RetryAt = next.Failures, next.Until
		}
	}
	if box.ClaimedUntil.Time.Equal(d.Claim) {
		box.ClaimedUntil = metav1.MicroTime{}
	}
	recordSinkOutage(box, d, now)
}

func recordSinkOutage(box *api.Outbox, d Delivery, now time.Time) {
	asked := box.Backoff
	if !SinkAskedForPause(box, now) {
		asked = nil
	}
	if len(d.Done) > 0 {
		box.Backoff = nil
	}
	if d.Outage != nil {
		why := api.Reason{Code: events.CodeSinkFailing, Message: display.Message(d.Outage.Error())}
		box.Backoff = extend(box.Backoff, now, firstRetry, longestRetry, why)
	}
	if d.Outage != nil && !d.RetryAt.IsZero() {
		box.Backoff.Reason.Code = events.CodeRateLimited
		box.Backoff.Until = api.At(later(d.RetryAt, now.Add(firstRetry)))
	}
	// Another replica may have been told to stay away for longer.
	if asked != nil && !box.Backoff.Active(asked.Until.Time) {
		box.Backoff = asked
	}
}

// NextPass is when a timer or the outbox next needs a pass, or zero. That also makes good the crash of a replica that holds the outbox.
func NextPass(spec *api.LedgerSpec) time.Time {
	return api.Earliest(spec.WakeAt.Time, OutboxDue(&spec.Outbox))
}
