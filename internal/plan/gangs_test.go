package plan_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/extension"
	"sluice.dev/sluice/internal/plan/state"
)

func byVolcano(p *corev1.Pod) { p.Spec.SchedulerName = "volcano" }

// gang adds a Volcano PodGroup and waiting pods that each fill a node.
func (w *world) gang(name string, least int32, pods int) []*corev1.Pod {
	add(w, &extension.VolcanoPodGroup{ObjectMeta: w.meta("shop", name), Spec: extension.PodGroupSpec{MinMember: least}})
	return w.pendingMany(name, pods, "3", byVolcano, func(p *corev1.Pod) { p.Annotations["scheduling.k8s.io/group-name"] = name })
}

func TestAnotherSchedulersPodsGetNodesOnceTurnedDownAndGiveThemBack(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	byVolcano(w.running("", "untried-0", "3"))
	pod := w.pending("web-0", "1")
	byVolcano(pod)
	w.plan().resizes("general 0>1")
	w.deliver("general", "n1")
	w.bind(pod, "n1")
	w.loaded("general", "n2", "2500m")
	w.plan().resizes().unneeded("n1")
}

func TestEachKindOfGangGetsAllItsNodesOrNone(t *testing.T) {
	three := extension.PodGroupSpec{MinMember: 3}
	native := extension.PodGroupSpec{SchedulingPolicy: extension.SchedulingPolicy{Gang: extension.GangPolicy{MinCount: 3}}}
	inNative := func(p *corev1.Pod) { p.Spec.SchedulingGroup = &corev1.PodSchedulingGroup{PodGroupName: new("g")} }
	for name, declare := range map[string]func(*world){
		"Volcano": func(w *world) { w.gang("g", 3, 3) },
		"scheduler plugins": func(w *world) {
			add(w, &extension.PluginsPodGroup{ObjectMeta: w.meta("shop", "g"), Spec: three})
			w.pendingMany("g", 3, "3", func(p *corev1.Pod) { p.Labels["scheduling.x-k8s.io/pod-group"] = "g" })
		},
		"Kubernetes 1.36": func(w *world) {
			add(w, &extension.AlphaPodGroup{ObjectMeta: w.meta("shop", "g"), Spec: native})
			w.pendingMany("g", 3, "3", inNative)
		},
		"later": func(w *world) {
			add(w, &extension.BetaPodGroup{ObjectMeta: w.meta("shop", "g"), Spec: native})
			w.pendingMany("g", 3, "3", inNative)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			pool := w.pool("general")
			pool.Spec.MaxNodes = new(int32(2))
			declare(w)
			w.plan().resizes().stuck("g-0000 AllOrNone AtMaxNodes", "g-0001 AllOrNone AtMaxNodes", "g-0002 AllOrNone AtMaxNodes")
			pool.Spec.MaxNodes = new(int32(3))
			w.plan().resizes("general 0>3").stuck()
		})
	}
}

func TestMembersThatVolcanoCouldHavePlacedCountToo(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	w.node("general", "n1")
	w.gang("g", 3, 3)[0].Status.Conditions[0].Reason = "Schedulable"
	w.plan().resizes("general 1>3").keeps("n1", events.CodeNeededForPod)
}

func TestTwoGangsDoNotEachGetHalf(t *testing.T) {
	w := newWorld(t)
	w.pool("general").Spec.MaxNodes = new(int32(3))
	w.gang("a", 2, 2)
	w.gang("b", 2, 2)
	for range 2 {
		w.plan().stuck("b-0000 AllOrNone AtMaxNodes", "b-0001 AllOrNone AtMaxNodes")
		if w.confirm(); w.group("general").Size != 2 {
			t.Fatalf("the pool has grown to %d", w.group("general").Size)
		}
	}
}

func TestAGangWaitsForItsPodsAndGetsWhatItCanBeyondItsMinimum(t *testing.T) {
	w := newWorld(t)
	w.pool("general").Spec.MaxNodes = new(int32(3))
	w.gang("few", 2, 1)
	w.gang("elastic", 2, 4)
	w.plan().resizes("general 0>3").waiting("few-0000 AllOrNone").stuck("elastic-0003 AtMaxNodes")
}

func TestAGangIsNotRefusedWhileItsLastNodeIsOnItsWay(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	w.gang("g", 2, 2)
	w.plan().resizes("general 0>2")
	w.deliver("general", "n1")
	w.plan().resizes()
	w.after(2*state.BindTimeout).plan().resizes().unmet().keeps("n1", events.CodeNeededForPod)

	// With all its nodes there, a scheduler that still refuses gets no more, and they go.
	w.deliver("general", "n2")
	w.plan()
	w.after(state.BindTimeout).plan().resizes().stuck("g-0000 SchedulerDisagrees", "g-0001 SchedulerDisagrees").unneeded("n1", "n2")
}

func TestAGangThatIsHalfDeliveredGivesItsNodesBack(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	w.gang("g", 2, 2)
	w.node("general", "n1")
	w.group("general").GrowBackoff = &api.Backoff{Until: api.At(w.now.Add(time.Hour)), Reason: api.Reason{Code: events.CodeOutOfStock}}
	w.plan().resizes().unneeded("n1").stuck("g-0000 AllOrNone OutOfStock", "g-0001 AllOrNone OutOfStock")
}

func TestARunningGangKeepsItsNodesAndALostMemberGetsOne(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	w.node("general", "n1")
	w.node("general", "empty").Spec.Unschedulable = true
	pods := w.gang("g", 3, 2)
	pods[0].Spec.Containers = podSpec("1500m").Containers
	w.bind(pods[0], "n1")
	w.plan().resizes("general 2>3").keeps("n1", events.CodeGangMember)
}

func TestAPoolThatOnlyObservesShowsWhatAGangWouldGet(t *testing.T) {
	w := newWorld(t)
	w.pool("general").Spec.Mode = api.ModeObserve
	w.gang("g", 2, 2)
	if w.plan().resizes("general 0>2").stuck(); w.group("general").Target != 0 {
		t.Error("the pool has grown")
	}
}

func TestAPoolOnTrialGetsOneNodeForAGangAndThenTheRest(t *testing.T) {
	for most, want := range map[int32][]string{2: nil, 3: {"general 0>1"}} {
		w := newWorld(t)
		w.pool("general").Spec.MaxNodes = &most
		pod := w.pending("web-0", "3")
		w.plan()
		broken := w.deliver("general", "broken")
		keepsStartupTaint(broken)
		w.plan()
		w.after(timing.ProvisionTimeout).plan().unmet("NodesStart pool/general 1")
		w.lose(broken)
		w.remove(pod)

		w.gang("g", 3, 3)
		if w.after(timing.Backoff).plan().resizes(want...); want == nil {
			continue // the gang would not fit in any case
		}
		w.confirm()
		w.plan().resizes().stuck().waiting("g-0000 OnTrial", "g-0001 OnTrial", "g-0002 OnTrial")
		w.deliver("general", "n1")
		w.plan().resizes("general 1>3").stuck()
	}
}

func TestPodsBeyondARunningGangsMinimumKeepNoNodeThatTheSchedulerRefuses(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	pods := w.gang("g", 2, 3)
	w.bind(pods[0], w.node("general", "n1").Name)
	w.bind(pods[1], w.node("general", "n2").Name)
	w.plan().resizes("general 2>3").unmet()
	w.deliver("general", "n3")
	w.plan().resizes().keeps("n3", events.CodeNeededForPod)
	w.after(state.BindTimeout).plan().resizes().stuck("g-0002 SchedulerDisagrees").unneeded("n3")
}

func TestAGangThatLosesItsPlaceIsNotTakenToBeRefused(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	w.node("general", "n1")
	w.node("general", "n2")
	w.gang("g", 2, 2)
	w.plan().resizes()
	w.running("n2", "thief-0", "3")
	w.plan().resizes("general 2>3")
	w.confirm()
	w.after(state.BindTimeout).plan().resizes().unmet().stuck().keeps("n1", events.CodeNeededForPod)
}

func TestMembersThatHaveSucceededCountForVolcano(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	w.gang("g", 3, 1)
	w.plan().resizes().waiting("g-0000 AllOrNone")
	w.objects[1].(*extension.VolcanoPodGroup).Status.Succeeded = 2
	w.plan().resizes("general 0>1")
}

func TestAGangThatRestartsWaitsForTheNodesOfItsOldPods(t *testing.T) {
	for grace, want := range map[time.Duration][]string{30 * time.Second: nil, time.Hour: {"general 2>4"}} {
		w := newWorld(t)
		w.pool("general")
		for _, node := range []string{"n1", "n2"} {
			w.node("general", node)
			w.running(node, "old-"+node, "3").DeletionTimestamp = new(metav1.NewTime(w.now.Add(grace)))
		}
		w.gang("g", 2, 2)
		if o := w.plan().resizes(want...).stuck(); want == nil {
			o.waiting("g-0000 RoomFreeing", "g-0001 RoomFreeing")
		}
	}
}

func TestAGangTakesDrainingNodesBackOnlyIfAllOfItGetsNodes(t *testing.T) {
	w := newWorld(t)
	w.pool("general").Spec.MaxNodes = new(int32(2))
	w.node("general", "n1")
	w.node("general", "n2")
	w.plan()
	w.after(time.Hour).plan().drains("n1 Empty", "n2 Empty")
	w.taint()
	w.gang("large", 3, 3)
	w.plan().calledOff()
	for _, pod := range w.gang("g", 2, 2) {
		pod.Status.Conditions[0].LastTransitionTime = metav1.NewTime(w.now.Add(-state.BindTimeout))
	}
	w.plan().resizes().calledOff("n1 NeededForPod", "n2 NeededForPod").waiting("g-0000 AwaitingScheduler", "g-0001 AwaitingScheduler")
}

func TestAPodWhosePodGroupCannotBeSeenKeepsItsNode(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	w.loaded("general", "n2", "2500m")
	pod := w.running(w.node("general", "n1").Name, "train-0", "1")
	pod.Labels["scheduling.x-k8s.io/pod-group"] = "train"
	w.plan().unneeded("n1") // the label means nothing to kube-scheduler
	pod.Spec.SchedulerName = "coscheduling"
	w.plan().keeps("n1", events.CodeGangMember)
	add(w, &extension.PluginsPodGroup{ObjectMeta: w.meta("shop", "train"), Spec: extension.PodGroupSpec{MinMember: 1}})
	w.plan().unneeded("n1")
}

func TestAGangKeepsItsNodesWhileADeletionHoldsItsPoolAtALimit(t *testing.T) {
	for code, limit := range map[string]func(*world, *api.Pool){
		"AtMaxNodes": func(_ *world, p *api.Pool) { p.Spec.MaxNodes = new(int32(2)) },
		"GroupLimit": func(w *world, p *api.Pool) { w.tier("all", p.Name).Spec.MaxNodes = new(int32(2)) },
	} {
		t.Run(code, func(t *testing.T) {
			w := newWorld(t)
			limit(w, w.pool("general"))
			w.node("general", "n1").Annotations[api.RemoveAnnotation] = "true"
			w.node("general", "n2")
			w.plan().drains("n1 RemoveRequested")
			g := w.group("general")
			g.Removals[0].Phase, g.Operation = api.PhaseSent, &api.Operation{From: 2, To: 1}
			w.gang("g", 2, 2)
			w.plan().stuck().waiting("g-0000 Settling", "g-0001 Settling").keeps("n2", events.CodeNeededForPod)
			w.after(timing.ProvisionTimeout).plan().stuck("g-0000 AllOrNone "+code, "g-0001 AllOrNone "+code)
		})
	}
}

func TestAGangGetsNodesForTheMinimumOfEachOfItsTasks(t *testing.T) {
	inTask := func(task string, pods ...*corev1.Pod) {
		for _, pod := range pods {
			pod.Annotations["volcano.sh/task-spec"] = task
		}
	}
	w := newWorld(t)
	w.pool("general")
	pods := w.gang("g", 2, 3)
	group := w.objects[1].(*extension.VolcanoPodGroup)
	group.Spec.MinTaskMember = map[string]int32{"worker": 1, "master": 1}
	inTask("worker", pods...)
	w.plan().resizes().waiting("g-0000 AllOrNone", "g-0001 AllOrNone", "g-0002 AllOrNone").mentions("1 pod of task master")

	inTask("master", pods[2])
	pods[2].Spec.Containers = podSpec("8").Containers
	w.plan().resizes().mentions("not all of the gang's 2 pods")

	// Volcano ignores minimums that add up to more than the group's.
	group.Spec.MinTaskMember["worker"] = 2
	w.plan().resizes("general 0>2").stuck("g-0002 InsufficientResources")
}

func TestThePlanTellsOfAPodGroupThatGetsNoPodsUntilItsResourcesAreFree(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	w.gang("g", 2, 0)
	group := w.objects[1].(*extension.VolcanoPodGroup)
	group.Spec.MinResources, group.Status.Phase = &extension.MinResources{}, "Pending"
	w.plan().resizes().mentions("minResources")
	group.Status.Phase = "Inqueue"
	if warnings := w.plan().Plan.Warnings; len(warnings) > 0 {
		t.Errorf("the warnings are %v", warnings)
	}
}
