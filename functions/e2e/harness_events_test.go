package e2e

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"sync"

	"sluice.dev/sluice/events"
)

// client has no proxy and keeps no connection, so no request meets a dead one.
var client = &http.Client{Timeout: patience, Transport: &http.Transport{DisableKeepAlives: true}}

// event is a request for a replica. It may be malformed.
type event struct {
	header http.Header
	body   []byte
}

// reply has status 0 and an err if there was none.
type reply struct {
	status int
	header http.Header
	body   string
	err    error
}

func (r reply) outcome() events.Outcome { return events.Outcome(r.header.Get(events.OutcomeHeader)) }

func (r reply) String() string {
	if r.err != nil {
		return r.err.Error()
	}
	return fmt.Sprintf("%d %s %q", r.status, r.outcome(), r.body)
}

// binaryEvent returns an event in binary mode.
func binaryEvent(eventType string, data []byte) event {
	return event{body: data, header: http.Header{
		"Ce-Specversion": {"1.0"}, "Ce-Id": {rand.Text()}, "Ce-Source": {"e2e"},
		"Ce-Type": {eventType}, "Content-Type": {"application/json"},
	}}
}

func tickEvent() event { return binaryEvent(events.TypeTick, nil) }

func eventAbout(eventType string, ref events.Ref) event {
	data, _ := json.Marshal(ref) // a Ref is only strings
	return binaryEvent(eventType, data)
}

// from returns the event with a bearer token, or with none if that is empty.
func (e event) from(token string) event {
	header := http.Header{}
	maps.Copy(header, e.header)
	header.Del("Authorization")
	if token != "" {
		header.Set("Authorization", "Bearer "+token)
	}
	return event{header, e.body}
}

// post and get call as the chart's source. They may be called from any goroutine.
func (w *world) post(p *process, e event) reply {
	return w.request(http.MethodPost, p.url, e.from(w.sourceToken))
}

func (w *world) get(p *process, path string) reply {
	return w.request(http.MethodGet, p.url+path, event{}.from(w.sourceToken))
}

func (w *world) request(method, url string, e event) reply {
	req, err := http.NewRequestWithContext(w.t.Context(), method, url, bytes.NewReader(e.body))
	if err != nil {
		return reply{err: err}
	}
	req.Header = e.header.Clone()
	resp, err := client.Do(req)
	if err != nil {
		return reply{err: err}
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	w.show(fmt.Sprint(resp.Header, string(body)))
	return reply{status: resp.StatusCode, header: resp.Header, body: string(body), err: err}
}

// deliver repeats an event while the answer is 503, as Knative would.
func (w *world) deliver(p *process, e event) reply {
	var r reply
	_ = poll(w.t.Context(), func() bool { // the last reply says what went wrong
		r = w.post(p, e)
		return r.status != http.StatusServiceUnavailable
	})
	return r
}

func (w *world) decodePlan(text string) events.Plan {
	w.t.Helper()
	var plan events.Plan
	if err := json.Unmarshal([]byte(text), &plan); err != nil {
		w.t.Fatalf("%q is not a plan: %v", text, err)
	}
	return plan
}

func (w *world) getAs(token string, p *process, path string) reply {
	return w.request(http.MethodGet, p.url+path, event{}.from(token))
}

// syncBuffer may be read while it is written.
type syncBuffer struct {
	mu   sync.Mutex
	data bytes.Buffer
}

func (b *syncBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.Write(p)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data.String()
}

// deliverAbout sends an event about an object of the tests' namespace, which must be accepted.
func (w *world) deliverAbout(server *process, eventType, name string) {
	w.t.Helper()
	r := w.deliver(server, eventAbout(eventType, events.Ref{Namespace: namespace, Name: name}))
	if r.status/100 != 2 {
		w.t.Fatalf("the event %s about %s got %s", eventType, name, r)
	}
}
