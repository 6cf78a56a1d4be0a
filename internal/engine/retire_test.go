package engine_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

const budgetPath = "/poddisruptionbudgets"

// oldAndNew returns the nodes of pool old, which each run one pod of web. Pool new
// has that many spare nodes.
func (r *rig) oldAndNew(spare int) []string {
	r.t.Helper()
	nodes := r.pool(fourCPU("old", 3))
	r.deploy("web", 3, podSpec("", "3"))
	r.stepWorld()
	r.pool(fourCPU("new", spare))
	r.rest()
	for _, pod := range r.pods() {
		is(r.t, "pod on an old node", slices.Contains(nodes, pod.Spec.NodeName), true)
	}
	return slices.Sorted(slices.Values(nodes))
}

func (r *rig) wantRetired(nodes []string) {
	r.t.Helper()
	r.rest()
	r.wantRemoved(nodes...)
	is(r.t, "size", r.group("old").Size, 0)
	is(r.t, "all bound", r.allBound(), true)
	is(r.t, "budgets", len(r.budgets()), 0)
}

func TestRetirementTaintsAllAddsNodesFirstAndLeavesNothingBehind(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	nodes := r.oldAndNew(0)
	r.editPool("old", retire)
	r.replicas[0].pass(r.event())
	equal(t, "retiring", r.taintedWith(api.RetireTaint), nodes)
	r.wantWrites("new=3")
	b := r.budgets()[0]
	is(t, "maxUnavailable", b.Spec.MaxUnavailable.String(), "1")
	is(t, "policy", *b.Spec.UnhealthyPodEvictionPolicy, policyv1.AlwaysAllow)
	is(t, "label", b.Labels[api.TemporaryLabel], "true")
	is(t, "owner", b.OwnerReferences[0].UID, r.getPool("old").UID)

	r.addReplica()
	r.await("the capacity", time.Minute, func() bool {
		if len(r.nodes()) == len(nodes) {
			equal(t, "evictions before there is capacity", r.evictions(), nil)
		}
		return len(r.nodes()) > len(nodes)
	})
	r.await("the last node", time.Hour, func() bool {
		is(t, "no pod waits", r.allBound(), true)
		return len(r.machines("old")) == 0
	})
	r.wantRetired(nodes)
	is(t, "size of new", r.group("new").Size, 3)
}

func TestEndingARetirementRestoresThePool(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	r.oldAndNew(3)
	r.editPool("old", retire)
	r.quiesce()
	is(t, "under way", len(r.tainted()) > 0 && len(r.budgets()) == 1, true)
	r.editPool("old", func(s *api.PoolSpec) { s.Retire = false })
	// No event follows a deletion that fails.
	for range 3 {
		r.replicas[0].once(http.MethodDelete, budgetPath, dropRequest)
	}
	r.rest()
	equal(t, "retiring", r.taintedWith(api.RetireTaint), nil)
	is(t, "budgets", len(r.budgets()), 0)
	equal(t, "evictions", r.evictions(), nil)
	r.wantWrites()
}

func TestRetirementEvictsNothingUntilEveryTaintAndBudgetIsThere(t *testing.T) {
	for _, method := range []string{http.MethodPatch, http.MethodPost} {
		t.Run(method, func(t *testing.T) {
			r := newRig(t, ovhsim.Behaviour{})
			nodes := r.oldAndNew(3)
			path := budgetPath
			if method == http.MethodPatch {
				path = nodePath + nodes[2]
			}
			for range 100 {
				r.replicas[0].once(method, path, dropRequest)
			}
			r.editPool("old", retire)
			r.run(time.Minute)
			equal(t, "evictions", r.evictions(), nil)
			r.replicas[0].clearTraps()
			r.wantRetired(nodes)
		})
	}
}

func TestRetirementEvictsNothingWhileAClusterAutoscalersPodIsTerminating(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	nodes := r.oldAndNew(3)
	r.deploy("cluster-autoscaler", 1, podSpec("new", "100m"), stopsAfter("5m"))
	r.editPool("old", retire)
	r.run(time.Minute)
	is(t, "Degraded", r.condition("old", api.ConditionDegraded), events.CodeRivalAutoscaler)
	r.deploy("cluster-autoscaler", 0, corev1.PodSpec{})
	r.run(5*time.Minute - time.Second)
	equal(t, "evictions", r.evictions(), nil)
	r.wantWrites()
	r.run(time.Second)
	r.wantRetired(nodes)
}

func TestRetirementEvictsNothingWhileAClusterAutoscalerElsewhereHoldsItsLease(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	nodes := r.oldAndNew(3)
	r.autoscalerLease(2 * time.Minute)
	r.editPool("old", retire)
	r.run(2 * time.Minute)
	equal(t, "evictions", r.evictions(), nil)
	is(t, "reported", r.hasEvent("Lease kube-system/cluster-autoscaler"), true)
	r.wantRetired(nodes)
}

func TestLeftoversAreSweptInBoundedPassesWithoutAPoolOrALedger(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	r.oldAndNew(3)
	r.editPool("old", retire)
	r.quiesce()
	r.pause()
	r.deleteOwn(kube.Pools, "old")
	r.deleteOwn(kube.Pools, "new")
	r.deleteOwn(kube.Ledgers, api.LedgerName)
	for i := range 250 {
		r.must(r.client.Create(r.ctx, kube.Nodes, &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("n", i)},
			Spec: corev1.NodeSpec{
				Taints: []corev1.Taint{{Key: api.UnneededTaint, Effect: corev1.TaintEffectPreferNoSchedule}},
			},
		}, &corev1.Node{}))
	}
	r.createGroup("worker")
	is(t, "budgets at first", len(r.budgets()), 1)

	p := r.restart()
	p.fail(tick, "still left over")
	is(t, "patches of one pass", len(slices.DeleteFunc(p.takeRequests(), func(s string) bool {
		return !strings.HasPrefix(s, http.MethodPatch)
	})), 200)
	equal(t, "retiring", r.taintedWith(api.RetireTaint), nil)
	p.pass(tick)
	equal(t, "unneeded", r.taintedWith(api.UnneededTaint), nil)
	is(t, "budgets", len(r.budgets()), 0)
	is(t, "workers", r.getGroup("worker").Status.Nodes, 6)
	is(t, "Ledger", r.ledger().Name, "")
}
