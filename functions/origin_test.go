package functions

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/cloudevents/sdk-go/v2/event"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/engine"
)

func TestAPassKnowsItsEventAndItsTrace(t *testing.T) {
	for name, c := range map[string]struct {
		request    *http.Request
		id, parent string
	}{
		"the attribute wins": {binary(events.TypeTick, "", "Ce-Traceparent", "own", "Traceparent", "hop"), "1", "own"},
		"the header":         {binary(events.TypeTick, "", "Traceparent", "hop"), "1", "hop"},
		"a long ID":          {binary(events.TypeTick, "", "Ce-Id", strings.Repeat("x", 999)), strings.Repeat("x", 125) + "...", ""},
		"what no header takes": {
			post(structuredJSON, `{"specversion":"1.0","id":"a\r\nb","source":"s","type":"`+events.TypeTick+`","traceparent":7}`), `a\r\nb`, "",
		},
	} {
		s := &spy{}
		s.serve(c.request)
		if got := s.triggers[0].Origins[0]; got.ID != c.id || got.Trace.Parent != c.parent {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestADecisionIsAlwaysRepliedButGoesToTheSinkOnlyIfNew(t *testing.T) {
	for _, news := range []bool{true, false} {
		s := &spy{result: engine.Result{Outcome: events.OutcomeDecided, ForSink: news, Cause: api.Cause{Event: "pending-1"}}}
		published, w := false, httptest.NewRecorder()
		NewHandler(s, Options{Publish: func(event.Event) { published = true }}).ServeHTTP(w, binary(events.TypeTick, ""))
		if published != news || w.Code != http.StatusOK || w.Header().Get("Ce-Causationid") != "pending-1" {
			t.Errorf("news is %t, and published %t; the reply is %d %v", news, published, w.Code, w.Header())
		}
	}
}
