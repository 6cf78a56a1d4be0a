package world

import (
	"context"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/clock"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/functions"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/engine"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/provider"
	"sluice.dev/sluice/internal/provider/ovh"
	"sluice.dev/sluice/internal/publish/bookkeeper"
)

// Replicas is how many copies of Sluice a world runs.
const Replicas = 3

// settle can be this short because the simulator's reads do not lag.
const settle = 300 * time.Millisecond

// Gather is the replicas' SLUICE_GATHER.
const Gather = 2 * time.Second

// settings turns waits of seconds into moments. Environment must list what it changes.
func settings() engine.Settings {
	s := engine.DefaultSettings()
	s.AttemptLifetime, s.Poll, s.TaintDelay, s.Gather = 5*time.Second, 100*time.Millisecond, 200*time.Millisecond, Gather
	return s
}

type replica struct {
	url     string
	engine  *engine.Engine
	handler http.Handler
}

func (w *World) startReplicas(ctx context.Context) error {
	for i := range Replicas {
		if err := w.startReplica(ctx, i+1); err != nil {
			return fmt.Errorf("start replica %d: %w", i+1, err)
		}
	}
	transport := &http.Transport{}
	w.client = &http.Client{Transport: transport, Timeout: patience}
	w.undo = append(w.undo, func() error { transport.CloseIdleConnections(); return nil })
	return nil
}

func (w *World) startReplica(ctx context.Context, number int) error {
	client, err := kube.NewClient(w.config)
	if err != nil {
		return err
	}
	cloud, err := ovh.New(w.ovhConfig())
	if err != nil {
		return err
	}
	log := w.opts.Log.With("replica", number)
	caches, stop := context.WithCancel(context.WithoutCancel(ctx))
	w.undo = append(w.undo, func() error { stop(); return nil })
	providers := map[api.Cloud]provider.Provider{api.CloudOVH: cloud}
	books := bookkeeper.Start(bookkeeper.Config{Client: client, Providers: providers, Clock: clock.RealClock{}, Log: log})
	w.undo = append(w.undo, func() error { books.Close(time.Second); return nil })
	e := engine.Start(caches, engine.Config{Client: client, Providers: providers, Settings: settings(), Log: log, Bookkeeper: books})
	ready := func(context.Context) (bool, error) { return e.Ready() == nil, nil }
	if err := wait.PollUntilContextTimeout(ctx, pollInterval/4, patience, true, ready); err != nil {
		return fmt.Errorf("%w: %w", err, e.Ready())
	}
	r := &replica{engine: e, handler: functions.NewHandler(engine.Share(e), functions.Options{Log: log, Metrics: e.Metrics})}
	w.replicas = append(w.replicas, r)
	r.url, err = w.serve(r.handler)
	return err
}

func (w *World) ovhConfig() ovh.Config {
	c := w.Cloud.Credentials()
	return ovh.Config{
		Endpoint: w.cloudURL + "/1.0", Project: w.Cloud.ProjectID(), Cluster: w.Cloud.ClusterID(), Settle: settle,
		ApplicationKey: c.ApplicationKey, ApplicationSecret: c.ApplicationSecret, ConsumerKey: c.ConsumerKey, Subsidiary: "FR",
	}
}

// Handler is the product's HTTP surface. The replicas take turns, as they do behind a Service.
func (w *World) Handler() http.Handler {
	var turn atomic.Uint64
	return http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		w.replicas[turn.Add(1)%Replicas].handler.ServeHTTP(rw, r)
	})
}

// AwaitPlan returns once a replica's plan satisfies done. Asking changes nothing.
func (w *World) AwaitPlan(ctx context.Context, replica int, what string, done func(events.Plan) bool) error {
	err := wait.PollUntilContextTimeout(ctx, pollInterval, patience, true, func(ctx context.Context) (bool, error) {
		plan, err := w.replicas[replica].engine.Preview(ctx)
		return err == nil && done(plan), err
	})
	if err != nil {
		return fmt.Errorf("wait for %s: %w", what, err)
	}
	return nil
}

// Variable is one setting of a process.
type Variable struct{ Name, Value string }

// Environment returns the variables with which the sluice command joins this
// world. The empty ones hide real credentials that a shell may hold.
func (w *World) Environment() []Variable {
	c, s := w.ovhConfig(), settings()
	return []Variable{
		{"KUBECONFIG", w.Kubeconfig},
		{"OVH_ENDPOINT", c.Endpoint},
		{"OVH_APPLICATION_KEY", c.ApplicationKey},
		{"OVH_APPLICATION_SECRET", c.ApplicationSecret},
		{"OVH_CONSUMER_KEY", c.ConsumerKey},
		{"OVH_CLIENT_ID", ""},
		{"OVH_CLIENT_SECRET", ""},
		{"OVH_ACCESS_TOKEN", ""},
		{"SLUICE_MAGNUM_CLUSTER", ""},
		{"SLUICE_MANAGEMENT_KUBECONFIG", ""},
		{"SLUICE_OVH_PROJECT", c.Project},
		{"SLUICE_OVH_CLUSTER", c.Cluster},
		{"SLUICE_OVH_SUBSIDIARY", c.Subsidiary},
		{"SLUICE_OVH_SETTLE", c.Settle.String()},
		{"SLUICE_ATTEMPT_LIFETIME", s.AttemptLifetime.String()},
		{"SLUICE_POLL", s.Poll.String()},
		{"SLUICE_TAINT_DELAY", s.TaintDelay.String()},
		{"SLUICE_GATHER", s.Gather.String()},
	}
}
