package controlplane

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"sluice.dev/sluice/internal/sandbox/child"
)

const (
	pollInterval = 50 * time.Millisecond
	tailLines    = 15
)

var errPortTaken = errors.New("its port was taken")

// process is one child, with its output appended to a log file.
type process struct {
	*child.Process
	name     string
	logPath  string
	logStart int64
}

func startProcess(binary string, flags []string, dir string) (*process, error) {
	name := filepath.Base(binary)
	p := &process{name: name, logPath: filepath.Join(dir, name+".log")}
	log, err := os.OpenFile(p.logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, fmt.Errorf("start %s: %w", name, err)
	}
	defer log.Close()
	info, err := log.Stat()
	if err != nil {
		return nil, fmt.Errorf("start %s: %w", name, err)
	}
	p.logStart = info.Size()

	cmd := exec.Command(binary, flags...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, log, log
	// etcd takes settings from ETCD_* variables, and the others look for a
	// surrounding cluster in KUBERNETES_*. Neither may leak in.
	cmd.Env = []string{"HOME=" + dir, "GOGC=" + os.Getenv("GOGC")}
	if p.Process, err = child.Start(cmd); err != nil {
		return nil, fmt.Errorf("start %s: %w", name, err)
	}
	return p, nil
}

// stop kills outright. There is no data to save, and an API server asked
// politely waits up to a minute for its watches.
func (p *process) stop() { p.Kill() }

// await polls until the process is ready, has exited, or time is up.
func (p *process) await(ctx context.Context, ready probe) error {
	for {
		err := ready(ctx)
		if err == nil {
			return nil
		}
		select {
		case <-p.Exited:
			if strings.Contains(p.output(), "address already in use") {
				return fmt.Errorf("%s exited: %w\n%s", p.name, errPortTaken, p.tail())
			}
			return fmt.Errorf("%s exited while starting (%s)\n%s", p.name, p.Cmd.ProcessState, p.tail())
		case <-ctx.Done():
			return fmt.Errorf("wait for %s: %w; last check: %w\n%s", p.name, ctx.Err(), err, p.tail())
		case <-time.After(pollInterval):
		}
	}
}

// output is what this run of the process has logged.
func (p *process) output() string {
	data, err := os.ReadFile(p.logPath)
	if err != nil {
		return err.Error()
	}
	return string(data[min(p.logStart, int64(len(data))):])
}

// tail quotes the end of the log, and its first line too: a refused flag is
// named there, above pages of usage text.
func (p *process) tail() string {
	lines := strings.Split(strings.TrimSpace(p.output()), "\n")
	if len(lines) > tailLines+1 {
		lines = append([]string{lines[0], "..."}, lines[len(lines)-tailLines:]...)
	}
	return "from " + p.logPath + ":\n  " + strings.Join(lines, "\n  ")
}

// FreePorts returns distinct loopback ports that were free a moment ago.
func FreePorts(n int) ([]int, error) {
	ports := make([]int, n)
	for i := range ports {
		listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
		if err != nil {
			return nil, fmt.Errorf("find a free port: %w", err)
		}
		defer listener.Close()
		ports[i] = listener.Addr().(*net.TCPAddr).Port
	}
	return ports, nil
}
