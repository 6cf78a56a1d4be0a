package cloudhttp

import (
	"net/http"
	"sync"
	"time"

	"k8s.io/utils/clock"

	"sluice.dev/sluice/internal/provider"
	"sluice.dev/sluice/internal/retryafter"
)

const (
	minPause     = time.Second
	defaultPause = 10 * time.Second
	maxPause     = 5 * time.Minute
)

// Pause keeps the process quiet after a 429.
type Pause struct {
	Clock clock.PassiveClock

	mu    sync.Mutex
	until time.Time
}

// Check returns a [provider.ThrottledError] while a pause is in force.
func (p *Pause) Check() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if left := p.until.Sub(p.Clock.Now()); left > 0 {
		return &provider.ThrottledError{RetryAfter: left}
	}
	return nil
}

// Begin starts a pause, or lengthens the one in force, and returns its error.
func (p *Pause) Begin(wait time.Duration) error {
	now := p.Clock.Now()
	until := now.Add(min(max(wait, minPause), maxPause))

	p.mu.Lock()
	defer p.mu.Unlock()
	if until.After(p.until) {
		p.until = until
	}
	return &provider.ThrottledError{RetryAfter: p.until.Sub(now)}
}

// pauseOf returns what a 429 asks for.
func pauseOf(resp *http.Response, now time.Time) time.Duration {
	if pause, valid := retryafter.Parse(resp.Header.Get("Retry-After"), now); valid {
		return pause
	}
	return defaultPause
}
