package auth

import (
	"context"
	"sync"

	"golang.org/x/time/rate"
)

// The reviews of one queue: so many a second, after a first burst. docs/development/security.md states these bounds.
const reviewRate, reviewBurst = 5, 10

// maxWaiting is how many tokens of one party may wait.
const maxWaiting = 8

// fairQueue paces reviews, and serves its parties in turn however much each asks for.
type fairQueue struct {
	pace *rate.Limiter

	mu    sync.Mutex
	lines map[string]*line
}

// line is the waiting tokens of one party. Only its head waits for the pace.
type line struct {
	waiting int
	head    chan struct{}
}

func newFairQueue() *fairQueue {
	return &fairQueue{pace: rate.NewLimiter(reviewRate, reviewBurst), lines: map[string]*line{}}
}

// wait returns nil when it is the party's turn, or else ErrBusy.
func (q *fairQueue) wait(ctx context.Context, party string) error {
	own, place := q.enter(party)
	defer q.leave(party)
	if place > maxWaiting {
		return ErrBusy
	}
	select {
	case own.head <- struct{}{}:
		defer func() { <-own.head }()
	case <-ctx.Done():
		return ErrBusy
	}
	if q.pace.Wait(ctx) != nil {
		return ErrBusy
	}
	return nil
}

func (q *fairQueue) enter(party string) (own *line, place int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.lines[party] == nil {
		q.lines[party] = &line{head: make(chan struct{}, 1)}
	}
	own = q.lines[party]
	own.waiting++
	return own, own.waiting
}

func (q *fairQueue) leave(party string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.lines[party].waiting--
	if q.lines[party].waiting == 0 {
		delete(q.lines, party)
	}
}
