package plan_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/extension"
	"sluice.dev/sluice/internal/plan"
)

func (w *world) buffer(pods int32, requests string) *extension.CapacityBuffer {
	return add(w, &extension.CapacityBuffer{ObjectMeta: w.meta("shop", "spare"), Spec: extension.BufferSpec{
		PodTemplateRef: new(w.podTemplate("spare", requests)), Replicas: &pods,
	}})
}

func TestABufferNeedsCapacityOfItsShapeAndAnyPodMayTakeIt(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	w.loaded("general", "n1", "2500m")
	w.loaded("general", "n2", "2500m")
	b := w.buffer(1, "3")
	b.Status = w.plan().resizes("general 2>3").Buffers[0].Status
	if !meta.IsStatusConditionTrue(b.Status.Conditions, extension.BufferProvisioning) || *b.Status.Replicas != 1 {
		t.Errorf("the status is %+v", b.Status)
	}
	w.confirm()
	w.plan().resizes()
	w.deliver("general", "n3")
	if o := w.plan().resizes().keeps("n3", events.CodeHeadroom); len(o.Buffers) > 0 {
		t.Errorf("the status is written again: %+v", o.Buffers[0].Status)
	}
	w.running("n3", "burst-0", "3")
	w.plan().resizes("general 3>4")
}

func TestABufferPinsNoNodeThatItDoesNotNeed(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	w.loaded("general", "n1", "2500m")
	w.node("general", "n2")
	w.node("general", "n3")
	w.buffer(2, "1500m")
	if unneeded := w.plan().resizes().Plan.Unneeded; len(unneeded) != 1 {
		t.Errorf("got %+v, want one of the empty nodes", unneeded)
	}
}

func TestNoPodIsMovedThatTheSchedulerWouldPutInABuffer(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	w.loaded("general", "n1", "1")
	w.loaded("general", "n2", "1")
	w.node("general", "n3")
	w.buffer(1, "3500m")
	w.plan().resizes().unneeded().keeps("n1", events.CodeHeadroom)
}

func TestARequestedRemovalMayUseABuffer(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	w.loaded("general", "n1", "3").Annotations[api.RemoveAnnotation] = "true"
	w.node("general", "n2")
	w.buffer(1, "3")
	w.plan().drains("n1 RemoveRequested")
	w.plan().resizes("general 2>3")
}

func TestABuffersSizeIsTheSmallestThatItStates(t *testing.T) {
	for name, c := range map[string]struct {
		spec     extension.BufferSpec
		replicas int32
		nodes    int
	}{
		"a share, rounded down": {extension.BufferSpec{Percentage: new(int32(70))}, 4, 2},
		"replicas":              {extension.BufferSpec{Percentage: new(int32(100)), Replicas: new(int32(3))}, 4, 3},
		"limits":                {extension.BufferSpec{Replicas: new(int32(9)), Limits: resources("7")}, 4, 2},
		"a workload at zero":    {extension.BufferSpec{Replicas: new(int32(2))}, 0, 2},
		"no amount":             {extension.BufferSpec{Limits: resources("example.com/unused=1")}, 4, 0},
	} {
		w, _ := serving(t, int(c.replicas))
		w.deployment("web", c.replicas, "3")
		c.spec.ScalableRef = &extension.ScalableRef{APIGroup: "apps", Kind: "Deployment", Name: "web"}
		add(w, &extension.CapacityBuffer{ObjectMeta: w.meta("shop", "spare"), Spec: c.spec})
		if w.plan(); w.group("general").Unsent() != c.nodes {
			t.Errorf("%s: %d nodes are added, want %d", name, w.group("general").Unsent(), c.nodes)
		}
	}
}

func TestABufferSaysWhatLimitsIt(t *testing.T) {
	w := newWorld(t)
	w.pool("general").Spec.MaxNodes = new(int32(1))
	w.buffer(5, "3")
	add(w, &corev1.ResourceQuota{ObjectMeta: w.meta("shop", "q"), Spec: corev1.ResourceQuotaSpec{Hard: resources("requests.cpu=6")}})
	status := w.plan().resizes("general 0>1").stuck().mentions("spare is not kept: pool general is at its maximum").Buffers[0].Status
	limited := meta.IsStatusConditionTrue(status.Conditions, extension.BufferLimitedByQuotas)
	if *status.Replicas != 2 || !limited || !meta.IsStatusConditionFalse(status.Conditions, extension.BufferProvisioning) {
		t.Errorf("the status is %+v", status)
	}
}

func TestNoNodeGoesForASavingWhileAnOptionalKindCannotBeRead(t *testing.T) {
	w := newWorld(t)
	w.pool("general").Spec.ScaleDown.After = "0s"
	w.node("general", "idle")
	w.node("general", "asked").Annotations[api.RemoveAnnotation] = "true"
	in := w.input()
	in.Survey.Unreadable = []string{"list capacitybuffers: the conversion webhook is down"}
	outcome{t, plan.Make(in)}.drains("asked RemoveRequested").keeps("idle", events.CodeKindUnreadable).mentions("webhook is down")
}

func TestTheNodeThatIsAddedForBuffersIsNotRemovedAgain(t *testing.T) {
	// Whether these fit on two nodes depends on the order in which pods and nodes are tried.
	for _, requests := range [][]string{{"1", "3"}, {"1/1Gi", "2500m/1Gi", "500m/12Gi"}, {"2/6Gi", "1500m", "1500m"}} {
		for _, loads := range [][2]string{{"500m", "2"}, {"2", "500m"}, {"1", "2"}, {"2", "1"}, {"1", "1500m"}} {
			w := newWorld(t)
			w.pool("general").Spec.ScaleDown.Utilization = "0.9"
			w.loaded("general", "n1", loads[0])
			w.loaded("general", "n2", loads[1])
			for i, each := range requests {
				name := fmt.Sprint("spare", i)
				add(w, &extension.CapacityBuffer{ObjectMeta: w.meta("shop", name), Spec: extension.BufferSpec{
					PodTemplateRef: new(w.podTemplate(name, each)), Replicas: new(int32(1)),
				}})
			}
			if len(w.plan().Plan.Resizes) == 0 {
				continue
			}
			w.deliver("general", "n3")
			if slices.ContainsFunc(w.plan().Plan.Unneeded, func(u events.Unneeded) bool { return u.Node == "n3" }) {
				t.Errorf("buffers %v beside %v: the new node is unneeded", requests, loads)
			}
		}
	}
}

func TestABufferTakesAShareOfAJobsParallelism(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	add(w, &batchv1.Job{ObjectMeta: w.meta("shop", "train"), Spec: wholeNodeJob(4)})
	add(w, &extension.CapacityBuffer{ObjectMeta: w.meta("shop", "spare"), Spec: extension.BufferSpec{
		ScalableRef: &extension.ScalableRef{APIGroup: "batch", Kind: "Job", Name: "train"}, Percentage: new(int32(50)),
	}})
	if size := *w.plan().Buffers[0].Status.Replicas; size != 2 {
		t.Errorf("the buffer is of %d pods, want 2", size)
	}
}

func TestABufferIsNotSaidToBeKeptWhileItsNodesArePutOff(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	w.group("general").Reading.Unusable = 1
	w.buffer(1, "3")
	status := w.plan().resizes().mentions("spare is not kept").Buffers[0].Status
	if !meta.IsStatusConditionFalse(status.Conditions, extension.BufferProvisioning) {
		t.Errorf("the status is %+v", status)
	}
}

// Without n1 the larger buffer would move to n2, and the smaller lack no more than it does now. A node would then be added for that.
func TestNoNodeGoesThatWouldTakeThePodOfABufferThatIsShort(t *testing.T) {
	w := newWorld(t)
	w.zoned("a").Spec.MaxNodes = new(int32(1))
	w.zoned("b").Spec.MaxNodes = new(int32(1))
	w.node("a", "n1")
	w.loaded("b", "n2", "500m")
	w.buffer(1, "3")
	add(w, &extension.CapacityBuffer{ObjectMeta: w.meta("shop", "near"), Spec: extension.BufferSpec{
		PodTemplateRef: new(w.podTemplate("near", "2")), Replicas: new(int32(1)),
	}})
	w.objects[len(w.objects)-2].(*corev1.PodTemplate).Template.Spec.NodeSelector = map[string]string{corev1.LabelTopologyZone: "a"}
	w.plan().resizes().keeps("n1", events.CodeHeadroom)
}

func TestABufferDoesNotCountOnTheNodesThatWaitingPodsWillTake(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	w.buffer(1, "3")
	w.pendingMany("web", 2, "3")
	w.plan().resizes("general 0>3")
	w.confirm()
	w.after(time.Minute).plan().resizes()
	w.deliver("general", "n1")
	w.plan().resizes()
}

func TestPodsThatWaitForAnotherPoolsNodesDoNotGrowABuffersPool(t *testing.T) {
	w := newWorld(t)
	w.zoned("a")
	w.zoned("b").Spec.Priority = 1
	w.buffer(1, "3")
	w.objects[len(w.objects)-2].(*corev1.PodTemplate).Template.Spec.NodeSelector = map[string]string{corev1.LabelTopologyZone: "a"}
	w.pendingMany("web", 2, "3")
	w.plan().resizes("a 0>1", "b 0>2")
	w.confirm()
	w.after(time.Minute).plan().resizes()
}
