package kube

import (
	"net/http"
	"net/http/httptrace"
	"sync"
	"sync/atomic"
)

// firstDial holds requests back until the first has its connection, which HTTP/2 lets
// them share. Otherwise each kind that is listed at start pays for a TLS handshake.
type firstDial struct {
	next   http.RoundTripper
	begun  atomic.Bool
	dialed chan struct{}
}

func newFirstDial(next http.RoundTripper) http.RoundTripper {
	return &firstDial{next: next, dialed: make(chan struct{})}
}

func (d *firstDial) RoundTrip(req *http.Request) (*http.Response, error) {
	first := d.begun.CompareAndSwap(false, true)
	if first {
		release := sync.OnceFunc(func() { close(d.dialed) })
		defer release()
		trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { release() }}
		return d.next.RoundTrip(req.WithContext(httptrace.WithClientTrace(req.Context(), trace)))
	}
	select {
	case <-d.dialed:
	case <-req.Context().Done():
	}
	return d.next.RoundTrip(req)
}

// WrappedRoundTripper lets client-go find the transport.
func (d *firstDial) WrappedRoundTripper() http.RoundTripper { return d.next }
