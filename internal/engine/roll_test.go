package engine_test

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/publish/history"
	"sluice.dev/sluice/internal/sandbox/magnumsim"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

func oneAtATime(s *api.PoolSpec) { s.ScaleDown.Budgets = []api.Budget{{Nodes: intstr.FromInt32(1)}} }

// awaitRoll runs until these nodes are gone, with a new replica for each step. All but one of the pods must run throughout.
func (r *rig) awaitRoll(old []string, pods int, cause events.Code) {
	r.t.Helper()
	r.await("the old nodes are gone", time.Hour, func() bool {
		unbound := func(p corev1.Pod) bool { return p.Spec.NodeName == "" || p.DeletionTimestamp != nil }
		if bound := len(slices.DeleteFunc(r.pods(), unbound)); bound < pods-1 {
			r.t.Fatalf("only %d of %d pods have a node", bound, pods)
		}
		if len(r.tainted()) > 0 {
			r.restart()
		}
		return !slices.ContainsFunc(old, r.hasNode)
	})
	r.run(2 * settle)
	h, err := history.Read(r.ctx, r.client)
	r.must(err)
	is(r.t, "removals in the history", len(h.Spec.Removals), len(old))
	for _, removal := range h.Spec.Removals {
		is(r.t, "cause of "+removal.Node, removal.Reason.Code, cause)
	}
	is(r.t, "all bound", r.allBound(), true)
	equal(r.t, "soft taints", r.taintedWith(api.UnneededTaint), nil)
}

func TestAFullPoolAtItsMaximumIsRolledForEachCause(t *testing.T) {
	for cause, makeDue := range map[events.Code]func(r *rig, nodes []string){
		events.CodeExpired: func(r *rig, _ []string) { r.editPool("a", func(s *api.PoolSpec) { s.ExpireAfter = "1h" }) },
		events.CodeDrifted: func(r *rig, _ []string) {
			r.must(r.sim.ReleaseVersion("a"))
			r.editPool("a", func(s *api.PoolSpec) { s.ReplaceDrifted = true })
		},
		events.CodeReplaceRequested: func(r *rig, nodes []string) {
			for _, name := range nodes {
				r.editNode(name, func(n *corev1.Node) { metav1.SetMetaDataAnnotation(&n.ObjectMeta, api.ReplaceAnnotation, "true") })
			}
		},
		events.CodeRepair: func(r *rig, nodes []string) {
			r.editPool("a", func(s *api.PoolSpec) { s.Repair = []api.Repair{{Condition: "KernelDeadlock"}} })
			for _, name := range nodes {
				n, err := r.typed.CoreV1().Nodes().Get(r.ctx, name, metav1.GetOptions{})
				r.must(err)
				n.Status.Conditions = append(n.Status.Conditions,
					corev1.NodeCondition{Type: "KernelDeadlock", Status: "True", LastTransitionTime: metav1.NewTime(r.now())})
				_, err = r.typed.CoreV1().Nodes().UpdateStatus(r.ctx, n, metav1.UpdateOptions{})
				r.must(err)
			}
		},
	} {
		t.Run(string(cause), func(t *testing.T) {
			r := newRig(t, ovhsim.Behaviour{})
			old := r.steady("a", 2, oneAtATime, func(s *api.PoolSpec) { s.MinNodes, s.MaxNodes, s.MaxSurge = 2, new(int32(2)), 1 })
			r.demand("a", 2)
			r.quiesce()
			makeDue(r, old)
			r.awaitRoll(old, 2, cause)
			r.wantWrites("a=3", "a=2", "a=3", "a=2")
			r.wantRemoved(old...)
		})
	}
}

func TestAMagnumGroupIsRolledToItsNewImage(t *testing.T) {
	r := newMagnumRig(t, magnumsim.Heat, 20*time.Second)
	r.stride = 10 * time.Second
	var old []string
	for _, server := range r.nodeGroup(magnumsim.GroupSpec{Name: "a", Count: 2, Image: "0742c9e1-2884-4b3d-afb4-b72ca0642ca9"}, oneAtATime) {
		old = append(old, server.Name)
	}
	r.demand("a", 2)
	r.editPool("a", func(s *api.PoolSpec) { s.ReplaceDrifted = true })
	r.quiesce()
	equal(t, "resizes before the drift", r.resizes(), nil)
	r.magnum.cluster.SetImage("a", "d519cd01-a719-498e-ad00-8f5fef562975")
	r.editPool("a", func(s *api.PoolSpec) { s.Priority = 1 }) // has the provider read at once
	r.awaitRoll(old, 2, events.CodeDrifted)
	equal(t, "resizes", r.resizes(), []string{"a=3", "a=2", "a=3", "a=2"})
}

func TestADeadlineIsAnnouncedAndThenOverridesAClosedPDB(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	r.steady("a", 2, func(s *api.PoolSpec) { s.ScaleDown.ForceAfter = "20m" })
	r.deploy("web", 1, podSpec("", "1"))
	r.must(r.client.Create(r.ctx, kube.PDBs, &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "web"},
		Spec: policyv1.PodDisruptionBudgetSpec{
			MaxUnavailable: new(intstr.FromInt32(0)), Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "web"}},
		},
	}, &policyv1.PodDisruptionBudget{}))
	r.quiesce()
	pod := r.pods()[0]
	r.remove(pod.Spec.NodeName)
	r.run(19 * time.Minute)
	r.wantWrites()
	notices := r.eventsOf("RemovalDeadline")
	if len(notices) == 0 || notices[0].InvolvedObject.UID != pod.UID {
		t.Fatalf("the pod has no notice: %+v", notices)
	}
	r.await("the node is gone", 5*time.Minute, func() bool { return !r.hasNode(pod.Spec.NodeName) })
	r.wantRemoved(pod.Spec.NodeName)
	is(t, "all bound", r.allBound(), true)
}
