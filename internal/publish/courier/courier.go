// Package courier delivers events to the sink in the background, so that a slow one never delays a pass.
// Nothing is lost with a replica but decisions: the other events stay in the Ledger until the sink has them.
package courier

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"
	"k8s.io/utils/clock"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/ledger/store"
	"sluice.dev/sluice/internal/publish/metrics"
	"sluice.dev/sluice/internal/publish/sink"
)

// SendTimeout is for the sink's requests. It is well within a claim on the outbox.
const SendTimeout = 10 * time.Second

// Config is what a Courier works with. All of it is required.
type Config struct {
	Sink    *sink.Sink
	Client  *kube.Client
	Clock   clock.PassiveClock
	Log     *slog.Logger
	Metrics *metrics.Metrics
}

// Courier serves all passes of one replica. It is safe for concurrent use, and only Close waits.
type Courier struct {
	Config
	store store.Store
	// claims holds the outbox as a pass has claimed it.
	claims    chan api.Outbox
	decisions chan event.Event
	pause     pause
	closing   chan struct{}
	abort     context.CancelFunc
	running   sync.WaitGroup
}

// Start returns a Courier that runs until it is closed.
func Start(c Config) *Courier {
	ctx, abort := context.WithCancel(context.Background())
	courier := &Courier{
		Config: c, store: store.Store{Client: c.Client}, abort: abort,
		claims: make(chan api.Outbox, 1), decisions: make(chan event.Event, maxDecisions), closing: make(chan struct{}),
	}
	courier.running.Go(func() { drain(ctx, courier.claims, courier.closing, courier.deliverOutbox) })
	courier.running.Go(func() { drain(ctx, courier.decisions, courier.closing, courier.deliverDecision) })
	return courier
}

// Close delivers what is left for at most grace, records that, and stops.
func (c *Courier) Close(grace time.Duration) {
	close(c.closing)
	defer time.AfterFunc(grace, c.abort).Stop()
	c.running.Wait()
	c.abort()
	c.Sink.Close()
}

// drain handles the items of a queue in order, until it is empty and closing is closed.
func drain[T any](ctx context.Context, queue chan T, closing chan struct{}, handle func(context.Context, T)) {
	for {
		select {
		case item := <-queue:
			handle(ctx, item)
		case <-closing:
			if len(queue) == 0 {
				return
			}
		}
	}
}

func (c *Courier) now() time.Time { return api.At(c.Clock.Now()).Time }
