package engine

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// overtakeAfter is how long a run holds back the next. It may be waiting for one pool's cloud.
const overtakeAfter = time.Second

var errAborted = errors.New("the work that this request shared was aborted")

// batcher lets all who wait share one next run. A run begins after each of its
// callers arrived, so none gets a stale answer. It paces in real time.
//
// It is no lock: a slow run is overtaken, and nothing relies on runs being apart.
type batcher[T any] struct {
	pace *rate.Limiter
	run  func(context.Context, mergedTrigger) (T, error)

	mu sync.Mutex
	// next gathers callers, and previous is the last batch that began. Both may be nil.
	next, previous *batch[T]
}

// batch is one run. Its first caller does the work, so none outlives a request.
type batch[T any] struct {
	trigger mergedTrigger
	began   time.Time
	done    chan struct{}
	result  T
	err     error
}

func newBatcher[T any](perSecond rate.Limit, burst int, run func(context.Context, mergedTrigger) (T, error)) *batcher[T] {
	return &batcher[T]{pace: rate.NewLimiter(perSecond, burst), run: run}
}

// do returns the result of the next run, and whether this caller did the work.
// Any other caller leaves when ctx ends, and its trigger stays in the batch.
func (b *batcher[T]) do(ctx context.Context, t Trigger) (result T, led bool, err error) {
	joined, first := b.join(t)
	if first {
		b.lead(context.WithoutCancel(ctx), joined)
		return joined.result, true, joined.err
	}
	select {
	case <-joined.done:
		return joined.result, false, joined.err
	case <-ctx.Done():
		return result, false, errors.Join(ErrBusy, ctx.Err())
	}
}

func (b *batcher[T]) join(t Trigger) (joined *batch[T], first bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	first = b.next == nil
	if first {
		b.next = &batch[T]{done: make(chan struct{}), err: errAborted}
	}
	b.next.trigger.add(t)
	return b.next, first
}

func (b *batcher[T]) lead(ctx context.Context, own *batch[T]) {
	defer close(own.done)
	b.awaitPrevious()
	time.Sleep(b.pace.Reserve().Delay())
	b.begin(own)
	own.result, own.err = b.run(ctx, own.trigger)
}

func (b *batcher[T]) awaitPrevious() {
	b.mu.Lock()
	previous := b.previous
	b.mu.Unlock()
	if previous == nil {
		return
	}
	select {
	case <-previous.done:
	case <-time.After(time.Until(previous.began.Add(overtakeAfter))):
	}
}

// begin closes a batch to further callers.
func (b *batcher[T]) begin(own *batch[T]) {
	b.mu.Lock()
	defer b.mu.Unlock()
	own.began = time.Now()
	b.next = nil
	b.previous = own
}
