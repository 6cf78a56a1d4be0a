package openstack

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"sluice.dev/sluice/internal/sandbox/child"
)

const (
	// python is the interpreter that sees Debian's packages.
	python    = "/usr/bin/python3"
	readyFile = "ready.json"
	logFile   = "log"
	tailLines = 30
)

// Process is one service.
type Process struct {
	// URL is its root.
	URL *url.URL

	dir   string
	child *child.Process
	ready struct {
		URL      string
		Accounts Accounts
	}
}

func start(ctx context.Context, name, dir, script string, args ...string) (*Process, error) {
	log, err := os.Create(filepath.Join(dir, logFile))
	if err != nil {
		return nil, fmt.Errorf("start %s: %w", name, err)
	}
	defer log.Close()
	p, cmd := &Process{dir: dir}, exec.Command(python, append([]string{"-c", script}, args...)...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, log, log
	// No OS_* variable or proxy may lead it to another cloud.
	cmd.Env = []string{"HOME=" + dir, "PATH=/usr/bin:/bin", "EVENTLET_NO_GREENDNS=yes"}
	if p.child, err = child.Start(cmd); err != nil {
		return nil, fmt.Errorf("start %s: %w", name, err)
	}
	if err := p.await(ctx); err != nil {
		p.Stop()
		return nil, fmt.Errorf("start %s, which needs the Debian packages python3-keystone and python3-magnum: %w\n%s", name, err, p.Tail())
	}
	return p, nil
}

func (p *Process) await(ctx context.Context) error {
	for {
		if data, err := os.ReadFile(filepath.Join(p.dir, readyFile)); err == nil {
			if err = json.Unmarshal(data, &p.ready); err == nil {
				p.URL, err = url.Parse(p.ready.URL)
			}
			return err
		}
		select {
		case <-p.child.Exited:
			return errors.New(p.child.Cmd.ProcessState.String())
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// Stop kills it, and returns once it has gone.
func (p *Process) Stop() { p.child.Kill() }

// Tail returns the end of its log.
func (p *Process) Tail() string {
	data, err := os.ReadFile(filepath.Join(p.dir, logFile))
	if err != nil {
		return err.Error()
	}
	lines := strings.Split(strings.TrimSpace(string(data)), "\n")
	return strings.Join(lines[max(0, len(lines)-tailLines):], "\n")
}
