package main

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"sluice.dev/sluice/events"
)

// sendPart starts a request that it never finishes, and counts if the server hangs up. A timeout would get a reply.
func sendPart(t *testing.T, url, text string, closed *atomic.Int32) {
	t.Helper()
	conn, err := net.Dial("tcp", strings.TrimPrefix(url, "http://"))
	if err != nil {
		t.Fatal(err)
	}
	go func() {
		<-t.Context().Done()
		_ = conn.Close()
	}()
	go func() {
		_, _ = io.WriteString(conn, text) // the server may hang up first
		if reply, _ := io.ReadAll(conn); len(reply) == 0 {
			closed.Add(1)
		}
	}()
}

func TestUnfinishedRequestsGiveWayToARealEvent(t *testing.T) {
	isolate(t)
	url, _ := start(t, "serve")
	const documented, surplus = 384, 100
	var closed atomic.Int32
	for range documented + surplus {
		sendPart(t, url, "POST / HTTP/1.1\r\nHost: sluice\r\nContent-Length: 100\r\n\r\n{", &closed)
	}
	if got := status(t, url, events.Sample(events.TypeTick)); got != http.StatusAccepted {
		t.Errorf("a tick got %d", got)
	}
	eventually(t, "the surplus to be closed", func() bool { return closed.Load() >= surplus })
}

func TestLinesAreLimitedInAHeaderButNotInABody(t *testing.T) {
	isolate(t)
	url, _ := start(t, "serve")
	// The second request reuses the connection.
	for range 2 {
		long := append(events.Sample(events.TypeTick), strings.Repeat("\n", 100_000)...)
		if got := status(t, url, long); got != http.StatusAccepted {
			t.Errorf("a body of many lines got %d", got)
		}
	}
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url+"/healthz", nil)
	if err != nil {
		t.Fatal(err)
	}
	for i := range 200 {
		request.Header.Set(fmt.Sprint("x", i), "")
	}
	if response, err := http.DefaultClient.Do(request); err == nil {
		defer response.Body.Close()
		if response.StatusCode == http.StatusOK {
			t.Error("a header of 200 lines was taken")
		}
	}
}
