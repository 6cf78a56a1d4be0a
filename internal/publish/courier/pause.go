package courier

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"

	"sluice.dev/sluice/internal/ledger"
	"sluice.dev/sluice/internal/publish/sink"
)

// lookAgainAfter is how long a replica may go on sending after another has stored a Retry-After.
const lookAgainAfter = 250 * time.Millisecond

var errPaused = errors.New("the sink has asked for a pause")

// pause is the last Retry-After that this replica knows of, whichever replica got it.
type pause struct {
	sync.Mutex
	// looked is when the Ledger was last read for it.
	until, looked time.Time
}

func (p *pause) extend(until time.Time) {
	if until.After(p.until) {
		p.until = until
	}
}

// post makes one attempt, or returns errPaused during a Retry-After. retryAt is the end of that or of a new one, or zero.
func (c *Courier) post(ctx context.Context, e event.Event) (retryAt time.Time, err error) {
	if until := c.pausedUntil(ctx); c.now().Before(until) {
		return until, errPaused
	}
	_, err = c.Sink.Send(ctx, e)
	retryAt = sink.RetryAt(err, c.now())
	c.pause.Lock()
	defer c.pause.Unlock()
	c.pause.extend(retryAt)
	return retryAt, err
}

// pausedUntil goes by what the replica knows if the Ledger cannot be read.
func (c *Courier) pausedUntil(ctx context.Context) time.Time {
	c.pause.Lock()
	until, fresh := c.pause.until, c.now().Sub(c.pause.looked) < lookAgainAfter
	c.pause.Unlock()
	if fresh || c.now().Before(until) {
		return until
	}
	ctx, cancel := context.WithTimeout(ctx, recordTimeout)
	defer cancel()
	l, err := c.store.Read(ctx)

	c.pause.Lock()
	defer c.pause.Unlock()
	c.pause.looked = c.now()
	if err == nil && ledger.SinkAskedForPause(&l.Spec.Outbox, c.now()) {
		c.pause.extend(l.Spec.Outbox.Backoff.Until.Time)
	}
	return c.pause.until
}
