package courier

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/ledger"
	"sluice.dev/sluice/internal/ledger/store"
	"sluice.dev/sluice/internal/publish/sink"
)

// recordTimeout bounds the write that ends a claim. If it fails, the events are delivered again.
const recordTimeout = 5 * time.Second

// recordTries gives way to the passes that write meanwhile, and outlasts a request that fails.
var recordTries = wait.Backoff{Steps: 8, Duration: 5 * time.Millisecond, Factor: 2}

// Deliver takes on an outbox that a pass of this replica has claimed.
func (c *Courier) Deliver(claimed api.Outbox) {
	select {
	case c.claims <- claimed:
	default: // it is still busy with claims that have run out; a pass comes at this one's end
	}
}

func (c *Courier) deliverOutbox(ctx context.Context, box api.Outbox) {
	for more := true; more; {
		box, more = c.record(ctx, c.sendDue(ctx, box))
	}
}

// sendDue tries each event once, while the claim lasts. Those about one subject keep their order.
func (c *Courier) sendDue(ctx context.Context, box api.Outbox) ledger.Delivery {
	d := ledger.Delivery{Claim: box.ClaimedUntil.Time}
	waiting := map[string]bool{}
	for _, e := range box.Events {
		if ctx.Err() != nil || d.Outage != nil || c.now().Add(SendTimeout).After(d.Claim) {
			break
		}
		if waiting[e.Subject] || e.RetryAt.After(c.now()) {
			waiting[e.Subject] = true
			continue
		}
		retryAt, err := c.post(ctx, cloudEvent(e))
		if err != nil && ctx.Err() != nil {
			break // the replica is stopping, which says nothing of the sink
		}
		waiting[e.Subject] = !c.noteAnswer(&d, e, retryAt, err)
	}
	return d
}

// noteAnswer reports whether the event is done with.
func (c *Courier) noteAnswer(d *ledger.Delivery, e api.OutgoingEvent, retryAt time.Time, err error) (done bool) {
	log := c.Log.With("id", e.ID, "type", e.Type, "subject", e.Subject)
	switch {
	case err == nil:
		log.Debug("event delivered")
		c.Metrics.EventDelivered()
	case errors.Is(err, errPaused):
		d.Outage, d.RetryAt = err, retryAt
		return false
	case errors.Is(err, sink.ErrRefused):
		log.Error("event dropped", "error", err)
		c.Metrics.EventsDropped(1)
	default:
		log.Warn("event not delivered, will retry", "error", err)
		c.Metrics.EventFailed()
		if sink.MayTakeOthers(err) {
			d.Failed = append(d.Failed, e.ID)
		} else {
			d.Outage, d.RetryAt = err, retryAt
		}
		return false
	}
	d.Done = append(d.Done, e.ID)
	return true
}

// record ends a claim. If more events are due, the same write claims the outbox again.
func (c *Courier) record(ctx context.Context, d ledger.Delivery) (box api.Outbox, claimed bool) {
	mayGoOn := ctx.Err() == nil && !d.Claim.IsZero()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), recordTimeout)
	defer cancel()
	edit := func(spec *api.LedgerSpec) (bool, error) {
		ledger.RecordDelivery(spec, d, c.now())
		claimed = mayGoOn && ledger.ClaimOutbox(spec, c.now())
		return true, nil
	}
	var stored *api.Ledger
	mayPass := func(err error) bool { return ctx.Err() == nil && !errors.Is(err, store.ErrMissing) }
	err := retry.OnError(recordTries, mayPass, func() (err error) {
		stored, err = c.store.Update(ctx, wait.Backoff{Steps: 1}, c.now(), edit)
		return err
	})
	if err != nil {
		c.Log.Warn("delivery not recorded, so events may be repeated", "error", err)
		return api.Outbox{}, false
	}
	return stored.Spec.Outbox, claimed
}

func cloudEvent(stored api.OutgoingEvent) event.Event {
	e := event.New()
	e.SetID(stored.ID)
	e.SetSource(events.Source)
	e.SetType(stored.Type)
	e.SetSubject(stored.Subject)
	e.SetTime(stored.Time.Time)
	e.SetDataSchema(events.SchemaID(stored.Type))
	e.SetDataContentType(event.ApplicationJSON)
	e.DataEncoded = []byte(stored.Data)
	e.SetExtension(events.AttributeDryRun, strconv.FormatBool(stored.DryRun))
	setIfAny(&e, events.AttributePool, stored.Pool)
	setIfAny(&e, events.AttributeReason, string(stored.Reason))
	SetCause(&e, stored.Cause)
	return e
}

// SetCause says on an event what has brought it about.
func SetCause(e *event.Event, cause api.Cause) {
	setIfAny(e, events.AttributeCause, cause.Event)
	setIfAny(e, events.AttributeTraceParent, cause.TraceParent)
	setIfAny(e, events.AttributeTraceState, cause.TraceState)
}

func setIfAny(e *event.Event, attribute, value string) {
	if value != "" {
		e.SetExtension(attribute, value)
	}
}
