package cluster_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"sluice.dev/sluice/internal/cluster"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/sandbox/memcluster"
)

// buffersAPI answers for CapacityBuffers with one status. With 200 there is one, of version 1.
type buffersAPI struct {
	next   http.RoundTripper
	status atomic.Int32
}

func (b *buffersAPI) RoundTrip(r *http.Request) (*http.Response, error) {
	if !strings.Contains(r.URL.Path, "/capacitybuffers") {
		return b.next.RoundTrip(r)
	}
	const buffer = `{"apiVersion":"autoscaling.x-k8s.io/v1beta1","kind":"CapacityBuffer","metadata":{"name":"b","resourceVersion":"1"}}`
	status := int(b.status.Load())
	var body io.Reader = strings.NewReader(buffer)
	switch {
	case status != http.StatusOK:
		body = strings.NewReader(fmt.Sprintf(`{"apiVersion":"v1","kind":"Status","status":"Failure","code":%d,"message":"no"}`, status))
	case r.URL.Query().Has("watch"):
		<-r.Context().Done()
		return nil, r.Context().Err()
	case strings.HasSuffix(r.URL.Path, "/capacitybuffers"):
		body = strings.NewReader(
			`{"apiVersion":"autoscaling.x-k8s.io/v1beta1","kind":"CapacityBufferList","metadata":{"resourceVersion":"1"},"items":[` + buffer + `]}`)
	}
	return &http.Response{StatusCode: status, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(body)}, nil
}

func clientWithBuffers(t *testing.T, status int32) (*kube.Client, *buffersAPI) {
	t.Helper()
	server, err := memcluster.Start(memcluster.Options{Manual: true})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	api, config := &buffersAPI{}, server.Config()
	api.status.Store(status)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { api.next = next; return api })
	client, err := kube.NewClient(config)
	if err != nil {
		t.Fatal(err)
	}
	return client, api
}

func watchWithBuffers(t *testing.T, status int32) (*cluster.Cache, *buffersAPI) {
	t.Helper()
	client, api := clientWithBuffers(t, status)
	cache := cluster.Watch(t.Context(), client)
	if err := cache.AwaitReady(t.Context()); err != nil {
		t.Fatal(err)
	}
	return cache, api
}

func TestAnOptionalKindStopsNoPassAndOnlyItsFailureIsReported(t *testing.T) {
	for status, unreadable := range map[int32]int{http.StatusNotFound: 0, http.StatusForbidden: 0, http.StatusInternalServerError: 1} {
		cache, _ := watchWithBuffers(t, status)
		if err := cache.AwaitVersion(t.Context(), kube.CapacityBuffers, 1); err != nil {
			t.Errorf("status %d: %v", status, err)
		}
		if err := cache.AwaitObject(t.Context(), kube.CapacityBuffers, "default", "b", 0); err != nil {
			t.Errorf("status %d: %v", status, err)
		}
		if view := cache.View(); len(view.Unreadable) != unreadable || len(view.Buffers) > 0 {
			t.Errorf("status %d: got %q and %d buffers", status, view.Unreadable, len(view.Buffers))
		}
	}
}

func TestAnOptionalKindThatFailsStopsNoCommand(t *testing.T) {
	client, _ := clientWithBuffers(t, http.StatusInternalServerError)
	store, err := cluster.Load(t.Context(), client)
	if unreadable := store.Snapshot().Unreadable; err != nil || len(unreadable) != 1 {
		t.Errorf("got %q and the error %v", unreadable, err)
	}
}

func TestAKindThatHasComeIsListedOnceAnEventOrTheLedgerTellsOfIt(t *testing.T) {
	for name, await := range map[string]func(*cluster.Cache) error{
		"an event": func(c *cluster.Cache) error {
			return c.AwaitObject(t.Context(), kube.CapacityBuffers, "default", "b", 0)
		},
		"the Ledger": func(c *cluster.Cache) error { return c.AwaitVersion(t.Context(), kube.CapacityBuffers, 1) },
	} {
		cache, api := watchWithBuffers(t, http.StatusNotFound)
		api.status.Store(http.StatusOK)
		if err := await(cache); err != nil || len(cache.View().Buffers) != 1 {
			t.Errorf("%s: got %v and %d buffers", name, err, len(cache.View().Buffers))
		}
	}
}
