package engine_test

import (
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

func TestAStartupTaintThatNeverLiftsCostsOneNodeAtATime(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	r.stride = 10 * time.Minute
	var mended atomic.Bool
	r.pool(ovhsim.PoolSpec{Name: "a", ShapeNode: func(n *corev1.Node) {
		if !mended.Load() {
			n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: "node.cilium.io/agent-not-ready", Effect: "NoSchedule"})
		}
	}}, func(s *api.PoolSpec) { s.ScaleDown.After = "" })
	r.demand("a", 1)
	r.run(100 * time.Minute)
	r.wantWrites("a=1", "a=0", "a=1", "a=0", "a=1", "a=0", "a=1")
	is(t, "condition", r.condition("a", api.ConditionDegraded), events.CodeNeverUsable)
	is(t, "warned", r.hasEvent("it keeps the taint node.cilium.io/agent-not-ready"), true)

	mended.Store(true)
	r.await("the pod is bound", time.Hour, r.allBound)
	r.rest()
	is(t, "condition", r.condition("a", api.ConditionDegraded), "Healthy")
	is(t, "expectations left", len(r.ledger().Spec.Expectations), 0)
}

func TestPoolsThatDeliverNothingAreTriedInTurn(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	r.stride = 10 * time.Minute
	for i, name := range []string{"a", "b", "c"} {
		r.pool(ovhsim.PoolSpec{Name: name}, func(s *api.PoolSpec) { s.Priority = int32(3 - i) })
	}
	r.must(r.sim.Fail("a", ovhsim.NeverRegister))
	r.must(r.sim.Fail("b", ovhsim.NeverRegister))
	r.deploy("web", 1, podSpec("", "3"))
	r.await("the pod is bound", 35*time.Minute, r.allBound)
	var grown []string
	for _, write := range r.writes() {
		if pool, grows := strings.CutSuffix(write, "=1"); grows {
			grown = append(grown, pool)
		}
	}
	equal(t, "pools tried", grown, []string{"a", "b", "c"})
}

func TestWhatIsLearntFromNodesIsInTheStatusAndYieldsToTheSpec(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	r.pool(ovhsim.PoolSpec{Name: "a", Desired: 2, ShapeNode: func(n *corev1.Node) {
		n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: "maintenance", Effect: "NoSchedule"})
	}})
	r.demand("a", 1)
	r.rest()
	r.wantWrites()
	learned := r.getPool("a").Status.Learned
	equal(t, "taints in doubt", learned.Shortfall.Taints, []api.Taint{{Key: "maintenance", Effect: "NoSchedule"}})
	is(t, "label", learned.Node.Labels["nodepool"], "a")

	r.editPool("a", func(s *api.PoolSpec) { s.Template.Taints = []api.Taint{} })
	r.quiesce()
	r.wantWrites("a=3")
}
