package courier

import (
	"context"
	"errors"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"

	"sluice.dev/sluice/internal/ledger"
	"sluice.dev/sluice/internal/publish/sink"
)

// A decision holds a whole plan, which is too large for the Ledger. So it gets a few attempts, and no more.
const (
	maxDecisions     = 32
	decisionAttempts = 3
	decisionPause    = 250 * time.Millisecond
)

var errFull = errors.New("the queue for K_SINK is full")

// SendDecision queues a decision, or drops it if the sink does not keep up.
func (c *Courier) SendDecision(e event.Event) {
	select {
	case c.decisions <- e:
	default:
		c.reportDecision(errFull)
	}
}

func (c *Courier) reportDecision(err error) {
	c.Metrics.Published(err)
	if err != nil {
		c.Log.Warn("decision not published", "error", err)
	}
}

func (c *Courier) deliverDecision(ctx context.Context, e event.Event) {
	c.reportDecision(c.tryDecision(ctx, e))
}

func (c *Courier) tryDecision(ctx context.Context, e event.Event) error {
	for attempt := 1; ; attempt++ {
		retryAt, err := c.post(ctx, e)
		if errors.Is(err, errPaused) {
			return err
		}
		if !retryAt.IsZero() {
			c.record(ctx, ledger.Delivery{Outage: err, RetryAt: retryAt}) // so that every replica heeds it
			return err
		}
		if err == nil || errors.Is(err, sink.ErrRefused) || attempt == decisionAttempts {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(time.Duration(attempt) * decisionPause):
		}
	}
}
