package engine_test

import (
	"net/http"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

func TestPoolIsLeftAloneWhileTheProviderAutoscalesIt(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	r.steady("a", 1)
	r.must(r.sim.SetAutoscale("a", true))
	r.demand("a", 3)
	r.run(2 * time.Minute)
	is(t, "Ready", r.condition("a", api.ConditionReady), events.CodeProviderAutoscaling)
	r.must(r.sim.SetDesired("a", 2))
	r.must(r.sim.SetAutoscale("a", false))
	r.run(settle - time.Second)
	r.wantWrites()
	r.rest()
	r.wantWrites("a=3")
}

func TestGroupOfAnotherClusterIsNeverWrittenTo(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	r.must(r.client.Create(r.ctx, kube.Nodes, &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: "ours"}, Spec: corev1.NodeSpec{ProviderID: "openstack:///ours"},
	}, &corev1.Node{}))
	// Its machines never join this cluster.
	_, err := r.sim.AddPool(ovhsim.PoolSpec{Name: "a"})
	r.must(err)
	r.must(r.sim.Fail("a", ovhsim.NeverRegister))
	r.must(r.sim.SetDesired("a", 2))
	r.createPool("a", func(s *api.PoolSpec) { s.MinNodes = 3 })
	r.demand("a", 4)
	r.run(20 * time.Minute)
	r.wantWrites()
	is(t, "Ready", r.condition("a", api.ConditionReady), events.CodeWrongCluster)
}

func TestDeletingAPoolNeverResizesIt(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	nodes := r.steady("a", 3)
	r.drained(nodes[0])
	r.deleteOwn(kube.Pools, "a")
	r.demand("a", 5)
	r.rest()
	r.wantWrites()
	r.skip(settle)
	r.replicas[0].pass(tick)
	is(t, "groups", len(r.ledger().Spec.Groups), 0)
}

func TestOperationOfADeletedPoolIsNotRepeated(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	nodes := r.steady("a", 3)
	r.sim.Inject(ovhsim.Fault{Method: http.MethodPut, Status: 504})
	r.remove(nodes[0])
	r.awaitWrites(1)
	r.deleteOwn(kube.Pools, "a")
	r.run(settle - time.Second)
	equal(t, "tainted", r.tainted(), nodes[:1])
	r.rest()
	r.wantWrites("a=2")
	r.wantRemoved()
}

func TestPoolMadeAnewDuringAGrowIsNotTakenForFailed(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{ReadLag: 40 * time.Second})
	r.steady("a", 1)
	r.demand("a", 2)
	r.awaitWrites(1)
	r.deleteOwn(kube.Pools, "a")
	r.run(50 * time.Second)
	r.createPool("a")
	r.demand("a", 3)
	r.quiesce()
	r.wantWrites("a=2", "a=3")
	is(t, "Degraded", r.condition("a", api.ConditionDegraded), "Healthy")
}

func TestObserveSendsNothing(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	observe := func(s *api.PoolSpec) { s.Mode = api.ModeObserve }
	r.steady("a", 1, observe)
	r.remove(r.steady("b", 2, observe)[0])
	r.demand("a", 3)
	plan := r.replicas[0].pass(r.event()).Plan
	if len(plan.Resizes) != 1 || plan.Resizes[0].To != 3 || !plan.Resizes[0].DryRun ||
		len(plan.Drains) != 1 || !plan.Drains[0].DryRun {
		t.Errorf("got %+v, want a resize to 3 and a drain, both dry", plan)
	}
	equal(t, "tainted", r.tainted(), nil)
	r.rest()
	r.wantWrites()
}

func TestTighterBoundWins(t *testing.T) {
	for name, c := range map[string]struct{ min, max, cloudMin, cloudMax int }{
		"ours":           {2, 5, 1, 9},
		"the provider's": {1, 9, 2, 5},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, ovhsim.Behaviour{ClampSize: true})
			r.pool(ovhsim.PoolSpec{Name: "a", Desired: 2, Min: c.cloudMin, Max: c.cloudMax}, func(s *api.PoolSpec) {
				s.MinNodes, s.MaxNodes, s.ScaleDown.After = int32(c.min), new(int32(c.max)), "1m"
			})
			r.demand("a", 8)
			r.run(2 * time.Minute)
			r.demand("a", 0)
			r.rest()
			r.wantWrites("a=5", "a=2")
		})
	}
}

func TestHangingPoolDoesNotDelayAnothersResize(t *testing.T) {
	for name, due := range map[string]string{"neither": "", "the hanging one": "a", "the other": "b"} {
		t.Run(name+" is due for a read", func(t *testing.T) {
			r := newRig(t, ovhsim.Behaviour{})
			r.steady("a", 1)
			r.steady("b", 1)
			if due != "" {
				r.editPool(due, func(s *api.PoolSpec) { s.Priority++ })
			}
			// The read of a hangs until b has been resized, or else times out.
			a, _ := r.sim.Pool("a")
			r.sim.Inject(ovhsim.Fault{Method: http.MethodGet, Path: "/nodepool/" + a.ID, Delay: time.Second})
			r.sim.SetHooks(nil, func(ovhsim.Write) { r.skip(time.Second) })
			r.demand("a", 2)
			r.demand("b", 2)
			r.replicas[0].pass(r.event())
			r.wantWrites("b=2", "a=2")
		})
	}
}

func TestMachineThatNeverRegistersIsRemovedByItsID(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	r.steady("a", 1)
	r.must(r.sim.Fail("a", ovhsim.NeverRegister))
	r.demand("a", 2)
	r.run(time.Minute)
	r.must(r.sim.Fail("a", ovhsim.NoFailure))
	r.demand("a", 3)
	r.run(r.settings.ProvisionTimeout - time.Minute - time.Second)
	r.wantWrites("a=2", "a=3")
	unregistered := r.sim.Machines("a")[1]
	r.rest()
	r.wantWrites("a=2", "a=3", "a=2", "a=3")
	equal(t, "removals", r.sim.Writes()[2].ToRemove, []string{unregistered.ID})
	is(t, "all bound", r.allBound(), true)
}

func TestShortfallWithoutANameIsOnlyReported(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	r.steady("a", 1, func(s *api.PoolSpec) { s.Priority = 1 })
	r.steady("b", 1)
	r.must(r.sim.Fail("a", ovhsim.QuotaOnPool))
	r.deploy("web", 3, podSpec("", "3"))
	r.run(30 * time.Minute)
	r.wantWrites("a=2", "b=2")
	is(t, "Degraded", r.condition("a", api.ConditionDegraded), events.CodeNeverRegistered)
}
