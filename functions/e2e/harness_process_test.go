package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"sluice.dev/sluice/internal/sandbox/chart"
	"sluice.dev/sluice/internal/sandbox/child"
)

// process is one run of the sluice binary.
type process struct {
	*child.Process
	// url is where it listens.
	url string
	// revoked says that the test took its permissions away.
	revoked bool
	// excused is how many bytes of its log say nothing about its permissions.
	excused int
}

// start runs sluice with the world's variables and env, and none of the test's
// own: serve and source as the chart's pods, and the rest as the operator.
func (w *world) start(env []string, args ...string) (*process, error) {
	switch args[0] {
	case "serve":
		return w.startPod(chart.Serve, env)
	case "source":
		return w.startPod(chart.Source, env)
	}
	credentials := []string{"KUBECONFIG=" + w.account.Kubeconfig, "SLUICE_LOG_LEVEL=debug"}
	return w.startProgram(binary, slices.Concat(credentials, w.env, env), args...)
}

// startProgram returns a process that is killed when the test ends.
func (w *world) startProgram(path string, env []string, args ...string) (*process, error) {
	return w.startNamed(append(args, filepath.Base(path))[0], path, env, args...)
}

func (w *world) startNamed(name, path string, env []string, args ...string) (*process, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	name = fmt.Sprintf("%s-%d", name, len(w.processes)+1)
	files := filepath.Join(w.dir, fmt.Sprint("process-", len(w.processes)+1))
	running, err := child.Start(child.Command{
		Name: name, Path: path, Args: args, Env: env, Dir: w.dir, LogFile: files + ".log", OutputFile: files + ".out",
	})
	if err != nil {
		return nil, err
	}
	w.t.Cleanup(running.Kill)
	p := &process{Process: running}
	w.processes = append(w.processes, p)
	return p, nil
}

// startListening returns as soon as the port is open, which is before the caches
// are filled. Like start, it may be called from any goroutine.
func (w *world) startListening(command string, env ...string) (*process, error) {
	p, err := w.start(env, command)
	if err != nil {
		return nil, err
	}
	return w.awaitListening(p)
}

func (w *world) awaitListening(p *process) (*process, error) {
	err := poll(w.t.Context(), func() bool { return len(p.logged("listening")) > 0 || p.Gone() })
	lines := p.logged("listening")
	if err != nil || len(lines) == 0 {
		return nil, fmt.Errorf("%s does not listen: %s", p.Name, p.Log())
	}
	p.url = "http://" + lines[0].Address
	return p, nil
}

func (w *world) startReady(command string, env ...string) *process {
	w.t.Helper()
	p, err := w.startListening(command, env...)
	w.check(err)
	w.await(p.Name+" is ready", func() bool { return w.get(p, "/readyz").status == http.StatusOK })
	return p
}

// serve returns a replica that is ready.
func (w *world) serve(env ...string) *process {
	w.t.Helper()
	return w.startReady("serve", env...)
}

// source returns an event source that is ready.
func (w *world) source(sink string, env ...string) *process {
	w.t.Helper()
	return w.startReady("source", append(env, "K_SINK="+sink)...)
}

// install runs Sluice as a plain install does: one replica, fed by a source.
func (w *world) install(env ...string) (server, source *process) {
	w.t.Helper()
	server = w.serve(env...)
	return server, w.source(server.url)
}

// run returns a command that has ended.
func (w *world) run(env []string, args ...string) *process {
	w.t.Helper()
	p, err := w.start(env, args...)
	w.check(err)
	w.await(p.Name+" ends", p.Gone)
	return p
}

// terminate sends SIGTERM.
func (p *process) terminate() {
	_ = p.Signal(syscall.SIGTERM) // fails only if it has already gone
}

// wait returns an error unless the process ends with success.
func (p *process) wait() error {
	select {
	case <-p.Exited():
	case <-time.After(patience):
		return fmt.Errorf("%s does not end", p.Name)
	}
	if !p.State().Success() {
		return fmt.Errorf("%s ended with %s", p.Name, p.State())
	}
	return nil
}

// logLine holds the fields of the log that tests read.
type logLine struct {
	Msg, Message, Address, Key, Type, Outcome string
	Attempt                                   int
}

// logged returns the lines with this message.
func (p *process) logged(msg string) []logLine {
	var lines []logLine
	for text := range strings.Lines(p.Log()) {
		var line logLine
		if json.Unmarshal([]byte(text), &line) == nil && line.Msg == msg {
			lines = append(lines, line)
		}
	}
	return lines
}
