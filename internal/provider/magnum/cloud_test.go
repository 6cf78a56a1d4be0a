package magnum_test

import (
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	clocktesting "k8s.io/utils/clock/testing"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/provider"
	"sluice.dev/sluice/internal/provider/magnum"
	"sluice.dev/sluice/internal/provider/providertest"
	"sluice.dev/sluice/internal/sandbox/magnumsim"
)

const workers = "workers"

// backend is the Magnum of a cloud, real or simulated.
type backend interface {
	// seed makes it know a cluster or group that the simulator has built.
	seedCluster(*magnumsim.Cluster)
	seedGroup(c *magnumsim.Cluster, name string)
	setStatus(status string)
	setAutoscaling()
	// advance lets it finish all that it was asked.
	advance()
}

// cloud is one cluster in a project of its own.
type cloud struct {
	*magnumsim.Sim
	backend
	t        *testing.T
	cfg      magnumsim.Config
	clock    *clocktesting.FakeClock
	url      string
	accounts magnumsim.Accounts
	cluster  *magnumsim.Cluster
}

// prepare leaves the server and the backend to the caller.
func prepare(t *testing.T, cfg magnumsim.Config) *cloud {
	c := &cloud{t: t, clock: clocktesting.NewFakeClock(time.Now())}
	cfg.Clock = c.clock
	c.cfg, c.Sim = cfg, magnumsim.New(cfg)
	c.accounts = c.Accounts()
	t.Cleanup(func() {
		for _, violation := range c.Violations() {
			t.Error(violation)
		}
	})
	return c
}

func newCloud(t *testing.T, cfg magnumsim.Config) *cloud {
	c := prepare(t, cfg)
	server := httptest.NewServer(c.Sim)
	t.Cleanup(server.Close)
	c.url, c.backend = server.URL, simulated{c}
	c.cluster = c.addCluster(magnumsim.ClusterSpec{Name: "Shop_Prod"})
	return c
}

type simulated struct{ c *cloud }

func (simulated) seedCluster(*magnumsim.Cluster)       {}
func (simulated) seedGroup(*magnumsim.Cluster, string) {}
func (s simulated) setStatus(status string)            { s.c.cluster.SetStatus(status) }
func (s simulated) setAutoscaling()                    { s.c.cluster.SetLabel("auto_scaling_enabled", "True") }
func (s simulated) advance()                           { s.c.check(s.c.Step(s.c.t.Context())) }

func (c *cloud) check(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c *cloud) addCluster(spec magnumsim.ClusterSpec) *magnumsim.Cluster {
	cluster := c.AddCluster(spec)
	c.seedCluster(cluster)
	return cluster
}

func (c *cloud) add(to *magnumsim.Cluster, spec magnumsim.GroupSpec) {
	to.AddGroup(spec)
	c.seedGroup(to, spec.Name)
}

func (c *cloud) config() magnum.Config {
	driver := magnum.Driver(c.cfg.Driver)
	if driver == "" {
		driver = magnum.DriverHeat
	}
	return magnum.Config{Cluster: c.cluster.UUID, Driver: driver,
		Clock: c.clock, Timeout: time.Minute, Credentials: magnum.Credentials{
			AuthURL: c.url + magnumsim.IdentityPath, Region: magnumsim.Region,
			CredentialID: c.accounts.CredentialID, CredentialSecret: c.accounts.CredentialSecret,
		}}
}

func (c *cloud) with(change func(*magnum.Config)) *magnum.Provider {
	c.t.Helper()
	cfg := c.config()
	change(&cfg)
	p, err := magnum.New(cfg)
	c.check(err)
	return p
}

func (c *cloud) provider() *magnum.Provider { return c.with(func(*magnum.Config) {}) }

func (c *cloud) Provider() provider.Provider { return c.provider() }

func (c *cloud) Unauthorized() provider.Provider {
	return c.with(func(cfg *magnum.Config) { cfg.Credentials.CredentialSecret = "wrong" })
}

func (c *cloud) Limits() providertest.Limits {
	return providertest.Limits{NoZero: c.cfg.MaxVersion == 9, GrowOnly: c.cfg.Driver == magnumsim.Helm}
}

func (c *cloud) Ref(name string) api.ProviderRef {
	return api.ProviderRef{Magnum: &api.MagnumRef{NodeGroup: name}}
}

func (c *cloud) AddGroup(name string, size, minSize, maxSize int) {
	c.add(c.cluster, magnumsim.GroupSpec{Name: name, Count: size, Min: minSize, Max: maxSize})
}

func (c *cloud) Block(string) { c.setAutoscaling() }

func (c *cloud) Advance(d time.Duration) {
	c.clock.Step(d)
	c.advance()
}

func (c *cloud) Size(name string) int { return c.cluster.Group(name).Count }

func (c *cloud) Nodes(name string) []provider.Node { return nodesOf(c.cluster, name) }

func nodesOf(cluster *magnumsim.Cluster, name string) []provider.Node {
	var nodes []provider.Node
	for _, s := range cluster.Servers(name) {
		if s.Status == "ACTIVE" {
			nodes = append(nodes, provider.Node{Name: s.Name, ProviderID: s.ProviderID})
		}
	}
	return nodes
}

func (c *cloud) Writes() int { return len(c.Sim.Writes()) }

// observe reads a group as the engine does, as if these Nodes bore its label.
func (c *cloud) observe(p *magnum.Provider, name string, nodes []provider.Node, machines ...string) provider.Group {
	c.t.Helper()
	g, err := p.Read(c.t.Context(), c.Ref(name))
	c.check(err)
	g, err = p.FindMembers(c.t.Context(), g, nodes, machines)
	c.check(err)
	return g
}

func (c *cloud) read(p *magnum.Provider, name string) provider.Group {
	c.t.Helper()
	return c.observe(p, name, c.Nodes(name))
}

func (c *cloud) send(p *magnum.Provider, g provider.Group, to int, toRemove ...string) error {
	_, err := p.Resize(c.t.Context(), g, provider.ResizeRequest{From: g.Size, To: to, Remove: toRemove})
	return err
}

func wantReason(t *testing.T, what string, got *api.Reason, code events.Code, text string) {
	t.Helper()
	if got == nil || got.Code != code || !strings.Contains(got.Message, text) {
		t.Errorf("%s is %+v, want %s with %q", what, got, code, text)
	}
}
