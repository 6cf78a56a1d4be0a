package plan_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
)

// loaded adds a node with one pod of each of these requests.
func (w *world) loaded(pool, node string, requests ...string) *corev1.Node {
	n := w.node(pool, node)
	for i, r := range requests {
		w.running(node, fmt.Sprintf("web-%s-%d", node, i), r)
	}
	return n
}

func unready(n *corev1.Node, since time.Time) {
	n.Status.Conditions[0].Status, n.Status.Conditions[0].LastTransitionTime = corev1.ConditionUnknown, metav1.NewTime(since)
}

// marks takes entries like "n1 retiring", or "n1" for a node that is to have none.
func (o outcome) marks(want ...string) outcome {
	o.t.Helper()
	var got []string
	for _, m := range o.Taints {
		text := m.Node.Name
		if m.Want.Retiring {
			text += " retiring"
		}
		if m.Want.Unneeded {
			text += " unneeded"
		}
		got = append(got, text)
	}
	return o.equal("marks", got, want)
}

func TestOnlyOneOfTwoNodesGoesIntoTheSameRoom(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	w.loaded("general", "n1", "2.5")
	w.loaded("general", "n2", "1.5")
	w.loaded("general", "n3", "1.5")
	w.plan().unneeded("n2").keeps("n1", events.CodeInUse).keeps("n3", events.CodeNoRoomElsewhere)
	w.after(10 * time.Minute).plan().drains("n2 Underutilized").unneeded()
	w.plan().drains().unneeded().resizes()
}

func TestThresholdIsInclusiveAndPerPool(t *testing.T) {
	w := newWorld(t)
	pool := w.pool("general")
	w.sizedPool("base", "64/256Gi").Spec.MinNodes = 1
	w.node("base", "base")
	w.loaded("general", "half", "2")
	w.loaded("general", "memory", "0.1/9Gi")
	w.plan().unneeded("half").keeps("memory", events.CodeInUse)
	pool.Spec.ScaleDown.Utilization = "0.6"
	w.plan().unneeded("half", "memory")
	pool.Spec.ScaleDown.Utilization = "0"
	w.plan().unneeded()
}

func TestGPUNodeIsJudgedByItsGPUsAlone(t *testing.T) {
	w := newWorld(t)
	w.sizedPool("gpu", "4/16Gi nvidia.com/gpu=1")
	w.loaded("gpu", "busy", "0.1 nvidia.com/gpu=1")
	w.loaded("gpu", "wasted", "3")
	w.plan().unneeded("wasted").keeps("busy", events.CodeInUse)
}

func TestSetThatSavesMostIsChosen(t *testing.T) {
	t.Run("a dear node moves onto an empty cheap one", func(t *testing.T) {
		w := newWorld(t)
		w.pool("small")
		w.sizedPool("large", "16/64Gi")
		w.node("small", "cheap")
		w.loaded("large", "dear", "1")
		w.plan().unneeded("dear").keeps("cheap", events.CodeNeededForPod)
	})
	t.Run("two cheap nodes beat one that is a little dearer", func(t *testing.T) {
		w := newWorld(t)
		for pool, price := range map[string]api.Decimal{"a": "1", "b": "1.1"} {
			p := w.pool(pool)
			p.Spec.PricePerHour = price
		}
		w.sizedPool("base", "5/20Gi")
		w.loaded("base", "base", "3")
		for _, n := range []*corev1.Node{w.loaded("a", "a1", "1"), w.loaded("a", "a2", "1"), w.loaded("b", "b1", "2")} {
			n.Spec.Unschedulable = true
		}
		w.plan().unneeded("a1", "a2")
	})
	t.Run("at one price, fewer evictions win", func(t *testing.T) {
		w := newWorld(t)
		w.pool("general")
		w.loaded("general", "many", "0.5", "0.5", "0.5", "0.5")
		w.loaded("general", "one", "2")
		w.plan().unneeded("one")
	})
}

func TestRulesOfPodsHoldAcrossRemovals(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	w.loaded("general", "base", "2.5")
	for _, node := range []string{"n1", "n2"} {
		w.node("general", node)
		onePerNode(w.running(node, "agent-"+node, "0.1"))
	}
	w.plan().unneeded("n1").keeps("n2", events.CodeNoRoomElsewhere)
}

func TestNoPodIsEvictedOntoALabelThatIsOnlyExpected(t *testing.T) {
	w := newWorld(t)
	w.pool("old")
	w.pool("new").Spec.Template.Labels = map[string]string{"disk": "ssd"}
	w.node("old", "n1").Labels["disk"] = "ssd"
	w.running("n1", "db-0", "1").Spec.NodeSelector = map[string]string{"disk": "ssd"}
	w.group("new").Size++
	fresh := w.register("new", "m1", w.now)
	w.running("m1", "web-0", "3")
	w.plan().keeps("n1", events.CodeNoRoomElsewhere)
	fresh.Labels["disk"] = "ssd"
	w.plan().unneeded("n1")
}

func TestPodsOfAllUnneededNodesFitOnTheRest(t *testing.T) {
	r := rand.New(rand.NewPCG(4, 4))
	for range 40 {
		w := newWorld(t)
		w.pool("general")
		used := map[string]int{}
		for i := range 30 {
			name := fmt.Sprint("n", i)
			w.node("general", name)
			for k := range r.IntN(5) {
				milli := 100 + r.IntN(800)
				used[name] += milli
				w.running(name, fmt.Sprintf("web-%d-%d", i, k), fmt.Sprint(milli, "m"))
			}
		}
		out, total := w.plan(), 0
		for _, milli := range used {
			total += milli
		}
		left := 30 - len(out.Plan.Unneeded)
		if len(out.Plan.Kept) != left || total > left*4000 || left > max(total/4000+2, countAbove(used, 2000)) {
			t.Errorf("%d nodes stay for %dm, of which %d are above the threshold", left, total, countAbove(used, 2000))
		}
		for _, u := range out.Plan.Unneeded {
			if used[u.Node] > 2000 {
				t.Errorf("node %s is unneeded at %dm", u.Node, used[u.Node])
			}
		}
		if again := w.after(time.Minute).plan(); !slices.Equal(again.Plan.Unneeded, out.Plan.Unneeded) {
			t.Errorf("the set moved from %v to %v", out.Plan.Unneeded, again.Plan.Unneeded)
		}
	}
}

func countAbove(used map[string]int, limit int) (n int) {
	for _, milli := range used {
		if milli > limit {
			n++
		}
	}
	return n
}

func TestLongUnreadyNodeGoesUnlessItRecovers(t *testing.T) {
	w := newWorld(t)
	w.pool("general").Spec.ScaleDown.Budgets = []api.Budget{{Nodes: intstr.FromInt32(1)}}
	w.loaded("general", "base", "0.5").Annotations[autoscalerKey+"scale-down-disabled"] = "true"
	dead := w.loaded("general", "dead", "3")
	unready(dead, w.now)
	w.node("general", "idle")
	w.plan().unneeded("dead", "idle")
	w.after(10*time.Minute).plan().drains().keeps("idle", events.CodeBudgetExhausted).wakesAt(start.Add(20 * time.Minute))
	w.after(10 * time.Minute).plan().drains("dead Unready")
	dead.Status.Conditions[0].Status = corev1.ConditionTrue
	w.plan().calledOff("dead RequestWithdrawn")
}

func TestUnreadyPodDoesNotNeedItsBudgetsLeave(t *testing.T) {
	w, _, _, pod := leaving(t)
	budget := w.budget("web", 0)
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionFalse}}
	budget.Status.CurrentHealthy, budget.Status.DesiredHealthy = 1, 2
	w.plan().keeps("n1", events.CodePodDisruptionBudget)
	budget.Status.CurrentHealthy = 2
	w.plan().drains("n1 RemoveRequested")
}

func TestBreakerHaltsRemovalsWhenMuchIsUnready(t *testing.T) {
	for _, tc := range []struct {
		total, down int
		halted      bool
	}{{4, 3, false}, {9, 4, false}, {8, 4, true}, {20, 9, false}, {20, 10, true}} {
		w := newWorld(t)
		w.pool("general")
		for i := range tc.total {
			if n := w.node("general", fmt.Sprint("n", i)); i < tc.down {
				unready(n, w.now.Add(-time.Hour))
			}
		}
		if out := w.plan(); tc.halted {
			out.drains().unneeded().keeps("n0", events.CodeClusterUnhealthy)
		} else if len(out.Plan.Drains) != tc.down {
			t.Errorf("%+v: %d drains", tc, len(out.Plan.Drains))
		}
	}
}

func TestDrainsShareABudgetWithoutLosingTheirDelay(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	w.node("general", "base")
	w.running("base", "db-0", "2.5")
	w.loaded("general", "n1", "0.5")
	w.loaded("general", "n2", "0.5")
	budget := w.budget("web", 1)
	w.plan().unneeded("n1", "n2")
	w.after(10*time.Minute).plan().drains("n1 Underutilized").keeps("n2", events.CodePodDisruptionBudget).marks("n2 unneeded")
	budget.Status.DisruptionsAllowed = 0
	w.plan().drains()
	budget.Status.DisruptionsAllowed = 2
	w.plan().drains("n2 Underutilized")
}

func TestDelayOutlastsABudgetThatTheLastShrinkLeftClosed(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	w.node("general", "base")
	w.running("base", "db-0", "2.5")
	w.loaded("general", "n1", "0.5")
	budget := w.budget("web", 1)
	w.plan().unneeded("n1")

	w.after(8 * time.Minute)
	w.group("general").ShrankAt = api.At(w.now)
	budget.Status.DisruptionsAllowed = 0
	w.plan().unneeded("n1")
	w.after(2*time.Minute).plan().drains().keeps("n1", events.CodePodDisruptionBudget)
	timed := w.ledger
	budget.Status.DisruptionsAllowed = 1
	w.plan().drains("n1 Underutilized")

	// A budget that stays closed is its owner's doing, and the delay starts again.
	w.ledger, budget.Status.DisruptionsAllowed = timed, 0
	w.after(3*time.Minute).plan().keeps("n1", events.CodePodDisruptionBudget)
	budget.Status.DisruptionsAllowed = 1
	w.plan().drains().unneeded("n1")
}

func TestSlowPodsAreWaitedForOneAfterTheOther(t *testing.T) {
	w, _, _, first := leaving(t)
	second := w.running("n1", "web-1", "0.5")
	budget := w.budget("web", 1)
	w.plan().drains("n1 RemoveRequested")
	w.taint()
	w.plan()
	w.after(timing.TaintDelay).plan().draining("n1 RemoveRequested Evicting")
	budget.Status.DisruptionsAllowed = 0
	for _, pod := range []*corev1.Pod{first, second} {
		pod.DeletionTimestamp, pod.DeletionGracePeriodSeconds = &metav1.Time{Time: w.now.Add(10 * time.Minute)}, new(int64(600))
		w.after(10 * time.Minute).plan().calledOff().resizes()
		w.remove(pod)
		w.plan().calledOff()
	}
	w.after(timing.TaintDelay).plan().resizes("general 2>1 n1")
}

func TestDrainedNodeIsTakenBackIfItsPodFindsNoRoom(t *testing.T) {
	w := newWorld(t)
	w.pool("general").Spec.ScaleDown.After = "0s"
	w.loaded("general", "base", "2.5")
	w.node("general", "n1")
	pod := w.running("n1", "api-0", "1.5")
	w.plan().drains("n1 Underutilized")
	w.taint()
	w.plan()
	w.after(timing.TaintDelay).plan().draining("n1 Underutilized Evicting")
	w.remove(pod)
	w.untried("api-1", "1.5")
	w.plan().resizes()
	w.after(30 * time.Second).plan().resizes().draining("n1 Underutilized Drained")
	w.running("base", "intruder-0", "1")
	w.plan().resizes().calledOff("n1 NeededForPod")
}

func TestDelayDeletionAnnotationIsWaitedForOnlySoLong(t *testing.T) {
	w := newWorld(t)
	w.pool("general").Spec.ScaleDown.After = "0s"
	w.node("general", "n1").Annotations["delay-deletion."+autoscalerKey+"balancer"] = "true"
	w.plan()
	w.taint()
	w.plan()
	w.after(timing.TaintDelay).plan().resizes().wakesAt(w.now.Add(2 * time.Minute))
	w.after(2 * time.Minute).plan().resizes("general 1>0 n1")
}

func TestNoShrinkNamesANodeThatTheCloudIsAboutToReplace(t *testing.T) {
	for unreadyFor, wait := range map[time.Duration]time.Duration{
		7 * time.Minute: 0, 8 * time.Minute: 4 * time.Minute, 11 * time.Minute: time.Minute, 12 * time.Minute: 0,
	} {
		w := newWorld(t)
		w.pool("general").Spec.ScaleDown.After = "0s"
		n := w.node("general", "n1")
		w.plan()
		w.taint()
		w.plan()
		w.after(timing.TaintDelay)
		w.ledger.Groups[0].Reading.HealSeconds = 600
		unready(n, w.now.Add(-unreadyFor))
		if wait > 0 {
			w.plan().resizes().wakesAt(w.now.Add(wait))
		}
		w.after(wait).plan().resizes("general 1>0 n1")
	}
}

func TestSoftTaintsLastOnlyWhilePodsMove(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	w.loaded("general", "base", "2.5")
	w.loaded("general", "n1", "0.5").Spec.Taints = []corev1.Taint{{Key: api.UnneededTaint, Effect: corev1.TaintEffectPreferNoSchedule}}
	w.plan().unneeded("n1").marks("n1")
}

func TestUseIsRoundedAsElsewhereAndNeverSeemsToBeAtTheThreshold(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	w.loaded("general", "high", "3.13")
	w.loaded("general", "near", "2.01")
	w.plan().mentions("is 78% used").mentions("is just over 50% used")
}
