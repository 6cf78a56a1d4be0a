package plan_test

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
)

// replacements takes entries like "Buying [big] [{small 1}] 0.7".
func (o outcome) replacements(want ...string) outcome {
	o.t.Helper()
	var got []string
	for _, r := range o.Plan.Replacements {
		got = append(got, withCodes(fmt.Sprint(r.Phase, " ", r.Remove, " ", r.Add, " ", r.SavingPerHour), r.Reasons))
	}
	return o.equal("replacements", got, want)
}

// oversized has one pod of 1 CPU alone on a node of 16, and an empty pool of 2.
type oversized struct {
	*world
	large, small *api.Pool
	pod          *corev1.Pod
}

func newOversized(t *testing.T) oversized {
	w := newWorld(t)
	o := oversized{world: w, large: w.sizedPool("large", "16/64Gi"), small: w.sizedPool("small", "2/8Gi")}
	o.large.Spec.PricePerHour, o.small.Spec.PricePerHour, o.large.Spec.ScaleDown.Replace = "0.8", "0.1", true
	o.large.Spec.ScaleDown.Utilization = "0" // so that nothing but a swap drains it
	o.pod = w.running(w.node("large", "big").Name, "web-1", "1")
	return o
}

const theSwap = " [big] [{small 1}] 0.7"

func (o oversized) buy() {
	o.t.Helper()
	o.plan().replacements("Proposed" + theSwap).resizes().wakesAt(o.now.Add(10 * time.Minute))
	o.after(10*time.Minute).plan().replacements("Buying"+theSwap).resizes("small 0>1").drains().keeps("big", events.CodeAwaitingReplacement)
	o.plan().resizes("small 0>1") // until it is sent
	o.confirm()
	o.plan().resizes().drains()
}

func TestACheaperNodeIsReadyBeforeTheDearOneIsDrained(t *testing.T) {
	w := newOversized(t)
	w.buy()
	n := w.register("small", "tiny", w.now)
	n.Status.Conditions[0].Status = corev1.ConditionFalse
	w.after(time.Minute).plan().resizes().drains()
	n.Status.Conditions[0].Status = corev1.ConditionTrue
	w.plan().replacements("Draining"+theSwap).drains("big Replaced").keeps("tiny", events.CodeNeededForPod)
	w.taint()
	w.plan().draining("big Replaced Tainting")
	w.pod.Spec.NodeName = "tiny"
	w.after(timing.TaintDelay).plan().resizes("large 1>0 big")
}

func TestIfTheCheaperNodeNeverComesNothingIsEvicted(t *testing.T) {
	w := newOversized(t)
	w.buy()
	w.after(timing.ProvisionTimeout).plan().replacements("CalledOff" + theSwap + " AwaitingReplacement").drains().resizes()
	w.group("small").Size = 0
	w.plan().replacements().wakesAt(w.now.Add(timing.Backoff))

	// The second failure is of the pool, and the pause doubles.
	w.after(timing.Backoff)
	w.buy()
	w.group("small").GrowBackoff = &api.Backoff{Until: api.At(w.now.Add(time.Hour)), Reason: api.Reason{Code: events.CodeOutOfStock}}
	w.plan().replacements("CalledOff" + theSwap + " OutOfStock").drains()
	w.plan().wakesAt(w.now.Add(2 * timing.Backoff))
}

func TestANodeThatRecoversDoesNotPassForAnUnsentPurchase(t *testing.T) {
	w := newOversized(t)
	sick := w.node("small", "sick")
	sick.Status.Conditions[0].Status, w.small.Spec.ScaleDown.UnreadyAfter = corev1.ConditionFalse, "1000h"
	w.plan()
	w.after(10 * time.Minute).plan().resizes("small 1>2")
	sick.Status.Conditions[0].Status = corev1.ConditionTrue
	w.plan().replacements("Buying" + theSwap).drains()
}

// swapBlockers each forbid the swap of an oversized node.
var swapBlockers = map[string]func(oversized){
	"it is off":           func(w oversized) { w.large.Spec.ScaleDown.Replace = false },
	"the pod is pinned":   func(w oversized) { w.pod.Annotations["karpenter.sh/do-not-disrupt"] = "true" },
	"the minimum":         func(w oversized) { w.large.Spec.MinNodes = 1 },
	"mode GrowOnly":       func(w oversized) { w.large.Spec.Mode = api.ModeGrowOnly },
	"a disruption budget": func(w oversized) { w.budget("web", 0) },
	"a closed budget":     func(w oversized) { w.large.Spec.ScaleDown.Budgets[0].Nodes = intstr.FromInt32(0) },
	"the pod's selector":  func(w oversized) { w.pod.Spec.NodeSelector = map[string]string{"nodepool": "large"} },
	"the pool's headroom": func(w oversized) { w.large.Spec.Headroom = resources("8") },
	"the pod has grown":   func(w oversized) { w.pod.Spec = podSpec("3"); w.pod.Spec.NodeName = "big" },
}

func TestWhatForbidsASwapHoldsAtEveryStage(t *testing.T) {
	for name, block := range swapBlockers {
		t.Run(name, func(t *testing.T) {
			w := newOversized(t)
			block(w)
			w.plan().replacements().resizes()

			w = newOversized(t)
			w.plan()
			block(w)
			w.after(10 * time.Minute).plan().replacements().resizes()

			w = newOversized(t)
			w.buy()
			w.register("small", "tiny", w.now)
			block(w)
			w.plan().drains().resizes()
			w.after(timing.ProvisionTimeout).plan()
			if w.ledger.Replacement != nil || len(w.group("large").Removals) > 0 {
				t.Errorf("the Ledger still has %+v", w.ledger)
			}
		})
	}
}

func TestASwapMustSaveEnoughAndKeepToLimits(t *testing.T) {
	for name, block := range map[string]func(oversized){
		"under a tenth": func(w oversized) { w.small.Spec.PricePerHour = "0.73" },
		"minSaving":     func(w oversized) { w.large.Spec.ScaleDown.MinSaving = "0.9" },
		"the maximum":   func(w oversized) { w.small.Spec.MaxNodes = new(int32(0)) },
		"a PoolGroup": func(w oversized) {
			add(w.world, &api.PoolGroup{ObjectMeta: w.meta("", "all"), Spec: api.PoolGroupSpec{Selector: &metav1.LabelSelector{}, Limits: resources("17")}})
		},
		"it is paid for": func(w oversized) { w.large.Spec.BillingIncrement = "720h" },
	} {
		t.Run(name, func(t *testing.T) {
			w := newOversized(t)
			block(w)
			w.plan().replacements().resizes()
		})
	}
}

func TestSeveralNodesAreSwappedForOneOfAnyPriorityWithinTheirBudget(t *testing.T) {
	w := newWorld(t)
	lean, roomy := w.sizedPool("lean", "8/16Gi"), w.sizedPool("roomy", "8/64Gi")
	lean.Spec.PricePerHour, roomy.Spec.PricePerHour, lean.Spec.Priority = "0.25", "0.5", 10
	lean.Spec.ScaleDown = api.ScaleDown{Replace: true, After: "0s", Budgets: []api.Budget{{Nodes: intstr.FromInt32(2)}}}
	for i := range 4 {
		w.running(w.node("lean", fmt.Sprint("n", i)).Name, fmt.Sprint("cache-", i), "1/12Gi")
	}
	w.plan().replacements("Buying [n0 n1 n2 n3] [{roomy 1}] 0.5").resizes("roomy 0>1")
	w.confirm()
	w.register("roomy", "r", w.now)
	w.plan().drains("n0 Replaced", "n1 Replaced").keeps("n3", events.CodeBudgetExhausted)
	w.plan().drains().keeps("n3", events.CodeAwaitingReplacement)
}

func TestPodsThatMustStayApartAreNotSwappedTogether(t *testing.T) {
	w := newOversized(t)
	w.large.Spec.ScaleDown.After = "0s"
	for _, pod := range []*corev1.Pod{w.pod, w.running(w.node("large", "big2").Name, "web-2", "1")} {
		pod.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{LabelSelector: selecting("web"), TopologyKey: corev1.LabelHostname}},
		}}
	}
	w.plan().replacements("Buying [big big2] [{small 2}] 1.4")
}

func TestInModeObserveASwapIsShownAndNotStored(t *testing.T) {
	w := newOversized(t)
	w.large.Spec.Mode, w.small.Spec.Mode = api.ModeObserve, api.ModeObserve
	o := w.plan().replacements("Proposed" + theSwap).resizes("small 0>1")
	if !o.Plan.Replacements[0].DryRun || !o.Plan.Resizes[0].DryRun || w.ledger.Replacement != nil || w.group("small").Target != 0 {
		t.Errorf("the plan is %+v, and the Ledger %+v", o.Plan, w.ledger)
	}
}

func TestASwapEvictsLargePodsFirstAndWaitsOnlySoLongForThem(t *testing.T) {
	w := newOversized(t)
	w.running("big", "cron-1", "100m")
	w.running("big", "logs-1", "10m")
	w.buy()
	w.register("small", "tiny", w.now)
	w.plan().drains("big Replaced")
	w.taint()
	wantHeld := func(want ...string) {
		t.Helper()
		o := w.plan()
		var held []string
		for uid := range o.Held {
			held = append(held, string(uid))
		}
		o.equal("held", held, want)
	}
	wantHeld("uid-web-1", "uid-cron-1", "uid-logs-1")
	w.after(timing.TaintDelay)
	wantHeld("uid-cron-1", "uid-logs-1")
	w.pod.Spec.NodeName, w.pod.CreationTimestamp.Time = "", w.now
	w.after(timing.TaintDelay)
	wantHeld("uid-cron-1", "uid-logs-1") // its successor has no node yet
	w.pod.Spec.NodeName = "tiny"
	wantHeld("uid-logs-1")
	w.after(timing.TaintDelay + 10*time.Second)
	wantHeld()
}

func TestEachTierIsSteeredToTheNewNodeThatSuitsIt(t *testing.T) {
	w := newWorld(t)
	for name, c := range map[string][2]string{"old": {"16/128Gi", "2"}, "lean": {"8/16Gi", "0.25"}, "roomy": {"8/64Gi", "0.5"}} {
		w.sizedPool(name, c[0]).Spec = api.PoolSpec{
			Provider: w.group(name).Provider, MaxNodes: new(int32(9)), PricePerHour: api.Decimal(c[1]), ScaleDown: api.ScaleDown{Replace: true, After: "0s", Utilization: "0"},
		}
	}
	w.node("old", "big")
	w.running("big", "cache-1", "2/48Gi")
	w.running("big", "build-1", "7/1Gi")
	w.plan().resizes("lean 0>1", "roomy 0>1")
	w.confirm()
	lean := w.register("lean", "l", w.now)
	w.register("roomy", "r", w.now)
	w.plan().drains("big Replaced")
	w.taint()
	w.plan()
	o := w.after(timing.TaintDelay).plan()
	if len(o.Taints) != 1 || o.Taints[0].Node.Name != "l" || !o.Taints[0].Want.Unneeded || len(o.Held) != 2 {
		t.Fatalf("got the marks %+v, with %v held", o.Taints, o.Held)
	}
	lean.Spec.Taints = []corev1.Taint{{Key: api.UnneededTaint, Effect: corev1.TaintEffectPreferNoSchedule}}
	if o = w.plan(); len(o.Taints) > 0 || len(o.Held) != 1 || !o.Held["uid-build-1"] {
		t.Errorf("got the marks %+v, with %v held", o.Taints, o.Held)
	}
}
