package engine_test

import (
	"net/http"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

const groupStatusPath = "/poolgroups/worker/status"

func (r *rig) relabel(node, role string) {
	r.t.Helper()
	r.editNode(node, func(n *corev1.Node) { n.Labels["role"] = role })
}

func TestOnePassCorrectsEveryStatusThatAChangeTouches(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	nodes := r.pool(fourCPU("a", 4), func(s *api.PoolSpec) {
		s.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"role": "worker"}}
	})
	r.createGroup("worker")
	r.createGroup("infra")
	for _, step := range []struct {
		name   string
		change func()
		// want counts the nodes of Pool a, and of the groups worker and infra.
		want []int32
	}{
		{"at first", func() {}, []int32{4, 4, 0}},
		{"a worker is relabelled", func() { r.relabel(nodes[0], "infra") }, []int32{3, 3, 1}},
		{"a node is deleted", func() {
			r.must(r.typed.CoreV1().Nodes().Delete(r.ctx, nodes[1], metav1.DeleteOptions{}))
		}, []int32{2, 2, 1}},
		{"a Pool is edited", func() { r.editPool("a", func(s *api.PoolSpec) { s.Selector = nil }) }, []int32{3, 2, 1}},
		{"a PoolGroup is edited", func() {
			r.patch(kube.PoolGroups, "infra", `{"spec":{"selector":{"matchLabels":null}}}`)
		}, []int32{3, 2, 3}},
	} {
		step.change()
		r.replicas[0].pass(r.event())
		equal(t, step.name, []int32{
			r.getPool("a").Status.Nodes, r.getGroup("worker").Status.Nodes, r.getGroup("infra").Status.Nodes,
		}, step.want)
	}
}

func TestBareTickCatchesUpWithPoolGroups(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	r.steady("a", 1)
	r.replicas[0].freeze()
	r.createGroup("worker")
	r.replicas[0].fail(tick, "poolgroups is behind")
}

func TestInvalidSelectorHoldsOnlyWhatItMayCover(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	invalid := &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "role", Operator: "Like"}}}
	r.pool(fourCPU("a", 1))
	r.pool(fourCPU("b", 1), func(s *api.PoolSpec) { s.Selector = invalid })
	r.createGroup("worker")
	r.createGroup("typo", func(s *api.PoolGroupSpec) {
		s.Selector, s.MaxNodes = invalid.DeepCopy(), new(int32(0))
		s.Selector.MatchLabels = map[string]string{"nodepool": "b"}
	})
	r.demand("a", 2)
	r.run(5 * time.Minute)
	r.wantWrites("a=2")
	is(t, "a", r.condition("a", api.ConditionReady), "Active")
	is(t, "b", r.condition("b", api.ConditionReady), events.CodeInvalidPool)
	is(t, "typo", meta.IsStatusConditionFalse(r.getGroup("typo").Status.Conditions, api.ConditionReady), true)
	is(t, "worker", meta.IsStatusConditionTrue(r.getGroup("worker").Status.Conditions, api.ConditionReady), true)
	is(t, "workers", r.getGroup("worker").Status.Nodes, 3)
}

func TestGroupLimitsHoldBetweenRacingReplicas(t *testing.T) {
	for name, limit := range map[string]func(*api.PoolGroupSpec){
		"nodes": func(s *api.PoolGroupSpec) { s.MaxNodes = new(int32(5)) },
		"cpu": func(s *api.PoolGroupSpec) {
			s.Limits = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("21")}
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, ovhsim.Behaviour{})
			loser, winner := r.replicas[0], r.addReplica()
			r.pool(fourCPU("a", 1))
			r.pool(fourCPU("b", 1))
			r.createGroup("worker", limit)
			r.rest()
			// Each would take all that is left for its own pool.
			r.demand("a", 4)
			loser.once(http.MethodPut, ledgerPath, before(func() {
				r.demand("a", 1)
				r.demand("b", 4)
				winner.pass(r.event())
				r.demand("a", 4)
			}))
			loser.pass(r.event())
			r.run(10 * time.Minute)
			r.wantWrites("b=4")
			is(t, "workers", r.getGroup("worker").Status.Nodes, 5)
		})
	}
}

func TestGroupBudgetHoldsAcrossPoolsAndRacingReplicas(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	r.addReplica()
	nodes := append(r.pool(fourCPU("a", 3)), r.pool(fourCPU("b", 3))...)
	r.createGroup("worker", func(s *api.PoolGroupSpec) { s.Budgets = []api.Budget{{Nodes: intstr.FromInt32(2)}} })
	r.remove(nodes[1:]...)
	most := 0
	r.await("the removals", time.Hour, func() bool {
		most = max(most, len(r.tainted()), int(r.ledger().Status.Removals))
		return len(r.nodes()) == 1
	})
	is(t, "most nodes leaving at once", most, 2)
	r.wantRemoved(nodes[1:]...)
}

func TestStatusWriteThatFailsOrIsOvertakenGetsAWakeUp(t *testing.T) {
	for name, spoil := range map[string]func(*rig, string) spoiler{
		"fails": func(*rig, string) spoiler { return dropRequest },
		"is overtaken": func(r *rig, node string) spoiler {
			return before(func() {
				// Another replica takes the next event, and this one then undoes its write.
				r.replicas[0].freeze()
				r.relabel(node, "infra")
				r.addReplica().pass(r.event())
				r.replicas[0].once(http.MethodPut, groupStatusPath, after(r.replicas[0].thaw))
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, ovhsim.Behaviour{})
			nodes := r.pool(fourCPU("a", 3))
			r.createGroup("worker")
			r.rest()
			r.replicas[0].once(http.MethodPut, groupStatusPath, spoil(r, nodes[1]))
			r.relabel(nodes[0], "infra")
			r.replicas[0].pass(r.event())
			stale := r.getGroup("worker").Status.Nodes
			r.run(r.settings.Poll)
			is(t, "workers after the wake-up", r.getGroup("worker").Status.Nodes, stale-1)
		})
	}
}
