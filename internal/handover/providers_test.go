package handover_test

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/engine"
	"sluice.dev/sluice/internal/handover"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/provider"
	"sluice.dev/sluice/internal/provider/ovh"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

// byGroup needs a group to tell which cluster it serves, as Cluster API does.
type byGroup struct {
	*ovh.Provider
	verdict error
}

func (byGroup) Verify(context.Context, []provider.Node) error { return provider.ErrWrongCluster }

func (p byGroup) VerifyGroup(context.Context, provider.Group, []provider.Node) error {
	return p.verdict
}

// enrolling lists no members until it is asked to, as Magnum does.
type enrolling struct {
	*ovh.Provider
	// kept are machines that it shows as running, whatever became of them and their Nodes.
	kept []string
}

func (p enrolling) Read(ctx context.Context, ref api.ProviderRef) (provider.Group, error) {
	g, err := p.Provider.Read(ctx, ref)
	g.Members, g.Version = nil, ref.OVH.NodePool
	return g, err
}

func (p enrolling) FindMembers(
	ctx context.Context, g provider.Group, _ []provider.Node, machines []string,
) (provider.Group, error) {
	whole, err := p.Provider.Read(ctx, api.ProviderRef{OVH: &api.OVHRef{NodePool: g.Version}})
	g.Members = slices.DeleteFunc(whole.Members, func(m provider.Member) bool { return slices.Contains(p.kept, m.ID) })
	for _, id := range machines {
		if slices.Contains(p.kept, id) {
			g.Members = append(g.Members, provider.Member{ID: id})
		}
	}
	return g, err
}

// annotated has a machine that the Cluster Autoscaler chose, as Cluster API can.
type annotated struct {
	*ovh.Provider
	cleared *atomic.Bool
}

func (p annotated) Read(ctx context.Context, ref api.ProviderRef) (provider.Group, error) {
	g, err := p.Provider.Read(ctx, ref)
	if !p.cleared.Load() {
		g.AutoscalerChose = []string{"machine-1"}
	}
	return g, err
}

func (p annotated) ClearLeftovers(context.Context, provider.Group) error {
	p.cleared.Store(true)
	return nil
}

func TestATakeoverClearsTheAutoscalersAnnotationsOnceItsResizesHaveSettled(t *testing.T) {
	r := newRig(t)
	cloud := annotated{r.cloud(), &atomic.Bool{}}
	r.driver.Providers[api.CloudOVH] = cloud
	r.begin(handover.Request{})
	r.run(api.HandoverClearing)
	is(t, "cleared before", cloud.cleared.Load(), false)
	r.run()
	is(t, "cleared", cloud.cleared.Load(), true)
}

func (r *rig) cloud() *ovh.Provider { return r.config(nil).Providers[api.CloudOVH].(*ovh.Provider) }

func TestAProviderThatVerifiesByGroupIsTakenOverOnlyInItsOwnCluster(t *testing.T) {
	r := newRig(t)
	r.driver.Providers[api.CloudOVH] = byGroup{r.cloud(), provider.ErrWrongCluster}
	fails(t, r.beginWith(r.driver, retireOld), provider.ErrWrongCluster.Error())

	// With no member to go by, the plan must ask about the group too.
	_, err := r.sim.AddPool(ovhsim.PoolSpec{Name: "empty"})
	r.must(err)
	r.addPool("empty")
	r.pass(time.Minute)
	r.driver.Providers[api.CloudOVH] = byGroup{Provider: r.cloud()}
	proposal, err := r.driver.ProposeTakeover(r.ctx, retireOld)
	r.must(err)
	config := r.config(nil)
	config.Providers = proposal.Providers
	then, err := engine.WhatIf(r.ctx, config, slices.Values(proposal.Overlay), time.Time{})
	r.must(err)
	for _, p := range then.Pools {
		is(t, p.Name+" is taken for another cluster's", slices.ContainsFunc(p.Reasons, func(r events.Reason) bool {
			return r.Code == events.CodeWrongCluster
		}), false)
	}
	r.takeOver(retireOld)
}

func TestLeftoversAreLiftedWhereMembersMustBeEnrolled(t *testing.T) {
	r := newRig(t)
	r.driver.Providers[api.CloudOVH] = enrolling{Provider: r.cloud()}
	r.taint(r.node("old", 0), false, toBeDeleted)
	r.takeOver(handover.Request{})
	is(t, "taints", r.taints(r.node("old", 0)), "")
}

func TestAReleaseDoesNotConfirmAShrinkWhoseMachineIsStillEnrolled(t *testing.T) {
	r := newRig(t)
	r.takeOver(retireOld)
	r.patch(kube.Pools, "", "old", `{"spec":{"scaleDown":{"budgets":[{"nodes":1}]}}}`)
	r.serve(engine.Start(r.ctx, r.config(nil)), func() bool { return r.ledger().Status.Operations > 0 })
	old := func() *api.Group {
		return r.ledger().Spec.Group(api.ProviderRef{OVH: &api.OVHRef{NodePool: "old"}}.Key())
	}
	r.driver.Providers[api.CloudOVH] = enrolling{r.cloud(), old().Operation.Remove}
	r.beginRelease()
	r.run(api.HandoverSweeping)
	if len(old().Condemned()) != 1 {
		t.Fatalf("got the removals %+v, want the one that is still there to be condemned", old().Removals)
	}
}
