package ovh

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

	"k8s.io/utils/clock"

	"sluice.dev/sluice/internal/provider"
)

const (
	maxReplyBytes = 8 << 20
	maxErrorBytes = 64 << 10

	minPause     = time.Second
	defaultPause = 10 * time.Second
	maxPause     = 5 * time.Minute
)

func newTransport() *http.Transport {
	return &http.Transport{
		Proxy:                  http.ProxyFromEnvironment,
		ForceAttemptHTTP2:      true,
		MaxIdleConnsPerHost:    32,
		IdleConnTimeout:        30 * time.Second,
		TLSHandshakeTimeout:    10 * time.Second,
		MaxResponseHeaderBytes: 64 << 10,
		// A silent connection would otherwise take every later request with it.
		HTTP2: &http.HTTP2Config{SendPingTimeout: 10 * time.Second, PingTimeout: 5 * time.Second},
	}
}

// exchange is the transport of one call. It sits below go-ovh and oauth2, so
// that their own requests too obey our context, time-out, pause and size limit.
// Any reply but a 2xx becomes an error here, which also stops redirects.
type exchange struct {
	ctx     context.Context
	client  *client
	secrets redactor
}

func (x exchange) RoundTrip(req *http.Request) (*http.Response, error) {
	c := x.client
	if err := errors.Join(x.ctx.Err(), c.pause.check()); err != nil {
		if req.Body != nil {
			req.Body.Close()
		}
		return nil, err
	}
	ctx, cancel := context.WithTimeout(x.ctx, c.cfg.Timeout)
	defer cancel()
	req = req.WithContext(ctx)
	// Without a way to rewind the body, net/http cannot resend a write.
	req.GetBody = nil
	resp, err := c.cfg.Transport.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()

	if resp.StatusCode == http.StatusTooManyRequests {
		return nil, c.pause.begin(resp.Header.Get("Retry-After"))
	}
	if resp.StatusCode/100 != 2 {
		body, err := io.ReadAll(io.LimitReader(resp.Body, maxErrorBytes))
		if err != nil {
			body = nil // the status stands, but the text may end in half a secret
		}
		return nil, newStatusError(resp, body, x.secrets)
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

// pause keeps the process quiet after a 429.
type pause struct {
	clock clock.PassiveClock
	mu    sync.Mutex
	until time.Time
}

func (p *pause) check() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if left := p.until.Sub(p.clock.Now()); left > 0 {
		return &provider.ThrottledError{RetryAfter: left}
	}
	return nil
}

// begin starts a pause, or lengthens the one in force.
func (p *pause) begin(retryAfter string) error {
	now, wait := p.clock.Now(), defaultPause
	if seconds, err := strconv.ParseUint(retryAfter, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		wait = time.Duration(seconds) * time.Second
	} else if date, err := http.ParseTime(retryAfter); err == nil {
		wait = date.Sub(now)
	}
	until := now.Add(min(max(wait, minPause), maxPause))

	p.mu.Lock()
	defer p.mu.Unlock()
	if until.After(p.until) {
		p.until = until
	}
	return &provider.ThrottledError{RetryAfter: p.until.Sub(now)}
}
