package faults

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"k8s.io/utils/clock"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/provider"
	"sluice.dev/sluice/internal/provider/magnum"
	"sluice.dev/sluice/internal/provider/ovh"
	"sluice.dev/sluice/internal/sandbox/magnumsim"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

// cloudStep is how often a cloud does what is due.
const cloudStep = 2 * time.Second

// cloud is a simulator, with its switches set by the seed. All that it tells is the truth, without lag.
type cloud interface {
	http.Handler
	Step(context.Context) error
	connect(http.RoundTripper, clock.PassiveClock) (provider.Provider, error)
	ref(pool string) api.ProviderRef
	// accepted is the status of a resize that is taken on.
	accepted() int
	// floor is the size below which a pool cannot be expected to shrink.
	floor(pool string) int

	size(pool string) int
	// machines maps the name of each to whether it is being deleted.
	machines(pool string) map[string]bool
	writes() []write
	removals() []removal

	// spoil makes a pool fail to deliver until mend. It reports whether the pool may be left short for good.
	spoil(d dice, pool string) (lasting bool, err error)
	mend(d dice, pool string) error
	resize(pool string, size int) error
}

// write is a resize that has reached the cloud.
type write struct {
	pool       string
	applied    bool
	before, to int
	victims    []string
}

func (w write) payload() string { return fmt.Sprint(w.pool, " to ", w.to, " without ", w.victims) }

type removal struct {
	machine string
	named   bool
}

var workers = map[string]string{"role": "worker"}

type ovhCloud struct {
	*ovhsim.Sim
	login int
	// readyEarly says that a machine is READY whether or not it has a Node.
	readyEarly bool
}

func (s *sim) newOVH() cloud {
	d := s.dice
	behaviour := ovhsim.Behaviour{
		MisfitStatus: pick(d, 0, 0, 400, 409, 422), BadVictimStatus: pick(d, 0, 0, 400, 404, 422),
		SpareSurplusVictims: d.flip(), NamesInList: d.flip(), ClampSize: d.flip(), DeleteIgnoresMin: d.flip(),
		RepeatedDelete: pick(d, ovhsim.DeleteCountsTwice, ovhsim.DeleteIgnored, ovhsim.DeleteRefused),
		PutReply:       pick(d, ovhsim.ReplyEmpty, ovhsim.ReplyNull, ovhsim.ReplyPool),
		ReadLag:        pick(d, 0, maxLag/3, maxLag, maxLag), ReadLagJitter: d.flip(), PageSize: pick(d, 0, 0, 3),
		MaxSkew: pick(d, 0, 10*time.Second), ReadyBeforeNode: d.flip(), NodeLinger: pick(d, 0, 0, 20*time.Second),
		RAMInGiB: d.flip(), ProportionalReserve: d.flip(), NoGPULabel: d.flip(),
	}
	pace := pick(d, time.Second, 4*time.Second, 10*time.Second)
	s.tracef("OVHcloud at a pace of %s: %+v", pace, behaviour)
	c := ovhCloud{login: d.IntN(3), readyEarly: behaviour.ReadyBeforeNode, Sim: ovhsim.New(ovhsim.Config{
		Seed: d.Uint64(), Behaviour: behaviour, Plan: pick(d, ovhsim.PlanFree, ovhsim.PlanStandard), TokenLifetime: pick(d, time.Hour, 2*time.Minute),
		Timings:    ovhsim.Timings{ToInstance: pace, ToNode: pace, ToReady: pace / 2, ToDelete: pace},
		Kubernetes: listedNodes{ovhsim.NewKubernetes(s.typed), s},
	})}
	for _, p := range s.pools {
		_, err := c.AddPool(ovhsim.PoolSpec{Name: p.name, Desired: p.size, Template: ovhsim.Template{Labels: labelsOf(p.name)}})
		s.must(err)
	}
	return c
}

func labelsOf(pool string) map[string]string {
	return map[string]string{"role": workers["role"], "pool": pool}
}

func (c ovhCloud) connect(network http.RoundTripper, clock clock.PassiveClock) (provider.Provider, error) {
	cfg := ovh.Config{Project: c.ProjectID(), Cluster: c.ClusterID(), Endpoint: "http://" + cloudHost + "/1.0", Settle: settle, Clock: clock, Transport: network}
	switch keys := c.Credentials(); c.login {
	case 0:
		cfg.AccessToken = keys.AccessToken
	case 1:
		cfg.ApplicationKey, cfg.ApplicationSecret, cfg.ConsumerKey = keys.ApplicationKey, keys.ApplicationSecret, keys.ConsumerKey
	default:
		cfg.ClientID, cfg.ClientSecret, cfg.TokenURL = keys.ClientID, keys.ClientSecret, "http://"+cloudHost+ovhsim.TokenPath
	}
	return ovh.New(cfg)
}

func (ovhCloud) ref(pool string) api.ProviderRef {
	return api.ProviderRef{OVH: &api.OVHRef{NodePool: pool}}
}

func (ovhCloud) accepted() int { return http.StatusOK }

func (ovhCloud) floor(string) int { return 0 }

func (c ovhCloud) size(pool string) int {
	p, _ := c.Pool(pool)
	return p.Desired
}

func (c ovhCloud) machines(pool string) map[string]bool {
	deleting := map[string]bool{}
	for _, m := range c.Machines(pool) {
		deleting[m.Name] = m.Status == ovhsim.StatusDeleting
	}
	return deleting
}

func (c ovhCloud) writes() (list []write) {
	for _, w := range c.Writes() {
		list = append(list, write{pool: w.Pool, applied: w.Applied, before: w.Before, to: *w.Desired, victims: w.Victims})
	}
	return list
}

func (c ovhCloud) removals() (list []removal) {
	for _, r := range c.Removals() {
		list = append(list, removal{r.Machine.Name, r.Named})
	}
	return list
}

func (c ovhCloud) spoil(d dice, pool string) (bool, error) {
	f := pick(d, ovhsim.QuotaOnMachines, ovhsim.QuotaOnPool, ovhsim.QuotaRefused, ovhsim.OutOfStock, ovhsim.NeverRegister)
	// Sluice reports a machine that is READY without a Node, and does not remove it.
	return f == ovhsim.NeverRegister && c.readyEarly, c.Fail(pool, f)
}

func (c ovhCloud) mend(d dice, pool string) error {
	if d.flip() {
		return c.Recover(pool)
	}
	return c.Fail(pool, ovhsim.NoFailure)
}

func (c ovhCloud) resize(pool string, size int) error { return c.SetDesired(pool, size) }

type magnumCloud struct {
	*magnumsim.Sim
	cfg     magnumsim.Config
	cluster *magnumsim.Cluster
}

func (s *sim) newMagnum() cloud {
	d, pace := s.dice, pick(s.dice, 2*time.Second, 8*time.Second, 20*time.Second)
	cfg := magnumsim.Config{
		Driver:     pick(d, magnumsim.Heat, magnumsim.Heat, magnumsim.ClusterAPI, magnumsim.ClusterAPI, magnumsim.Helm),
		MaxVersion: pick(d, 9, 10, 13, 14), PageSize: pick(d, 0, 0, 4), Shuffle: d.flip(), RegionalIDs: d.flip(), Seed: d.Uint64(),
		// The queue and two phases, each rounded up to a step, stay below maxLag.
		Timings: magnumsim.Timings{Queue: pick(d, 0, 4*time.Second), Phase: cloudStep, Build: pace, Delete: pace / 2},
	}
	s.tracef("Magnum: %+v", cfg)
	cfg.Kubernetes = s.typed
	c := magnumCloud{Sim: magnumsim.New(cfg), cfg: cfg}
	// Its one default worker is in no Pool, and takes no pods. It shows whose cluster this is.
	c.cluster = c.AddCluster(magnumsim.ClusterSpec{Name: "shop", Workers: 1, Joins: true})
	for _, p := range s.pools {
		c.cluster.AddGroup(magnumsim.GroupSpec{Name: p.name, Count: p.size, NodeLabels: labelsOf(p.name)})
	}
	return c
}

func (c magnumCloud) connect(network http.RoundTripper, clock clock.PassiveClock) (provider.Provider, error) {
	return magnum.NewOver(network, magnum.Config{Cluster: c.cluster.UUID, Driver: magnum.Driver(c.cfg.Driver), Settle: settle, Clock: clock, Login: magnum.Login{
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

func (c magnumCloud) writes() (list []write) {
	for _, w := range c.Writes() {
		list = append(list, write{pool: w.Group, applied: w.Applied, before: w.Before, to: w.Count, victims: w.Victims})
	}
	return list
}

func (c magnumCloud) removals() (list []removal) {
	for _, r := range c.Removals() {
		// Heat builds a failed server anew at every update, whatever is asked of it.
		list = append(list, removal{r.Server.Name, r.Named || r.Server.Status == "ERROR"})
	}
	return list
}

func (c magnumCloud) spoil(d dice, pool string) (bool, error) {
	f := pick(d, magnumsim.DriverFails, magnumsim.FlipBack, magnumsim.QuotaExceeded, magnumsim.NoValidHost, magnumsim.Stuck, magnumsim.NeverRegisters)
	c.cluster.Inject(pool, f)
	return f != magnumsim.DriverFails && f != magnumsim.FlipBack, nil
}

func (c magnumCloud) mend(_ dice, pool string) error {
	c.cluster.Inject(pool, magnumsim.NoFault)
	return nil
}

func (c magnumCloud) resize(pool string, size int) error {
	c.cluster.SetCount(pool, size)
	return nil
}
