package engine_test

import (
	"context"
	"net/http"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/sandbox/memcluster"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

func TestTwoRemovalsAtOnceAndARepeatedEventRemoveExactlyThoseTwo(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	loser, winner := r.replicas[0], r.addReplica()
	nodes := r.steady("a", 5)
	r.remove(nodes[3])
	first := r.event()
	loser.once(http.MethodPut, ledgerPath, before(func() {
		r.remove(nodes[4])
		winner.pass(r.event())
	}))
	loser.pass(first)
	r.skip(r.settings.TaintDelay)
	r.must(r.deliver(first))
	r.must(r.deliver(first))
	r.rest()
	r.wantWrites("a=3")
	r.wantRemoved(nodes[3:]...)
}

func TestSlowPodsUnderABudgetLeaveOneAfterTheOther(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	nodes := r.pool(fourCPU("a", 2), usualDelay)
	r.place(nodes[0], "slow", 2, "100m", stopsAfter("10m"))
	r.place(nodes[1], "big", 1, "3")
	r.oneAtATime("slow")
	r.await("the drain", 11*time.Minute, func() bool { return len(r.tainted()) > 0 })
	began := r.now()
	r.cluster.Pause(memcluster.Scheduler) // the first replacement is slow to start
	r.run(9 * time.Minute)
	is(t, "available while the first one ends", r.available("slow"), 1)
	r.cluster.Resume()
	r.await("the removal", 30*time.Minute, func() bool {
		is(t, "the budget holds", r.available("slow") >= 1, true)
		return len(r.writes()) > 0
	})
	is(t, "the second pod had its ten minutes", r.now().Sub(began) >= 19*time.Minute, true)
	r.rest()
	r.wantWrites("a=1")
	r.wantRemoved(nodes[0])
}

func TestDrainThatStopsProgressingReturnsItsNodeToService(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	nodes := r.pool(fourCPU("a", 2), usualDelay)
	r.place(nodes[0], "slow", 2, "100m", stopsAfter("10m"))
	r.place(nodes[1], "big", 1, "3")
	r.oneAtATime("slow")
	r.await("the drain", 11*time.Minute, func() bool { return len(r.tainted()) > 0 })
	r.cluster.Pause(memcluster.Scheduler)
	r.await("its end", 20*time.Minute, func() bool { return len(r.tainted()) == 0 })
	is(t, "available", r.available("slow"), 1)
	is(t, "reported", r.hasEvent("made no progress"), true)
	r.wantWrites()
}

func TestProtectedPodThatLandsJustBeforeTheTaintKeepsItsNode(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	node := r.pool(fourCPU("a", 1), usualDelay)[0]
	r.replicas[0].once(http.MethodPatch, nodePath, before(func() {
		r.barePod("late", node)
		r.patch(kube.Pods, "late", `{"metadata":{"annotations":{"karpenter.sh/do-not-disrupt":"true"}}}`)
	}))
	r.rest()
	is(t, "pods", len(r.pods()), 1)
	is(t, "reported", r.hasEvent("karpenter.sh/do-not-disrupt"), true)
	equal(t, "evictions", r.evictions(), nil)
	r.wantWrites()
}

func TestOnlyOneOfTwoNodesThatShareTheSameFreeCapacityGoes(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	r.addReplica()
	nodes := r.pool(fourCPU("a", 3), usualDelay)
	for i, cpu := range []string{"2500m", "1500m", "1500m"} {
		r.place(nodes[i], "on-"+nodes[i], 1, cpu)
	}
	r.run(time.Hour)
	r.rest()
	r.wantWrites("a=2")
	is(t, "the fullest node stays", slices.Contains(r.machines("a"), nodes[0]), true)
	is(t, "all bound", r.allBound(), true)
}

func TestDrainOutlivesItsReplicaAndAnAdministratorsCordonOutlivesTheDrain(t *testing.T) {
	for name, finish := range map[string]bool{"finished": true, "called off": false} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, ovhsim.Behaviour{})
			nodes := r.pool(fourCPU("a", 3))
			r.place(nodes[1], "web", 1, "1")
			r.drained(nodes[1])
			cordoned := nodes[1:]
			for _, name := range cordoned {
				r.editNode(name, func(n *corev1.Node) { n.Spec.Unschedulable = true })
			}
			r.restart()
			if !finish {
				r.withdraw(nodes[1])
			}
			r.rest()
			if finish {
				r.wantRemoved(nodes[1])
			} else {
				r.wantRemoved()
			}
			for _, n := range r.nodes() {
				is(t, "cordon of "+n.Name, n.Spec.Unschedulable, slices.Contains(cordoned, n.Name))
			}
		})
	}
}

func TestRemovalStartsOnTimeThoughTheProcessRestartsEveryMinute(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	r.pool(ovhsim.PoolSpec{Name: "a", Desired: 340, Max: 400}, usualDelay, func(s *api.PoolSpec) { s.MaxNodes = new(int32(400)) })
	r.demand("a", 240)
	for range 10 {
		r.quiesce()
		equal(t, "tainted before ten minutes have passed", r.tainted(), nil)
		r.skip(time.Minute)
		r.restart().pass(tick)
	}
	is(t, "tainted at ten minutes", len(r.tainted()), 100)
	r.awaitWrites(1)
	r.wantWrites("a=240")
	equal(t, "evictions", r.evictions(), nil)
}

func TestNodesThatGoNextAreTaintedBeforeTheFirstEviction(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	nodes := r.pool(fourCPU("a", 3))
	r.place(nodes[0], "web", 1, "500m")
	r.place(nodes[2], "big", 1, "3")
	var tainted []string
	r.replicas[0].once(http.MethodPost, evictionPath, before(func() { tainted = r.taintedWith(api.UnneededTaint) }))
	r.remove(nodes[0])
	r.rest()
	equal(t, "tainted", tainted, nodes[1:2])
}

func TestEvictionsWaitForASoftTaintThatRanOutOfTimeButNotForOneThatFails(t *testing.T) {
	for failure, wantTainted := range map[error]int{context.DeadlineExceeded: 1, errBroken: 0} {
		t.Run(failure.Error(), func(t *testing.T) {
			r := newRig(t, ovhsim.Behaviour{})
			nodes := r.pool(fourCPU("a", 3))
			r.place(nodes[0], "web", 1, "500m")
			r.place(nodes[2], "big", 1, "3")
			for range 10 {
				r.replicas[0].once(http.MethodPatch, nodePath+nodes[1],
					func(*http.Request, func() (*http.Response, error)) (*http.Response, error) {
						return nil, failure
					})
			}
			tainted := -1
			r.replicas[0].once(http.MethodPost, evictionPath, before(func() { tainted = len(r.taintedWith(api.UnneededTaint)) }))
			r.remove(nodes[0])
			r.await("an eviction", 5*time.Minute, func() bool { return tainted >= 0 })
			is(t, "soft taints at the first eviction", tainted, wantTainted)
			r.replicas[0].clearTraps()
			r.rest()
		})
	}
}

func TestDaemonSetPodsAreEvictedOnceAndOnlyWithTheRequest(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	nodes := r.pool(fourCPU("a", 3))
	r.place(nodes[0], "web", 1, "1", stopsAfter("1m"), recreates)
	web := r.pods()[0].Name
	r.daemon(nodes[0])
	r.sim.Inject(ovhsim.Fault{Method: http.MethodPut, Status: 504})
	r.remove(nodes[0])
	r.run(time.Minute)
	equal(t, "evictions before the request", r.evictions(), []string{web})
	// The request is on its way however long the eviction takes, and whatever comes of it.
	arrived := make(chan struct{}, 2)
	r.sim.SetHooks(func(ovhsim.Write) { arrived <- struct{}{} }, nil)
	r.replicas[0].once(http.MethodPost, evictionPath,
		func(req *http.Request, _ func() (*http.Response, error)) (*http.Response, error) {
			select {
			case <-arrived:
			case <-req.Context().Done():
				t.Error("the request waited for the eviction")
			}
			return nil, errBroken
		})
	r.rest()
	r.wantWrites("a=2", "a=2")
	equal(t, "evictions", r.evictions(), []string{"daemon-" + nodes[0]})
}

func TestPodWhoseControllerIsGoneIsNotEvicted(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	node := r.steady("a", 2)[0]
	r.barePod("stray", node)
	r.patch(kube.Pods, "stray",
		`{"metadata":{"ownerReferences":[{"apiVersion":"batch/v1","kind":"Job","name":"gone","uid":"1","controller":true}]}}`)
	r.remove(node)
	r.run(time.Minute)
	equal(t, "evictions", r.evictions(), nil)
	equal(t, "tainted", r.tainted(), nil)
	is(t, "reported", r.hasEvent("the controller of pod default/stray is gone"), true)
	is(t, "warned", r.hasEvent("is to be removed, and cannot be"), true)
}
