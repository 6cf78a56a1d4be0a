package plan_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/plan"
	"sluice.dev/sluice/internal/snapshot"
)

func TestAWorkloadThatMissesAPodDoesNotHoldUpTheRoll(t *testing.T) {
	for code, missPod := range map[events.Code]func(*world){
		events.CodeWaitingForRoom: func(w *world) {
			w.running("n1", "queue-0", "3")
			w.pending("queue-1", "30")
		},
		events.CodeWorkloadShort: func(w *world) {
			_, pods := w.serving("shop", "1500m", "n1", "n1")
			crash(pods[1])
		},
	} {
		t.Run(string(code), func(t *testing.T) {
			w := newWorld(t)
			w.pool("general").Spec.ScaleDown.Budgets = nil
			for _, name := range []string{"n1", "n2"} {
				w.node("general", name).Annotations[api.ReplaceAnnotation] = "true"
			}
			missPod(w)
			w.running("n2", "web-0", "3")
			w.plan().resizes("general 2>3").keeps("n1", code).keeps("n2", events.CodeAwaitingReplacement)

			w.remove(w.pod("web-0"))
			w.lose(w.nodeNamed("n2"))
			w.plan().resizes().mentions("node n1 is to be removed, and cannot be")
		})
	}
}

func TestARollInADryRunHidesNoWarningOfAnotherPool(t *testing.T) {
	w := newWorld(t)
	w.pool("general").Spec.ExpireAfter = "1d"
	w.node("general", "n1")
	w.running("n1", "web-0", "3").Annotations[autoscalerKey+"safe-to-evict"] = "false"
	observed := w.pool("observed")
	observed.Spec.ExpireAfter, observed.Spec.Mode = "1d", api.ModeObserve
	w.node("observed", "o1")
	w.running("o1", "api-0", "3")
	w.plan().resizes("observed 1>2").mentions("node n1 is to be removed, and cannot be")
}

func TestNoCauseGoesOnAddingNodesThatComeSick(t *testing.T) {
	w := newWorld(t)
	pool := w.pool("general")
	pool.Spec.ExpireAfter, pool.Spec.Repair = "1d", repairDeadlock
	w.node("general", "n1")
	w.running("n1", "web-0", "3")
	for size := 1; size <= 2; size++ {
		w.plan().resizes(fmt.Sprintf("general %d>%d", size, size+1))
		w.confirm()
		w.deadlock(w.after(time.Minute).deliver("general", fmt.Sprint("new", size)), 0)
	}
	w.plan().resizes().drains().keeps("n1", events.CodeSuccessorsUnsound)
}

func TestAnotherPoolsRepairRuleDoesNotSpoilASuccessor(t *testing.T) {
	w := newWorld(t)
	w.sizedPool("other", "1/1Gi").Spec.Repair = repairDeadlock
	w.pool("general").Spec.ExpireAfter = "1d"
	w.node("general", "n1")
	w.running("n1", "web-0", "3")
	w.plan().resizes("general 1>2")
	w.deadlock(w.deliver("general", "n2"), 0)
	w.plan().resizes().drains("n1 Expired")
}

func TestARepairRuleThatEveryHealthyNodeMeetsReplacesNothing(t *testing.T) {
	w := newWorld(t)
	w.pool("general").Spec.Repair = []api.Repair{{Condition: "DiskPressure", Status: corev1.ConditionFalse}}
	n := w.node("general", "n1")
	n.Status.Conditions = append(n.Status.Conditions,
		corev1.NodeCondition{Type: corev1.NodeDiskPressure, Status: corev1.ConditionFalse, LastTransitionTime: n.CreationTimestamp})
	w.running("n1", "web-0", "3")
	w.plan().resizes().drains().mentions("spec.repair[0].status: a node with that condition False is healthy")
}

func TestASuccessorsOwnRemovalDoesNotBringTheNext(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	w.node("general", "n1").Annotations[api.ReplaceAnnotation] = "true"
	_, pods := w.serving("shop", "1500m", "n1", "n1")
	w.plan().resizes("general 1>2")
	n2 := w.deliver("general", "n2")
	crash(pods[1])
	w.plan().unneeded("n2")
	w.after(time.Hour).plan().drains("n2 Empty")

	g := w.group("general")
	g.Size, g.Removal(n2.Name).Phase = 1, api.PhaseRemoved
	w.plan().resizes().keeps("n1", events.CodeWorkloadShort)
}

// refuse plays a webhook that refuses the eviction of a pod on n1, whose drain is due.
func (w *world) refuse(pod string) {
	w.t.Helper()
	w.evicting()
	in := w.input()
	n := in.Survey.Node("n1")
	refused := n.Pods[slices.IndexFunc(n.Pods, func(p *snapshot.Pod) bool { return p.Name == pod })]
	in.Answers = map[string]plan.EvictionAnswer{w.group("general").Removal("n1").DrainID: {Refused: refused, Message: "not now"}}
	w.ledger = outcome{w.t, plan.Make(in)}.calledOff("n1 EvictionRefused").Ledger
	w.taint()
}

// failThreeDrains leaves n1 with its last back-off over, and without the successor that it had.
func (w *world) failThreeDrains() {
	w.t.Helper()
	w.plan().resizes("general 1>2")
	n2 := w.deliver("general", "n2")
	for _, pause := range []time.Duration{5, 10, 20} {
		w.refuse("web-0")
		w.after(pause * time.Minute)
	}
	w.lose(n2)
}

func TestANodeWhoseDrainsKeepFailingGetsOneSuccessorADay(t *testing.T) {
	for name, end := range map[string]func(*world, *api.Pool){
		"a day later":      func(w *world, _ *api.Pool) { w.after(time.Hour) },
		"a Pool is edited": func(_ *world, p *api.Pool) { p.Generation++ },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			pool := w.pool("general")
			pool.Generation = 1
			w.node("general", "n1").Annotations[api.ReplaceAnnotation] = "true"
			w.running("n1", "web-0", "3")
			w.failThreeDrains()
			w.plan().resizes().keeps("n1", events.CodeEvictionRefused).warns("RemovalBlocked node/n1").wakesAt(w.now.Add(24 * time.Hour))
			w.after(23 * time.Hour).plan().resizes()
			end(w, pool)
			w.plan().resizes("general 1>2")
		})
	}
}

func TestADeadlineGetsASuccessorHoweverManyDrainsHaveFailed(t *testing.T) {
	w := newWorld(t)
	w.pool("general").Spec.ScaleDown.ForceAfter = "2h"
	w.node("general", "n1").Annotations[api.ReplaceAnnotation] = "true"
	w.running("n1", "web-0", "3")
	w.failThreeDrains()
	w.plan().resizes()
	w.after(2 * time.Hour).plan().resizes("general 1>2")
}

// awaitingTurn has n1 and n2 asked to go one at a time, each with a member of db, in a pool with a deadline of an hour.
func awaitingTurn(t *testing.T) (*world, *api.Pool, []*corev1.Pod) {
	t.Helper()
	w := newWorld(t)
	pool := w.pool("general")
	pool.Spec.ScaleDown = api.ScaleDown{ForceAfter: "1h"}
	for _, name := range []string{"n1", "n2"} {
		w.node("general", name).Annotations[api.RemoveAnnotation] = "true"
	}
	protect(w.node("general", "n3"))
	_, pods := w.members("db", "n1", "n2")
	return w, pool, pods
}

func TestAShortageOfSluicesOwnMakingStartsNoDeadline(t *testing.T) {
	w, _, pods := awaitingTurn(t)
	w.wantEvictions(w.evicting(), "db-0")
	w.succeed(pods[0], "n3")
	if out := w.plan(); len(out.Deadlines) > 0 {
		t.Errorf("a successor is starting, and %s has a deadline", out.Deadlines[0].Node.Name)
	}
	if out := w.after(timing.DrainTimeout).plan(); len(out.Deadlines) != 1 {
		t.Errorf("the successor is overdue, and there are %d deadlines", len(out.Deadlines))
	}
}

func TestABlockThatHasPassedForcesNothingLater(t *testing.T) {
	w, pool, _ := awaitingTurn(t)
	pool.Spec.ScaleDown.Budgets = []api.Budget{{Nodes: intstr.FromInt32(0)}}
	pdb := w.budget("db", 0)
	w.plan().mentions("overridden at 2026-01-05T10:00:00Z")
	pdb.Status.DisruptionsAllowed = 1
	w.after(time.Minute).plan().warns().keeps("n1", events.CodeBudgetExhausted)

	pool.Spec.ScaleDown.Budgets, pdb.Status.DisruptionsAllowed = nil, 0
	w.after(2 * time.Hour).plan().drains().mentions("overridden at 2026-01-05T12:01:00Z")
}

func TestNoNodeWaitsForASuccessorThatRunsWithoutANode(t *testing.T) {
	w := newWorld(t)
	pool := w.pool("general")
	pool.Spec.ExpireAfter, pool.Spec.MinNodes = "1d", 1
	w.node("general", "n1")
	w.plan().resizes("general 1>2").keeps("n1", events.CodeAwaitingReplacement)
	w.confirm()
	w.group("general").Reading.Unusable = 1
	out := w.after(time.Hour).plan().resizes().drains().mentions("is no Node of the pool")
	if len(out.Taints) > 0 {
		t.Errorf("pods are steered away from a node that stays: %+v", out.Taints)
	}
}
