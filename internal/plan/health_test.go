package plan_test

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/plan/cost"
)

// silence has a node's kubelet stop reporting, some time ago.
func (w *world) silence(n *corev1.Node, ago time.Duration) *corev1.Node {
	n.Status.Conditions[0].Status = corev1.ConditionUnknown
	n.Status.Conditions[0].LastTransitionTime = metav1.NewTime(w.now.Add(-ago))
	return n
}

func protect(n *corev1.Node) { n.Annotations[autoscalerKey+"scale-down-disabled"] = "true" }

func TestADeadNodeDoesNotMakeUpTheMinimum(t *testing.T) {
	w := newWorld(t)
	w.pool("general").Spec.MinNodes = 3
	w.node("general", "n1")
	w.node("general", "n2")
	protect(w.silence(w.node("general", "n3"), time.Minute))
	w.plan().resizes().wakesAt(w.now.Add(19 * time.Minute))
	w.after(19 * time.Minute).plan().resizes("general 3>4")
	w.deliver("general", "n4")
	w.after(time.Hour).plan().resizes().drains().unneeded()
}

func TestAPoolOfFixedSizeSaysThatItCannotReplaceADeadNode(t *testing.T) {
	w := newWorld(t)
	pool := w.pool("general")
	pool.Spec.MinNodes, pool.Spec.MaxNodes = 2, new(int32(2))
	w.node("general", "n1")
	w.silence(w.node("general", "n2"), time.Hour)
	w.plan().resizes().drains().mentions("pool general is 1 node short of its minimum of 2")

	pool.Spec.MaxNodes = new(int32(3))
	if reasons := w.plan().resizes("general 2>3").Plan.Pools[0].Reasons; len(reasons) > 0 {
		t.Errorf("the pool is still held back: %+v", reasons)
	}
}

func TestAMinimumIsNotDoubledWhileTheWholeClusterIsUnready(t *testing.T) {
	w := newWorld(t)
	w.pool("general").Spec.MinNodes = 4
	for i := range 4 {
		w.silence(w.node("general", fmt.Sprint("n", i)), time.Hour)
	}
	w.plan().resizes().drains()
}

func TestAYoungNodeThatDiesIsNotStarting(t *testing.T) {
	young := func(w *world, name string, age time.Duration) {
		n := w.silence(w.node("general", name), 0)
		n.CreationTimestamp = metav1.NewTime(w.now.Add(-age))
	}
	for name, tc := range map[string]struct {
		setUp func(*world)
		want  []string
	}{
		"it ran a pod": {func(w *world) { young(w, "n1", time.Minute); w.running("n1", "web-0", "100m") }, []string{"general 1>2"}},
		"it is silent": {func(w *world) { young(w, "n1", 5*time.Minute) }, []string{"general 1>2"}},
		"it reboots":   {func(w *world) { young(w, "n1", time.Minute) }, nil},
		"they all do":  {func(w *world) { young(w, "n1", 5*time.Minute); young(w, "n2", 5*time.Minute) }, nil},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.pool("general")
			tc.setUp(w)
			w.pending("web-1", "3")
			w.plan().resizes(tc.want...)
		})
	}
}

func TestAPodThatKubernetesWouldEvictDoesNotKeepADeadNode(t *testing.T) {
	tolerates := func(seconds *int64) func(*corev1.Pod) {
		return func(p *corev1.Pod) {
			p.Spec.Tolerations = []corev1.Toleration{{Key: corev1.TaintNodeUnreachable, Operator: "Exists", TolerationSeconds: seconds}}
		}
	}
	for name, tc := range map[string]struct {
		edit func(*corev1.Pod)
		kept bool
	}{
		"the default toleration": {tolerates(new(int64(300))), false},
		"a protection":           {func(p *corev1.Pod) { p.Annotations[autoscalerKey+"safe-to-evict"] = "false" }, false},
		"a longer toleration":    {tolerates(new(int64(86400))), true},
		"one without end":        {tolerates(nil), true},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.pool("general")
			w.silence(w.node("general", "n1"), 3*time.Hour)
			pod := w.running("n1", "bare", "1")
			pod.OwnerReferences = nil
			tc.edit(pod)
			if tc.kept {
				w.plan().drains().keeps("n1", events.CodeNotReplicated)
			} else {
				w.plan().drains("n1 Unready")
			}
		})
	}
}

func TestNewNodesGoWhereNodesLive(t *testing.T) {
	for _, dead := range []int{1, 3} {
		w := newWorld(t)
		for pool, zone := range map[string]string{"a": "a", "a2": "a", "b": "b"} {
			w.pool(pool)
			w.group(pool).Reading.Template.Labels[corev1.LabelTopologyZone] = zone
		}
		for i := range dead {
			w.silence(w.node("a", fmt.Sprint("a", i)), time.Minute)
		}
		for i := range 4 {
			w.node("b", fmt.Sprint("b", i))
			w.running(fmt.Sprint("b", i), fmt.Sprint("busy-", i), "4")
		}
		w.pendingMany("web", 6, "3")
		w.plan().resizes("b 4>10")
	}
}

func TestAPoolThatIsDownStillGrowsIfNoOtherCan(t *testing.T) {
	w := newWorld(t)
	w.pool("a")
	w.silence(w.node("a", "n1"), time.Minute)
	w.silence(w.node("a", "n2"), time.Minute)
	w.pending("web-0", "3")
	w.plan().resizes("a 2>3")
}

func TestADeadNodeUsesUpNoBudget(t *testing.T) {
	w := newWorld(t)
	pool := w.pool("general")
	pool.Spec.ScaleDown.After, pool.Spec.ScaleDown.Budgets = "0s", nil
	protect(w.silence(w.node("general", "dead"), time.Minute))
	for i := range 6 {
		w.node("general", fmt.Sprint("n", i))
	}
	w.plan().drains().keeps("n0", events.CodeBudgetExhausted).wakesAt(w.now.Add(19 * time.Minute))
	w.after(19 * time.Minute).plan().drains("n0 Empty")
}

func TestNodesOfNoPoolDoNotMakeTheClusterUnhealthy(t *testing.T) {
	w := newWorld(t)
	w.pool("general").Spec.ScaleDown.After = "0s"
	w.node("general", "n1")
	for i := range 4 {
		delete(w.silence(w.register("general", fmt.Sprint("edge", i), w.now.Add(-time.Hour)), time.Hour).Labels, "nodepool")
	}
	w.plan().drains("n1 Empty")
}

func TestAPodStuckInDeletionCountsForNothingInARemoval(t *testing.T) {
	w := newWorld(t)
	w.pool("general").Spec.ScaleDown.After = "0s"
	w.node("general", "n1")
	w.running("n1", "web-0", "3").DeletionTimestamp = &metav1.Time{Time: w.now}
	w.plan().keeps("n1", events.CodeInUse).wakesAt(w.now.Add(time.Minute))
	w.after(time.Minute).plan().drains("n1 Empty")
}

func TestAPodStuckInDeletionIsNoHeadroom(t *testing.T) {
	w := newWorld(t)
	w.pool("general").Spec.Headroom = resources("2")
	w.node("general", "n1")
	w.running("n1", "web-0", "3").DeletionTimestamp = &metav1.Time{Time: w.now}
	w.plan().resizes()
	w.after(time.Hour).plan().resizes("general 1>2")
}

func TestAnOwnerIsKnownByGroupAndKind(t *testing.T) {
	for _, tc := range []struct {
		apiVersion, kind string
		known            bool
	}{
		{"apps/v1", "StatefulSet", true},
		{"apps.kruise.io/v1beta1", "StatefulSet", false},
		{"batch/v1", "Job", true},
		{"batch.volcano.sh/v1alpha1", "Job", false},
		{"apps.kruise.io/v1alpha1", "DaemonSet", true},
		{"example.com/v1", "DaemonSet", false},
	} {
		w := newWorld(t)
		w.pool("general").Spec.ScaleDown.After = "0s"
		w.node("general", "n1")
		protect(w.node("general", "n2"))
		owner := &w.running("n1", "db-0", "1").OwnerReferences[0]
		owner.APIVersion, owner.Kind = tc.apiVersion, tc.kind
		if out := w.plan(); !tc.known {
			out.drains().keeps("n1", events.CodeNotReplicated)
		} else if len(out.Plan.Drains) != 1 {
			t.Errorf("a pod of %s %s keeps its node: %+v", tc.apiVersion, tc.kind, out.Plan.Kept)
		}
	}
}

func TestNotEveryResourceOfAGPUMakerIsAGPU(t *testing.T) {
	for name, want := range map[corev1.ResourceName]bool{
		"nvidia.com/gpu": true, "nvidia.com/gpu.shared": true, "nvidia.com/mig-1g.5gb": true, "nvidia.com/GA102GL_A10": true,
		"amd.com/gpu": true, "gpu.intel.com/i915": true, "aws.amazon.com/neuroncore": true,
		"nvidia.com/hostdev": false, "nvidia.com/mlnxnics": false, "nvidia.com/gpumem": false, "gpu.intel.com/millicores": false,
	} {
		if cost.IsAccelerator(name) != want {
			t.Errorf("%s: want %t", name, want)
		}
	}
}
