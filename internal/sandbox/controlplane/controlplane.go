// Package controlplane runs a real Kubernetes control plane on loopback: etcd,
// kube-apiserver, kube-scheduler and kube-controller-manager, with no kubelets.
// Nodes are plain objects that stay as they were written, and package kubelet
// plays the part that pods need.
package controlplane

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"

	"sluice.dev/sluice/internal/sandbox/child"
)

const (
	startTimeout  = 3 * time.Minute
	startAttempts = 5
)

// Options says what to start. The zero value starts everything.
type Options struct {
	// BinDir holds the binaries, itself or in its bin/. Empty means [Locate].
	BinDir string
	// WorkDir receives keys, data and one log per component. Empty means a
	// temporary directory, which Stop removes.
	WorkDir string

	NoScheduler bool
	// NoControllerManager also turns off ServiceAccount admission, which would
	// refuse every pod when nothing creates the default accounts.
	NoControllerManager bool

	// Extra flags follow the defaults, so they override any that takes one value.
	APIServerFlags         []string
	SchedulerFlags         []string
	ControllerManagerFlags []string

	// Users get a token and a kubeconfig each, and their requests are recorded.
	Users []User
}

// Plane is a running control plane.
type Plane struct {
	// Kubeconfig is the path of the administrator's kubeconfig.
	Kubeconfig string
	// Dir is the work directory.
	Dir string

	opts     Options
	ownsDir  bool
	creds    credentials
	etcdPort int
	apiPort  int
	// forgotten is how many bytes of the audit log Requests passes over.
	forgotten atomic.Int64

	mu        sync.Mutex
	stopped   bool
	apiServer *child.Process
	scheduler *child.Process
	others    []*child.Process
}

// Start returns once the cluster accepts pods in the default namespace. The
// context bounds the start only: the processes run until [Plane.Stop].
func Start(ctx context.Context, opts Options) (*Plane, error) {
	if err := validateUsers(opts.Users); err != nil {
		return nil, err
	}
	var err error
	opts.BinDir, err = resolveBinDir(opts.BinDir)
	if err != nil {
		return nil, err
	}
	p := &Plane{opts: opts, ownsDir: opts.WorkDir == ""}
	p.Dir, err = makeWorkDir(opts.WorkDir)
	if err != nil {
		return nil, fmt.Errorf("create the work directory: %w", err)
	}
	p.Kubeconfig = p.path("kubeconfig")

	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	if err := p.start(ctx); err != nil {
		return nil, errors.Join(err, p.Stop())
	}
	return p, nil
}

func makeWorkDir(dir string) (string, error) {
	if dir == "" {
		return os.MkdirTemp("", "sluice-controlplane-")
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	return filepath.Abs(dir)
}

func (p *Plane) start(ctx context.Context) error {
	if err := p.writeCredentials(); err != nil {
		return fmt.Errorf("write credentials: %w", err)
	}
	if err := retryOnPortClash(func() error { return p.startEtcd(ctx) }); err != nil {
		return err
	}
	err := retryOnPortClash(func() error {
		ports, err := FreePorts(1)
		if err != nil {
			return err
		}
		p.apiPort = ports[0]
		return p.StartAPIServer(ctx)
	})
	if err != nil {
		return err
	}
	if err := p.writeKubeconfigs(); err != nil {
		return err
	}
	return p.startControllers(ctx)
}

// retryOnPortClash covers the moment between finding a free port and a child
// binding it, in which another process may take it.
func retryOnPortClash(start func() error) error {
	var err error
	for range startAttempts {
		err = start()
		if !errors.Is(err, errPortTaken) {
			break
		}
	}
	return err
}

// Config returns the administrator's client settings, with no rate limit.
func (p *Plane) Config() *rest.Config { return p.config(p.creds.adminToken) }

func (p *Plane) config(token string) *rest.Config {
	return &rest.Config{
		Host:            fmt.Sprintf("https://127.0.0.1:%d", p.apiPort),
		BearerToken:     token,
		TLSClientConfig: rest.TLSClientConfig{CAData: p.creds.certificate},
		QPS:             -1,
	}
}

// StopAPIServer kills the API server, as a crash would. etcd keeps the data.
func (p *Plane) StopAPIServer() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stopAPIServerLocked()
}

func (p *Plane) stopAPIServerLocked() {
	if p.apiServer != nil {
		p.apiServer.Kill()
		p.apiServer = nil
	}
}

// StartAPIServer brings the API server back at the same address, and returns
// once it is ready. It does nothing if the server is running.
func (p *Plane) StartAPIServer(ctx context.Context) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stopped {
		return errors.New("start kube-apiserver: the control plane has been stopped")
	}
	if p.apiServer != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	var err error
	p.apiServer, err = p.launch(ctx, apiServerBinary, p.apiServerFlags(), p.answers("/readyz"))
	return err
}

// Stop ends every process and waits for it. Calling it again is harmless.
func (p *Plane) Stop() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stopped = true
	p.stopAPIServerLocked()
	p.stopSchedulerLocked()
	for _, proc := range p.others {
		proc.Kill()
	}
	p.others = nil
	if p.ownsDir {
		return os.RemoveAll(p.Dir)
	}
	return nil
}

func (p *Plane) path(name string) string { return filepath.Join(p.Dir, name) }
