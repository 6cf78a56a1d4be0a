package cloudhttp

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"
	"k8s.io/utils/clock"

	"sluice.dev/sluice/internal/provider"
)

// Cache holds one value, which concurrent callers load once between them.
type Cache[T any] struct {
	Clock clock.PassiveClock
	// Load returns the value and how long it may be kept.
	Load    func(context.Context) (T, time.Duration, error)
	current atomic.Pointer[Entry[T]]
	flight  singleflight.Group
}

// An Entry is shared, and never edited.
type Entry[T any] struct {
	Value   T
	expires time.Time
}

func (c *Cache[T]) fresh() *Entry[T] {
	if e := c.current.Load(); e != nil && c.Clock.Now().Before(e.expires) {
		return e
	}
	return nil
}

// Get loads under the context of whoever asks first, so that no call outlives
// its request. If that caller gives up, one of the others takes over.
func (c *Cache[T]) Get(ctx context.Context) (*Entry[T], error) {
	type outcome struct {
		entry     *Entry[T]
		abandoned bool
	}
	for ctx.Err() == nil {
		if e := c.fresh(); e != nil {
			return e, nil
		}
		done := c.flight.DoChan("", func() (any, error) {
			if e := c.fresh(); e != nil {
				return outcome{entry: e}, nil
			}
			value, life, err := c.Load(ctx)
			if err != nil {
				return outcome{abandoned: ctx.Err() != nil}, err
			}
			e := &Entry[T]{Value: value, expires: c.Clock.Now().Add(life)}
			c.current.Store(e)
			return outcome{entry: e}, nil
		})
		select {
		case <-ctx.Done():
		case result := <-done:
			if o := result.Val.(outcome); !o.abandoned {
				return o.entry, result.Err
			}
		}
	}
	return nil, ctx.Err()
}

// Drop forgets e, but not an entry that has replaced it meanwhile.
func (c *Cache[T]) Drop(e *Entry[T]) { c.current.CompareAndSwap(e, nil) }

// Clear makes the next Get load a new value.
func (c *Cache[T]) Clear() { c.current.Store(nil) }

// Optional is a value that a read can do without, or why it could not be loaded.
type Optional[T any] struct {
	Value T
	Err   error
}

// OrFailure makes a Load keep a failure for a while, so that a route which hangs does not hold up every read.
func OrFailure[T any](
	load func(context.Context) (T, time.Duration, error),
) func(context.Context) (Optional[T], time.Duration, error) {
	return func(ctx context.Context) (Optional[T], time.Duration, error) {
		value, life, err := load(ctx)
		_, throttled := errors.AsType[*provider.ThrottledError](err)
		_, notSent := errors.AsType[*provider.NotSentError](err)
		switch {
		case err == nil:
			return Optional[T]{Value: value}, life, nil
		case throttled, notSent, ctx.Err() != nil: // says nothing about this route
			return Optional[T]{}, 0, err
		}
		return Optional[T]{Err: err}, provider.RetryAfter, nil
	}
}
