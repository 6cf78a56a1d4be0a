package functions

import (
	"io/fs"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode"

	"k8s.io/client-go/rest"

	"sluice.dev/sluice/events"
)

// FuzzEvent posts a body with headers, which come one to a line. Whatever they
// hold, the answer is an acknowledgement or a refusal that can be printed, and
// no name gets to the engine that would change the path of a request.
func FuzzEvent(f *testing.F) {
	recordings, err := fs.Glob(os.DirFS("testdata"), "*.json")
	samples, err2 := filepath.Glob("../events/samples/*.json")
	if len(recordings) == 0 || len(samples) == 0 {
		f.Fatal("no examples", err, err2)
	}
	for _, name := range recordings {
		rec := recorded(f, name)
		var headers strings.Builder
		if err := rec.binary().Header.Write(&headers); err != nil {
			f.Fatal(err)
		}
		f.Add(headers.String(), string(rec.Body))
	}
	for _, path := range samples {
		text, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		f.Add("Content-Type: "+structuredJSON, string(text))
	}
	f.Add("Ce-Specversion: 1.0\nCe-Id: 1\nCe-Source: curl\nCe-Type: dev.sluice.node.v1", `{"name":"n1"}`)
	f.Add("", `{"specversion":"1.0","id":"1","source":"curl","type":"dev.sluice.node.v1","data_base64":"eyJuYW1lIjoibjEifQ=="}`)

	s := &spy{}
	handler := NewHandler(s, Options{Log: slog.New(slog.DiscardHandler)})
	f.Fuzz(func(t *testing.T, headers, body string) {
		r := post("", body)
		for line := range strings.Lines(headers) {
			name, value, _ := strings.Cut(line, ":")
			r.Header.Set(name, strings.TrimSpace(value))
		}
		s.triggers = nil
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, r)
		text := strings.TrimSuffix(w.Body.String(), "\n")
		switch {
		case w.Header().Get(events.OutcomeHeader) == "":
			t.Errorf("status %d has no outcome", w.Code)
		case w.Code == http.StatusAccepted && text == "":
		case w.Code/100 != 4 || text == "" || strings.ContainsFunc(text, unicode.IsControl) || len(s.triggers) > 0:
			t.Errorf("got %d %q after %d passes", w.Code, text, len(s.triggers))
		}
		for _, trigger := range s.triggers {
			for _, h := range trigger.Hints {
				problems := append(rest.IsValidPathSegmentName(h.Name), rest.IsValidPathSegmentName(h.Namespace)...)
				if h.Kind == nil || h.Name == "" || len(problems) > 0 {
					t.Errorf("the engine got the hint %+v", h)
				}
			}
		}
	})
}
