package engine_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/engine"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/provider"
	"sluice.dev/sluice/internal/provider/ovh"
)

// Parts of API paths.
const (
	ledgerPath   = "/ledgers"
	nodePath     = "/nodes/"
	evictionPath = "/eviction"
)

var (
	tick      = engine.Trigger{Tick: true}
	errBroken = errors.New("the connection broke")
)

// replica is an Engine whose requests to the API server a test can spoil.
type replica struct {
	*engine.Engine
	rig  *rig
	next http.RoundTripper
	stop context.CancelFunc

	mu       sync.Mutex
	traps    []*trap
	requests []string
	// thawed is non-nil, and open, while the watches are frozen.
	thawed chan struct{}
}

// A spoiler handles a request in place of the network, which send stands for.
type spoiler func(req *http.Request, send func() (*http.Response, error)) (*http.Response, error)

type trap struct {
	method, path string
	spoil        spoiler
}

func dropRequest(*http.Request, func() (*http.Response, error)) (*http.Response, error) {
	return nil, errBroken
}

func loseReply(_ *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
	if resp, err := send(); err == nil {
		_ = resp.Body.Close()
	}
	return nil, errBroken
}

// before runs f while the request is on its way, and after while its reply is.
func before(f func()) spoiler {
	return func(_ *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
		f()
		return send()
	}
}

func after(f func()) spoiler {
	return func(_ *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
		defer f()
		return send()
	}
}

func (r *rig) addReplica() *replica {
	r.t.Helper()
	p := &replica{rig: r}
	config := r.cluster.Config()
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { p.next = next; return p })
	client, err := kube.NewClient(config)
	r.must(err)
	cloud, err := ovh.New(ovh.Config{
		Project: r.sim.ProjectID(), Cluster: r.sim.ClusterID(), Endpoint: r.endpoint,
		AccessToken: r.sim.Credentials().AccessToken, Clock: r.clock, Settle: settle, Subsidiary: "FR",
	})
	r.must(err)
	providers := map[api.Cloud]provider.Provider{api.CloudOVH: cloud}
	if r.magnum != nil {
		providers[api.CloudMagnum] = r.connectMagnum()
	}
	if r.capi != nil {
		providers[api.CloudClusterAPI] = r.connectClusterAPI()
	}
	ctx, stop := context.WithCancel(r.ctx)
	p.stop = stop
	p.Engine = engine.Start(ctx, engine.Config{
		Client: client, Providers: providers,
		Settings: r.settings, Clock: r.clock, Log: r.logger().With("replica", len(r.replicas)),
	})
	r.t.Cleanup(p.thaw)
	r.replicas = append(r.replicas, p)
	return p
}

// restart ends all replicas, and starts one that knows nothing.
func (r *rig) restart() *replica {
	r.t.Helper()
	for _, p := range r.replicas {
		p.stop()
	}
	r.replicas = nil
	return r.addReplica()
}

// pass runs one pass, which must succeed.
func (p *replica) pass(trigger engine.Trigger) engine.Result {
	p.rig.t.Helper()
	result, err := p.Pass(p.rig.ctx, trigger)
	p.rig.must(err)
	return result
}

// fail runs one pass, which must fail with an error that contains text.
func (p *replica) fail(trigger engine.Trigger, text string) {
	p.rig.t.Helper()
	if _, err := p.Pass(p.rig.ctx, trigger); err == nil || !strings.Contains(err.Error(), text) {
		p.rig.t.Fatalf("got error %v, want one with %q", err, text)
	}
}

// once spoils the next request with that method whose URL contains path.
func (p *replica) once(method, path string, spoil spoiler) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.traps = append(p.traps, &trap{method, path, spoil})
}

// clearTraps drops the traps that are still set, and returns their number.
func (p *replica) clearTraps() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	n := len(p.traps)
	p.traps = nil
	return n
}

// takeRequests returns "METHOD path" for each request since the last call, watches aside.
func (p *replica) takeRequests() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	requests := p.requests
	p.requests = nil
	return requests
}

func (p *replica) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL.Query().Has("watch") {
		resp, err := p.next.RoundTrip(req)
		if err == nil {
			resp.Body = frozenBody{resp.Body, p}
		}
		return resp, err
	}
	spoil := before(func() {})
	p.mu.Lock()
	request := req.Method + " " + req.URL.Path
	if req.URL.Query().Has("dryRun") {
		request += " (dry run)"
	}
	p.requests = append(p.requests, request)
	if i := slices.IndexFunc(p.traps, func(t *trap) bool {
		return t.method == req.Method &&
			strings.Contains(req.URL.String(), t.path)
	}); i >= 0 {
		spoil = p.traps[i].spoil
		p.traps = slices.Delete(p.traps, i, i+1)
	}
	p.mu.Unlock()
	return spoil(req, func() (*http.Response, error) { return p.next.RoundTrip(req) })
}

// freeze holds back what the replica's watches deliver, until thaw.
func (p *replica) freeze() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.thawed = make(chan struct{})
}

func (p *replica) thaw() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.thawed != nil {
		close(p.thawed)
		p.thawed = nil
	}
}

type frozenBody struct {
	io.ReadCloser
	replica *replica
}

func (b frozenBody) Read(buf []byte) (int, error) {
	n, err := b.ReadCloser.Read(buf)
	b.replica.mu.Lock()
	thawed := b.replica.thawed
	b.replica.mu.Unlock()
	if thawed != nil {
		<-thawed
	}
	return n, err
}
