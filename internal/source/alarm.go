package source

import (
	"context"
	"sync"
	"time"

	"k8s.io/utils/clock"

	"sluice.dev/sluice/internal/api"
)

const (
	firstRepeat = time.Second
	lastRepeat  = time.Minute
)

// alarm ticks at the Ledger's wakeAt, and at the resync if nothing else made it.
//
// A pass that has done its work moves wakeAt. While it stays in the past the
// tick is repeated: a Broker may have lost it, or our clock may be ahead of the
// replica's, which then found nothing due.
type alarm struct {
	resync time.Duration
	clock  clock.Clock
	tick   func()
	wake   chan struct{}

	mu     sync.Mutex
	wakeAt time.Time
	due    time.Time
	repeat time.Duration
}

func newAlarm(resync time.Duration, clock clock.Clock, tick func()) *alarm {
	return &alarm{resync: resync, clock: clock, tick: tick, wake: make(chan struct{}, 1)}
}

func (a *alarm) clear() { a.set(time.Time{}) }

func (a *alarm) set(wakeAt time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !wakeAt.Equal(a.wakeAt) {
		a.wakeAt = wakeAt
		a.due = wakeAt
		a.repeat = firstRepeat
		signal(a.wake)
	}
}

func (a *alarm) run(ctx context.Context) {
	resyncAt := a.clock.Now().Add(a.resync)
	for ctx.Err() == nil {
		now := a.clock.Now()
		due, next := a.advance(now)
		if due || !now.Before(resyncAt) {
			a.tick()
			resyncAt = now.Add(a.resync)
		}
		sleep(ctx, a.clock, api.Earliest(next, resyncAt), a.wake)
	}
}

// advance reports whether a tick is due for wakeAt, and when the next will be.
func (a *alarm) advance(now time.Time) (due bool, next time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.due.IsZero() || now.Before(a.due) {
		return false, a.due
	}
	a.due = now.Add(a.repeat)
	a.repeat = min(2*a.repeat, lastRepeat)
	return true, a.due
}
