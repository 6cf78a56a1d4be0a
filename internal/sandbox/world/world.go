// Package world wires a whole installation together on loopback: a cluster, its
// kubelets, the OVHcloud simulator, two pools, a shop that needs them, and
// replicas of Sluice. The replicas are the product's own router, engine and
// provider. They share no memory, and differ from production only in timings.
package world

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"sluice.dev/sluice/deploy"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/sandbox/controlplane"
	"sluice.dev/sluice/internal/sandbox/kubelet"
	"sluice.dev/sluice/internal/sandbox/memcluster"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

const (
	// pollInterval paces the simulator, and whoever waits for the world.
	pollInterval = 40 * time.Millisecond
	// patience bounds a wait. It is far more than any needs on a busy machine.
	patience = time.Minute
)

// Options are all optional.
type Options struct {
	// ControlPlane runs the binaries that [controlplane.Locate] finds, instead
	// of the in-memory cluster.
	ControlPlane bool
	// Bare leaves out the CRDs, the Pools and, until [World.AwaitInstall], the replicas. It needs ControlPlane.
	Bare bool
	// Boot is how long a requested machine takes to become a Node.
	Boot time.Duration
	// ScaleDownAfter is how long a node stays empty before it goes. The default is a Pool's.
	ScaleDownAfter time.Duration
	// OnWrite hears of each resize request that the cloud receives.
	OnWrite func(ovhsim.Write)
	// Log defaults to silence.
	Log *slog.Logger
}

// World is a running installation.
type World struct {
	// Cloud keeps the record by which Sluice is judged.
	Cloud *ovhsim.Sim
	// Kubeconfig is the path of a file that lasts until Close.
	Kubeconfig string

	opts     Options
	config   *rest.Config
	cluster  kubernetes.Interface
	custom   *kube.Client
	cloudURL string
	replicas []*replica
	client   *http.Client
	// undo holds what Close does, in the reverse order.
	undo []func() error
}

// Start returns a world in which some of the shop's pods are pending and no
// event has been sent. The context bounds the start only.
func Start(ctx context.Context, opts Options) (*World, error) {
	opts.Log = cmp.Or(opts.Log, slog.New(slog.DiscardHandler))
	w := &World{opts: opts}
	steps := []func(context.Context) error{w.startCluster, w.startKubelet, w.startCloud, w.openShop}
	if !opts.Bare {
		steps = append(steps, w.startReplicas)
	}
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return nil, errors.Join(err, w.Close())
		}
	}
	return w, nil
}

// Close stops everything and removes the world's files. Calling it again is harmless.
func (w *World) Close() error {
	var errs []error
	for _, undo := range slices.Backward(w.undo) {
		errs = append(errs, undo())
	}
	w.undo = nil
	return errors.Join(errs...)
}

func (w *World) startCluster(ctx context.Context) (err error) {
	if w.opts.ControlPlane {
		err = w.startControlPlane(ctx)
	} else {
		err = w.startInMemory()
	}
	if err != nil {
		return fmt.Errorf("start the cluster: %w", err)
	}
	w.cluster, err = kubernetes.NewForConfig(w.config)
	if err != nil {
		return err
	}
	w.custom, err = kube.NewClient(w.config)
	return err
}

func (w *World) startControlPlane(ctx context.Context) error {
	// Without these a CronJob would never run, and a pod with a claim from a template never be scheduled.
	further := []string{"--controllers=cronjob,resourceclaim-controller"}
	plane, err := controlplane.Start(ctx, controlplane.Options{ControllerManagerFlags: further})
	if err != nil {
		return err
	}
	w.undo = append(w.undo, plane.Stop)
	w.config, w.Kubeconfig = plane.Config(), plane.Kubeconfig
	if w.opts.Bare {
		return nil
	}
	return plane.InstallCRDs(ctx, deploy.CRDs())
}

func (w *World) startInMemory() error {
	dir, err := os.MkdirTemp("", "sluice-sandbox-")
	if err != nil {
		return err
	}
	w.undo = append(w.undo, func() error { return os.RemoveAll(dir) })
	cluster, err := memcluster.Start(memcluster.Options{})
	if err != nil {
		return err
	}
	w.undo = append(w.undo, func() error { cluster.Close(); return nil })
	w.config, w.Kubeconfig = cluster.Config(), filepath.Join(dir, "kubeconfig")
	return cluster.WriteKubeconfig(w.Kubeconfig)
}

func (w *World) startKubelet(context.Context) error {
	k, err := kubelet.New(w.config, kubelet.Options{Logger: w.opts.Log})
	if err != nil {
		return err
	}
	w.undo = append(w.undo, background(k.Run))
	return nil
}

func (w *World) startCloud(ctx context.Context) (err error) {
	w.Cloud = ovhsim.New(ovhsim.Config{
		Kubernetes: ovhsim.NewKubernetes(w.cluster),
		Timings:    ovhsim.Timings{ToInstance: w.opts.Boot / 2, ToNode: w.opts.Boot / 2, ToDelete: w.opts.Boot / 2},
		AfterWrite: w.opts.OnWrite,
		OnError: func(err error) {
			if !errors.Is(err, context.Canceled) {
				w.opts.Log.Warn("the simulator will repeat a step", "error", err)
			}
		},
	})
	if err := w.addPools(ctx); err != nil {
		return err
	}
	if err := w.Cloud.Step(ctx); err != nil {
		return fmt.Errorf("register the first Nodes: %w", err)
	}
	w.undo = append(w.undo, background(func(ctx context.Context) error { w.Cloud.Run(ctx, pollInterval); return nil }))
	w.cloudURL, err = w.serve(w.Cloud)
	return err
}

// serve returns the loopback URL at which handler answers until Close.
func (w *World) serve(handler http.Handler) (string, error) {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		return "", fmt.Errorf("listen on loopback: %w", err)
	}
	w.undo = append(w.undo, background(func(ctx context.Context) error { return Serve(ctx, listener, handler) }))
	return "http://" + listener.Addr().String(), nil
}

// Serve answers requests until ctx ends. It then drops the connections and waits
// for the handlers, so that no pass outlives the cluster it works on.
func Serve(ctx context.Context, listener net.Listener, handler http.Handler) error {
	var open sync.RWMutex
	server := &http.Server{ReadHeaderTimeout: 10 * time.Second,
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			open.RLock()
			defer open.RUnlock()
			if ctx.Err() != nil {
				panic(http.ErrAbortHandler)
			}
			handler.ServeHTTP(w, r)
		})}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("serve %s: %w", listener.Addr(), err)
	}
	open.Lock()
	defer open.Unlock()
	return nil
}

// background starts run, and returns what stops it and waits for it.
func background(run func(context.Context) error) (stop func() error) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error, 1)
	go func() { done <- run(ctx) }()
	return sync.OnceValue(func() error { cancel(); return <-done })
}
