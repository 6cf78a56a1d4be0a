package plan_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/plan/state"
)

// untried adds a pod that was created just now, and has no verdict yet.
func (w *world) untried(name, requests string) *corev1.Pod {
	p := w.running("", name, requests)
	p.CreationTimestamp = metav1.NewTime(w.now)
	return p
}

func TestAPodThatNoSchedulerLooksAtKeepsNoNodeForEver(t *testing.T) {
	w := newWorld(t)
	w.pool("general").Spec.ScaleDown.After = "1000h"
	pod := w.untried("web-0", "3")
	w.plan().resizes("general 0>1")
	n := w.deliver("general", "n1")
	w.now = start.Add(timing.ProvisionTimeout - time.Second)
	w.plan().keeps("n1", events.CodeNeededForPod)
	w.after(time.Second).plan().unneeded("n1").waiting("web-0 AwaitingScheduler")
	w.lose(n)
	w.after(time.Hour).plan().resizes().waiting("web-0 AwaitingScheduler")

	w.remove(pod)
	w.pending("web-0", "3")
	w.plan().resizes("general 0>1")
}

func TestARefusedWorkloadGetsNoNodeAheadOfTheVerdict(t *testing.T) {
	w, _ := disagreement(t)
	w.confirm()
	w.deliver("general", "n2")
	w.plan()
	w.after(state.BindTimeout).plan().resizes()
	for _, name := range []string{"web-3", "web-4", "web-5"} {
		w.untried(name, "3")
	}
	w.plan().resizes()
}

func TestARefusedDeploymentGetsNoNodeAheadOfItsPods(t *testing.T) {
	w := newWorld(t)
	w.pool("general").Spec.ScaleDown.After = "1000h"
	w.node("general", "n1")
	d := w.deployment("api", 1, "3")
	w.refused("api-0", "3")
	w.plan().resizes()
	w.after(state.BindTimeout).plan().resizes("general 1>2")
	w.deliver("general", "tried")
	w.plan()
	w.after(state.BindTimeout).plan().resizes()
	d.Spec.Replicas = new(int32(20))
	w.plan().resizes().counts(19, 0, events.CodeSchedulerDisagrees)
}

func TestTheVerdictIsAwaitedWhereTheSchedulerMayPlaceEveryPod(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	w.pool("ssd")
	w.node("ssd", "n1")
	w.node("general", "n2")
	w.running("n1", "busy-1", "1")
	w.running("n2", "busy-2", "1")
	w.untried("any-0", "3")
	picky := w.untried("picky-0", "2")
	picky.Spec.NodeSelector = map[string]string{"nodepool": "ssd"}
	w.plan().resizes().stuck()

	w.remove(picky)
	w.pending("picky-0", "2").Spec.NodeSelector = picky.Spec.NodeSelector
	w.plan().resizes("ssd 1>2")
}

func TestAnExpendablePodIsNotStuckBeforeItsVerdict(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	w.node("general", "n1")
	w.untried("filler-0", "1").Spec.Priority = new(int32(-100))
	w.plan().resizes().stuck()
}
