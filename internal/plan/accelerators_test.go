package plan_test

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/internal/api"
)

const gpuNode = "4/16Gi nvidia.com/gpu=1"

// besideFullPool has an ordinary pool at its maximum, and an untainted one with GPUs.
func besideFullPool(t *testing.T) (*world, *api.Pool) {
	w := newWorld(t)
	w.pool("cpu").Spec.MaxNodes = new(int32(1))
	gpu := w.sizedPool("gpu", gpuNode)
	for _, pool := range []string{"cpu", "gpu"} {
		labels := w.group(pool).Reading.Template.Labels
		labels["tier"], labels[corev1.LabelOSStable], labels[corev1.LabelTopologyZone] = "worker", "linux", "zone-of-"+pool
	}
	w.loaded("cpu", "n1", "4")
	return w, gpu
}

func selects(key, value string) func(*corev1.Pod) {
	return func(p *corev1.Pod) { p.Spec.NodeSelector = map[string]string{key: value} }
}

func requires(key string, operator corev1.NodeSelectorOperator, values ...string) func(*corev1.Pod) {
	term := corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: operator, Values: values}}}
	return func(p *corev1.Pod) {
		p.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}},
		}}
	}
}

func prefersGPUPool(p *corev1.Pod) {
	pool := corev1.NodeSelectorRequirement{Key: "nodepool", Operator: corev1.NodeSelectorOpIn, Values: []string{"gpu"}}
	term := corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{pool}}
	p.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
		PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{{Weight: 1, Preference: term}},
	}}
}

func toleratesKey(key string) func(*corev1.Pod) {
	return func(p *corev1.Pod) {
		p.Spec.Tolerations = []corev1.Toleration{{Key: key, Operator: corev1.TolerationOpExists}}
	}
}

func TestAGPUPoolGrowsOnlyForPodsThatAskForIt(t *testing.T) {
	for name, c := range map[string]struct {
		edit           func(*corev1.Pod)
		tainted, grows bool
	}{
		"plain":                  {edit: func(*corev1.Pod) {}},
		"one per node":           {edit: onePerNode},
		"selects Linux":          {edit: selects(corev1.LabelOSStable, "linux")},
		"selects a zone":         {edit: selects(corev1.LabelTopologyZone, "zone-of-gpu")},
		"selects a shared label": {edit: selects("tier", "worker")},
		"needs any pool":         {edit: requires("nodepool", corev1.NodeSelectorOpExists)},
		"only prefers the pool":  {edit: prefersGPUPool},
		"tolerates everything":   {edit: toleratesKey(""), tainted: true},
		"requests a GPU":         {edit: func(p *corev1.Pod) { p.Spec = podSpec("1 nvidia.com/gpu=1") }, grows: true},
		"selects the pool":       {edit: selects("nodepool", "gpu"), grows: true},
		"lists the pool":         {edit: requires("nodepool", corev1.NodeSelectorOpIn, "cpu", "gpu"), grows: true},
		"tolerates its taint":    {edit: toleratesKey("gpu"), tainted: true, grows: true},
	} {
		t.Run(name, func(t *testing.T) {
			w, gpu := besideFullPool(t)
			if c.tainted {
				gpu.Spec.Template.Taints = []api.Taint{{Key: "gpu", Effect: corev1.TaintEffectNoSchedule}}
			}
			c.edit(w.pending("web-0", "1"))
			if c.grows {
				w.plan().resizes("gpu 0>1").stuck()
				return
			}
			stuck := w.plan().resizes().Plan.Stuck
			if len(stuck) != 1 || !strings.Contains(stuck[0].Reasons[1].Message, "spec.growForAnyPod") {
				t.Errorf("the reason does not name the setting: %+v", stuck)
			}
		})
	}
}

func TestTheSettingLetsAGPUPoolGrowForPlainPods(t *testing.T) {
	w, gpu := besideFullPool(t)
	w.pendingMany("web", 40, "1")
	w.plan().resizes()
	gpu.Spec.GrowForAnyPod = true
	w.plan().resizes("gpu 0>10").stuck()
}

func TestAClusterOfGPUPoolsGrowsForPlainPods(t *testing.T) {
	w := newWorld(t)
	w.pool("emptied").Spec.Retire = true
	w.sizedPool("gpu", gpuNode)
	w.pending("web-0", "1")
	w.plan().resizes("gpu 0>1").stuck()
}

func TestPlainPodsShareAGPUNodeButNeverCauseAnother(t *testing.T) {
	w, _ := besideFullPool(t)
	w.pending("train-0", "1 nvidia.com/gpu=1")
	w.pendingMany("web", 40, "2")
	if stuck := w.plan().resizes("gpu 0>1").Plan.Stuck; len(stuck) != 39 {
		t.Errorf("%d pods are stuck, want all but the one that fits beside train-0", len(stuck))
	}
	w.confirm()
	w.ledger.Round = nil
	w.plan().resizes()
}

func TestARetiringPoolGetsNoGPUNodesForItsPlainPods(t *testing.T) {
	w := newWorld(t)
	w.pool("old").Spec.Retire = true
	gpu := w.sizedPool("gpu", gpuNode)
	w.loaded("old", "n1", "3")
	w.plan().resizes().drains()
	gpu.Spec.GrowForAnyPod = true
	w.plan().resizes("gpu 0>1")
}

func TestPlainNodesAreNotReplacedByGPUNodes(t *testing.T) {
	w := newWorld(t)
	dear := w.pool("dear")
	dear.Spec.PricePerHour, dear.Spec.ScaleDown.Replace = "9", true
	gpu := w.sizedPool("gpu", gpuNode)
	gpu.Spec.PricePerHour = "1"
	w.loaded("dear", "n1", "3")
	if swaps := w.plan().Plan.Replacements; len(swaps) > 0 {
		t.Errorf("proposed %+v", swaps)
	}
	gpu.Spec.GrowForAnyPod = true
	if swaps := w.plan().Plan.Replacements; len(swaps) != 1 {
		t.Errorf("with the setting, proposed %+v", swaps)
	}
}
