package cloudhttp

import (
	"errors"
	"net/http"
	"strconv"
	"sync"
	"time"

	"k8s.io/utils/clock"

	"sluice.dev/sluice/internal/provider"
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

// retryAfter reads the header of that name.
func retryAfter(header string, now time.Time) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(seconds) * time.Second
	}
	if date, err := http.ParseTime(header); err == nil {
		return date.Sub(now)
	}
	return defaultPause
}
