package sink

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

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

// through queues n events, closes the queue, and returns what it has reported.
func through(t *testing.T, c Config, n int) (reports []error) {
	c.URL = "http://127.0.0.1:1"
	s, err := New(c)
	if err != nil {
		t.Fatal(err)
	}
	var mu sync.Mutex
	q, began := NewQueue(s, func(err error) { mu.Lock(); defer mu.Unlock(); reports = append(reports, err) }), time.Now()
	for i := range n {
		q.Add(numbered(i))
	}
	if waited := time.Since(began); waited > 0 {
		t.Errorf("adding waited for %s", waited)
	}
	q.Close(2 * time.Second)
	if time.Since(began) > 2*time.Second {
		t.Errorf("closing took %s", time.Since(began))
	}
	return reports
}

func TestASinkThatHangsHoldsUpNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hang := transport(func(r *http.Request) (int, string, error) { <-r.Context().Done(); return 0, "", r.Context().Err() })
		reports := through(t, Config{Transport: hang}, 100)
		if len(reports) != 100 || slices.Contains(reports, nil) || !errors.Is(reports[0], errFull) {
			t.Errorf("got %v, want each of 100 reported as lost", reports)
		}
	})
}

func TestEventsArriveInOrderAndOnlyPassingFailuresAreRepeated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var ids []string
		answers := []int{503, 202, 400, 202}
		reports := through(t, Config{Overrides: `{"extensions":{"cluster":"prod"}}`,
			Transport: transport(func(r *http.Request) (int, string, error) {
				ids = append(ids, r.Header.Get("Ce-Id")+r.Header.Get("Ce-Cluster"))
				return answers[len(ids)-1], "", nil
			})}, 3)
		if !slices.Equal(ids, []string{"0prod", "0prod", "1prod", "2prod"}) || reports[0] != nil ||
			!errors.Is(reports[1], ErrRefused) || reports[2] != nil {
			t.Errorf("sent %q, and reported %v", ids, reports)
		}
	})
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
