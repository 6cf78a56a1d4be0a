package engine

import (
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/rest"

	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/plan"
	"sluice.dev/sluice/internal/snapshot"
)

// nominee stands for an API server that gives every nomination one answer.
type nominee struct {
	status int
	// writes counts the requests, and conditional those that name the version that was planned from.
	writes, conditional atomic.Int64
}

func (n *nominee) RoundTrip(req *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(req.Body)
	if err != nil {
		return nil, err
	}
	n.writes.Add(1)
	if strings.Contains(string(body), `"resourceVersion":"7"`) {
		n.conditional.Add(1)
	}
	reply := httptest.NewRecorder()
	reply.Header().Set("Content-Type", "application/json")
	reply.WriteHeader(n.status)
	_, err = reply.WriteString(`{"apiVersion":"v1","kind":"Pod","metadata":{"resourceVersion":"8"}}`)
	return reply.Result(), err
}

func steererFor(t *testing.T, server *nominee) *steerer {
	t.Helper()
	client, err := kube.NewClient(&rest.Config{Host: "http://127.0.0.1", Transport: server})
	if err != nil {
		t.Fatal(err)
	}
	return newSteerer(newEngine(Config{Client: client, Log: slog.New(slog.DiscardHandler)}))
}

func fullBatch() []plan.Nomination {
	return slices.Repeat([]plan.Nomination{{Pod: &snapshot.Pod{Namespace: "shop", Name: "web", Queued: 7}, Node: "n1"}}, nominationBatch)
}

func TestNominationsKeepToTheWriteBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := &nominee{status: http.StatusOK}
		s, began := steererFor(t, server), time.Now()
		for server.writes.Load() < 3000 {
			if newest, refusal := s.write(t.Context(), fullBatch()); newest != 8 || refusal != nil {
				t.Fatalf("got version %d and error %v, want version 8", newest, refusal)
			}
		}
		// The first 1,000 go at once, and then 200 a second.
		if took := time.Since(began).Round(time.Second); took != 10*time.Second {
			t.Errorf("%d writes took %s, want 10s", server.writes.Load(), took)
		}
		if blind := server.writes.Load() - server.conditional.Load(); blind > 0 {
			t.Errorf("%d writes could have replaced a nomination that the scheduler made meanwhile", blind)
		}
	})
}

func TestALostRaceForAPodIsNoRefusal(t *testing.T) {
	for status, refused := range map[int]bool{
		http.StatusConflict: false, http.StatusNotFound: false, http.StatusForbidden: true, http.StatusUnprocessableEntity: true,
	} {
		if _, refusal := steererFor(t, &nominee{status: status}).write(t.Context(), fullBatch()); (refusal != nil) != refused {
			t.Errorf("status %d: got the refusal %v, want one: %t", status, refusal, refused)
		}
	}
}
