package engine_test

import (
	"encoding/json"
	"net/http"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

// busyPool returns a pool of three, and the one pod in it.
func (r *rig) busyPool() corev1.Pod {
	r.t.Helper()
	r.demand("a", 1)
	r.steady("a", 3)
	return r.pods()[0]
}

func TestManyNodesGoInOneRequestFromRacingReplicas(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	r.addReplica()
	r.addReplica()
	r.demand("a", 8)
	nodes := r.steady("a", 30, func(s *api.PoolSpec) { s.MaxNodes = new(int32(30)) })
	r.remove(nodes[:20]...)
	r.rest()
	r.wantWrites("a=10")
	r.wantRemoved(nodes[:20]...)
	is(t, "all bound", r.allBound(), true)
}

func TestDrainThatIsNotInTheLedgerTaintsNothing(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	r.remove(r.busyPool().Spec.NodeName)
	r.replicas[0].once(http.MethodPut, ledgerPath, dropRequest)
	r.replicas[0].fail(r.event(), "write the Ledger")
	equal(t, "tainted", r.tainted(), nil)
}

func TestDrainWhoseReplicaDiesBeforeTheTaintIsFinishedByAnother(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	node := r.busyPool().Spec.NodeName
	r.remove(node)
	r.replicas[0].once(http.MethodPut, ledgerPath, loseReply)
	r.replicas[0].fail(r.event(), "write the Ledger")
	r.replicas = nil
	r.addReplica()
	r.rest()
	r.wantRemoved(node)
}

func TestEvictionsFollowAFreshReadOfTheLedger(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	slow, other := r.replicas[0], r.addReplica()
	pod := r.busyPool()
	r.drained(pod.Spec.NodeName)
	slow.once(http.MethodPut, ledgerPath, after(func() {
		// The drain is called off, and only the Ledger shows it.
		r.editPool("a", func(s *api.PoolSpec) { s.Mode = api.ModeGrowOnly })
		other.once(http.MethodPatch, nodePath, dropRequest)
		other.pass(r.event())
	}))
	slow.pass(tick)
	r.rest()
	is(t, "pod", r.pods()[0].UID, pod.UID)
}

func TestEvictionCarriesThePodsUID(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	pod := r.busyPool()
	var eviction policyv1.Eviction
	r.replicas[0].once(http.MethodPost, evictionPath,
		func(req *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
			body, err := req.GetBody()
			if err == nil {
				err = json.NewDecoder(body).Decode(&eviction)
			}
			if err != nil {
				return nil, err
			}
			return send()
		})
	r.remove(pod.Spec.NodeName)
	r.rest()
	r.wantRemoved(pod.Spec.NodeName)
	is(t, "UID", *eviction.DeleteOptions.Preconditions.UID, pod.UID)
}

func TestPodThatLandsAtTheLastMomentKeepsItsNode(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	nodes := r.steady("a", 3)
	r.drained(nodes[0])
	r.replicas[0].once(http.MethodGet, "fieldSelector", before(func() { r.barePod("late", nodes[0]) }))
	r.rest()
	r.wantWrites()
}

func TestShrinkIsNotRepeatedOnceAPodHasLanded(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	nodes := r.steady("a", 3)
	r.sim.Inject(ovhsim.Fault{Method: http.MethodPut, Status: 504})
	r.remove(nodes[0])
	r.awaitWrites(1)
	r.barePod("late", nodes[0])
	r.rest()
	r.wantWrites("a=2")
	r.wantRemoved()
}

func TestSentNodeThatLosesItsTaintGetsItBack(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	nodes := r.steady("a", 3)
	r.sim.Inject(ovhsim.Fault{Method: http.MethodPut, ApplyAfter: 40 * time.Second})
	r.remove(nodes[0])
	r.awaitWrites(1)
	r.editNode(nodes[0], func(n *corev1.Node) { n.Spec.Taints = nil })
	r.quiesce()
	equal(t, "tainted", r.tainted(), nodes[:1])
}

func TestOrphanTaintIsLiftedAndForeignOnesStay(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	node := r.steady("a", 1)[0]
	foreign := corev1.Taint{Key: "example.com/maintenance", Effect: corev1.TaintEffectNoSchedule}
	r.editNode(node, func(n *corev1.Node) {
		n.Spec.Taints = []corev1.Taint{{Key: api.DrainTaint, Value: "old", Effect: corev1.TaintEffectNoSchedule}, foreign}
	})
	// No event follows a lift that fails.
	for range 3 {
		r.replicas[0].once(http.MethodPatch, nodePath, dropRequest)
	}
	r.rest()
	equal(t, "taints", r.nodes()[0].Spec.Taints, []corev1.Taint{foreign})
}

func TestDrainThatABudgetBlocksIsCalledOff(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	pod := r.busyPool()
	r.drained(pod.Spec.NodeName)
	r.must(r.client.Create(r.ctx, kube.PDBs, &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: "all"},
		Spec: policyv1.PodDisruptionBudgetSpec{
			MinAvailable: new(intstr.FromInt32(1)), Selector: &metav1.LabelSelector{MatchLabels: pod.Labels},
		},
	}, &policyv1.PodDisruptionBudget{}))
	r.rest()
	r.wantWrites()
	is(t, "pod kept", slices.ContainsFunc(r.pods(), func(p corev1.Pod) bool { return p.UID == pod.UID }), true)
}

func TestRemovalWhoseNodeVanishesBeforeTheConfirmationLeavesTheLedger(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{ReadLag: 40 * time.Second})
	r.remove(r.steady("a", 3)[0])
	r.await("the confirmation", 2*time.Minute, func() bool { return r.group("a").Size == 2 })
	is(t, "removals", len(r.group("a").Removals), 0)
}
