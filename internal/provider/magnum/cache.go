package magnum

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"
	"k8s.io/utils/clock"
)

// cache holds one value, which concurrent callers load once between them.
type cache[T any] struct {
	clock clock.PassiveClock
	// load returns the value and how long it may be kept.
	load    func(context.Context) (T, time.Duration, error)
	current atomic.Pointer[entry[T]]
	flight  singleflight.Group
}

// An entry is shared, and never edited.
type entry[T any] struct {
	value   T
	expires time.Time
}

func (c *cache[T]) fresh() *entry[T] {
	if e := c.current.Load(); e != nil && c.clock.Now().Before(e.expires) {
		return e
	}
	return nil
}

// get loads under the context of whoever asks first, so that no call outlives
// its request. If that caller gives up, one of the others takes over.
func (c *cache[T]) get(ctx context.Context) (*entry[T], error) {
	type outcome struct {
		entry     *entry[T]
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
			value, life, err := c.load(ctx)
			if err != nil {
				return outcome{abandoned: ctx.Err() != nil}, err
			}
			e := &entry[T]{value: value, expires: c.clock.Now().Add(life)}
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

// drop forgets e, but not an entry that has replaced it meanwhile.
func (c *cache[T]) drop(e *entry[T]) { c.current.CompareAndSwap(e, nil) }
