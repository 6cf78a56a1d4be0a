package ovh_test

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	clocktest "k8s.io/utils/clock/testing"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/provider"
	"sluice.dev/sluice/internal/provider/ovh"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

const (
	byKey    = "ApplicationKey"
	byOAuth2 = "OAuth2"
	byToken  = "AccessToken"
)

var authMethods = []string{byKey, byOAuth2, byToken}

// cloud is the simulator on loopback, with a place for a handler in front of it.
type cloud struct {
	*ovhsim.Sim
	t     testing.TB
	clock *clocktest.FakePassiveClock
	cfg   ovh.Config
	front atomic.Pointer[http.HandlerFunc]
}

func newCloud(t testing.TB, method string, sim ovhsim.Config) *cloud {
	c := &cloud{t: t, clock: clocktest.NewFakePassiveClock(time.Date(2026, 1, 5, 9, 0, 0, 0, time.UTC))}
	sim.Clock = c.clock
	c.Sim = ovhsim.New(sim)
	c.intercept(c.ServeHTTP)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { (*c.front.Load())(w, r) }))
	t.Cleanup(server.Close)
	c.cfg = ovh.Config{
		Project: c.ProjectID(), Cluster: c.ClusterID(), Endpoint: server.URL + "/1.0", Clock: c.clock, Timeout: time.Minute,
	}
	switch s := c.Credentials(); method {
	case byKey:
		c.cfg.ApplicationKey, c.cfg.ApplicationSecret, c.cfg.ConsumerKey = s.ApplicationKey, s.ApplicationSecret, s.ConsumerKey
	case byOAuth2:
		c.cfg.ClientID, c.cfg.ClientSecret, c.cfg.TokenURL = s.ClientID, s.ClientSecret, server.URL+ovhsim.TokenPath
	case byToken:
		c.cfg.AccessToken = s.AccessToken
	}
	return c
}

// newWarm returns a cloud with the pool "workers" of 3, and a provider that has read it.
func newWarm(t testing.TB, method string) (*cloud, provider.Provider, provider.Group) {
	c := newCloud(t, method, ovhsim.Config{})
	c.AddGroup("workers", 3, 0, 9)
	p := c.Provider()
	return c, p, c.read(p, "workers")
}

func (c *cloud) intercept(h http.HandlerFunc) { c.front.Store(&h) }

// answer gives h the requests whose path ends in suffix, and the simulator all others.
func (c *cloud) answer(suffix string, h http.HandlerFunc) {
	c.intercept(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, suffix) {
			h(w, r)
		} else {
			c.ServeHTTP(w, r)
		}
	})
}

func (c *cloud) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c *cloud) add(spec ovhsim.PoolSpec) ovhsim.Pool {
	c.t.Helper()
	pool, err := c.AddPool(spec)
	c.must(err)
	c.Advance(0)
	return pool
}

func (c *cloud) read(p provider.Provider, name string) provider.Group {
	c.t.Helper()
	g, err := p.Read(c.t.Context(), c.Ref(name))
	c.must(err)
	return g
}

func (c *cloud) readError(p provider.Provider) error {
	_, err := p.Read(c.t.Context(), c.Ref("workers"))
	return err
}

func (c *cloud) resize(p provider.Provider, g provider.Group, to int, toRemove ...string) error {
	_, err := p.Resize(c.t.Context(), g, provider.ResizeRequest{From: g.Size, To: to, Remove: toRemove})
	return err
}

func (c *cloud) Provider() provider.Provider {
	p, err := ovh.New(c.cfg)
	c.must(err)
	return p
}

func (c *cloud) Unauthorized() provider.Provider {
	cfg := c.cfg
	for _, secret := range []*string{&cfg.ApplicationSecret, &cfg.ClientSecret, &cfg.AccessToken} {
		if *secret != "" {
			*secret = "mistyped"
		}
	}
	p, err := ovh.New(cfg)
	c.must(err)
	return p
}

func (c *cloud) Ref(name string) api.ProviderRef {
	return api.ProviderRef{OVH: &api.OVHRef{NodePool: name}}
}

func (c *cloud) AddGroup(name string, size, minSize, maxSize int) {
	c.add(ovhsim.PoolSpec{Name: name, Desired: size, Min: minSize, Max: maxSize})
}

func (c *cloud) Block(name string) { c.must(c.SetAutoscale(name, true)) }

// Advance steps first as well, so that lagging reads catch up with that step.
func (c *cloud) Advance(d time.Duration) {
	c.must(c.Step(c.t.Context()))
	c.clock.SetTime(c.clock.Now().Add(d))
	c.must(c.Step(c.t.Context()))
}

func (c *cloud) Throttle(d time.Duration) {
	c.Inject(ovhsim.Fault{Status: http.StatusTooManyRequests, RetryAfter: d})
}

func (c *cloud) LoseReply() { c.Inject(ovhsim.Fault{Method: http.MethodPut, LoseReply: true}) }

func (c *cloud) Stall() <-chan struct{} {
	arrived := make(chan struct{})
	notify := sync.OnceFunc(func() { close(arrived) })
	c.intercept(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // the server notices a hang-up only after the body
		notify()
		<-r.Context().Done()
	})
	return arrived
}

func (c *cloud) Size(name string) int {
	pool, _ := c.Pool(name)
	return pool.Desired
}

func (c *cloud) Nodes(name string) []provider.Node {
	var nodes []provider.Node
	for _, m := range c.Machines(name) {
		nodes = append(nodes, provider.Node{Name: m.Name, ProviderID: m.ProviderID()})
	}
	return nodes
}

func (c *cloud) Requests() int { return c.Calls() }

func (c *cloud) Writes() int { return len(c.Sim.Writes()) }

func reply(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(cmp.Or(status, http.StatusOK))
		_, _ = io.WriteString(w, body)
	}
}

func isRefused(err error) bool {
	_, ok := errors.AsType[*provider.RefusedError](err)
	return ok
}

func wantText(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got %v, want an error with %q", err, part)
		}
	}
}
