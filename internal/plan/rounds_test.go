package plan_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestBurstIsGatheredThoughANewNodeHasTakenItsPods(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	fresh := func(p *corev1.Pod) { p.CreationTimestamp = metav1.NewTime(w.now) }
	first := w.pendingMany("first", 1, "0.5", fresh)
	w.plan().resizes("general 0>1")
	w.confirm()
	w.after(3 * time.Second)
	w.register("general", "n1", w.now)
	for _, pod := range append(first, w.pendingMany("next", 7, "0.5", fresh)...) {
		pod.Spec.NodeName, pod.Status.Conditions = "n1", nil
	}
	w.plan().resizes()
	w.pendingMany("over", 1, "0.5", fresh)
	w.plan().resizes().waiting("over-0000 NextRound")
	w.after(2 * time.Second).plan().resizes("general 1>2")
}

func TestSecondRoundWaitsForAStartingNodeButNotForEver(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	w.pending("first-0", "3")
	w.plan().resizes("general 0>1")
	w.confirm()
	w.after(time.Minute)
	n := w.register("general", "n1", w.now)
	n.Spec.Taints = []corev1.Taint{{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoSchedule}}
	w.pending("left-0", "3")
	w.after(time.Minute).plan().resizes().mentions("still filling")
	w.after(time.Minute).plan().resizes("general 1>2")
}
