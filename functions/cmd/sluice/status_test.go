package main

import (
	"context"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"testing"
)

// writes hands over each write.
type writes chan string

func (w writes) Write(p []byte) (int, error) {
	w <- string(p)
	return len(p), nil
}

func TestWatchOutlastsAnOutageAndShowsWhatChanged(t *testing.T) {
	host := isolate(t).Config().Host
	upstream, err := url.Parse(host)
	if err != nil {
		t.Fatal(err)
	}
	var down atomic.Bool
	proxy := httputil.NewSingleHostReverseProxy(upstream)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if down.Load() {
			http.Error(w, "down", http.StatusServiceUnavailable)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	defer front.Close()
	direct, err := os.ReadFile(os.Getenv("KUBECONFIG"))
	if err != nil {
		t.Fatal(err)
	}
	kubeconfig := os.Getenv("KUBECONFIG") + "-proxied"
	if err := os.WriteFile(kubeconfig, []byte(strings.ReplaceAll(string(direct), host, front.URL)), 0o600); err != nil {
		t.Fatal(err)
	}

	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	cmd, out, done := newCommand(), make(writes, 1000), make(chan error)
	cmd.SetArgs([]string{"status", "-w", "--kubeconfig", kubeconfig})
	cmd.SetOut(out)
	cmd.SetErr(out)
	go func() { done <- cmd.ExecuteContext(ctx) }()
	await := func(want string) {
		t.Helper()
		eventually(t, want, func() bool { return len(out) > 0 && strings.Contains(<-out, want) })
	}
	await("There are no Pools")
	down.Store(true)
	await("trying again")
	if _, err := run(t, "", "pause"); err != nil {
		t.Fatal(err)
	}
	down.Store(false)
	await("PAUSED")
	stop()
	if err := <-done; err != nil {
		t.Error(err)
	}
}
