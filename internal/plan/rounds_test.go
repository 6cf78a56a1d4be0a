package plan_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/plan"
	"sluice.dev/sluice/internal/sandbox/workload"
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
	w.after(time.Minute).plan().resizes().mentions("still starting")
	w.after(time.Minute).plan().resizes("general 1>2")
}

func TestLaterPodsDoNotWaitOutARoundThatLandsSlowly(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	first := w.pendingMany("first", 20, "4")
	w.plan().resizes("general 0>20")
	w.confirm()
	land := func(i int) {
		w.after(20*time.Second).register("general", fmt.Sprint("n", i), w.now)
		w.bind(first[i], fmt.Sprint("n", i))
	}
	land(0)
	w.refused("later-0", "3").CreationTimestamp = metav1.NewTime(w.now.Add(19 * time.Second))
	land(1) // before any pass has seen the pod
	w.plan().resizes().waiting("later-0 NextRound")
	land(2)
	land(3)
	w.plan().resizes("general 20>21")
}

func TestALaterPodDoesNotWaitForNodesThatCannotRunIt(t *testing.T) {
	for name, registered := range map[string]bool{"none has registered": false, "one is starting": true} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.pool("general")
			w.sizedPool("gpu", "4/16Gi nvidia.com/gpu=1")
			w.pendingMany("first", 2, "3")
			w.plan().resizes("general 0>2")
			w.confirm()
			w.ledger.Round.Shortfall = 1 << 40 // it has left pods over, which have been deleted since
			w.after(time.Minute).refused("urgent-0", "1 nvidia.com/gpu=1")
			if registered {
				keepsStartupTaint(w.register("general", "n1", w.now))
			}
			w.plan().resizes("gpu 0>1")
		})
	}
}

func TestAPodWhoseNodeWasWithdrawnDoesNotWaitForAnotherPoolsNodes(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	w.sizedPool("gpu", "2/16Gi nvidia.com/gpu=1")
	w.pending("web-0", "3")
	w.pending("train-0", "1 nvidia.com/gpu=1")
	w.plan().resizes("general 0>1", "gpu 0>1")
	w.group("gpu").Target = 0 // its request never left, because of a rate limit
	w.confirm()
	keepsStartupTaint(w.after(time.Minute).register("general", "n1", w.now))
	w.plan().resizes("gpu 0>1")
}

func TestARoundFromAClockFarAheadHoldsNothingBack(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	w.ledger.Round = &api.ScaleUpRound{Since: api.At(w.now.Add(time.Hour))}
	for i := range 5 {
		w.refused(fmt.Sprint("web-", i), "3")
	}
	w.plan().resizes("general 0>5")
}

func TestPodsThatHaveWaitedLongAreNotLeftOutAgain(t *testing.T) {
	w := newWorld(t)
	for _, o := range workload.Mixed.Offers {
		w.pool(o.Name()).Spec.PricePerHour = api.Decimal(fmt.Sprintf("%.3f", o.Price()))
		maps.Copy(w.group(o.Name()).Reading.Template.Allocatable, o.Allocatable().List())
	}
	for k, i := range workload.Mixed.Pods(workload.SmallestFirst) {
		pod := w.refused(fmt.Sprintf("pod-%03d", k), "1")
		pod.Spec, pod.ResourceVersion, pod.OwnerReferences = workload.Mixed.Shapes[i].Spec(""), fmt.Sprint(k+1), nil
	}
	for _, c := range []struct {
		after  time.Duration
		staged bool
	}{{time.Minute, true}, {2 * time.Minute, false}} {
		w.ledger.Round = &api.ScaleUpRound{Since: api.At(w.after(c.after).now.Add(-time.Minute))}
		said := fmt.Sprint(plan.Make(w.input()).Plan.Waiting)
		if staged := strings.Contains(said, "a second round for them costs less"); staged != c.staged {
			t.Errorf("after %s, pods are left to a second round: %t, want %t", w.now.Sub(start), staged, c.staged)
		}
	}
}
