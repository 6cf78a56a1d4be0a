package openstack

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path/filepath"

	"sluice.dev/sluice/internal/sandbox/child"
)

const (
	// python is the interpreter that sees Debian's packages.
	python    = "/usr/bin/python3"
	readyFile = "ready.json"
)

// Process is one service.
type Process struct {
	*child.Process
	// URL is its root.
	URL *url.URL

	dir   string
	ready struct {
		URL      string
		Accounts Accounts
	}
}

func start(ctx context.Context, name, dir, script string, args ...string) (*Process, error) {
	running, err := child.Start(child.Command{
		Name: name, Path: python, Args: append([]string{"-c", script}, args...), Dir: dir, LogFile: filepath.Join(dir, "log"),
		Env: []string{"HOME=" + dir, "PATH=/usr/bin:/bin", "EVENTLET_NO_GREENDNS=yes"},
	})
	if err != nil {
		return nil, err
	}
	p := &Process{Process: running, dir: dir}
	if err := p.AwaitReady(ctx, p.readReadyFile); err != nil {
		p.Kill()
		return nil, fmt.Errorf("start %s, which needs the Debian packages python3-keystone and python3-magnum: %w", name, err)
	}
	return p, nil
}

// readReadyFile reads what the service writes once it listens.
func (p *Process) readReadyFile(context.Context) error {
	data, err := os.ReadFile(filepath.Join(p.dir, readyFile))
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, &p.ready); err != nil {
		return err
	}
	p.URL, err = url.Parse(p.ready.URL)
	return err
}
