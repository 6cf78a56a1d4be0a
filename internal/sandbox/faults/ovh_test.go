package faults

import (
	"encoding/json"
	"net/http"
	"path"
	"time"

	"k8s.io/utils/clock"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/provider"
	"sluice.dev/sluice/internal/provider/ovh"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

type ovhCloud struct {
	*ovhsim.Sim
	authMethod int
	// settle is zero for the default.
	settle time.Duration
	quota  *ovhsim.Quota
	// readyEarly says that a machine is READY whether or not it has a Node.
	readyEarly bool
}

func (s *sim) newOVH() cloud {
	d := s.dice
	behaviour := ovhsim.Behaviour{
		MisfitStatus: pick(d, 0, 0, 400, 409, 422), BadRemovalStatus: pick(d, 0, 0, 400, 404, 422),
		SpareSurplusNodes: d.flip(), NamesInList: d.flip(), ClampSize: d.flip(), DeleteIgnoresMin: d.flip(),
		RepeatedDelete: pick(d, ovhsim.DeleteCountsTwice, ovhsim.DeleteIgnored, ovhsim.DeleteRefused),
		PutReply:       pick(d, ovhsim.ReplyEmpty, ovhsim.ReplyNull, ovhsim.ReplyPool),
		ReadLag:        pick(d, 0, maxLag/3, maxLag), PageSize: pick(d, 0, 0, 3),
		MaxSkew: pick(d, 0, 10*time.Second), ReadyBeforeNode: d.flip(), NodeLinger: pick(d, 0, 0, 20*time.Second),
		RAMInGiB: d.flip(), ProportionalReserve: d.flip(), NoGPULabel: d.flip(),
	}
	if s.enabled[lateDeletion] {
		s.note(lateDeletion)
		behaviour.DeletingLag, behaviour.GrowSparesListed = pick(d, 20*time.Second, 100*time.Second), d.flip()
	}
	if s.enabled[erraticReads] {
		s.note(erraticReads)
		behaviour.ReadLag, behaviour.ReadLagJitter = pick(d, maxLag/3, maxLag, maxLag, maxLag), true
	}
	pace := pick(d, time.Second, 4*time.Second, 10*time.Second)
	s.tracef("OVHcloud at a pace of %s: %+v", pace, behaviour)
	quota := &ovhsim.Quota{}
	c := ovhCloud{authMethod: d.IntN(3), settle: settle, quota: quota, readyEarly: behaviour.ReadyBeforeNode, Sim: ovhsim.New(ovhsim.Config{
		Seed: d.Uint64(), Behaviour: behaviour, Plan: pick(d, ovhsim.PlanFree, ovhsim.PlanStandard),
		TokenLifetime: pick(d, time.Hour, 2*time.Minute),
		Quota:         quota,
		Timings:       ovhsim.Timings{ToInstance: pace, ToNode: pace, ToReady: pace / 2, ToDelete: pace},
		Kubernetes:    listedNodes{ovhsim.NewKubernetes(s.typed), s},
	})}
	for _, p := range s.pools {
		_, err := c.AddPool(ovhsim.PoolSpec{
			Name: p.name, Desired: p.size, Autoscale: s.enabled[takeover], Template: ovhsim.Template{Labels: labelsOf(p.name)},
		})
		s.must(err)
	}
	return c
}

func (c ovhCloud) connect(network http.RoundTripper, clock clock.PassiveClock) (provider.Provider, error) {
	cfg := ovh.Config{
		Project: c.ProjectID(), Cluster: c.ClusterID(), Endpoint: "http://" + cloudHost + "/1.0",
		Settle: c.settle, Clock: clock, Transport: network,
	}
	switch keys := c.Credentials(); c.authMethod {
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
		deleting[m.Name] = m.Doomed
	}
	return deleting
}

func (c ovhCloud) condemned() (names []string) {
	for _, m := range c.Machines("") {
		if m.Doomed && m.Status != ovhsim.StatusDeleting {
			names = append(names, m.Name)
		}
	}
	return names
}

func (c ovhCloud) writes() (list []write) {
	for _, w := range c.Writes() {
		if w.Desired == nil {
			continue // a takeover turns the autoscaler off
		}
		list = append(list, write{pool: w.Pool, applied: w.Applied, before: w.Before, to: *w.Desired, toRemove: w.ToRemove})
	}
	return list
}

func (c ovhCloud) removals() (list []removal) {
	for _, r := range c.Removals() {
		list = append(list, removal{machine: r.Machine.Name, named: r.Named, healed: r.Cause == ovhsim.ByHealing})
	}
	return list
}

func (c ovhCloud) aim(route string, body []byte) (pool string, size int, err error) {
	for _, p := range c.Pools() {
		if p.ID == path.Base(route) {
			pool = p.Name
		}
	}
	var sent struct {
		Size int `json:"desiredNodes"`
	}
	err = json.Unmarshal(body, &sent)
	return pool, sent.Size, err
}

func (ovhCloud) annotated() string { return "" }

func (c ovhCloud) spoil(d dice, pool string) (damage, error) {
	switch d.IntN(7) {
	case 0:
		c.quota.Instances = len(c.Machines("")) + 1
		return damage{general: true}, nil
	case 1:
		status := pick(d, "MAINTENANCE", "UPDATING", "ERROR")
		c.Inject(ovhsim.Fault{Method: http.MethodGet, Path: "/nodepool/*", Count: ovhsim.Forever, ReportStatus: status})
		return damage{}, nil
	}
	f := pick(d, ovhsim.QuotaOnMachines, ovhsim.QuotaOnPool, ovhsim.QuotaRefused, ovhsim.OutOfStock, ovhsim.NeverRegister)
	// Sluice reports a machine that is READY without a Node, and does not remove it.
	return damage{lasting: f == ovhsim.NeverRegister && c.readyEarly}, c.Fail(pool, f)
}

func (c ovhCloud) mend(d dice, pool string) error {
	c.ClearFaults()
	*c.quota = (ovhsim.Quota{})
	if d.flip() {
		return c.Recover(pool)
	}
	return c.Fail(pool, ovhsim.NoFailure)
}

func (c ovhCloud) resize(pool string, size int) error { return c.SetDesired(pool, size) }
