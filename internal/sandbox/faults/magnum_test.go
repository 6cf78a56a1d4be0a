package faults

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"time"

	"k8s.io/utils/clock"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/provider"
	"sluice.dev/sluice/internal/provider/magnum"
	"sluice.dev/sluice/internal/sandbox/magnumsim"
)

type magnumCloud struct {
	*magnumsim.Sim
	cfg     magnumsim.Config
	cluster *magnumsim.Cluster
	sim     *sim
}

func (s *sim) newMagnum() cloud {
	d, pace := s.dice, pick(s.dice, 2*time.Second, 8*time.Second, 20*time.Second)
	cfg := magnumsim.Config{
		Driver:     pick(d, magnumsim.Heat, magnumsim.Heat, magnumsim.ClusterAPI, magnumsim.ClusterAPI, magnumsim.Helm),
		MaxVersion: pick(d, 9, 10, 13, 14), PageSize: pick(d, 0, 0, 4),
		Shuffle: d.flip(), RegionalIDs: d.flip(), Seed: d.Uint64(),
		// The queue and two phases, each rounded up to a step, stay below maxLag.
		Timings: magnumsim.Timings{Queue: pick(d, 0, 4*time.Second), Phase: cloudStep, Build: pace, Delete: pace / 2},
	}
	s.tracef("Magnum: %+v", cfg)
	cfg.Kubernetes = s.typed
	c := magnumCloud{Sim: magnumsim.New(cfg), cfg: cfg, sim: s}
	// Its one default worker is in no Pool, and takes no pods. It shows whose cluster this is.
	c.cluster = c.AddCluster(magnumsim.ClusterSpec{Name: "shop", Workers: 1, Joins: true})
	for _, p := range s.pools {
		c.cluster.AddGroup(magnumsim.GroupSpec{Name: p.name, Count: p.size, NodeLabels: labelsOf(p.name)})
	}
	return c
}

// ServeHTTP makes some shrinks fail after the driver has seen their nodes to remove.
func (c magnumCloud) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if strings.HasSuffix(r.URL.Path, "/resize") {
		body, err := io.ReadAll(r.Body)
		c.sim.must(err)
		r.Body = io.NopCloser(bytes.NewReader(body))
		pool, size, err := c.aim(r.URL.Path, body)
		c.sim.must(err)
		if size < c.size(pool) && c.sim.strikes(failedShrink, 0.7) {
			c.failNext(pool)
		}
	}
	c.Sim.ServeHTTP(w, r)
}

func (c magnumCloud) failNext(pool string) {
	fault := magnumsim.DriverFails
	if c.cfg.Driver == magnumsim.Heat && c.sim.flip() {
		fault = magnumsim.FailsHalfway
	}
	c.cluster.Inject(pool, fault)
}

func (c magnumCloud) connect(network http.RoundTripper, clock clock.PassiveClock) (provider.Provider, error) {
	return magnum.New(magnum.Config{Transport: network, Cluster: c.cluster.UUID,
		Driver: magnum.Driver(c.cfg.Driver), Settle: settle, Clock: clock, Credentials: magnum.Credentials{
			AuthURL: "http://" + cloudHost + magnumsim.IdentityPath, Region: magnumsim.Region,
			CredentialID: c.Accounts().CredentialID, CredentialSecret: c.Accounts().CredentialSecret,
		}})
}

func (magnumCloud) ref(pool string) api.ProviderRef {
	return api.ProviderRef{Magnum: &api.MagnumRef{NodeGroup: pool}}
}

func (magnumCloud) accepted() int { return http.StatusAccepted }

func (c magnumCloud) floor(pool string) int {
	switch {
	case c.cfg.Driver == magnumsim.Helm:
		return c.size(pool)
	case c.cfg.MaxVersion < 10:
		return 1
	}
	return 0
}

func (c magnumCloud) size(pool string) int { return c.cluster.Group(pool).Count }

func (c magnumCloud) machines(pool string) map[string]bool {
	deleting := map[string]bool{}
	for _, m := range c.cluster.Servers(pool) {
		deleting[m.Name] = m.Deleting
	}
	return deleting
}

func (c magnumCloud) condemned() (names []string) {
	for _, p := range c.sim.pools {
		for _, m := range c.cluster.Servers(p.name) {
			if m.Condemned && !m.Deleting {
				names = append(names, m.Name)
			}
		}
	}
	return names
}

func (c magnumCloud) writes() (list []write) {
	for _, w := range c.Writes() {
		list = append(list, write{pool: w.Group, applied: w.Applied, before: w.Before, to: w.Count, toRemove: w.ToRemove})
	}
	return list
}

func (c magnumCloud) removals() (list []removal) {
	for _, r := range c.Removals() {
		// Heat builds a failed server anew at every update, whatever is asked of it.
		list = append(list, removal{machine: r.Server.Name, named: r.Named || r.Server.Status == "ERROR"})
	}
	return list
}

func (c magnumCloud) aim(_ string, body []byte) (string, int, error) {
	var sent struct {
		Group string `json:"nodegroup"`
		Size  int    `json:"node_count"`
	}
	err := json.Unmarshal(body, &sent)
	return c.cluster.Group(sent.Group).Name, sent.Size, err
}

func (magnumCloud) annotated() string { return "" }

func (c magnumCloud) spoil(d dice, pool string) (damage, error) {
	c.ExpireTokens()
	if d.IntN(7) == 0 {
		c.cluster.SetStatus("ROLLBACK_IN_PROGRESS") // resizes are accepted, and dropped
		return damage{}, nil
	}
	f := pick(d, magnumsim.DriverFails, magnumsim.FlipBack, magnumsim.QuotaExceeded,
		magnumsim.NoValidHost, magnumsim.Stuck, magnumsim.NeverRegisters)
	c.cluster.Inject(pool, f)
	return damage{lasting: f != magnumsim.DriverFails && f != magnumsim.FlipBack}, nil
}

func (c magnumCloud) mend(_ dice, pool string) error {
	c.cluster.Inject(pool, magnumsim.NoFault)
	c.cluster.SetStatus("UPDATE_IN_PROGRESS") // the next step sums up the groups
	return nil
}

func (c magnumCloud) resize(pool string, size int) error {
	c.cluster.SetCount(pool, size)
	return nil
}
