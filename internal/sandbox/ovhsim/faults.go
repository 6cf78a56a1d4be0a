package ovhsim

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"
)

// Forever as a Fault's Count keeps it in force until ClearFaults.
const Forever = -1

// A Fault spoils the requests it matches. Requests that fail to authenticate
// match none. Effects combine: Status 504 with ApplyAfter is a gateway that
// gave up on a write which lands anyway.
type Fault struct {
	// Method is empty for any.
	Method string
	// Path matches the end of the request's path, with * for one segment:
	// "/nodepool/*", "/nodes", "/auth/time", "/oauth2/token". Empty matches any.
	Path string
	// Skip lets this many matching requests through first.
	Skip int
	// Count is how many requests to spoil. Zero means one.
	Count int

	// Delay holds the request until the clock has moved on this far. A write
	// whose client gives up meanwhile still lands, in the first Step after that.
	Delay time.Duration
	// Status answers with this code. A write is then dropped, unless one of the Apply fields is set.
	Status int
	// RetryAfter adds that header to a Status, in whole seconds.
	RetryAfter time.Duration
	// Body replaces the reply's body, for example with a proxy's HTML.
	Body string
	// LoseReply handles the request, then breaks the connection instead of answering.
	LoseReply bool
	// ReportStatus is shown as the status of every pool, node or cluster in a read.
	ReportStatus string

	// Apply applies a write at once in spite of Status.
	Apply bool
	// ApplyAfter answers at once, but lands the write in the first Step this much later.
	ApplyAfter time.Duration
	// ApplyAfterNextWrite answers at once, but lands the write just after the
	// next one applied to its pool, or after ApplyAfter if that is set and comes first.
	ApplyAfterNextWrite bool
}

// Inject adds a fault. Of those that match a request, the oldest takes it.
func (s *Sim) Inject(f Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f.Count = cmp.Or(f.Count, 1)
	s.faults = append(s.faults, &f)
}

// ClearFaults drops the faults not yet used up. Writes already held back still land.
func (s *Sim) ClearFaults() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults = nil
}

func (s *Sim) takeFault(r *http.Request) Fault {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, f := range s.faults {
		if !(call{r.Method, r.URL.Path}).matches(f.Method, f.Path) {
			continue
		}
		if f.Skip > 0 {
			f.Skip--
			continue
		}
		if f.Count > 0 {
			f.Count--
		}
		if f.Count == 0 {
			s.faults = slices.Delete(s.faults, i, i+1)
		}
		return *f
	}
	return Fault{}
}

type call struct{ method, path string }

func (c call) matches(method, pattern string) bool {
	if method != "" && method != c.method {
		return false
	}
	pattern = strings.Trim(pattern, "/")
	if pattern == "" {
		return true
	}
	segments := strings.Split(c.path, "/")
	tail := segments[max(0, len(segments)-strings.Count(pattern, "/")-1):]
	matched, err := path.Match(pattern, strings.Join(tail, "/"))
	return matched && err == nil
}

func (f Fault) holdsWrite() bool { return f.ApplyAfter > 0 || f.ApplyAfterNextWrite }

func (f Fault) dropsWrite() bool { return f.Status != 0 && !f.Apply && !f.holdsWrite() }

// spoil turns the honest reply into the one that the client gets.
func (f Fault) spoil(r reply) reply {
	if f.Status != 0 {
		r = refuse(f.Status, http.StatusText(f.Status))
		r.retryAfter = f.RetryAfter
	}
	if f.Body != "" {
		r.body, r.text = []byte(f.Body), !json.Valid([]byte(f.Body))
	}
	if f.LoseReply {
		return reply{}
	}
	return r
}

// waitUntil reports whether the time came before ctx ended. It polls, because
// a passive clock has no timers.
func (s *Sim) waitUntil(ctx context.Context, t time.Time) bool {
	for s.cfg.Clock.Now().Before(t) {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(2 * time.Millisecond):
		}
	}
	return true
}

// A Failure is a way in which a pool does not deliver the machines requested.
type Failure int

// The failures. All but QuotaRefused follow a 200.
const (
	NoFailure       Failure = iota
	QuotaOnMachines         // machines appear, and end in USER_QUOTA_ERROR without an instance
	QuotaOnPool             // no machine appears, and the pool is in USER_QUOTA_ERROR
	QuotaRefused            // a PUT that grows the pool gets 403
	OutOfStock              // machines end in FLAVOR_OUT_OF_STOCK_ERROR without an instance
	NeverRegister           // machines get an instance, but stay INSTALLING without a Node
)

// Fail makes the pool's future machines fail. With NoFailure new machines work
// again, while those that failed stay as they are.
func (s *Sim) Fail(poolName string, f Failure) error { return s.FailAbove(poolName, f, 0) }

// FailAbove is Fail for the machines that would take the pool above size.
func (s *Sim) FailAbove(poolName string, f Failure, size int) error {
	return s.editPool(poolName, func(p *pool) error {
		p.failure, p.failAbove = f, size
		return nil
	})
}

// Recover ends the pool's failure and starts its failed machines afresh, so
// they arrive long after a client may have given up on them.
func (s *Sim) Recover(poolName string) error {
	return s.editPool(poolName, func(p *pool) error {
		p.failure = NoFailure
		now := s.cfg.Clock.Now()
		for _, m := range s.members(p) {
			if m.failure != NoFailure {
				m.failure, m.Status, m.updatedAt = NoFailure, StatusInstalling, now
				m.schedule(now.Add(s.cfg.Timings.ToInstance), s.cfg.Timings)
			}
		}
		return nil
	})
}
