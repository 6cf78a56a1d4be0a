package sink

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cloudevents/sdk-go/v2/event"
)

type transport func(*http.Request) (int, string, error)

func (f transport) RoundTrip(r *http.Request) (*http.Response, error) {
	status, body, err := f(r)
	if err != nil {
		return nil, err
	}
	return &http.Response{StatusCode: status, Body: io.NopCloser(strings.NewReader(body))}, nil
}

func numbered(i int) event.Event {
	e := event.New()
	e.SetID(fmt.Sprint(i))
	e.SetSource("test")
	e.SetType("test")
	return e
}

func TestTheTokenIsReadAfreshAndNeverShown(t *testing.T) {
	file := filepath.Join(t.TempDir(), "token")
	config := Config{URL: "http://127.0.0.1:1", TokenFile: file}
	if _, err := New(config); err == nil || !strings.Contains(err.Error(), "SLUICE_TOKEN_FILE") {
		t.Errorf("a missing file gives %v", err)
	}
	var sent string
	config.Transport = transport(func(r *http.Request) (int, string, error) {
		sent = r.Header.Get("Authorization")
		return http.StatusForbidden, "you sent " + sent, nil
	})
	var s *Sink
	for _, token := range []string{"first-secret", "second-secret"} {
		err := os.WriteFile(file, []byte(token+"\n"), 0o600)
		if err == nil && s == nil {
			s, err = New(config)
		}
		if err != nil {
			t.Fatal(err)
		}
		if _, err := s.Send(t.Context(), numbered(1)); sent != "Bearer "+token || err == nil ||
			strings.Contains(err.Error(), token) {
			t.Errorf("sent %q, and got %v", sent, err)
		}
	}
}
