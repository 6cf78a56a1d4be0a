package magnum

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"sync"
	"time"

	"sluice.dev/sluice/internal/provider"
)

const (
	// A page of a thousand servers takes a few MiB.
	maxReplyBytes = 32 << 20
	maxErrorBytes = 64 << 10

	minPause     = time.Second
	defaultPause = 10 * time.Second
	maxPause     = 5 * time.Minute
)

// transport sits below gophercloud, so that every request obeys our time-out, pause
// and size limit. Any reply but a 2xx becomes an error here, which also stops redirects.
type transport struct {
	cfg     Config
	secrets redactor
	network http.RoundTripper

	mu          sync.Mutex
	pausedUntil time.Time
}

func newTransport(cfg Config, secrets redactor) *transport {
	return &transport{cfg: cfg, secrets: secrets, network: &http.Transport{
		Proxy:                  http.ProxyFromEnvironment,
		TLSClientConfig:        cfg.Login.TLS.Clone(),
		ForceAttemptHTTP2:      true,
		MaxIdleConnsPerHost:    32,
		TLSHandshakeTimeout:    10 * time.Second,
		MaxResponseHeaderBytes: 64 << 10,
		// Apache, which fronts most OpenStack APIs, closes an idle connection after 5 s.
		// A write sent at that moment would be lost, and could not be repeated.
		IdleConnTimeout: 4 * time.Second,
		// A silent connection would otherwise take every later request with it.
		HTTP2: &http.HTTP2Config{SendPingTimeout: 10 * time.Second, PingTimeout: 5 * time.Second},
	}}
}

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if err := errors.Join(req.Context().Err(), t.pause(0)); err != nil {
		if req.Body != nil {
			req.Body.Close()
		}
		return nil, err
	}
	ctx, cancel := context.WithTimeout(req.Context(), t.cfg.Timeout)
	defer cancel()
	req = req.WithContext(ctx)
	// Without a way to rewind the body, net/http cannot resend a write.
	req.GetBody = nil
	resp, err := t.network.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()

	if resp.StatusCode == http.StatusTooManyRequests {
		return nil, t.pause(t.retryAfter(resp.Header.Get("Retry-After")))
	}
	if resp.StatusCode/100 != 2 {
		body, err := io.ReadAll(io.LimitReader(resp.Body, maxErrorBytes))
		if err != nil {
			body = nil // the status stands, but the text may end in half a secret
		}
		return nil, newStatusError(resp, body, append(redactor{req.Header.Get("X-Auth-Token")}, t.secrets...))
	}
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxReplyBytes+1))
	if err != nil {
		return nil, fmt.Errorf("read the reply: %w", err)
	}
	if len(body) > maxReplyBytes {
		return nil, fmt.Errorf("the reply is larger than %d MiB", maxReplyBytes>>20)
	}
	resp.Body = io.NopCloser(bytes.NewReader(body))
	return resp, nil
}

func (t *transport) retryAfter(header string) time.Duration {
	wait := defaultPause
	if seconds, err := strconv.ParseUint(header, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		wait = time.Duration(seconds) * time.Second
	} else if date, err := http.ParseTime(header); err == nil {
		wait = date.Sub(t.cfg.Clock.Now())
	}
	return min(max(wait, minPause), maxPause)
}

// pause keeps the process quiet for at least d, and returns an error if it now is.
func (t *transport) pause(d time.Duration) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := t.cfg.Clock.Now()
	if until := now.Add(d); d > 0 && until.After(t.pausedUntil) {
		t.pausedUntil = until
	}
	if left := t.pausedUntil.Sub(now); left > 0 {
		return &provider.ThrottledError{RetryAfter: left}
	}
	return nil
}
