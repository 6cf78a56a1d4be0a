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
	nudge  chan struct{}

	mu     sync.Mutex
	wakeAt time.Time
	due    time.Time
	repeat time.Duration
}

func newAlarm(resync time.Duration, clock clock.Clock, tick func()) *alarm {
	return &alarm{resync: resync, clock: clock, tick: tick, nudge: make(chan struct{}, 1)}
}

func (a *alarm) clear() { a.set(time.Time{}) }

func (a *alarm) set(wakeAt time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !wakeAt.Equal(a.wakeAt) {
		a.wakeAt, a.due, a.repeat = wakeAt, wakeAt, firstRepeat
		nudge(a.nudge)
	}
}

func (a *alarm) run(ctx context.Context) {
	resyncAt := a.clock.Now().Add(a.resync)
	for ctx.Err() == nil {
		now := a.clock.Now()
		ring, next := a.advance(now)
		if ring || !now.Before(resyncAt) {
			a.tick()
			resyncAt = now.Add(a.resync)
		}
		sleep(ctx, a.clock, api.Earliest(next, resyncAt), a.nudge)
	}
}

// advance reports whether a tick is due for wakeAt, and when the next will be.
func (a *alarm) advance(now time.Time) (ring bool, next time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if ring = !a.due.IsZero() && !now.Before(a.due); ring {
		a.due, a.repeat = now.Add(a.repeat), min(2*a.repeat, lastRepeat)
	}
	return ring, a.due
}
