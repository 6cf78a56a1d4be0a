package publish

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/ledger"
	"sluice.dev/sluice/internal/reason"
)

// overdueAfter is how long an event may wait for the sink before a person is told.
const overdueAfter = 5 * time.Minute

// reportOutbox takes in what the round has added to the outbox, and what it has dropped.
func (r roundReport) reportOutbox() {
	r.newDryRun = r.newDryRun || slices.ContainsFunc(r.Told, func(e api.OutgoingEvent) bool { return e.DryRun })
	if len(r.Dropped) == 0 {
		return
	}
	r.metrics.EventsDropped(len(r.Dropped))
	for _, e := range r.Dropped {
		r.log.Error("event dropped", "id", e.ID, "type", e.Type, "subject", e.Subject, "error", "the outbox is full, or it is too old")
	}
	r.recordEventOnce(ledgerRef, corev1.EventTypeWarning, string(events.CodeSinkFailing), "dropped", func() string {
		return "events for the sink are being dropped, as the outbox is full or they are too old; the log lists them"
	})
}

func (r roundReport) reportOverdueEvents() {
	box := &r.After.Spec.Outbox
	if len(box.Events) == 0 || r.time.Sub(box.Events[0].Time.Time) < overdueAfter {
		return
	}
	r.recordEventOnce(ledgerRef, corev1.EventTypeWarning, string(events.CodeSinkFailing), "", func() string {
		why := "the replicas' logs say why"
		if box.Backoff != nil {
			why = box.Backoff.Reason.Message
		}
		return fmt.Sprintf("the sink has yet to take %s, the oldest of %s: %s",
			reason.Count(len(box.Events), "event"), display.Time(box.Events[0].Time.Time), why)
	})
}

// DecisionForSink reports whether the sink is to get the pass's decision: not for
// a dry run that it knows already, nor while it has asked for a pause.
func (r *Report) DecisionForSink(last *Round) bool {
	if last == nil || ledger.SinkAskedForPause(&last.After.Spec.Outbox, r.publisher.now()) {
		return false
	}
	return r.newDryRun || len(r.decided.CalledOff)+len(r.decided.Replacements) > 0 ||
		slices.ContainsFunc(r.decided.Resizes, func(resize events.Resize) bool { return !resize.DryRun }) ||
		slices.ContainsFunc(r.decided.Drains, func(drain events.Drain) bool { return !drain.DryRun })
}
