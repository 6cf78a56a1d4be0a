package engine_test

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/sandbox/magnumsim"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

func TestOnlyTheHelmDriverResizesOneGroupAtATime(t *testing.T) {
	for driver, atOnce := range map[magnumsim.Driver]int{magnumsim.Helm: 1, magnumsim.Heat: 2} {
		t.Run(string(driver), func(t *testing.T) {
			r := newMagnumRig(t, driver, 20*time.Second)
			r.addReplica()
			for _, name := range []string{"a", "b"} {
				r.nodeGroup(magnumsim.GroupSpec{Name: name, Count: 1})
			}
			r.demand("a", 2)
			r.demand("b", 3)
			r.quiesce()
			is(t, "resizes sent at once", len(r.resizes()), atOnce)
			r.await("the pods are served", 3*time.Minute, r.allBound)
			equal(t, "resizes", slices.Sorted(slices.Values(r.resizes())), []string{"a=2", "b=3"})
		})
	}
}

func TestHeatGetsATokenThatOutlastsItsWork(t *testing.T) {
	r := newMagnumRig(t, magnumsim.Heat, 10*time.Minute)
	r.nodeGroup(magnumsim.GroupSpec{Name: "a", Count: 1})
	r.skip(55 * time.Minute) // of the hour that a token lasts
	r.demand("a", 2)
	r.await("the pod is served", 12*time.Minute, r.allBound)
	equal(t, "resizes", r.resizes(), []string{"a=2"})
}

func TestGroupFarAboveTheProvidersMaximumDrainsNothingAndSaysWhy(t *testing.T) {
	for name, tc := range map[string]struct {
		size int
		want []string
	}{"far above": {10, nil}, "one above": {6, []string{"a=5"}}} {
		t.Run(name, func(t *testing.T) {
			r := newMagnumRig(t, magnumsim.Heat, 20*time.Second)
			r.nodeGroup(magnumsim.GroupSpec{Name: "a", Count: tc.size, Max: 5}, func(s *api.PoolSpec) {
				s.ScaleDown.Budgets = nil
			})
			if tc.want == nil {
				equal(t, "tainted", r.tainted(), nil)
				is(t, "reported", r.condition("a", api.ConditionDegraded), "AboveProviderMax")
			}
			r.run(10 * time.Minute)
			equal(t, "resizes", r.resizes(), tc.want)
		})
	}
}

func TestSlowGPUNodeOnOVHcloudIsWaitedFor(t *testing.T) {
	for name, timings := range map[string]ovhsim.Timings{
		"before its Node": {ToInstance: time.Minute, ToNode: 70 * time.Minute},
		"after its Node":  {ToInstance: time.Minute, ToReady: 70 * time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			r := newTimedRig(t, ovhsim.Behaviour{}, timings)
			r.working = 0
			const installing = "example.com/installing-drivers"
			r.pool(ovhsim.PoolSpec{Name: "gpu", Flavor: "t1-45", ShapeNode: func(n *corev1.Node) {
				n.Spec.Taints = []corev1.Taint{{Key: installing, Effect: corev1.TaintEffectNoSchedule}}
			}}, usualDelay)
			r.demand("gpu", 1)
			r.run(time.Hour)
			is(t, "reported", r.condition("gpu", api.ConditionDegraded), "SlowBuild")
			r.await("its Node", 15*time.Minute, func() bool { return len(r.nodes()) == 1 })
			r.editNode(r.nodes()[0].Name, func(n *corev1.Node) { n.Spec.Taints = nil })
			r.await("the pod is served", time.Minute, r.allBound)
			r.wantWrites("gpu=1")
		})
	}
}

func TestGPUNodeThatBuildsForEverIsGivenUpInTheEnd(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	r.stride = 10 * time.Minute
	r.pool(ovhsim.PoolSpec{Name: "gpu", Flavor: "t1-45"})
	r.must(r.sim.Fail("gpu", ovhsim.NeverRegister))
	r.demand("gpu", 1)
	r.run(3*time.Hour - time.Minute)
	r.wantWrites("gpu=1")
	r.must(r.sim.Fail("gpu", ovhsim.NoFailure))
	r.await("the pod is served", 10*time.Minute, r.allBound)
	r.wantWrites("gpu=1", "gpu=0", "gpu=1")
	is(t, "warnings", len(r.eventsOf("ScaleUpTimedOut")), 1)
}

func TestServerThatNovaIsStillBuildingIsNotRequestedAgain(t *testing.T) {
	for _, driver := range []magnumsim.Driver{magnumsim.Heat, magnumsim.ClusterAPI} {
		t.Run(string(driver), func(t *testing.T) {
			r := newMagnumRig(t, driver, 45*time.Minute)
			r.nodeGroup(magnumsim.GroupSpec{Name: "metal"})
			r.demand("metal", 1)
			r.run(40 * time.Minute)
			equal(t, "resizes", r.resizes(), []string{"metal=1"})
			is(t, "reported", r.condition("metal", api.ConditionDegraded), "SlowBuild")
			r.await("the pod is served", 10*time.Minute, r.allBound)
		})
	}
}

func TestMachineIsNotRemovedAsUnregisteredWhileAnUnmatchedNodeCouldBeIt(t *testing.T) {
	for name, tc := range map[string]struct {
		// older says that the Node was there long before the machine.
		older  bool
		labels map[string]string
		want   []string
	}{
		"it could be":             {want: []string{"a=2"}},
		"it is older":             {older: true, want: []string{"a=2", "a=1"}},
		"it is of another pool's": {labels: map[string]string{"nodepool": "other"}, want: []string{"a=2", "a=1"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, ovhsim.Behaviour{})
			join := func() {
				node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "localhost", Labels: tc.labels}}
				r.must(r.client.Create(r.ctx, kube.Nodes, node, &corev1.Node{}))
				r.barePod("work", node.Name)
			}
			if tc.older {
				join()
			}
			r.steady("a", 1)
			r.must(r.sim.Fail("a", ovhsim.NeverRegister))
			r.demand("a", 2)
			r.run(time.Minute)
			if !tc.older {
				join()
			}
			r.demand("a", 1)
			r.run(30 * time.Minute)
			r.wantWrites(tc.want...)
			is(t, "reported", r.condition("a", api.ConditionDegraded) == "UnmatchedNode", len(tc.want) == 1)
		})
	}
}

func TestFailedListOfFlavorsHoldsUpOnlyAnEmptyGroupThatWasNeverDescribed(t *testing.T) {
	r := newMagnumRig(t, magnumsim.Heat, 20*time.Second)
	r.nodeGroup(magnumsim.GroupSpec{Name: "known"})
	r.magnum.failFlavors.Store(true)
	r.restart()
	r.nodeGroup(magnumsim.GroupSpec{Name: "live", Count: 1})
	r.nodeGroup(magnumsim.GroupSpec{Name: "new"})
	r.demand("known", 1)
	r.demand("live", 2)
	r.demand("new", 1)
	r.run(2 * time.Minute)
	equal(t, "resizes", slices.Sorted(slices.Values(r.resizes())), []string{"known=1", "live=2"})
	is(t, "reported", r.condition("new", api.ConditionDegraded), "NoTemplate")
	r.magnum.failFlavors.Store(false)
	r.await("the pods are served", 4*time.Minute, r.allBound)
}
