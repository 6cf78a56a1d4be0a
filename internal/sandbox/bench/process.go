package bench

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/prometheus/procfs"

	"sluice.dev/sluice/internal/sandbox/child"
)

// process is one program of a contender.
type process struct {
	*child.Process
	url    string
	killed atomic.Bool
}

func (t *turn) start(name, port, path string, args, env []string) (*process, error) {
	running, err := child.Start(child.Command{
		Name: name, Path: path, Args: args, Env: append(env, "HOME="+t.plane.Dir),
		Dir: t.plane.Dir, LogFile: filepath.Join(t.plane.Dir, name+"-"+rand.Text()+".log"),
	})
	if err != nil {
		return nil, err
	}
	p := &process{Process: running, url: "http://127.0.0.1:" + port}
	t.processes = append(t.processes, p)
	return p, nil
}

func (t *turn) living() []*process {
	return slices.DeleteFunc(slices.Clone(t.processes), func(p *process) bool { return p.killed.Load() })
}

func (t *turn) killAll() {
	for _, p := range t.living() {
		p.kill()
	}
}

// kill is kill -9.
func (p *process) kill() {
	p.killed.Store(true)
	p.Kill()
}

func (p *process) get(ctx context.Context, path string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, p.url+path, nil)
	if err != nil {
		return "", err
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err == nil && resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("GET %s of %s: %s", path, p.Name, resp.Status)
	}
	return string(body), err
}

func (p *process) ready(ctx context.Context) bool {
	_, err := p.get(ctx, "/readyz")
	return err == nil
}

// usage is CPU seconds so far, and resident MiB now.
type usage struct{ cpu, memory float64 }

// usage adds up every living process of the contender.
func (t *turn) usage() (total usage, err error) {
	for _, p := range t.living() {
		used, err := usageOf(p.Process)
		if err != nil {
			return total, err
		}
		total.cpu += used.cpu
		total.memory += used.memory
	}
	return total, nil
}

func usageOf(p *child.Process) (usage, error) {
	proc, err := procfs.NewProc(p.Pid())
	if err != nil {
		return usage{}, fmt.Errorf("read the usage of %s: %w", p.Name, err)
	}
	stat, err := proc.Stat()
	if err != nil {
		return usage{}, fmt.Errorf("read the usage of %s: %w", p.Name, err)
	}
	return usage{cpu: stat.CPUTime(), memory: float64(stat.ResidentMemory()) / (1 << 20)}, nil
}

func describeMachine() (string, error) {
	fs, err := procfs.NewDefaultFS()
	if err != nil {
		return "", fmt.Errorf("the benchmark needs Linux's /proc: %w", err)
	}
	text := fmt.Sprintf("%s/%s, %d CPUs", runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	if info, err := os.ReadFile("/proc/cpuinfo"); err == nil {
		if _, rest, ok := strings.Cut(string(info), "model name"); ok {
			model, _, _ := strings.Cut(rest, "\n")
			text += " (" + strings.Trim(model, "\t :") + ")"
		}
	}
	if memory, err := fs.Meminfo(); err == nil && memory.MemTotal != nil {
		text += fmt.Sprintf(", %d GiB", *memory.MemTotal>>20)
	}
	return text, nil
}

// loadAverage is that of the last minute, or zero if it cannot be read.
func loadAverage() float64 {
	if fs, err := procfs.NewDefaultFS(); err == nil {
		if load, err := fs.LoadAvg(); err == nil {
			return load.Load1
		}
	}
	return 0
}
