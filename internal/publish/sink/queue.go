package sink

import (
	"context"
	"errors"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"
)

const (
	queueLength = 32
	attempts    = 3
	retryPause  = 250 * time.Millisecond
)

var errFull = errors.New("the queue for K_SINK is full")

// Queue delivers events in order and in the background. It never blocks the one
// who adds them: when the sink does not keep up, events are dropped.
type Queue struct {
	sink    *Sink
	report  func(error)
	events  chan event.Event
	closing chan struct{}
	done    chan struct{}
	abort   context.CancelFunc
}

// NewQueue starts a queue. It calls report once for each event, with nil if it was delivered.
func NewQueue(s *Sink, report func(error)) *Queue {
	ctx, abort := context.WithCancel(context.Background())
	q := &Queue{
		sink: s, report: report, events: make(chan event.Event, queueLength),
		closing: make(chan struct{}), done: make(chan struct{}), abort: abort,
	}
	go q.run(ctx)
	return q
}

// Add queues an event, or drops it.
func (q *Queue) Add(e event.Event) {
	select {
	case q.events <- e:
	default:
		q.report(errFull)
	}
}

// Close delivers what is queued for at most grace, and stops.
func (q *Queue) Close(grace time.Duration) {
	close(q.closing)
	defer time.AfterFunc(grace, q.abort).Stop()
	<-q.done
	q.abort()
}

func (q *Queue) run(ctx context.Context) {
	defer close(q.done)
	for {
		select {
		case e := <-q.events:
			q.report(q.deliver(ctx, e))
		case <-q.closing:
			if len(q.events) == 0 {
				return
			}
		}
	}
}

func (q *Queue) deliver(ctx context.Context, e event.Event) error {
	for attempt := 1; ; attempt++ {
		_, err := q.sink.Send(ctx, e)
		if err == nil || errors.Is(err, ErrRefused) || attempt == attempts {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(time.Duration(attempt) * retryPause):
		}
	}
}
