package source

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"k8s.io/utils/clock"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/publish/sink"
)

const (
	firstRetry = 250 * time.Millisecond
	lastRetry  = 10 * time.Second
	// slowRequest is how long a request holds back the next. A pass may be waiting for one pool's cloud.
	slowRequest = 2 * time.Second
)

// note is something to tell the sink. A bare tick has no change.
type note struct {
	eventType string
	change    events.Change
}

// request is the notes that are sent together.
type request struct{ notes []note }

// topic is what a newer note supersedes. Versions of a kind are ordered, so a
// pass that has seen the newest change has seen all before it.
type topic struct{ eventType, kind string }

func (n note) topic() topic { return topic{n.eventType, n.change.Kind} }

// outbox holds the newest note of each topic, and sends one request at a time unless they are slow.
type outbox struct {
	sink *sink.Sink
	gap  time.Duration
	// maxRequests is how many slow requests may overlap.
	maxRequests int
	clock       clock.Clock
	log         *slog.Logger
	wake        chan struct{}

	mu sync.Mutex
	// waiting is in order of arrival, so that no topic starves another.
	waiting []note
	pauses  map[topic]pause
	// newest holds the last request of each topic.
	newest map[topic]*request
}

// pause holds a topic back after a request. One that has been quiet has none left.
type pause struct {
	until time.Time
	retry time.Duration
}

func newOutbox(to *sink.Sink, gap time.Duration, maxRequests int, clock clock.Clock, log *slog.Logger) *outbox {
	return &outbox{
		sink:        to,
		gap:         gap,
		maxRequests: maxRequests,
		clock:       clock,
		log:         log,
		wake:        make(chan struct{}, 1),
		pauses:      map[topic]pause{},
		newest:      map[topic]*request{},
	}
}

// put never waits for the sink.
func (o *outbox) put(notes ...note) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, n := range notes {
		if i := o.index(n.topic()); i >= 0 {
			o.waiting[i] = n
		} else {
			o.waiting = append(o.waiting, n)
			signal(o.wake)
		}
	}
}

func (o *outbox) index(t topic) int {
	return slices.IndexFunc(o.waiting, func(n note) bool { return n.topic() == t })
}

func (o *outbox) run(ctx context.Context) {
	var requests sync.WaitGroup
	defer requests.Wait()
	taken := make(chan struct{}, o.maxRequests)
	for ctx.Err() == nil {
		taken <- struct{}{} // every request ends with ctx
		r, next := o.take()
		if r == nil {
			<-taken
			sleep(ctx, o.clock, next, o.wake)
			continue
		}
		done := make(chan struct{})
		requests.Go(func() {
			o.deliver(ctx, r)
			close(done)
			<-taken
			signal(o.wake) // it may have put notes back
		})
		sleep(ctx, o.clock, o.clock.Now().Add(slowRequest), done)
	}
}

func (o *outbox) deliver(ctx context.Context, r *request) {
	eventType := r.notes[0].eventType
	outcome, err := o.send(ctx, r.notes)
	if ctx.Err() != nil {
		return
	}
	retry := err != nil && !errors.Is(err, sink.ErrRefused)
	o.finish(r, retry)
	switch {
	case retry:
		o.log.Warn("event not delivered, will retry", "type", eventType, "error", err)
	case err != nil:
		o.log.Error("event dropped", "type", eventType, "error", err)
	default:
		o.log.Debug("event delivered", "type", eventType, "outcome", outcome)
	}
}

// send makes one attempt to deliver notes of one type.
func (o *outbox) send(ctx context.Context, batch []note) (events.Outcome, error) {
	e, err := eventFor(batch, o.clock.Now())
	if err != nil {
		return "", err
	}
	return o.sink.Send(ctx, e)
}

// take removes the notes for one request. If none is due it returns when one
// will be, or zero. A tick takes all other waiting ticks along.
func (o *outbox) take() (r *request, next time.Time) {
	o.mu.Lock()
	defer o.mu.Unlock()
	now := o.clock.Now()
	for _, due := range o.waiting {
		if until := o.pauses[due.topic()].until; until.After(now) {
			next = api.Earliest(next, until)
			continue
		}
		r = &request{}
		o.waiting = slices.DeleteFunc(o.waiting, func(n note) bool {
			along := n.topic() == due.topic() || n.eventType == events.TypeTick && due.eventType == events.TypeTick
			if along {
				r.notes = append(r.notes, n)
				o.newest[n.topic()] = r
			}
			return along
		})
		break
	}
	return r, next
}

// finish starts the pause of each topic sent. To retry, it puts back the notes
// that nothing has superseded meanwhile.
func (o *outbox) finish(r *request, retry bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	now := o.clock.Now()
	for _, n := range r.notes {
		if o.newest[n.topic()] != r {
			continue // the request that overtook it decides
		}
		var backoff time.Duration
		if retry {
			backoff = min(max(2*o.pauses[n.topic()].retry, firstRetry), lastRetry)
			if o.index(n.topic()) < 0 {
				o.waiting = append(o.waiting, n)
			}
		}
		o.pauses[n.topic()] = pause{until: now.Add(max(o.gap, backoff)), retry: backoff}
	}
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// sleep returns at the given time, where zero means never, or when woken.
func sleep(ctx context.Context, c clock.Clock, until time.Time, woken <-chan struct{}) {
	var due <-chan time.Time
	if !until.IsZero() {
		timer := c.NewTimer(until.Sub(c.Now()))
		defer timer.Stop()
		if !until.After(c.Now()) {
			return // a simulated clock may have jumped while the timer was set
		}
		due = timer.C()
	}
	select {
	case <-ctx.Done():
	case <-woken:
	case <-due:
	}
}
