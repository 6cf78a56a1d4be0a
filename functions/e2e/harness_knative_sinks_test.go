//go:build knative && linux

package e2e

import (
	"errors"
	"io"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

	cloudevent "github.com/cloudevents/sdk-go/v2/event"
	cehttp "github.com/cloudevents/sdk-go/v2/protocol/http"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"sluice.dev/sluice/internal/sandbox/chart"
)

// subscriber is a user's webhook behind a Trigger.
type subscriber struct {
	mu       sync.Mutex
	received []cloudevent.Event
	// refusals is how many deliveries still get 503.
	refusals atomic.Int32
}

// subscribe applies a Trigger, and answers at its subscriber's URI.
func (k knative) subscribe(manifest string) *subscriber {
	k.t.Helper()
	objects, err := chart.Parse([]byte(manifest))
	k.check(err)
	trigger, s := objects[0], &subscriber{}
	uri, _, err := unstructured.NestedString(trigger.Object, "spec", "subscriber", "uri")
	k.check(err)
	k.services.sinks.Store(hostOf(uri), hostOf(k.listen(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		e, err := cehttp.NewEventFromHTTPRequest(r)
		if errors.Is(err, io.ErrUnexpectedEOF) {
			return // its sender was killed
		}
		if err == nil {
			err = e.Validate()
		}
		if err != nil {
			k.t.Errorf("%s got %v: %v", uri, r.Header, err)
			return
		}
		if s.refusals.Add(-1) >= 0 {
			rw.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.received = append(s.received, *e)
		rw.WriteHeader(http.StatusAccepted)
	}))))
	k.check(k.plane.Validate(k.t.Context(), trigger))
	k.check(k.plane.Apply(k.t.Context(), trigger))
	k.awaitReady(trigger)
	return s
}

// got returns the events of these types, or of all, in order and without repeats.
func (s *subscriber) got(types ...string) (found []cloudevent.Event) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range s.received {
		if (len(types) == 0 || slices.Contains(types, e.Type())) &&
			!slices.ContainsFunc(found, func(seen cloudevent.Event) bool { return seen.ID() == e.ID() }) {
			found = append(found, e)
		}
	}
	return found
}
