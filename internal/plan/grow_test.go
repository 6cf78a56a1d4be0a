package plan_test

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
)

func TestPendingPodsBuyOnce(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	w.node("general", "n1")
	w.running("n1", "db-0", "3")
	w.pendingMany("web", 5, "2")
	w.plan().resizes("general 1>4").stuck()

	w.confirm()
	w.plan().resizes().stuck()
	w.register("general", "n2", w.now)
	w.plan().resizes().stuck()
}

func TestPodThatFitsBuysNothingAndKeepsItsNode(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	w.node("general", "n1")
	w.pending("web-0", "2")
	w.plan().resizes().unneeded().keeps("n1", events.CodeNeededForPod)
}

func TestGrowthThatWasNeverSentLapsesWithItsDemand(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	pod := w.pending("web-0", "2")
	w.plan().resizes("general 0>1")
	w.remove(pod)
	w.plan().resizes()
	if got := w.group("general").Target; got != 0 {
		t.Errorf("target %d, want 0", got)
	}
}

func TestDeletedPodIsNoDemand(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	w.pending("web-0", "2").DeletionTimestamp = &metav1.Time{Time: w.now}
	w.plan().resizes().stuck()
}

func TestTighterBoundWins(t *testing.T) {
	for name, tc := range map[string]struct {
		ours, theirs int
		message      string
	}{
		"ours":           {2, 5, "raise spec.maxNodes"},
		"the provider's": {5, 2, "provider's maximum of 2"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.pool("general").Spec.MaxNodes = new(int32(tc.ours))
			w.group("general").Reading.Max = tc.theirs
			w.pendingMany("web", 3, "3")
			out := w.plan().resizes("general 0>2").stuck("web-0002 AtMaxNodes")
			if got := out.Plan.Stuck[0].Reasons[0]; got.Object != "pool/general" || !strings.Contains(got.Message, tc.message) {
				t.Errorf("reason %+v does not name the pool and say %q", got, tc.message)
			}
		})
	}
}

func TestPoolGrowsToItsMinimumAndThoseNodesAreRoom(t *testing.T) {
	w := newWorld(t)
	w.pool("general").Spec.MinNodes = 2
	w.pendingMany("web", 2, "3")
	w.plan().resizes("general 0>2").stuck()
}

func TestMachinesThatThePoolFailsToSelectAreNotBoughtAgain(t *testing.T) {
	w := newWorld(t)
	w.pool("general").Spec.MinNodes = 2
	g := w.group("general")
	g.Size, g.Reading.Unusable = 2, 2
	w.plan().resizes()
}

func TestHeldPoolOrdersNothingAndSaysWhy(t *testing.T) {
	for code, hold := range map[events.Code]func(*world, *api.Pool){
		events.CodeProviderAutoscaling: func(w *world, _ *api.Pool) {
			w.group("general").Reading.Blocked = &api.Reason{Code: events.CodeProviderAutoscaling}
		},
		events.CodeLedgerLost:  func(w *world, _ *api.Pool) { w.ledger.HoldUntil = api.At(w.now.Add(timing.Gather)) },
		events.CodeInvalidPool: func(_ *world, p *api.Pool) { p.Spec.Mode = "Fast" },
	} {
		t.Run(string(code), func(t *testing.T) {
			w := newWorld(t)
			hold(w, w.pool("general"))
			w.node("general", "n1").Annotations[api.RemoveAnnotation] = "true"
			w.pendingMany("web", 2, "3")
			w.plan().resizes().drains().stuck("web-0001 "+string(code)).keeps("n1", code)
		})
	}
}

func TestInvalidPoolNamesItsFieldAndBreaksNoOther(t *testing.T) {
	for field, spoil := range map[string]func(*api.PoolSpec){
		"spec.minNodes": func(s *api.PoolSpec) { s.MinNodes = 5000 },
		"spec.mode":     func(s *api.PoolSpec) { s.Mode = "active" },
		"spec.selector": func(s *api.PoolSpec) {
			s.Selector = &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "a", Operator: "Near"}}}
		},
	} {
		t.Run(field, func(t *testing.T) {
			w := newWorld(t)
			spoil(&w.pool("bad").Spec)
			w.pool("good")
			w.pending("web-0", "1")
			got := w.plan().resizes("good 0>1").Plan.Pools[0].Reasons
			if len(got) != 1 || got[0].Code != events.CodeInvalidPool || !strings.HasPrefix(got[0].Message, field) {
				t.Errorf("reasons %+v", got)
			}
		})
	}
}

func TestSecondPoolForOneGroupOrdersNothing(t *testing.T) {
	w := newWorld(t)
	first := w.pool("general")
	second := add(w, first.DeepCopy())
	second.Name, second.CreationTimestamp, second.Spec.MinNodes = "another", metav1.NewTime(w.now), 3
	w.node("general", "n1")
	out := w.plan().resizes().unneeded().keeps("n1", events.CodeAmbiguousPool)
	if got := out.Plan.Pools[0]; got.Name != "another" || got.Reasons[0].Code != events.CodeDuplicateGroup {
		t.Errorf("pool %+v", got)
	}
}

func TestTemplateLabelsAndTaintsDecideFromZero(t *testing.T) {
	w := newWorld(t)
	w.pool("ci").Spec.Template = api.NodeTemplate{
		Labels: map[string]string{"role": "ci"}, Taints: []api.Taint{{Key: "ci", Effect: corev1.TaintEffectNoSchedule}},
	}
	a, b, c := w.pending("a", "1"), w.pending("b", "1"), w.pending("c", "1")
	a.Spec.NodeSelector, b.Spec.NodeSelector = map[string]string{"role": "ci"}, map[string]string{"role": "ci"}
	a.Spec.Tolerations = []corev1.Toleration{{Key: "ci", Operator: corev1.TolerationOpExists}}
	c.Spec.NodeSelector = map[string]string{"role": "web"}
	w.plan().resizes("ci 0>1").stuck("b Taint", "c NodeSelector")
}

func TestAllocatableLessDaemonSetsDecides(t *testing.T) {
	for _, cpu := range []string{"3.9", "3.6"} {
		w := newWorld(t)
		w.sizedPool("small", "3.8/16Gi")
		w.sizedPool("large", "8/32Gi")
		w.daemonSet("logs", "0.3")
		w.pending("web-0", cpu)
		w.plan().resizes("large 0>1")
	}
}

func TestSidecarsCountBesideInitContainers(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	w.pendingMany("web", 4, "1.5", func(p *corev1.Pod) {
		sidecar, setup := podSpec("1").Containers[0], podSpec("2").Containers[0]
		sidecar.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
		p.Spec.InitContainers = []corev1.Container{sidecar, setup}
	})
	w.plan().resizes("general 0>4")
}

func TestEachPoolGivesItsOwnReason(t *testing.T) {
	w := newWorld(t)
	w.pool("cpu")
	w.sizedPool("gpu", "4/16Gi nvidia.com/gpu=1").Spec.MaxNodes = new(int32(2))
	for _, n := range []string{"g1", "g2"} {
		w.node("gpu", n)
		w.running(n, "train-"+n, "1 nvidia.com/gpu=1")
	}
	w.pending("train-0", "1 nvidia.com/gpu=1")
	w.plan().resizes().stuck("train-0 InsufficientResources AtMaxNodes")
}

func TestADryRunDoesNotCountOnNodesThatOtherPodsWillFill(t *testing.T) {
	w := newWorld(t)
	w.pool("general").Spec.MaxNodes = new(int32(1))
	observed := w.pool("observed")
	observed.Spec.Mode, observed.Spec.MaxNodes = api.ModeObserve, new(int32(1))
	for _, name := range []string{"web-0", "web-1", "web-2"} {
		w.pending(name, "3")
	}
	w.plan().resizes("general 0>1", "observed 0>1").stuck("web-2 AtMaxNodes AtMaxNodes")
	w.confirm()
	w.plan().resizes("observed 0>1").stuck("web-2 AtMaxNodes AtMaxNodes")
}

func TestObserveReportsAndOrdersNothing(t *testing.T) {
	w := newWorld(t)
	pool := w.pool("general")
	pool.Spec.Mode, pool.Spec.ScaleDown.After = api.ModeObserve, "0s"
	w.group("general").Reading.Blocked = &api.Reason{Code: events.CodeProviderAutoscaling}
	w.node("general", "idle").Spec.Unschedulable = true
	w.pending("web-0", "1")
	out := w.plan().resizes("general 1>2").drains("idle Empty")
	if g := w.group("general"); !out.Plan.Resizes[0].DryRun || !out.Plan.Drains[0].DryRun || g.Target != 1 || len(g.Removals) > 0 {
		t.Errorf("an order was stored or not marked as a dry run: %+v, %+v", out.Plan, g)
	}
}
