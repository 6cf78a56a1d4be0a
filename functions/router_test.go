package functions

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"
	"time"

	cehttp "github.com/cloudevents/sdk-go/v2/protocol/http"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/engine"
)

func TestBadRequestsAreRefusedWithTheirCause(t *testing.T) {
	const attributes = `{"specversion":"1.0","id":"1","source":"s","type":"dev.sluice.tick.v1"`
	deep := strings.Repeat("[", MaxDepth+1) + strings.Repeat("]", MaxDepth+1)
	chunked := binary(events.TypeTick, strings.Repeat(" ", MaxBody+1))
	chunked.ContentLength = -1
	for name, c := range map[string]struct {
		request *http.Request
		status  int
		cause   string
	}{
		"malformed data": {binary(events.TypeNode, `{"name":`), 400, "malformed JSON"},
		"malformed tick": {binary(events.TypeTick, `{`), 400, "malformed JSON"},
		"malformed ping": {binary(events.TypeKnativePing, `{`, "Content-Type", "application/json"), 400, "malformed JSON"},
		"malformed resource": {
			binary(events.KnativeResourcePrefix+"add", `{"a":tru}`, "Ce-Kind", "Secret", "Ce-Apiversion", "v1"), 400,
			"malformed JSON",
		},
		"malformed envelope": {post(structuredJSON, attributes), 400, "malformed JSON"},
		"trailing text":      {post(structuredJSON, attributes+"} x"), 400, "malformed JSON"},
		"array envelope":     {post(structuredJSON, "[]"), 400, "JSON object"},
		"bad base64":         {post(structuredJSON, attributes+`,"data_base64":1}`), 400, "wrong type"},
		"nameless extension": {binary(events.TypeTick, "", "Ce-", "x"), 400, "empty name"},
		"no event":           {post("", ""), 400, "neither Ce- headers nor a body"},
		"plain JSON":         {post("application/json", `{"name":"x"}`), 400, "specversion"},
		"no id":              {binary(events.TypeTick, "", "Ce-Id", ""), 400, "id:"},
		"no source":          {binary(events.TypeTick, "", "Ce-Source", ""), 400, "source:"},
		"no type":            {binary("", ""), 400, "type:"},
		"no specversion":     {binary(events.TypeTick, "", "Ce-Specversion", ""), 400, "specversion"},
		"old specversion":    {post(structuredJSON, strings.Replace(attributes, "1.0", "0.3", 1)+"}"), 400, "specversion"},
		"bad time":           {binary(events.TypeTick, "", "Ce-Time", "noon"), 400, "noon"},
		"deep data":          {binary(events.TypeNode, `{"name":"n","x":`+deep+"}"), 400, "nested"},
		"deep envelope":      {post(structuredJSON, attributes+`,"data":`+strings.Repeat("[", 1<<20)), 400, "nested"},
		"too many values":    {binary(events.TypeTick, `{"x":[`+strings.Repeat(`0,`, MaxValues)+`0]}`), 400, "values"},
		"no data":            {binary(events.TypeNode, ""), 400, "no data"},
		"no name":            {binary(events.TypeNode, `{}`), 400, "name is missing"},
		"no kind":            {binary(events.KnativeRefPrefix+"add", `{"name":"x"}`), 400, "kind is missing"},
		"numeric name":       {binary(events.TypeNode, `{"name":7}`), 400, "name has the wrong type"},
		"path in name":       {binary(events.TypePodPending, `{"name":"../secrets/x"}`), 400, "not a valid Pod name"},
		"path in namespace":  {binary(events.TypePodPending, `{"namespace":"a/b","name":"x"}`), 400, "namespace"},
		"path in PDB name": {
			binary(events.TypeTick, `{"changed":[{"kind":"PodDisruptionBudget","name":".."}]}`), 400, "changed[0]",
		},
		"too many changes": {
			binary(events.TypeTick, `{"changed":[`+strings.Repeat(`{},`, MaxChanges)+`{}]}`), 400, "limit is 64",
		},
		"large":             {binary(events.TypeTick, strings.Repeat(" ", MaxBody+1)), 413, "4 MiB"},
		"large and chunked": {chunked, 413, "4 MiB"},
		"batch":             {post("application/cloudevents-batch+json; charset=utf-8", "[]"), 415, "batches"},
		"other format":      {post("application/cloudevents+avro", "x"), 415, "format"},
		"GET an event":      {httptest.NewRequest(http.MethodGet, "/", nil), 405, "takes POST"},
		"POST a plan":       {httptest.NewRequest(http.MethodPost, "/v1/plan", nil), 405, "takes GET"},
		"POST a probe":      {httptest.NewRequest(http.MethodPost, "/healthz", nil), 405, "takes GET"},
		"unknown path":      {httptest.NewRequest(http.MethodPost, "/%1b[2J", nil), 404, `/\x1b[2J`},
	} {
		t.Run(name, func(t *testing.T) {
			s := &spy{}
			w := s.serve(c.request)
			if w.Code != c.status || !strings.Contains(w.Body.String(), c.cause) {
				t.Errorf("got %d %q, want %d with %q", w.Code, w.Body, c.status, c.cause)
			}
			if got := w.Header().Get(events.OutcomeHeader); got != string(events.OutcomeInvalid) || len(s.triggers) > 0 {
				t.Errorf("got outcome %s after %d passes", got, len(s.triggers))
			}
		})
	}
}

func TestInputAtTheLimitsIsTaken(t *testing.T) {
	wantPass(t, binary(events.TypeTick, "{}"+strings.Repeat(" ", MaxBody-2)), "tick")
	deep := strings.Repeat("[", MaxDepth-1) + strings.Repeat("]", MaxDepth-1)
	wantPass(t, binary(events.TypeTick, `{"x":`+deep+`,"y":[]}`), "tick")
	wantPass(t, binary(events.TypeTick, `{"x":"\"`+strings.Repeat("[", 2*MaxDepth)+`"}`), "tick")
}

func TestUnknownTypesAreAcknowledged(t *testing.T) {
	for _, eventType := range []string{"com.example.order", "dev.sluice.tick.v2", events.KnativeResourcePrefix + "sync"} {
		s := &spy{}
		w := s.serve(binary(eventType, "not JSON"))
		if w.Code != http.StatusAccepted || w.Body.Len() > 0 || len(s.triggers) > 0 ||
			w.Header().Get(events.OutcomeHeader) != string(events.OutcomeUnknownType) {
			t.Errorf("%s: got %d %v %q after %d passes", eventType, w.Code, w.Header(), w.Body, len(s.triggers))
		}
	}
}

func decided() *spy {
	plan := events.NewPlan(time.Date(2026, 1, 5, 9, 0, 0, 0, time.UTC))
	plan.Resizes = append(plan.Resizes, events.Resize{Pool: "general", From: 2, To: 5})
	return &spy{result: engine.Result{Outcome: events.OutcomeDecided, Plan: plan}}
}

func TestADecisionIsRepliedAsACloudEvent(t *testing.T) {
	s := decided()
	response := s.serve(binary(events.TypeTick, "")).Result()
	defer response.Body.Close()
	e, err := cehttp.NewEventFromHTTPResponse(response)
	if err != nil {
		t.Fatal(err)
	}
	var plan events.Plan
	if err := errors.Join(e.Validate(), e.DataAs(&plan)); err != nil {
		t.Fatal(err)
	}
	if response.StatusCode != http.StatusOK || e.Type() != events.TypeDecision || !reflect.DeepEqual(plan, s.result.Plan) ||
		response.Header.Get(events.OutcomeHeader) != string(events.OutcomeDecided) {
		t.Errorf("got %d %v %s", response.StatusCode, response.Header, e)
	}
}

func TestThePlanRouteRunsNoPass(t *testing.T) {
	s := decided()
	w := s.serve(httptest.NewRequest(http.MethodGet, "/v1/plan", nil))
	var plan events.Plan
	err := json.Unmarshal(w.Body.Bytes(), &plan)
	if err != nil || !reflect.DeepEqual(plan, s.result.Plan) || len(s.triggers) > 0 {
		t.Errorf("got %q after %d passes: %v", w.Body, len(s.triggers), err)
	}
}

func TestAFailingEngineGives503ButStaysAlive(t *testing.T) {
	s := &spy{err: errors.New("connection refused")}
	get := func(path string) *http.Request { return httptest.NewRequest(http.MethodGet, path, nil) }
	for _, r := range []*http.Request{binary(events.TypeTick, ""), get("/v1/plan"), get("/readyz"), get("/health/readiness")} {
		w := s.serve(r)
		if w.Code != http.StatusServiceUnavailable || w.Body.String() != "connection refused\n" ||
			w.Header().Get(events.OutcomeHeader) != string(events.OutcomeUnavailable) {
			t.Errorf("%s: got %d %v %q", r.URL, w.Code, w.Header(), w.Body)
		}
		if w := (&spy{}).serve(r); w.Code >= 300 {
			t.Errorf("%s with a sound engine: got %d", r.URL, w.Code)
		}
	}
	for _, path := range []string{"/healthz", "/health/liveness"} {
		if w := s.serve(get(path)); w.Code != http.StatusOK {
			t.Errorf("%s: got %d", path, w.Code)
		}
	}
}

func FuzzAnyBodyIsAcknowledgedOrRefused(f *testing.F) {
	for _, eventType := range events.Types() {
		f.Add(string(events.Sample(eventType)))
	}
	f.Add(string(recorded(f, "pod-update-unschedulable.json").Body))
	f.Fuzz(func(t *testing.T, body string) {
		for _, r := range []*http.Request{post(structuredJSON, body), binary(events.KnativeResourcePrefix+"update", body)} {
			if w := (&spy{}).serve(r); w.Code != http.StatusAccepted && w.Code != http.StatusBadRequest {
				t.Errorf("got %d %q", w.Code, w.Body)
			}
		}
	})
}
