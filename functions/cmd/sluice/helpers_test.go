package main

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"sluice.dev/sluice/internal/sandbox/memcluster"
)

// isolate keeps a test from the developer's own cluster, cloud and settings. It
// returns the cluster that KUBECONFIG now names.
func isolate(t *testing.T) *memcluster.Cluster {
	t.Helper()
	for _, pair := range os.Environ() {
		name, _, _ := strings.Cut(pair, "=")
		if first, _, _ := strings.Cut(name, "_"); slices.Contains([]string{"SLUICE", "OVH", "K", "KUBERNETES", "OTEL"}, first) {
			t.Setenv(name, "")
			os.Unsetenv(name)
		}
	}
	cluster, err := memcluster.Start(memcluster.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Close)
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	if err := cluster.WriteKubeconfig(kubeconfig); err != nil {
		t.Fatal(err)
	}
	t.Setenv("KUBECONFIG", kubeconfig)
	t.Setenv("PORT", "0")
	t.Setenv("SLUICE_HEALTH_PORT", "0")
	return cluster
}

// run runs a command that is expected to end by itself, and returns its output.
func run(t *testing.T, stdin string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	var out bytes.Buffer
	cmd := newCommand()
	cmd.SetArgs(args)
	cmd.SetIn(strings.NewReader(stdin))
	cmd.SetOut(&out)
	cmd.SetErr(io.Discard)
	err := cmd.ExecuteContext(ctx)
	return out.String(), err
}

// logs holds the JSON lines of a running command.
type logs struct {
	mu    sync.Mutex
	lines []logLine
}

type logLine struct{ Msg, Address, Type string }

func (l *logs) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	var line logLine
	err := json.Unmarshal(p, &line)
	l.lines = append(l.lines, line)
	return len(p), err
}

func (l *logs) await(t *testing.T, message, eventType string) (found logLine) {
	t.Helper()
	eventually(t, "the log line "+message, func() bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		for _, found = range l.lines {
			if found.Msg == message && found.Type == eventType {
				return true
			}
		}
		return false
	})
	return found
}

// start runs a command until the test ends, and returns its URL.
func start(t *testing.T, command string) (string, *logs) {
	t.Helper()
	cmd, log, done := newCommand(), &logs{}, make(chan struct{})
	cmd.SetArgs([]string{command})
	cmd.SetErr(log)
	go func() {
		defer close(done)
		if err := cmd.ExecuteContext(t.Context()); err != nil {
			t.Errorf("%s: %v", command, err)
		}
	}()
	t.Cleanup(func() { <-done })
	return "http://" + log.await(t, "listening", "").Address, log
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// status gets a URL, or posts to it if there is a body.
func status(t *testing.T, url string, body []byte) int {
	t.Helper()
	method := http.MethodGet
	if body != nil {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(t.Context(), method, url, bytes.NewReader(body))
	if err != nil {
		t.Error(err)
		return 0
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Error(err)
		return 0
	}
	defer response.Body.Close()
	return response.StatusCode
}
