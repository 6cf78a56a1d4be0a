package server

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"testing"
	"time"
)

func TestShutdownLetsAnOpenRequestFinish(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ctx, signal := context.WithCancel(t.Context())
	defer signal()
	ended := make(chan error, 1)
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		signal()
		select {
		case <-r.Context().Done():
		case <-time.After(200 * time.Millisecond):
			if len(ended) == 0 {
				w.WriteHeader(http.StatusAccepted)
			}
		}
	})
	go func() { ended <- Serve(ctx, listener, handler, time.Minute, slog.New(slog.DiscardHandler)) }()
	response, err := http.Get("http://" + listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusAccepted {
		t.Errorf("got %s", response.Status)
	}
	if err := <-ended; err != nil {
		t.Error(err)
	}
}
