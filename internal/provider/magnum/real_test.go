//go:build magnum

package magnum_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"sluice.dev/sluice/internal/sandbox/magnumsim"
	"sluice.dev/sluice/internal/sandbox/openstack"
)

// patience bounds each wait. Only a failing test sits it out.
const patience = 5 * time.Minute

// TestRealMagnum gives each subtest a new cluster in the same Magnum, and a new
// simulator as its Heat and Nova.
func TestRealMagnum(t *testing.T) {
	var current atomic.Pointer[magnumsim.Sim]
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { current.Load().ServeHTTP(w, r) }))
	t.Cleanup(front.Close)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	keystone, err := openstack.StartKeystone(ctx, t.TempDir(), openstack.Catalog{
		Magnum: front.URL + magnumsim.MagnumPath, Nova: front.URL + magnumsim.ComputePath, Heat: front.URL + magnumsim.HeatPath,
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(keystone.Kill)

	var seed uint64
	for _, minor := range []int{10, 9} {
		t.Run(fmt.Sprint("1.", minor), func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			service, err := openstack.StartMagnum(ctx, t.TempDir(), keystone, minor)
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(service.Kill)
			start := func(t *testing.T) *cloud {
				seed++
				c := prepare(t, magnumsim.Config{MaxVersion: minor, Seed: seed, Keystone: keystone.URL, Magnum: service.URL})
				current.Store(c.Sim)
				earlier, err := service.Resizes(t.Context())
				c.check(err)
				c.url, c.accounts, c.backend = front.URL, magnumsim.Accounts(keystone.Accounts), realMagnum{c, service, earlier}
				c.cluster = c.addCluster(magnumsim.ClusterSpec{Name: fmt.Sprint("Shop_", seed)})
				t.Cleanup(func() {
					if t.Failed() {
						t.Logf("Magnum's log ends:\n%s", service.Tail())
					}
				})
				return c
			}
			conform(t, start)
			if minor == 10 {
				t.Run("EveryAuthMethodWorks", func(t *testing.T) { everyAuthMethodWorks(t, start(t)) })
			}
		})
	}
}

type realMagnum struct {
	c       *cloud
	service *openstack.Magnum
	// earlier counts the resizes of earlier tests.
	earlier int
}

func (r realMagnum) seedCluster(c *magnumsim.Cluster) {
	r.c.check(r.service.AddCluster(r.c.t.Context(), openstack.Cluster{UUID: c.UUID, Name: c.Name, StackID: c.StackID}))
	r.seedGroup(c, "default-master")
	r.seedGroup(c, "default-worker")
}

func (r realMagnum) seedGroup(c *magnumsim.Cluster, name string) {
	g := c.Group(name)
	r.c.check(r.service.AddGroup(r.c.t.Context(), openstack.Group{
		UUID: g.UUID, Name: g.Name, Cluster: c.UUID, StackID: g.StackID, Role: g.Role, Flavor: g.Flavor, IsDefault: g.IsDefault,
		Count: g.Count, Min: g.Min, Max: g.Max, Addresses: g.Addresses,
	}))
}

func (r realMagnum) update(change openstack.Cluster) {
	change.UUID = r.c.cluster.UUID
	r.c.check(r.service.UpdateCluster(r.c.t.Context(), change))
}

func (r realMagnum) setStatus(status string) { r.update(openstack.Cluster{Status: status}) }

func (r realMagnum) setAutoscaling() {
	r.update(openstack.Cluster{Labels: map[string]string{"auto_scaling_enabled": "True"}})
}

func (r realMagnum) advance() {
	ctx, accepted := r.c.t.Context(), r.earlier
	for _, w := range r.c.Sim.Writes() {
		if w.Status == http.StatusAccepted {
			accepted++
		}
	}
	r.c.check(wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, patience/5, true, func(ctx context.Context) (bool, error) {
		done, err := r.service.Resizes(ctx)
		return done >= accepted, err
	}))
	r.c.check(r.c.Step(ctx))
	r.c.check(r.service.Poll(ctx, r.c.cluster.UUID))
}
