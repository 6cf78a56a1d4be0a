package engine_test

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/engine"
	"sluice.dev/sluice/internal/handover"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/sandbox/magnumsim"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

// failShrink has a group of three, whose first server is sent for deletion in a shrink that is about to fail.
func failShrink(t *testing.T, driver magnumsim.Driver, fault magnumsim.Fault) (*rig, []magnumsim.Server) {
	r := newMagnumRig(t, driver, 20*time.Second)
	servers := r.nodeGroup(magnumsim.GroupSpec{Name: "a", Count: 3})
	r.magnum.cluster.Inject("a", fault)
	r.remove(servers[0].Name)
	r.await("the shrink", time.Minute, func() bool { return len(r.resizes()) > 0 })
	r.withdraw(servers[0].Name)
	return r, servers
}

func TestNodeOfAFailedMagnumShrinkTakesNoPodsAndGoesWithTheNext(t *testing.T) {
	for name, tc := range map[string]struct {
		driver magnumsim.Driver
		fault  magnumsim.Fault
	}{
		"Heat, count falls back": {magnumsim.Heat, magnumsim.DriverFails},
		"Heat, count stays":      {magnumsim.Heat, magnumsim.FailsHalfway},
		"magnum-cluster-api":     {magnumsim.ClusterAPI, magnumsim.DriverFails},
	} {
		t.Run(name, func(t *testing.T) {
			r, servers := failShrink(t, tc.driver, tc.fault)
			r.runClosed(servers[0].Name, 3*time.Minute)
			is(t, "reported", r.condition("a", api.ConditionDegraded), "ResizeFailed")
			r.remove(servers[1].Name)
			r.runClosed(servers[0].Name, 15*time.Minute)
			is(t, "first server of the next shrink", slices.Contains(r.magnum.Writes()[1].ToRemove, servers[0].ID), true)
			r.rest()
			left := r.magnum.cluster.Servers("a")
			is(t, "servers left", len(left), 1)
			is(t, "the one that stays", left[0].ID, servers[2].ID)
		})
	}
}

func TestCondemnedNodeIsNoCapacityAndAGrowHarmsNoPod(t *testing.T) {
	for _, driver := range []magnumsim.Driver{magnumsim.Heat, magnumsim.ClusterAPI} {
		t.Run(string(driver), func(t *testing.T) {
			r, servers := failShrink(t, driver, magnumsim.DriverFails)
			r.run(3 * time.Minute)
			r.demand("a", 3)
			r.runClosed(servers[0].Name, 2*time.Minute)
			equal(t, "resizes", r.resizes(), []string{"a=2", "a=4"})
			is(t, "all bound", r.allBound(), true)
			r.rest()
			is(t, "the condemned node is left", r.hasNode(servers[0].Name), false)
		})
	}
}

func TestCondemnedNodeStaysClosedWhateverTheOperatorDoes(t *testing.T) {
	loseLedger := func(r *rig) { r.deleteOwn(kube.Ledgers, api.LedgerName) }
	for name, act := range map[string]func(*rig){
		"pause": func(r *rig) {
			_, err := handover.Pause(r.ctx, r.client, r.now())
			r.must(err)
		},
		"release":       (*rig).release,
		"mode Observe":  func(r *rig) { r.editPool("a", func(s *api.PoolSpec) { s.Mode = api.ModeObserve }) },
		"mode GrowOnly": func(r *rig) { r.editPool("a", func(s *api.PoolSpec) { s.Mode = api.ModeGrowOnly }) },
		"Pool deleted":  func(r *rig) { r.deleteOwn(kube.Pools, "a") },
		"Pool and Ledger deleted": func(r *rig) {
			r.deleteOwn(kube.Pools, "a")
			loseLedger(r)
		},
	} {
		t.Run(name, func(t *testing.T) {
			r, servers := failShrink(t, magnumsim.Heat, magnumsim.DriverFails)
			r.runClosed(servers[0].Name, 2*time.Minute)
			act(r)
			r.runClosed(servers[0].Name, 20*time.Minute)
			equal(t, "resizes", r.resizes(), []string{"a=2"})
		})
	}
}

func TestNodeSentUnderALostLedgerIsCondemned(t *testing.T) {
	r, servers := failShrink(t, magnumsim.Heat, magnumsim.DriverFails)
	r.deleteOwn(kube.Ledgers, api.LedgerName)
	r.must(r.deliver(tick))
	r.runClosed(servers[0].Name, 10*time.Minute)
	is(t, "the node is left", r.hasNode(servers[0].Name), false)
}

func TestGroupIsNotResizedWhileItsCondemnedNodeHoldsAPod(t *testing.T) {
	r, servers := failShrink(t, magnumsim.Heat, magnumsim.DriverFails)
	r.run(2 * time.Minute)
	r.barePod("intruder", servers[0].Name)
	r.demand("a", 3)
	r.run(10 * time.Minute)
	equal(t, "resizes", r.resizes(), []string{"a=2"})
	is(t, "reported", r.hasEvent("any resize may delete node "+servers[0].Name), true)

	r.patch(kube.Pods, "intruder", `{"metadata":{"annotations":{"cluster-autoscaler.kubernetes.io/safe-to-evict":"true"}}}`)
	r.await("the pods are served", 10*time.Minute, r.allBound)
}

func TestTaintOfACondemnedNodeIsPutBack(t *testing.T) {
	r, servers := failShrink(t, magnumsim.Heat, magnumsim.DriverFails)
	r.run(2 * time.Minute)
	r.editNode(servers[0].Name, func(n *corev1.Node) { n.Spec.Taints = nil })
	r.runClosed(servers[0].Name, time.Minute)
}

func TestNodeOfAShrinkThatMagnumRefusedReturnsToService(t *testing.T) {
	r := newMagnumRig(t, magnumsim.Heat, 20*time.Second)
	node := r.nodeGroup(magnumsim.GroupSpec{Name: "a", Count: 2})[0].Name
	r.magnum.refuseResizes.Store(true)
	r.remove(node)
	r.run(time.Minute)
	is(t, "in service while the request settles", r.inService(node), false)
	r.await("the node is back", 2*time.Minute, func() bool { return r.inService(node) })
}

func TestOVHcloudNodeThatLooksReadyStaysClosedWhileThePoolStillGrows(t *testing.T) {
	for name, lose := range map[string]bool{"Ledger kept": false, "Ledger lost": true} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, ovhsim.Behaviour{DeletingLag: 20 * time.Minute})
			nodes := r.steady("a", 3)
			r.remove(nodes[0])
			r.awaitWrites(1)
			r.withdraw(nodes[0])
			if lose {
				r.deleteOwn(kube.Ledgers, api.LedgerName)
				r.must(r.deliver(tick))
			}
			r.runClosed(nodes[0], 3*time.Minute)
			r.demand("a", 3)
			r.runClosed(nodes[0], 2*time.Minute)
			is(t, "all bound", r.allBound(), true)
			is(t, "reported", r.condition("a", api.ConditionDegraded), "Condemned")
			r.runClosed(nodes[0], 20*time.Minute)
			r.rest()
			r.wantWrites("a=2", "a=3")
			r.wantRemoved(nodes[0])
		})
	}
}

func TestNextOVHcloudShrinkWaitsForTheDeletionThatIsOwed(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{DeletingLag: 12 * time.Minute})
	nodes := r.steady("a", 3)
	r.remove(nodes[0])
	r.awaitWrites(1)
	r.run(2 * time.Minute)
	r.remove(nodes[1])
	r.run(8 * time.Minute)
	r.wantWrites("a=2")
	r.rest()
	r.wantWrites("a=2", "a=1")
	r.wantRemoved(nodes[:2]...)
}

func TestOVHcloudNodeReturnsOnceThePoolHasStoppedShrinking(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{DeletingLag: time.Hour, GrowSparesListed: true})
	nodes := r.steady("a", 2)
	r.remove(nodes[0])
	r.awaitWrites(1)
	r.withdraw(nodes[0])
	r.runClosed(nodes[0], 5*time.Minute)
	r.demand("a", 2)
	r.await("the node serves the pod", 5*time.Minute, r.allBound)
	r.rest()
	r.wantWrites("a=1", "a=2")
	equal(t, "machines", r.machines("a"), nodes)
}

func TestUnregisteredMachineThatOVHcloudIsSlowToDeleteIsSentOnce(t *testing.T) {
	for name, lose := range map[string]bool{"Ledger kept": false, "Ledger lost": true} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, ovhsim.Behaviour{DeletingLag: 10 * time.Minute, GrowSparesListed: true})
			r.steady("a", 2)
			r.must(r.sim.Fail("a", ovhsim.NeverRegister))
			r.demand("a", 3)
			r.awaitWrites(2)
			r.must(r.sim.Fail("a", ovhsim.NoFailure))
			if lose {
				r.demand("a", 2)
				r.deleteOwn(kube.Ledgers, api.LedgerName)
				r.must(r.deliver(tick))
				r.run(15 * time.Minute)
				r.demand("a", 3)
			}
			r.await("the pod is served", 15*time.Minute, r.allBound)
			r.wantWrites("a=3", "a=2", "a=3")
		})
	}
}

// release begins one, which the replicas carry on.
func (r *rig) release() {
	r.t.Helper()
	driver := engine.Handover(engine.Config{Client: r.client, Settings: r.settings, Clock: r.clock})
	_, err := driver.BeginRelease(r.ctx, time.Hour)
	r.must(err)
	r.await("the release ends", 10*time.Minute, func() bool {
		return apierrors.IsNotFound(r.client.Get(r.ctx, kube.Handovers, "", api.HandoverName, &api.Handover{}))
	})
}
