package e2e

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/sandbox/kubelet"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
	"sluice.dev/sluice/internal/sandbox/workload"
)

func (w *world) annotatePod(name, key, value string) {
	w.t.Helper()
	patch := `{"metadata":{"annotations":{"` + key + `":"` + value + `"}}}`
	_, err := w.core.CoreV1().Pods(namespace).Patch(w.t.Context(),
		name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	w.check(err)
}

// lookAtPod returns once a pass has seen a pod as it is now.
func (w *world) lookAtPod(server *process, name string) {
	w.t.Helper()
	w.deliverAbout(server, events.TypePodPending, name)
}

func TestANominatedPodAddsNoNode(t *testing.T) {
	w := newWorld(t, setup{pools: generalPool(1)})
	node := w.nodes(general)[0]
	w.occupy(node)
	w.annotatePod("on-"+node, kubelet.StopAfterAnnotation, kubelet.Never)
	_, err := w.core.SchedulingV1().PriorityClasses().Create(t.Context(), &schedulingv1.PriorityClass{
		ObjectMeta: metav1.ObjectMeta{Name: "urgent"}, Value: 1000,
	}, metav1.CreateOptions{})
	w.check(err)
	w.addPool(general, api.PoolSpec{})
	server, _ := w.install()
	w.awaitSettled(general, 1)

	urgent := podSpec(wholeNode)
	urgent.PriorityClassName = "urgent"
	w.addPod("urgent", urgent)
	w.await("the pod is nominated, and the pod it preempts is ending", func() bool {
		return w.pod("urgent").Status.NominatedNodeName == node && w.pod("on-"+node).DeletionTimestamp != nil
	})
	w.lookAtPod(server, "urgent")
	w.wantResizes()

	// The capacity that is being freed is not another pod's to count on.
	w.addPod("other", podSpec(wholeNode))
	// Either pod may get the new node. The other then has the preempted pod's capacity to wait for.
	w.await("a pod is on a new node", func() bool { return len(w.count("").onNode) > 1 })
	w.lookAtPod(server, "other")
	w.annotatePod("on-"+node, kubelet.StopAfterAnnotation, "0s")
	w.awaitRunning("urgent")
	w.awaitRunning("other")
	w.lookAtPod(server, "other")
	w.wantResizes(resize(general, 1, 2))
}

func TestAStuckPodIsToldEachPoolsReasonOnce(t *testing.T) {
	w := newWorld(t, setup{pools: []ovhsim.PoolSpec{
		{Name: "cpu"},
		{Name: "gpu", Flavor: "t1-45"},
		{
			Name: "reserved", Flavor: "t1-45",
			Template: ovhsim.Template{Taints: []corev1.Taint{{Key: "team", Effect: corev1.TaintEffectNoSchedule}}},
		},
	}})
	w.addPool("cpu", api.PoolSpec{})
	w.addPool("gpu", api.PoolSpec{MaxNodes: new(int32(0))})
	w.addPool("reserved", api.PoolSpec{})
	server, _ := w.install()
	for _, pool := range []string{"cpu", "gpu", "reserved"} {
		w.awaitSettled(pool, 0)
	}
	told := func() []corev1.Event {
		list, err := w.core.CoreV1().Events(namespace).List(t.Context(), metav1.ListOptions{
			FieldSelector: "involvedObject.name=train,reason=NotTriggerScaleUp",
		})
		w.check(err)
		return list.Items
	}
	w.addPod("train", workload.Shape{Size: workload.Size{Milli: 1000, Mebi: 1024, GPUs: 1}}.Spec("train"))
	w.await("the pod is told why", func() bool { return len(told()) > 0 })

	// A second replica does not know what the first has said.
	for _, replica := range []*process{server, w.serve()} {
		for range 3 {
			w.lookAtPod(replica, "train")
		}
	}
	all := told()
	// The limit is one in each ten minutes of the clock, and the test may span two.
	periods := map[int64]bool{}
	for _, e := range all {
		periods[e.FirstTimestamp.Unix()/600] = true
	}
	if len(all) != len(periods) || all[0].Count != 1 {
		t.Errorf("the pod was told more than once: %+v", all)
	}
	t.Log(all[0].Message)
	reasons := strings.Split(all[0].Message, "; ")
	for pool, cause := range map[string]string{"cpu": string(workload.GPU), "gpu": "maximum of 0", "reserved": "team"} {
		if !slices.ContainsFunc(reasons,
			func(r string) bool { return strings.Contains(r, "pool "+pool) && strings.Contains(r, cause) }) {
			t.Errorf("the Event does not give %s as the reason of pool %s", cause, pool)
		}
	}
	w.wantResizes()
}

func TestAStockOutFailsOverWithNoNewPodEvent(t *testing.T) {
	w := newWorld(t, setup{pools: []ovhsim.PoolSpec{{Name: "first", Desired: 1}, {Name: "second"}}})
	healthy := w.nodes("first")
	w.occupy(healthy...)
	w.check(w.cloud.Fail("first", ovhsim.OutOfStock))
	w.addPool("first", api.PoolSpec{Priority: 10})
	w.addPool("second", api.PoolSpec{})
	server, _ := w.install()
	w.awaitSettled("first", 1)
	w.awaitSettled("second", 0)

	w.addPod("web", podSpec(wholeNode))
	if node := w.awaitRunning("web"); !slices.Equal(w.nodes("second"), []string{node}) {
		t.Errorf("the pod runs on %s, and pool second has %q", node, w.nodes("second"))
	}
	w.await("pool first is back at its real size", func() bool {
		actual, _ := w.cloud.Pool("first")
		return actual.Desired == 1 && slices.Equal(w.oldestFirst("first"), healthy) && w.pool("first").Status.Target == 1
	})
	w.await("pool first shows the provider's error", func() bool {
		c := w.condition("first", api.ConditionDegraded)
		return c.Status == metav1.ConditionTrue && strings.Contains(c.Message, ovhsim.StatusOutOfStock)
	})

	removals := w.cloud.Removals()
	if len(removals) != 1 || !removals[0].Named || removals[0].Machine.Status != ovhsim.StatusOutOfStock {
		t.Fatalf("the cloud removed %+v, want the failed machine by name", removals)
	}
	// The failover and the clean-up may go out in either order.
	want := []string{resize("first", 1, 2), resize("second", 0, 1), resize("first", 2, 1, removals[0].Machine.Name)}
	if got := w.resizes(); len(got) == len(want) && got[1] == want[2] {
		want[1], want[2] = want[2], want[1]
	}
	w.wantResizes(want...)
	// The source merges the two if they come close enough.
	told := slices.DeleteFunc(server.logged("event handled"), func(l logLine) bool { return l.Type != events.TypePodPending })
	if len(told) == 0 || len(told) > 2 {
		t.Errorf("Sluice had %d events about the pending pod, want only its creation and the scheduler's verdict", len(told))
	}
}
