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

var (
	errFull   = errors.New("the queue for K_SINK is full")
	errPaused = errors.New("the sink has asked for a pause")
)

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

// decisionSender is the state of the one goroutine that sends decisions.
type decisionSender struct {
	*Courier
	// retryAt is the sink's last Retry-After.
	retryAt time.Time
}

func (s *decisionSender) send(ctx context.Context, e event.Event) { s.reportDecision(s.try(ctx, e)) }

func (s *decisionSender) try(ctx context.Context, e event.Event) error {
	if s.now().Before(s.retryAt) {
		return errPaused
	}
	for attempt := 1; ; attempt++ {
		_, err := s.Sink.Send(ctx, e)
		s.retryAt = sink.RetryAt(err, s.now())
		if !s.retryAt.IsZero() {
			s.record(ctx, ledger.Delivery{Outage: err, RetryAt: s.retryAt}) // so that every replica heeds it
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
