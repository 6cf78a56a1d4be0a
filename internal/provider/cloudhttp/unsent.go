package cloudhttp

import (
	"context"
	"net/http/httptrace"
	"sync/atomic"

	"sluice.dev/sluice/internal/provider"
)

// Attempt makes one request under ctx. Its error is a [provider.NotSentError] if net/http asked for
// a connection and never got one: the name did not resolve, or the dial or the TLS handshake failed.
func Attempt(ctx context.Context, request func(context.Context) error) error {
	var asked, connected atomic.Bool
	err := request(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { asked.Store(true) },
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	}))
	if err != nil && asked.Load() && !connected.Load() {
		return &provider.NotSentError{Err: err}
	}
	return err
}
