// Package cloudhttp holds what the providers share below their SDKs: a bounded
// exchange that is never repeated, the pause after a 429, a cache, and the
// cleaning of a cloud's text.
package cloudhttp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"sluice.dev/sluice/internal/provider"
)

const maxErrorBytes = 64 << 10

// NewTransport returns a transport that closes a connection after idle.
func NewTransport(idle time.Duration) *http.Transport {
	return &http.Transport{
		Proxy:                  http.ProxyFromEnvironment,
		ForceAttemptHTTP2:      true,
		MaxIdleConnsPerHost:    32,
		IdleConnTimeout:        idle,
		TLSHandshakeTimeout:    10 * time.Second,
		MaxResponseHeaderBytes: 64 << 10,
		// A silent connection would otherwise take every later request with it.
		HTTP2: &http.HTTP2Config{SendPingTimeout: 10 * time.Second, PingTimeout: 5 * time.Second},
	}
}

// Gate holds every request to one cloud to a time-out, a pause and a size limit.
type Gate struct {
	Network       http.RoundTripper
	Timeout       time.Duration
	MaxReplyBytes int
	Pause         Pause
}

// Send makes one request. Any reply but a 2xx becomes an error, which also stops
// redirects: a 429 begins a pause, and refusal describes the others.
func (g *Gate) Send(
	ctx context.Context, req *http.Request, refusal func(resp *http.Response, body []byte) *StatusError,
) (*http.Response, error) {
	if err := errors.Join(ctx.Err(), g.Pause.Check()); err != nil {
		if req.Body != nil {
			req.Body.Close()
		}
		return nil, &provider.NotSentError{Err: err}
	}
	ctx, cancel := context.WithTimeout(ctx, g.Timeout)
	defer cancel()
	var resp *http.Response
	err := Attempt(ctx, func(ctx context.Context) (err error) {
		req = req.WithContext(ctx)
		// Without a way to rewind the body, net/http cannot resend a write.
		req.GetBody = nil
		resp, err = g.Network.RoundTrip(req) //nolint:bodyclose // it is closed below
		return err
	})
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()

	if resp.StatusCode == http.StatusTooManyRequests {
		return nil, g.Pause.Begin(pauseOf(resp, g.Pause.Clock.Now()))
	}
	if resp.StatusCode/100 != 2 {
		body, err := io.ReadAll(io.LimitReader(resp.Body, maxErrorBytes))
		if err != nil {
			body = nil // the status stands, but the text may end in half a secret
		}
		return nil, refusal(resp, body)
	}
	body, err := io.ReadAll(io.LimitReader(resp.Body, int64(g.MaxReplyBytes)+1))
	if err != nil {
		return nil, fmt.Errorf("read the reply: %w", err)
	}
	if len(body) > g.MaxReplyBytes {
		return nil, fmt.Errorf("the reply is larger than %d MiB", g.MaxReplyBytes>>20)
	}
	resp.Body, resp.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	return resp, nil
}

// StatusError is a reply other than 2xx or 429.
type StatusError struct {
	Status int
	// Code is the cloud's own name for the error. It is for branching, and never shown.
	Code string
	// Text is clean.
	Text string
	// BadCredentials says that the credentials are at fault, though the status does not.
	BadCredentials bool
}

func (e *StatusError) Error() string {
	if e.Unwrap() != nil {
		return provider.ErrUnauthorized.Error() + ": " + e.Text
	}
	return e.Text
}

func (e *StatusError) Unwrap() error {
	if e.BadCredentials || e.Status == http.StatusUnauthorized || e.Status == http.StatusForbidden {
		return provider.ErrUnauthorized
	}
	return nil
}
