package plan_test

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
)

func TestAPodNeedsRoomForItsSuccessor(t *testing.T) {
	for name, tc := range map[string]struct {
		generation int64
		goes       bool
	}{"resized in place": {2, false}, "small from admission": {1, true}} {
		t.Run(name, func(t *testing.T) {
			w := underused(t)
			w.running("n2", "db-0", "2.7")
			d, pods := w.serving("web", "0.5", "n1")
			d.Spec.Template.Spec, pods[0].Generation = podSpec("3"), tc.generation
			if tc.goes {
				w.plan().drains("n1 Underutilized")
			} else {
				w.plan().drains().keeps("n1", events.CodeNoRoomElsewhere)
			}
		})
	}
	t.Run("of a StatefulSet's older revision", func(t *testing.T) {
		w := underused(t)
		w.running("n2", "db-0", "2.7")
		set, pods := w.members("web", "n1")
		set.Spec.Template.Spec, set.Status.UpdateRevision = podSpec("3"), "web-2"
		pods[0].Labels["controller-revision-hash"] = "web-1"
		w.plan().keeps("n1", events.CodeNoRoomElsewhere)
		pods[0].Labels["controller-revision-hash"] = "web-2"
		w.plan().drains("n1 Underutilized")
	})
}

func TestPodsWithoutRequestsCountAsTheSchedulerScoresThem(t *testing.T) {
	for name, tc := range map[string]struct {
		here, there int
		requests    string
		kept        events.Code
	}{
		"a node full of them":        {100, 0, "", events.CodeInUse},
		"a destination full of them": {15, 30, "", events.CodeNoRoomElsewhere},
		"a few":                      {15, 25, "", ""},
		"that state zero":            {100, 0, "0/0", ""},
	} {
		t.Run(name, func(t *testing.T) {
			w := underused(t)
			w.serving("web", tc.requests, slices.Concat(slices.Repeat([]string{"n1"}, tc.here), slices.Repeat([]string{"n2"}, tc.there))...)
			if tc.kept == "" {
				w.plan().drains("n1 Underutilized")
			} else {
				w.plan().drains().keeps("n1", tc.kept)
			}
		})
	}
	t.Run("but not a DaemonSet's", func(t *testing.T) {
		w := underused(t)
		w.running("n1", "web-0", "1")
		for i := range 20 {
			w.running("n1", fmt.Sprint("agent", i), "").OwnerReferences[0].Kind = "DaemonSet"
		}
		w.plan().drains("n1 Underutilized")
	})
}

func TestNoDrainStartsWhoseNodeWouldKeepItsPodFromBinding(t *testing.T) {
	spread := func(policy corev1.NodeInclusionPolicy) *world {
		w := newWorld(t)
		w.pool("general").Spec.ScaleDown.After = "0s"
		nodes := []string{"n1", "n2", "n3", "n4"}
		for _, name := range nodes {
			w.node("general", name)
		}
		_, pods := w.serving("web", "1.5", nodes...)
		for _, pod := range pods {
			pod.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
				MaxSkew: 1, TopologyKey: corev1.LabelHostname, WhenUnsatisfiable: corev1.DoNotSchedule, LabelSelector: selecting("web"), NodeTaintsPolicy: &policy,
			}}
		}
		return w
	}
	spread(corev1.NodeInclusionPolicyIgnore).plan().drains().unneeded().keeps("n1", events.CodeNoRoomElsewhere)
	spread(corev1.NodeInclusionPolicyHonor).plan().drains("n1 Underutilized", "n2 Underutilized")
}

func TestNoUsableNodeGoesWhileAnUnusableOneMakesUpTheMinimum(t *testing.T) {
	for name, spoil := range map[string]func(*corev1.Node){
		"cordoned": func(n *corev1.Node) { n.Spec.Unschedulable = true },
		"tainted for disk pressure": func(n *corev1.Node) {
			n.Spec.Taints = []corev1.Taint{{Key: corev1.TaintNodeDiskPressure, Effect: corev1.TaintEffectNoSchedule}}
		},
		"tainted by hand": func(n *corev1.Node) {
			n.Spec.Taints = []corev1.Taint{{Key: "maintenance", Effect: corev1.TaintEffectNoSchedule}}
		},
		"under memory pressure": func(n *corev1.Node) {
			n.Status.Conditions = append(n.Status.Conditions, corev1.NodeCondition{Type: corev1.NodeMemoryPressure, Status: corev1.ConditionTrue})
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			pool := w.pool("general")
			pool.Spec.MinNodes, pool.Spec.ScaleDown.After = 1, "0s"
			w.node("general", "a")
			spoil(w.node("general", "b"))
			w.plan().drains("b Empty").keeps("a", events.CodeAtMinNodes)
		})
	}
}

func TestADrainEndsWhenTheMinimumComesToNeedItsNode(t *testing.T) {
	for name, lose := range map[string]func(*world, *corev1.Node){
		"the other vanishes":    func(w *world, n *corev1.Node) { w.remove(n) },
		"the other is cordoned": func(_ *world, n *corev1.Node) { n.Spec.Unschedulable = true },
		"the other dies":        func(_ *world, n *corev1.Node) { n.Status.Conditions[0].Status = corev1.ConditionUnknown },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.pool("general").Spec.MinNodes = 1
			w.node("general", "a").Annotations[api.RemoveAnnotation] = "true"
			other := w.node("general", "b")
			w.plan().drains("a RemoveRequested")
			lose(w, other)
			w.plan().calledOff("a AtMinNodes")
		})
	}
}
