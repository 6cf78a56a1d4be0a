package cloudhttp_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"k8s.io/utils/clock"

	"sluice.dev/sluice/internal/provider"
	"sluice.dev/sluice/internal/provider/cloudhttp"
)

func TestOnlyARequestThatGotNoConnectionWasNotSent(t *testing.T) {
	for name, tc := range map[string]struct{ http2, untrusted bool }{
		"HTTP/1.1, reply lost": {},
		"HTTP/2, reply lost":   {http2: true},
		"handshake fails":      {untrusted: true},
	} {
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
			panic(http.ErrAbortHandler)
		}))
		server.EnableHTTP2 = tc.http2
		server.StartTLS()
		t.Cleanup(server.Close)
		gate := cloudhttp.Gate{
			Network: server.Client().Transport, Timeout: time.Minute, Pause: cloudhttp.Pause{Clock: clock.RealClock{}},
		}
		if tc.untrusted {
			gate.Network = cloudhttp.NewTransport(time.Second)
		}
		// The second request may find a connection open.
		for range 2 {
			req, err := http.NewRequestWithContext(t.Context(), http.MethodPut, server.URL, strings.NewReader("{}"))
			if err != nil {
				t.Fatal(err)
			}
			_, err = gate.Send(t.Context(), req, nil) //nolint:bodyclose // there is no reply
			if _, notSent := errors.AsType[*provider.NotSentError](err); err == nil || notSent != tc.untrusted {
				t.Errorf("%s: got %v, and not sent is %t", name, err, notSent)
			}
		}
	}
}
