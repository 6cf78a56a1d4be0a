package functions

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/engine"
	"sluice.dev/sluice/internal/publish/metrics"
)

// spy is an engine that records what it is asked.
type spy struct {
	triggers []engine.Trigger
	result   engine.Result
	err      error
}

func (s *spy) Pass(_ context.Context, t engine.Trigger) (engine.Result, error) {
	s.triggers = append(s.triggers, t)
	if s.result.Outcome == "" {
		return engine.Result{Outcome: events.OutcomeNoChange}, s.err
	}
	return s.result, s.err
}
func (s *spy) Preview(context.Context) (events.Plan, error) { return s.result.Plan, s.err }
func (s *spy) State(context.Context) (metrics.State, error) {
	return metrics.State{Plan: s.result.Plan, Ledger: &api.LedgerSpec{}}, s.err
}
func (s *spy) Ready() error { return s.err }

func (s *spy) serve(r *http.Request) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	NewHandler(s, Options{}).ServeHTTP(w, r)
	return w
}

// asked describes the passes so far, such as "tick Pool /general@7".
func (s *spy) asked() string {
	var words []string
	for _, t := range s.triggers {
		if t.Tick {
			words = append(words, "tick")
		}
		for _, h := range t.Hints {
			words = append(words, fmt.Sprintf("%s %s/%s@%d", h.Kind.Name, h.Namespace, h.Name, h.Version))
		}
	}
	return strings.Join(words, " ")
}

// wantPass checks that a request is acknowledged after the described pass, or
// after none if want is empty.
func wantPass(t *testing.T, r *http.Request, want string) {
	t.Helper()
	s := &spy{}
	w := s.serve(r)
	outcome, passes := events.OutcomeNoChange, 1
	if want == "" {
		outcome, passes = events.OutcomeIrrelevant, 0
	}
	if got := w.Header().Get(events.OutcomeHeader); w.Code != http.StatusAccepted || w.Body.Len() > 0 || got != string(outcome) {
		t.Errorf("got %d %s %q, want 202 %s and no body", w.Code, got, w.Body, outcome)
	}
	if s.asked() != want || len(s.triggers) != passes {
		t.Errorf("got %d passes for %q, want %q", len(s.triggers), s.asked(), want)
	}
}

func post(contentType, body string) *http.Request {
	r := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body))
	r.Header.Set("Content-Type", contentType)
	return r
}

const (
	curlDefault    = "application/x-www-form-urlencoded"
	structuredJSON = "application/cloudevents+json"
)

// binary builds a binary-mode request. Further headers come in pairs.
func binary(eventType, data string, headers ...string) *http.Request {
	r := post(curlDefault, data)
	headers = append([]string{"Ce-Specversion", "1.0", "Ce-Id", "1", "Ce-Source", "curl", "Ce-Type", eventType}, headers...)
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
		if headers[i+1] == "" {
			r.Header.Del(headers[i])
		}
	}
	return r
}

// recording is a request that Knative's ApiServerSource adapter sent.
type recording struct {
	Headers map[string]string `json:"headers"`
	Body    json.RawMessage   `json:"body"`
}

func recorded(t testing.TB, name string) recording {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	var compact bytes.Buffer
	if err := json.Compact(&compact, text); err != nil {
		t.Fatal(err)
	}
	var rec recording
	if err := json.Unmarshal(compact.Bytes(), &rec); err != nil {
		t.Fatal(err)
	}
	return rec
}

func (rec recording) binary() *http.Request {
	r := post("", string(rec.Body))
	for name, value := range rec.Headers {
		r.Header.Set(name, value)
	}
	return r
}

func (rec recording) structured() *http.Request {
	var body strings.Builder
	for name, value := range rec.Headers {
		if attribute, ok := strings.CutPrefix(strings.ToLower(name), "ce-"); ok {
			fmt.Fprintf(&body, "%q:%q,", attribute, value)
		}
	}
	return post(structuredJSON+"; charset=utf-8", fmt.Sprintf(`{%s"data":%s}`, &body, rec.Body))
}
