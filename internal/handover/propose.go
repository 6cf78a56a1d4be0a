package handover

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/cluster"
	"sluice.dev/sluice/internal/drain"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/pool"
	"sluice.dev/sluice/internal/provider"
)

var errReleasing = errors.New("a release is under way: finish it first, with sluice release")

// Request is what an operator asks of a takeover. What an unfinished one asked is added.
type Request struct {
	// Autoscalers name Deployments as "namespace/name". The default is the only candidate.
	Autoscalers []string
	// Pools default to all. Those in Retire are taken over too.
	Pools, Retire []string
}

// Takeover is a request that has passed every check. Nothing has been changed for it.
type Takeover struct {
	Candidates []Candidate
	// Overlay and Providers describe the cluster and its clouds as they will be.
	Overlay   []kube.Object
	Providers map[api.Cloud]provider.Provider

	// record is the Handover's spec, or a blank.
	record  *api.HandoverSpec
	survey  *pool.Survey
	leases  []drain.OtherAutoscaler
	groups  []group
	tainted []*corev1.Node
}

// ProposeTakeover checks a request against the cluster and its clouds.
func (d *Driver) ProposeTakeover(ctx context.Context, r Request) (*Takeover, error) {
	requested, err := parseAutoscalers(r.Autoscalers)
	if err != nil {
		return nil, err
	}
	t, err := d.newTakeover(ctx)
	if err != nil {
		return nil, err
	}
	if err := d.proposeAutoscalers(ctx, t, requested); err != nil {
		return nil, err
	}
	if err := d.proposePools(ctx, t, r); err != nil {
		return nil, err
	}
	t.foresee(d.Providers)
	if err := d.checkDestinations(ctx, t); err != nil {
		return nil, err
	}
	return t, nil
}

// newTakeover reads the cluster, and fails if no takeover may begin now.
func (d *Driver) newTakeover(ctx context.Context) (*Takeover, error) {
	t := &Takeover{record: &api.HandoverSpec{}}
	h, err := d.Read(ctx)
	if err != nil {
		return nil, err
	}
	if h != nil {
		t.record = &h.Spec
	}
	if t.record.Releasing() {
		return nil, errReleasing
	}
	loaded, err := cluster.Load(ctx, d.Client)
	if err != nil {
		return nil, err
	}
	l, err := d.readLedger(ctx)
	if err != nil {
		return nil, err
	}
	t.survey = pool.NewSurveyUnder(loaded.Snapshot(), l)
	if t.survey.PauseOrder().Pauses(l) {
		return nil, errors.New("the cluster is paused, and would be left with no autoscaler: run sluice resume first")
	}
	return t, nil
}

func (d *Driver) proposeAutoscalers(ctx context.Context, t *Takeover, requested []api.Autoscaler) (err error) {
	t.Candidates, err = d.candidates(ctx, slices.Concat(requested, t.record.Autoscalers))
	if err != nil {
		return err
	}
	t.leases, err = drain.OtherAutoscalers(ctx, d.Client, d.now())
	if err != nil {
		return err
	}
	if err := t.chooseAutoscalers(requested); err != nil {
		return err
	}
	return t.matchLeases()
}

func (d *Driver) proposePools(ctx context.Context, t *Takeover, r Request) error {
	pools, err := t.choosePools(r)
	if err != nil {
		return err
	}
	t.groups, err = d.readGroups(ctx, &api.HandoverSpec{Pools: pools}, untaken)
	if err != nil {
		return err
	}
	if err := t.checkGroups(d.Providers); err != nil {
		return err
	}
	t.tainted, err = d.edited(ctx, liftLeftovers(t.groups))
	return err
}

func parseAutoscalers(keys []string) ([]api.Autoscaler, error) {
	var requested []api.Autoscaler
	for _, key := range keys {
		namespace, name, _ := strings.Cut(key, "/")
		if len(validation.IsDNS1123Label(namespace))+len(validation.IsDNS1123Subdomain(name)) > 0 {
			return nil, fmt.Errorf("--autoscaler: %.100q is not of the form NAMESPACE/NAME", key)
		}
		requested = append(requested, api.Autoscaler{Namespace: namespace, Name: name})
	}
	return requested, nil
}

func (t *Takeover) chooseAutoscalers(requested []api.Autoscaler) error {
	var open []*Candidate
	for i := range t.Candidates {
		c := &t.Candidates[i]
		recorded := indexOf(t.record.Autoscalers, c.Key()) >= 0
		if c.deployment == nil && !recorded {
			return fmt.Errorf("--autoscaler: there is no Deployment %s", c.Key())
		}
		c.Chosen = recorded || indexOf(requested, c.Key()) >= 0
		if !c.Ignored {
			open = append(open, c)
		}
	}
	decided := len(requested)+len(t.record.Autoscalers) > 0
	switch {
	case decided, len(open) == 0:
	case len(open) == 1:
		open[0].Chosen = true
	default:
		// In a management cluster, a match may serve another cluster altogether.
		var text lines
		text.add("%d Deployments look like the Cluster Autoscaler: "+
			"name each that serves these pools with --autoscaler", len(open))
		for _, c := range open {
			text.add("  %s", c.describe())
		}
		return errors.New(strings.Join(text, "\n"))
	}
	return nil
}

// matchLeases fails unless each Lease is held by an autoscaler that is to be stopped.
func (t *Takeover) matchLeases() error {
	for _, lease := range t.leases {
		i := slices.IndexFunc(t.Candidates, func(c Candidate) bool { return c.Chosen && c.holds(lease) })
		if i < 0 {
			return fmt.Errorf("%s; it is no pod of a Deployment that this takeover would stop", lease)
		}
		if c := &t.Candidates[i]; c.deployment != nil {
			c.LeaseNamespace = lease.Namespace
			c.Command = commandOf(c.deployment)
		}
	}
	return nil
}

// choosePools returns the entries that the record is to get.
func (t *Takeover) choosePools(r Request) ([]api.HandoverPool, error) {
	var known []string
	for _, p := range t.survey.Pools {
		known = append(known, p.Name)
	}
	if len(known) == 0 {
		return nil, errors.New("there is no Pool to take over: apply one in mode Observe for each node group first")
	}
	for _, name := range slices.Concat(r.Pools, r.Retire) {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("there is no Pool %.100q; the Pools are %s", name, shorten(known))
		}
	}
	wanted, retire := slices.Clone(r.Pools), slices.Clone(r.Retire)
	for _, p := range t.record.Pools {
		if !p.Taken && slices.Contains(known, p.Name) {
			wanted = append(wanted, p.Name)
			if p.SetsRetire() {
				retire = append(retire, p.Name)
			}
		}
	}
	var pools []api.HandoverPool
	for _, p := range t.survey.Pools {
		if len(wanted) > 0 && !slices.Contains(wanted, p.Name) && !slices.Contains(retire, p.Name) {
			continue
		}
		if p.Invalid != nil {
			return nil, fmt.Errorf("pool %s: %s", p.Name, p.Invalid.Message)
		}
		pools = append(pools, api.HandoverPool{
			Name:         p.Name,
			Provider:     p.Spec.Provider,
			Retire:       p.Spec.Retire || slices.Contains(retire, p.Name),
			RetireInSpec: p.Spec.Retire && !slices.Contains(retire, p.Name),
			PriorMode:    p.OwnMode(),
		})
	}
	return pools, nil
}

// groupOf returns nil for a Pool that is not taken over.
func (t *Takeover) groupOf(pool string) *group {
	if i := slices.IndexFunc(t.groups, func(g group) bool { return g.pool.Name == pool }); i >= 0 {
		return &t.groups[i]
	}
	return nil
}

func (t *Takeover) checkGroups(providers map[api.Cloud]provider.Provider) error {
	for _, g := range t.groups {
		if g.gone {
			return fmt.Errorf("pool %s: the provider has no group %s", g.pool.Name, g.pool.Provider.Key())
		}
		if g.Blocked != nil && g.Blocked.Code != events.CodeProviderAutoscaling {
			return fmt.Errorf("pool %s: %s", g.pool.Name, g.Blocked.Message)
		}
	}
	for _, c := range toDisable(t.groups) {
		if _, ok := providers[c.pool.Provider.Cloud()].(provider.Tuner); !ok {
			return fmt.Errorf("this provider cannot set %s: do it by hand first", c)
		}
	}
	destination := func(p *pool.Pool) bool {
		if g := t.groupOf(p.Name); g != nil {
			return !g.pool.Retire && !g.Unschedulable && min(int(*p.Spec.MaxNodes), g.Max) > 0
		}
		return p.Invalid == nil && !p.Observes() && !p.Spec.Retire && *p.Spec.MaxNodes > 0
	}
	retires := slices.ContainsFunc(t.groups, func(g group) bool { return g.pool.Retire })
	if retires && !slices.ContainsFunc(t.survey.Pools, destination) {
		return errors.New("the retiring pods would have nowhere to go: " +
			"at least one other Pool must be taken over, or be Active or GrowOnly, and be allowed nodes")
	}
	return nil
}

// foresee fills in Overlay and Providers.
func (t *Takeover) foresee(providers map[api.Cloud]provider.Provider) {
	done := &api.Handover{Spec: api.HandoverSpec{Phase: api.HandoverDone}}
	done.Name = api.HandoverName
	t.Overlay = []kube.Object{done}
	for _, c := range t.Candidates {
		if !c.Chosen {
			continue
		}
		if stopped := c.deployment.DeepCopy(); stopped != nil {
			stopped.Spec.Replicas, stopped.Status.Replicas = new(int32(0)), 0
			t.Overlay = append(t.Overlay, stopped)
		}
		for _, pod := range c.pods {
			pod.Status.Phase = corev1.PodSucceeded
			t.Overlay = append(t.Overlay, &pod)
		}
	}
	for _, p := range t.survey.Pools {
		if g := t.groupOf(p.Name); g != nil {
			active := p.DeepCopy()
			active.Spec.Mode, active.Spec.Retire = api.ModeActive, g.pool.Retire
			active.Generation++ // so that its group is read anew
			if p.Adopted != nil {
				active.Status.Adopted = &api.Adoption{Since: p.Adopted.Since, Mode: true} // so that no release overrides it
			}
			t.Overlay = append(t.Overlay, active)
		}
	}
	for _, n := range t.tainted {
		t.Overlay = append(t.Overlay, n)
	}
	t.Providers = map[api.Cloud]provider.Provider{}
	for cloud, p := range providers {
		t.Providers[cloud] = foreseen{p, t.groups}
	}
}

// foreseen is a provider whose groups read as a takeover will leave them.
type foreseen struct {
	provider.Provider
	groups []group
}

func (f foreseen) Read(ctx context.Context, ref api.ProviderRef) (provider.Group, error) {
	for _, g := range f.groups {
		if g.pool.Provider.Key() == ref.Key() {
			g.Autoscale = false
			g.Blocked = nil
			if g.pool.Retire {
				g.Min = 0
			}
			return g.Group, nil
		}
	}
	return f.Provider.Read(ctx, ref)
}

// FindMembers and VerifyGroup pass on what embedding would hide.
func (f foreseen) FindMembers(
	ctx context.Context, g provider.Group, nodes []provider.Node, machines []string,
) (provider.Group, error) {
	if finder, ok := f.Provider.(provider.MemberFinder); ok {
		return finder.FindMembers(ctx, g, nodes, machines)
	}
	return g, nil
}

func (f foreseen) VerifyGroup(ctx context.Context, g provider.Group, nodes []provider.Node) error {
	return provider.VerifyFor(ctx, f.Provider, g, nodes)
}
