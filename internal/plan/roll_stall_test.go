package plan_test

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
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
	w.plan().resizes().drains().mentions("DiskPressure is False is healthy")
}
