package plan_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/plan/disruption"
)

func (w *world) deadlock(n *corev1.Node, ago time.Duration) {
	n.Status.Conditions = append(n.Status.Conditions, corev1.NodeCondition{
		Type: "KernelDeadlock", Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(w.now.Add(-ago)),
	})
}

var repairDeadlock = []api.Repair{{Condition: "KernelDeadlock"}}

// replacementCauses make a day-old node due, each in its way.
var replacementCauses = map[events.Code]func(*world, *api.Pool, *corev1.Node){
	events.CodeReplaceRequested: func(_ *world, _ *api.Pool, n *corev1.Node) { n.Annotations[api.ReplaceAnnotation] = "True" },
	events.CodeExpired:          func(_ *world, p *api.Pool, _ *corev1.Node) { p.Spec.ExpireAfter = "1d" },
	events.CodeRepair: func(w *world, p *api.Pool, n *corev1.Node) {
		p.Spec.Repair = repairDeadlock
		w.deadlock(n, time.Hour)
	},
	events.CodeDrifted: func(w *world, p *api.Pool, _ *corev1.Node) {
		p.Spec.ReplaceDrifted = true
		w.group(p.Name).Reading.Template.Labels["tier"] = "new"
	},
}

// forEachCause runs a test on a pool whose only node, n1, runs a pod of 3 CPU and is due.
func forEachCause(t *testing.T, test func(t *testing.T, w *world, pool *api.Pool, cause events.Code)) {
	t.Helper()
	for cause, makeDue := range replacementCauses {
		t.Run(string(cause), func(t *testing.T) {
			w := newWorld(t)
			pool := w.pool("general")
			w.running("n1", "web-0", "3")
			makeDue(w, pool, w.node("general", "n1"))
			test(t, w, pool, cause)
		})
	}
}

func (w *world) pod(name string) *corev1.Pod {
	for _, obj := range w.objects {
		if pod, ok := obj.(*corev1.Pod); ok && pod.Name == name {
			return pod
		}
	}
	return nil
}

func TestTheNewNodeIsUsableBeforeTheOldOneIsDrained(t *testing.T) {
	forEachCause(t, func(t *testing.T, w *world, _ *api.Pool, cause events.Code) {
		w.offline().resizes("general 1>2").drains()
		out := w.plan().resizes("general 1>2").drains().stuck().keeps("n1", events.CodeAwaitingReplacement)
		if len(out.Plan.Warnings) > 0 || out.Plan.Pools[0].ToReplace != 1 {
			t.Errorf("warnings %+v, pool %+v", out.Plan.Warnings, out.Plan.Pools[0])
		}
		w.confirm()
		w.after(time.Minute).plan().resizes().drains()
		n := w.deliver("general", "n2")
		keepsStartupTaint(n)
		w.plan().resizes().drains()
		n.Spec.Taints = nil
		w.plan().resizes().drains("n1 " + string(cause))
		w.taint()
		w.after(time.Minute).plan().resizes().calledOff().keeps("n2", events.CodeNeededForPod)
	})
}

func TestNoNodeIsAddedWhereThePodsFitOnThoseThatStay(t *testing.T) {
	forEachCause(t, func(_ *testing.T, w *world, _ *api.Pool, cause events.Code) {
		w.group("general").Size++
		w.register("general", "n2", w.now.Add(-2*time.Hour))
		w.plan().resizes().drains("n1 " + string(cause))
	})
}

func TestTheMinimumGetsItsNewNodeFirst(t *testing.T) {
	forEachCause(t, func(_ *testing.T, w *world, pool *api.Pool, cause events.Code) {
		pool.Spec.MinNodes = 1
		w.remove(w.pod("web-0"))
		w.plan().resizes("general 1>2").drains()
		w.confirm()
		w.plan().resizes().drains()
		w.deliver("general", "n2")
		w.plan().resizes().drains("n1 " + string(cause))
	})
}

func TestNothingIsEvictedIfTheNewNodeNeverComes(t *testing.T) {
	forEachCause(t, func(_ *testing.T, w *world, _ *api.Pool, _ events.Code) {
		w.plan()
		keepsStartupTaint(w.deliver("general", "n2"))
		w.plan().resizes().drains()
		w.after(timing.ProvisionTimeout).plan().resizes().drains().keeps("n1", events.CodeNeverUsable).
			mentions("node n1 is to be removed, and cannot be")
	})
}

func TestAPoolAtItsMaximumOffersASurge(t *testing.T) {
	forEachCause(t, func(_ *testing.T, w *world, pool *api.Pool, cause events.Code) {
		pool.Spec.MaxNodes = new(int32(1))
		w.plan().resizes().drains().keeps("n1", events.CodeAtMaxNodes).mentions("set spec.maxSurge")

		pool.Spec.MaxSurge = 1
		waiting := w.pending("more-0", "3")
		w.plan().resizes().mentions("waiting pods would take a node above it")
		w.remove(waiting)
		w.plan().resizes("general 1>2")
		w.confirm()
		w.plan().resizes().drains()
		w.deliver("general", "n2")
		w.plan().resizes().drains("n1 " + string(cause))
		w.taint()
		w.plan().resizes().drains().calledOff()
	})
}

func TestASurgePassesNeitherTheProviderNorAPoolGroup(t *testing.T) {
	forEachCause(t, func(_ *testing.T, w *world, pool *api.Pool, _ events.Code) {
		pool.Spec.MaxNodes, pool.Spec.MaxSurge = new(int32(1)), 1
		w.group("general").Reading.Max = 1
		w.plan().resizes().mentions("raise it there")
		w.group("general").Reading.Max = 10
		add(w, &api.PoolGroup{
			ObjectMeta: w.meta("", "all"), Spec: api.PoolGroupSpec{Selector: &metav1.LabelSelector{}, MaxNodes: new(int32(1))},
		})
		w.plan().resizes().keeps("n1", events.CodeGroupLimit)
	})
}

func TestEveryCauseKeepsToProtectionsAndAddsNoNodeInVain(t *testing.T) {
	forEachCause(t, func(_ *testing.T, w *world, pool *api.Pool, _ events.Code) {
		pod := w.pod("web-0")
		pod.Annotations[autoscalerKey+"safe-to-evict"] = "false"
		w.plan().resizes().keeps("n1", events.CodeNotSafeToEvict).mentions("node n1 is to be removed, and cannot be")
		clear(pod.Annotations)

		pdb := w.budget("web", 0)
		w.plan().resizes().keeps("n1", events.CodePodDisruptionBudget)
		w.remove(pdb)

		pod.Spec.NodeSelector = map[string]string{corev1.LabelHostname: "n1"}
		w.plan().resizes().keeps("n1", events.CodeNodeSelector)
		pod.Spec.NodeSelector = nil

		pool.Spec.Mode = api.ModeGrowOnly
		w.plan().resizes().keeps("n1", events.CodeGrowOnly)
	})
}

func TestADryRunShowsItsReplacementAndGrowsNoOtherPool(t *testing.T) {
	forEachCause(t, func(t *testing.T, w *world, pool *api.Pool, _ events.Code) {
		pool.Spec.Mode = api.ModeObserve
		w.pool("active").Spec.Priority = 1
		out := w.plan().resizes("general 1>2")
		if !out.Plan.Resizes[0].DryRun || len(out.Taints) > 0 || w.group("general").Target != 1 {
			t.Errorf("a dry run takes effect: %+v", out)
		}
	})
}

func TestEveryCauseKeepsToBudgetsByReasonAndDate(t *testing.T) {
	forEachCause(t, func(_ *testing.T, w *world, pool *api.Pool, cause events.Code) {
		freeze := api.Budget{Nodes: intstr.FromInt32(0), From: "2026-01-05T00:00:00Z", Until: "2026-01-05T11:00:00+01:00"}
		pool.Spec.ScaleDown.Budgets = []api.Budget{freeze}
		w.plan().resizes().keeps("n1", events.CodeBudgetExhausted).wakesAt(start.Add(time.Hour))
		pool.Spec.ScaleDown.Budgets[0].Reasons = []api.BudgetReason{api.BudgetReason(cause)}
		w.plan().resizes()
		pool.Spec.ScaleDown.Budgets[0].Reasons = []api.BudgetReason{"Empty"}
		w.plan().resizes("general 1>2")
		pool.Spec.ScaleDown.Budgets[0] = freeze
		w.after(time.Hour).plan().resizes("general 1>2")
	})
}

func TestABudgetForOneCauseLeavesTheOthersAlone(t *testing.T) {
	w := newWorld(t)
	pool := w.pool("general")
	pool.Spec.ExpireAfter, pool.Spec.ScaleDown.After = "1d", "0s"
	pool.Spec.ScaleDown.Budgets = []api.Budget{
		{Nodes: intstr.FromInt32(1), Reasons: []api.BudgetReason{"Expired"}},
		{Nodes: intstr.FromInt32(2), Reasons: []api.BudgetReason{"Empty"}},
	}
	for i := range 4 {
		w.node("general", fmt.Sprint("n", i))
	}
	// A node whose turn to expire has not come may still go for being empty.
	w.plan().drains("n0 Expired", "n1 Empty", "n2 Empty")
}

func TestABudgetThatCannotBeReadStopsRemovals(t *testing.T) {
	for field, budget := range map[string]api.Budget{
		"reasons": {Reasons: []api.BudgetReason{"expired"}},
		"from":    {From: "2026-11-27"},
		"until":   {From: "2026-12-01T00:00:00Z", Until: "2026-11-27T00:00:00Z"},
	} {
		w := newWorld(t)
		pool := w.pool("general")
		budget.Nodes = intstr.FromInt32(1)
		pool.Spec.ScaleDown = api.ScaleDown{After: "0s", Budgets: []api.Budget{budget}}
		w.node("general", "n1")
		w.plan().drains().mentions("spec.scaleDown.budgets[0]." + field)
	}
}

func TestABudgetMayNameEveryCause(t *testing.T) {
	if got, want := slices.Sorted(slices.Values(api.BudgetReasons)), slices.Sorted(slices.Values(disruption.Codes())); !slices.Equal(got, want) {
		t.Errorf("budgets take %v, and the causes are %v", got, want)
	}
}

func TestARollAddsOnlyWhatItsBudgetLetsGoAndMovesPodsOnce(t *testing.T) {
	w := newWorld(t)
	pool := w.pool("general")
	pool.Spec.ExpireAfter, pool.Spec.ScaleDown.Budgets = "1d", nil
	for i := range 20 {
		w.node("general", fmt.Sprintf("n%02d", i))
		w.running(fmt.Sprintf("n%02d", i), fmt.Sprintf("app%d-0", i), "2100m")
		w.running(fmt.Sprintf("n%02d", i), fmt.Sprintf("small%d-0", i), "100m")
	}
	out := w.plan().resizes("general 20>22").drains().keeps("n02", events.CodeBudgetExhausted)
	if len(out.Taints) != 20 || len(out.Plan.Warnings) > 0 {
		t.Errorf("%d nodes are avoided, with the warnings %+v", len(out.Taints), out.Plan.Warnings)
	}
}

func TestNoNodeIsAddedForARollWhileAScaleUpCouldUndoItsLastShrink(t *testing.T) {
	forEachCause(t, func(_ *testing.T, w *world, _ *api.Pool, _ events.Code) {
		gone := w.register("general", "gone", w.now.Add(-time.Hour))
		g := w.group("general")
		g.Removals = []api.NodeRemoval{{Node: gone.Name, UID: gone.UID, Phase: api.PhaseRemoved, Since: api.At(w.now)}}
		g.Reading.Shrinking = true
		w.plan().resizes().keeps("n1", events.CodeAwaitingReplacement)
		w.group("general").Reading.Shrinking = false
		w.plan().resizes("general 1>2")
	})
}

func TestANodeThatCannotBeReplacedDoesNotHoldUpTheNext(t *testing.T) {
	w := newWorld(t)
	pool := w.pool("general")
	pool.Spec.ExpireAfter, pool.Spec.ScaleDown.Budgets = "1d", nil
	w.node("general", "n1")
	w.running("n1", "pinned-0", "3").Spec.NodeSelector = map[string]string{corev1.LabelHostname: "n1"}
	w.node("general", "n2")
	w.running("n2", "web-0", "3")
	w.plan().resizes("general 2>3").keeps("n2", events.CodeAwaitingReplacement)
}

func TestAtItsMaximumAPoolRollsThroughItsOwnFreeCapacity(t *testing.T) {
	w := newWorld(t)
	pool := w.pool("general")
	pool.Spec.ExpireAfter, pool.Spec.MaxNodes, pool.Spec.ScaleDown.Utilization = "1d", new(int32(2)), "0"
	for _, name := range []string{"n1", "n2"} {
		w.node("general", name)
		w.running(name, name+"-0", "1")
	}
	w.plan().resizes().drains("n1 Expired")
}

func TestNodesBornTogetherExpireApartAndNeverLate(t *testing.T) {
	w := newWorld(t)
	pool := w.pool("general")
	pool.Spec.ExpireAfter, pool.Spec.ScaleDown.After = "30d", "1000d"
	for i := range 20 {
		w.node("general", fmt.Sprint("n", i))
	}
	w.after(28 * 24 * time.Hour)
	counts := map[int]bool{}
	for hour := range 25 {
		due := w.offline().Plan.Pools[0].ToReplace
		counts[due] = true
		if hour == 0 && due != 0 || hour == 24 && due != 20 {
			t.Errorf("after 29 days and %d hours, %d nodes are due", hour, due)
		}
		w.after(time.Hour)
	}
	if len(counts) < 10 {
		t.Errorf("the nodes expire in only %d steps", len(counts))
	}
}

func TestAConditionMustLastAndItsEndCallsTheDrainOff(t *testing.T) {
	w := newWorld(t)
	pool := w.pool("general")
	pool.Spec.Repair, pool.Spec.ScaleDown.After = repairDeadlock, "1000h"
	n := w.node("general", "n1")
	w.deadlock(n, time.Minute)
	w.plan().drains().wakesAt(w.now.Add(9 * time.Minute))
	w.after(9 * time.Minute).plan().drains("n1 Repair")
	n.Status.Conditions[1].Status = corev1.ConditionFalse
	w.plan().calledOff("n1 RequestWithdrawn")
}

func TestRepairStopsWhenNewNodesAreSickToo(t *testing.T) {
	w := newWorld(t)
	pool := w.pool("general")
	pool.Spec.Repair, pool.Spec.ScaleDown.Utilization = repairDeadlock, "0"
	pool.Spec.ScaleDown.Budgets = []api.Budget{{Nodes: intstr.FromInt32(1)}}
	for _, name := range []string{"n1", "n2", "n3"} {
		w.deadlock(w.node("general", name), time.Hour)
		w.running(name, name+"-0", "1")
	}
	added := 0
	for end := w.now.Add(24 * time.Hour); w.now.Before(end); w.after(10 * time.Minute) {
		if len(w.plan().drains().Plan.Resizes) == 0 {
			continue
		}
		added++
		n := w.deliver("general", fmt.Sprint("new", added))
		w.deadlock(n, 0)
		w.plan().resizes().drains().keeps("n1", events.CodeSuccessorsUnsound)
		w.lose(n)
	}
	if added != 4 {
		t.Errorf("%d nodes were tried in a day, want 4", added)
	}
}

func TestNoSoundNodeIsGivenUpForASickOne(t *testing.T) {
	for _, cheaperSet := range []bool{false, true} {
		w := newWorld(t)
		pool := w.pool("general")
		pool.Spec.Repair, pool.Spec.PricePerHour = repairDeadlock, "1"
		if cheaperSet {
			pool.Spec.ScaleDown.Replace, pool.Spec.ScaleDown.Utilization = true, "0"
		}
		w.loaded("general", "sound", "1")
		other := w.node("general", "other")
		w.running("other", "bare", "1").OwnerReferences = nil
		if p := w.offline().Plan; len(p.Unneeded)+len(p.Replacements) != 1 {
			t.Fatalf("the sound node stays in any case: %+v", p)
		}
		w.deadlock(other, time.Hour)
		w.plan().unneeded().replacements().drains()
	}
}

func TestOneYoungNodeThatFallsSickIsRepaired(t *testing.T) {
	w := newWorld(t)
	w.pool("general").Spec.Repair = repairDeadlock
	w.group("general").Size++
	w.deadlock(w.register("general", "n1", w.now.Add(-30*time.Minute)), 20*time.Minute)
	w.running("n1", "web-0", "3")
	w.plan().resizes("general 1>2").unmet()
	w.deliver("general", "n2")
	w.plan().drains("n1 Repair")
}

func TestDriftStopsWhenNewNodesHaveDriftedToo(t *testing.T) {
	w := newWorld(t)
	w.pool("general").Spec.ReplaceDrifted = true
	w.node("general", "n1")
	w.running("n1", "web-0", "3")
	w.group("general").Reading.Template.Labels["tier"] = "new"
	w.plan().resizes("general 1>2")
	delete(w.deliver("general", "n2").Labels, "tier")
	w.plan().resizes("general 2>3")
	delete(w.deliver("general", "n3").Labels, "tier")
	w.plan().resizes().drains().keeps("n1", events.CodeSuccessorsUnsound)
}

func TestDriftIsWhatTheProviderKnowsAndOnlyWhereAskedFor(t *testing.T) {
	w := newWorld(t)
	pool := w.pool("general")
	pool.Spec.ScaleDown.After = "1000h"
	for _, name := range []string{"guess", "flavor", "version"} {
		w.node("general", name).Labels[corev1.LabelInstanceTypeStable] = map[bool]string{true: "b2-7", false: "b3-8"}[name == "flavor"]
	}
	facts := &w.group("general").Reading.Facts
	facts.Template.Labels = map[string]string{corev1.LabelTopologyZone: "nova", corev1.LabelInstanceTypeStable: "b3-8"}
	facts.Drifted = []api.Drifted{{How: "its version is 1.35", Nodes: []string{"version"}}}
	w.plan().drains()
	pool.Spec.ReplaceDrifted = true
	w.plan().drains("flavor Drifted", "version Drifted").mentions("its version is 1.35")
}

func TestAMistakeInALifecycleSettingReplacesNothing(t *testing.T) {
	for field, edit := range map[string]func(*api.PoolSpec){
		"spec.expireAfter":         func(s *api.PoolSpec) { s.ExpireAfter = "1 day" },
		"spec.repair[0].status":    func(s *api.PoolSpec) { s.Repair = []api.Repair{{Condition: "Ready"}} },
		"spec.repair[0].condition": func(s *api.PoolSpec) { s.Repair = []api.Repair{{Condition: "NotReady"}} },
		"spec.repair[0].after":     func(s *api.PoolSpec) { s.Repair = []api.Repair{{Condition: "KernelDeadlock", After: "-1m"}} },
	} {
		w := newWorld(t)
		edit(&w.pool("general").Spec)
		w.deadlock(w.node("general", "n1"), time.Hour)
		w.running("n1", "web-0", "3")
		w.pending("web-1", "3")
		w.plan().resizes("general 1>2").drains().keeps("n1", events.CodeInUse).mentions(field)
	}
}

// blockedRemoval is a node that is asked to go, in a pool with a deadline of an hour, beside one that could take its pod.
func blockedRemoval(t *testing.T) (*world, *api.Pool, *corev1.Pod) {
	t.Helper()
	w := newWorld(t)
	pool := w.pool("general")
	pool.Spec.ScaleDown.ForceAfter = "1h"
	w.node("general", "n1").Annotations[api.RemoveAnnotation] = "true"
	protect(w.node("general", "n2"))
	return w, pool, w.running("n1", "web-0", "1")
}

func TestADeadlineOverridesWhatProtectsPodsAfterItsNotice(t *testing.T) {
	for name, block := range map[string]func(*world, *corev1.Pod){
		"an annotation": func(_ *world, p *corev1.Pod) { p.Annotations[autoscalerKey+"safe-to-evict"] = "false" },
		"no controller": func(_ *world, p *corev1.Pod) { p.OwnerReferences = nil },
		"a window":      func(_ *world, p *corev1.Pod) { p.Annotations[api.EvictionWindowAnnotation] = atNoon },
		"a closed PDB":  func(w *world, _ *corev1.Pod) { w.budget("web", 0) },
		"too few pods":  func(w *world, _ *corev1.Pod) { w.deployment("web", 2, "1").Spec.Paused = true },
	} {
		t.Run(name, func(t *testing.T) {
			w, _, pod := blockedRemoval(t)
			block(w, pod)
			out := w.plan().drains().mentions("protections are overridden at 2026-01-05T10:00:00Z")
			if len(out.Deadlines) != 1 {
				t.Errorf("no notice is given: %+v", out.Deadlines)
			}
			w.after(time.Hour - time.Second).plan().drains().wakesAt(start.Add(time.Hour))
			w.after(time.Second).plan().drains("n1 RemoveRequested")
			w.taint()
			w.plan()
			out = w.after(timing.TaintDelay).plan().calledOff()
			if r := w.group("general").Removal("n1"); !r.Forced || r.Phase != api.PhaseEvicting || out.Held[pod.UID] {
				t.Errorf("the pod is held, or the removal is %+v", r)
			}
		})
	}
}

func TestADeadlineStartsAfreshAndSparesWhatIsNoProtectionOfAPod(t *testing.T) {
	w, pool, pod := blockedRemoval(t)
	pod.OwnerReferences = nil
	w.plan()
	pool.Spec.ScaleDown.ForceAfter = "30m"
	w.after(45 * time.Minute).plan().drains().mentions("overridden at 2026-01-05T10:15:00Z")

	pool.Spec.ScaleDown.Budgets = []api.Budget{{Nodes: intstr.FromInt32(0)}}
	w.after(time.Hour).plan().drains().keeps("n1", events.CodeBudgetExhausted)
	pool.Spec.ScaleDown.Budgets = nil
	pod.Spec = podSpec("5")
	pod.Spec.NodeName = "n1"
	w.plan().drains().keeps("n1", events.CodeNoRoomElsewhere)
}

func TestADeadlineIsOnlyForWhatAnOperatorHasAskedFor(t *testing.T) {
	w := newWorld(t)
	pool := w.pool("general")
	pool.Spec.ExpireAfter, pool.Spec.ScaleDown.ForceAfter = "1h", "1h"
	w.node("general", "n1")
	w.running("n1", "bare", "1").OwnerReferences = nil
	w.plan()
	w.after(48*time.Hour).plan().resizes().drains().keeps("n1", events.CodeNotReplicated)
}

func TestADrainIsCalledOffForAPodWhileAnotherNodeIsDue(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	w.node("general", "idle")
	due := w.loaded("general", "old", "3")
	w.plan()
	w.after(time.Hour).plan().drains("idle Empty")
	w.taint()
	due.Annotations[api.ReplaceAnnotation] = "true"
	w.pending("api-0", "3")
	w.plan().calledOff("idle NeededForPod").resizes("general 2>3")
}
