package plan_test

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/ledger"
	"sluice.dev/sluice/internal/plan/state"
)

var ciliumTaint = corev1.Taint{Key: "node.cilium.io/agent-not-ready", Effect: corev1.TaintEffectNoSchedule}

func keepsStartupTaint(n *corev1.Node) { n.Spec.Taints = []corev1.Taint{ciliumTaint} }

func TestNodesThatNeverStartAreTriedOneAtATime(t *testing.T) {
	for sign, fault := range map[string]func(*corev1.Node){
		ciliumTaint.Key:   keepsStartupTaint,
		"it is not Ready": func(n *corev1.Node) { n.Status.Conditions[0].Status = corev1.ConditionFalse },
	} {
		w := newWorld(t)
		w.pool("general")
		w.pendingMany("web", 2, "3")
		w.plan().resizes("general 0>2")
		first, second := w.deliver("general", "n1"), w.register("general", "n2", w.now)
		fault(first)
		fault(second)
		w.plan().resizes().wakesAt(w.now.Add(timing.ProvisionTimeout))
		w.after(timing.ProvisionTimeout).plan().resizes().mentions(sign).unmet("NodesStart pool/general 1").
			stuck("web-0000 NeverUsable", "web-0001 NeverUsable")

		// Their successor waits for them to go.
		w.after(timing.Backoff - time.Second).plan().resizes()
		w.lose(first)
		w.lose(second)
		w.after(time.Second).plan().resizes("general 0>1").stuck("web-0001 OnTrial")
		third := w.deliver("general", "n3")
		fault(third)
		w.plan().resizes()
		w.after(timing.ProvisionTimeout).plan().resizes().unmet("NodesStart pool/general 2")
		w.lose(third)
		w.after(timing.Backoff).plan().resizes()
		w.after(timing.Backoff).plan().resizes("general 0>1")

		w.deliver("general", "n4")
		w.plan()
		if out := w.after(time.Minute).plan().resizes("general 1>2").unmet(); len(out.Plan.Pools[0].Reasons) > 0 {
			t.Errorf("the pool has not recovered: %+v", out.Plan.Pools[0].Reasons)
		}
	}
}

func TestAPoolRecoversAsSoonAsItsNodeDoes(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	w.pending("web-0", "3")
	w.plan()
	n := w.deliver("general", "n1")
	keepsStartupTaint(n)
	w.after(timing.ProvisionTimeout).plan().unmet("NodesStart pool/general 1")
	n.Spec.Taints = nil
	w.pendingMany("more", 2, "3")
	w.plan().resizes("general 1>3").unmet()
}

func TestOneNodeThatNeverStartsAmongSoundOnesIsOnlyReplaced(t *testing.T) {
	w := newWorld(t)
	w.pool("general").Spec.MinNodes = 2
	w.plan().resizes("general 0>2")
	keepsStartupTaint(w.deliver("general", "n1"))
	w.register("general", "n2", w.now)
	w.plan().resizes()
	w.after(timing.ProvisionTimeout).plan().resizes("general 2>3").unmet().mentions("node n1 did not become usable")
}

func TestANodeThatNeverStartsIsNoHeadroom(t *testing.T) {
	w := newWorld(t)
	pool := w.pool("general")
	pool.Spec.Headroom, pool.Spec.MaxNodes = resources("3"), new(int32(2))
	w.loaded("general", "full", "4")
	w.plan().resizes("general 1>2")
	keepsStartupTaint(w.deliver("general", "n1"))
	w.after(timing.ProvisionTimeout).plan().unneeded("n1")
	w.after(time.Hour).plan().drains("n1 Empty")
	w.taint()
	w.plan().calledOff()
}

func TestACordonedNodeIsNotTakenBackForHeadroom(t *testing.T) {
	w := newWorld(t)
	pool := w.pool("general")
	pool.Spec.Headroom, pool.Spec.MaxNodes = resources("3"), new(int32(2))
	w.loaded("general", "full", "4")
	w.node("general", "n1").Spec.Unschedulable = true
	w.plan().unneeded("n1")
	w.after(time.Hour).plan().drains("n1 Empty")
	w.taint()
	w.plan().calledOff()
}

func TestTheOneNodeThatNeverStartsMayBeTheLastToRegister(t *testing.T) {
	w := newWorld(t)
	w.pool("general").Spec.MinNodes = 2
	w.plan().resizes("general 0>2")
	w.deliver("general", "n1")
	last := w.after(time.Minute).register("general", "n2", w.now)
	keepsStartupTaint(last)
	w.plan().resizes()
	w.after(timing.ProvisionTimeout).plan().resizes("general 2>3").unmet()

	// Its successor has no sound node beside it.
	w.confirm()
	w.lose(last)
	keepsStartupTaint(w.deliver("general", "n3"))
	w.plan()
	w.after(timing.ProvisionTimeout).plan().resizes().unmet("NodesStart pool/general 1")
}

func TestFilesShowAPoolWhoseNodeNeverStarted(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	keepsStartupTaint(w.node("general", "n1"))
	w.pending("web-0", "3")
	w.offline().resizes().stuck("web-0 NeverUsable").unmet("NodesStart pool/general 1")
}

func TestNodesThatAllKeepAnUnknownTaintAreReportedAtOnce(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	w.pendingMany("web", 2, "3")
	w.plan().resizes("general 0>2")
	for _, n := range []*corev1.Node{w.deliver("general", "n1"), w.register("general", "n2", w.now)} {
		n.Spec.Taints = []corev1.Taint{{Key: "example.com/agent-not-ready", Effect: corev1.TaintEffectNoSchedule}}
	}
	w.plan().resizes()
	w.after(timing.ProvisionTimeout).plan().resizes().unmet("NodesMatch pool/general 1").mentions("keeps the taint example.com/")
}

func TestAPoolThatKeepsItsFailedNodesStopsAtThree(t *testing.T) {
	w := newWorld(t)
	w.pool("general").Spec.Mode = api.ModeGrowOnly
	w.pending("web-0", "3")
	added := 0
	for range 100 {
		if len(w.after(5*time.Minute).plan().Plan.Resizes) > 0 {
			added++
			keepsStartupTaint(w.deliver("general", fmt.Sprint("n", added)))
		}
	}
	if added != 3 {
		t.Errorf("%d nodes were added, want 3", added)
	}
	w.plan().stuck("web-0 NeverUsable")
}

func TestAStartupTaintThatReturnsToAnOldNodeIsNoFailedStart(t *testing.T) {
	w := newWorld(t)
	w.pool("general").Spec.MinNodes = 1
	n := w.node("general", "n1")
	w.plan()
	keepsStartupTaint(n)
	w.after(time.Minute).plan().resizes().unmet()
}

func TestAPoolThatHasJustFailedRanksBelowOneNotYetTried(t *testing.T) {
	w := newWorld(t)
	for i, name := range []string{"first", "second", "third", "fourth"} {
		w.pool(name).Spec.Priority = int32(10 - i)
	}
	w.pending("web-0", "3")
	for _, name := range []string{"first", "second", "third", "fourth", "first", "second"} {
		w.plan().resizes(name + " 0>1")
		w.after(timing.ProvisionTimeout)
		w.group(name).GrowBackoff = &api.Backoff{
			Until: api.At(w.now.Add(timing.Backoff)), Failures: 1, Reason: api.Reason{Code: events.CodeNeverRegistered},
		}
	}
	// Once no failure is recent, priorities count again.
	w.after(timing.Backoff).plan().resizes("first 0>1")
}

const schedulerSays = "0/1 nodes are available: 1 refused by the extender"

// refused adds a pod that the scheduler turned down just now.
func (w *world) refused(name, requests string) *corev1.Pod {
	p := w.pending(name, requests)
	p.CreationTimestamp = metav1.NewTime(w.now)
	p.Status.Conditions[0].LastTransitionTime = metav1.NewTime(w.now)
	p.Status.Conditions[0].Message = schedulerSays
	return p
}

func (w *world) bind(p *corev1.Pod, node string) {
	p.Spec.NodeName = node
	p.Status.Conditions = []corev1.PodCondition{
		{Type: corev1.PodScheduled, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(w.now)},
	}
}

// disagreement is a cluster whose scheduler has just been found to refuse three pods on its empty node.
func disagreement(t *testing.T) (*world, []*corev1.Pod) {
	t.Helper()
	w := newWorld(t)
	w.pool("general").Spec.ScaleDown.After = "1000h"
	w.node("general", "n1")
	pods := []*corev1.Pod{w.refused("web-0", "1"), w.refused("web-1", "1"), w.refused("web-2", "1")}
	w.plan().resizes().stuck().keeps("n1", events.CodeNeededForPod).wakesAt(w.now.Add(state.BindTimeout))
	w.after(state.BindTimeout).plan().resizes("general 1>2").unneeded("n1").mentions(schedulerSays).
		stuck("web-0 SchedulerDisagrees", "web-1 SchedulerDisagrees", "web-2 SchedulerDisagrees").
		unmet("PodsBind replicaset/shop/web-1 1")
	return w, pods
}

func TestOneNodeIsTriedForPodsThatTheSchedulerRefusesEverywhere(t *testing.T) {
	w, _ := disagreement(t)
	w.confirm()
	w.after(time.Minute).plan().resizes()
	tried := w.deliver("general", "n2")
	w.plan().resizes().keeps("n2", events.CodeNeededForPod)
	w.after(state.BindTimeout/2).plan().resizes().keeps("n2", events.CodeNeededForPod)
	w.after(state.BindTimeout/2).plan().resizes().unneeded("n1", "n2")
	w.lose(tried)
	for range 24 {
		w.after(time.Hour).plan().resizes()
		w.after(state.BindTimeout).plan().resizes().
			stuck("web-0 SchedulerDisagrees", "web-1 SchedulerDisagrees", "web-2 SchedulerDisagrees")
	}
	w.plan().unmet("PodsBind replicaset/shop/web-1 4")
}

func TestNoDrainIsCalledOffForAPodThatTheSchedulerRefuses(t *testing.T) {
	w := newWorld(t)
	pool := w.pool("general")
	w.node("general", "n1")
	first := w.refused("web-0", "3")
	w.plan()
	w.after(state.BindTimeout).plan().resizes("general 1>2")
	w.deliver("general", "n2")
	w.bind(first, "n2")
	pool.Spec.ScaleDown.After = "0s"
	w.after(time.Hour / 2).plan().drains("n1 Empty")
	w.refused("web-1", "3")
	w.plan().calledOff()
}

func TestPodsThatAnAbsentSchedulerLeftWithoutAnyNodeGetOneWithinAnHour(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	w.refused("web-0", "1")
	w.plan()
	n := w.deliver("general", "n1")
	w.plan()
	w.after(state.BindTimeout).plan().stuck("web-0 SchedulerDisagrees")
	w.lose(n)
	w.after(59 * time.Minute).plan().resizes()
	w.after(time.Minute).plan().resizes("general 0>1")
}

func TestANodeThatCameForARefusedPodWasItsTry(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	w.refused("web-0", "1")
	w.plan().resizes("general 0>1")
	w.confirm()
	w.after(state.BindTimeout).plan().waiting("web-0 NodeStarting")
	w.deliver("general", "n1")
	w.plan().resizes().waiting("web-0 AwaitingScheduler")
	w.after(state.BindTimeout).plan().resizes().stuck("web-0 SchedulerDisagrees").unneeded("n1")
}

func TestWhereANewNodeHelpsItsPodsGetMoreAndAreNotMovedBack(t *testing.T) {
	w, pods := disagreement(t)
	w.deliver("general", "n2")
	w.bind(pods[0], "n2")
	w.plan().resizes()
	w.after(state.BindTimeout).plan().resizes("general 2>3").stuck().keeps("n2", events.CodeSchedulerDisagrees)

	w.remove(pods[1])
	w.remove(pods[2])
	w.after(30*time.Minute).plan().resizes().keeps("n2", events.CodeSchedulerDisagrees)
}

func TestASchedulerThatWasOnlyLateIsTrustedAgain(t *testing.T) {
	w, pods := disagreement(t)
	w.after(time.Minute)
	for _, pod := range pods {
		w.bind(pod, "n1")
	}
	w.plan().resizes().unmet()
}

func TestASchedulerThatIsWorkingThroughPodsHasNotFailed(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	w.node("general", "n1")
	first := w.refused("web-0", "1")
	w.refused("web-1", "1")
	w.plan()
	w.after(time.Minute).bind(first, "n1")
	w.after(time.Minute).plan().resizes().stuck().unmet()
	w.after(state.BindTimeout).plan().stuck("web-1 SchedulerDisagrees")
}

func TestCapacityThatWasJustFreedGetsTheSchedulersTime(t *testing.T) {
	w := newWorld(t)
	w.pool("general").Spec.MaxNodes = new(int32(1))
	w.node("general", "n1")
	busy, pod := w.running("n1", "busy-0", "4"), w.refused("web-0", "1")
	w.after(time.Hour).plan().stuck("web-0 AtMaxNodes")
	w.remove(busy)
	w.plan().stuck("web-0 AwaitingScheduler").mentions(schedulerSays).keeps("n1", events.CodeNeededForPod).unmet()
	w.bind(pod, "n1")
	w.plan()
	if len(w.ledger.Expectations) > 0 {
		t.Errorf("a met expectation stays: %+v", w.ledger.Expectations)
	}
}

func TestFilesShowASchedulerThatDisagrees(t *testing.T) {
	w := newWorld(t)
	w.pool("general").Spec.MaxNodes = new(int32(1))
	w.node("general", "n1")
	w.refused("web-0", "1")
	w.offline().stuck()
	w.after(time.Hour).offline().stuck("web-0 SchedulerDisagrees AtMaxNodes").mentions(schedulerSays).unneeded("n1")
}

func TestManyRefusedWorkloadsShareOneTryAndABoundedRecord(t *testing.T) {
	w := newWorld(t)
	w.sizedPool("general", "400/16Gi pods=400")
	w.node("general", "n1").Status.Allocatable = resources("400/16Gi pods=400")
	for i := range ledger.MaxExpectations + 10 {
		w.refused(fmt.Sprintf("app%d-0", i), "1")
	}
	w.plan()
	out := w.after(state.BindTimeout).plan().resizes("general 1>2")
	if stuck, waiting := len(out.Plan.Stuck), len(out.Plan.Waiting); stuck != ledger.MaxExpectations || waiting != 10 {
		t.Errorf("%d pods are stuck and %d waiting", stuck, waiting)
	}
	if len(out.Plan.CutShort) == 0 {
		t.Error("the plan does not say that it was cut short")
	}
}

func TestNoPodWaitsLongOutsideEveryList(t *testing.T) {
	w := newWorld(t)
	w.pool("general").Spec.MaxNodes = new(int32(1))
	w.node("general", "n1")
	w.running("n1", "busy-0", "3").DeletionTimestamp = &metav1.Time{Time: w.now.Add(time.Hour)}

	w.refused("gated-0", "1").Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "kueue.x-k8s.io/admission"}}
	w.refused("nominee-0", "3").Status.NominatedNodeName = "n1"
	untried := w.refused("untried-0", "1")
	untried.Status.Conditions, untried.Spec.SchedulerName = nil, "other"
	daemon := w.refused("agent-0", "2")
	daemon.OwnerReferences[0].Kind = "DaemonSet"
	daemon.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
			MatchFields: []corev1.NodeSelectorRequirement{{Key: "metadata.name", Operator: "In", Values: []string{"n1"}}},
		}}},
	}}

	w.plan().stuck().waiting("gated-0 SchedulingGated").wakesAt(w.now.Add(state.BindTimeout))
	w.after(state.BindTimeout).plan().stuck("agent-0 DaemonPodUnschedulable").mentions("does not fit on node n1").
		waiting("gated-0 SchedulingGated", "nominee-0 AwaitingScheduler", "untried-0 AwaitingScheduler")
	// The pod that the nominee waits for is stuck in deletion.
	w.after(2*time.Hour).plan().stuck("agent-0 DaemonPodUnschedulable", "nominee-0 AtMaxNodes")
}

func TestARetirementThatCannotGoOnSaysWhyOfTheNode(t *testing.T) {
	w := newWorld(t)
	w.pool("old").Spec.Retire = true
	w.sizedPool("new", "2/16Gi")
	w.node("old", "n1")
	w.running("n1", "web-0", "3")
	out := w.plan().stuck().keeps("n1", events.CodeWaitingForRoom).mentions("on a new node of pool new, the pod requests 3 of cpu")
	if len(out.Plan.Warnings) != 1 || out.Plan.Warnings[0].Code != events.CodeRemovalBlocked {
		t.Errorf("warnings: %+v", out.Plan.Warnings)
	}
}

func TestARequestedRemovalWarnsUnlessItOnlyWaitsItsTurn(t *testing.T) {
	w := newWorld(t)
	w.pool("general").Spec.ScaleDown.Budgets = nil
	for _, name := range []string{"n1", "n2", "n3"} {
		w.node("general", name).Annotations[api.RemoveAnnotation] = "true"
	}
	w.running("n3", "bare", "1").OwnerReferences = nil
	out := w.plan().drains("n1 RemoveRequested").keeps("n2", events.CodeBudgetExhausted)
	if len(out.Plan.Warnings) != 1 || out.Plan.Warnings[0].Object != "node/n3" {
		t.Errorf("warnings: %+v", out.Plan.Warnings)
	}
}

func TestAFailedDrainOfTheReleaseStillHoldsItsNode(t *testing.T) {
	w := newWorld(t)
	w.pool("general").Spec.ScaleDown.After = "0s"
	w.node("general", "n1")
	w.group("general").DrainBackoffs = []api.DrainBackoff{{Node: "n1", Until: api.At(w.now.Add(time.Minute))}}
	w.plan().keeps("n1", events.CodeDrainStalled).unmet("DrainEnds node/n1 1")
	w.after(time.Minute).plan().drains("n1 Empty")
}
