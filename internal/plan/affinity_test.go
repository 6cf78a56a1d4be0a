package plan_test

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func affinityOf(p *corev1.Pod) *corev1.Affinity {
	if p.Spec.Affinity == nil {
		p.Spec.Affinity = &corev1.Affinity{}
	}
	return p.Spec.Affinity
}

// near requires a pod of an app in the same domain.
func near(app, key string) func(*corev1.Pod) {
	return func(p *corev1.Pod) {
		affinityOf(p).PodAffinity = &corev1.PodAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{
				{TopologyKey: key, LabelSelector: selecting(app)},
			},
		}
	}
}

func onHostOf(app string) func(*corev1.Pod) { return near(app, corev1.LabelHostname) }

func TestPodsTiedToOneHostGetANodeForAllOfThem(t *testing.T) {
	const alone = " PodAffinity PodAffinity"
	for name, c := range map[string]struct {
		pods        func(*world)
		want, stuck []string
	}{
		"a pair that fits a small node": {want: []string{"small 0>1"}, pods: func(w *world) {
			w.pendingMany("cache", 1, "1")
			w.pendingMany("web", 1, "2", onHostOf("cache"))
		}},
		"a pair that does not": {want: []string{"large 0>1"}, pods: func(w *world) {
			w.pendingMany("cache", 1, "2.5")
			w.pendingMany("web", 1, "2.5", onHostOf("cache"))
		}},
		"a chain whose last link is the largest": {want: []string{"large 0>1"}, pods: func(w *world) {
			w.pendingMany("app0", 1, "0.1")
			for i := 1; i <= 30; i++ {
				w.pendingMany(fmt.Sprint("app", i), 1, fmt.Sprint(200+i, "m"), onHostOf(fmt.Sprint("app", i-1)))
			}
		}},
		"pods that follow their own kind": {want: []string{"large 0>1"}, pods: func(w *world) {
			w.pendingMany("ring", 3, "2", onHostOf("ring"))
		}},
		"followers are shared out": {want: []string{"large 0>3"}, pods: func(w *world) {
			w.pendingMany("cache", 3, "2.5")
			w.pendingMany("web", 6, "2.5", onHostOf("cache"))
		}},
		"one of each on a node": {want: []string{"large 0>3"}, pods: func(w *world) {
			w.pendingMany("cache", 3, "2.5", onePerNode)
			w.pendingMany("web", 3, "2.5", onePerNode, onHostOf("cache"))
		}},
		"leaders of several shapes": {want: []string{"large 0>2"}, pods: func(w *world) {
			w.pending("cache-a", "3")
			w.pending("cache-b", "3.5")
			w.pendingMany("web", 2, "4", onHostOf("cache"))
		}},
		"leaders that nobody needs get small nodes": {want: []string{"large 0>1", "small 0>2"}, pods: func(w *world) {
			w.pendingMany("cache", 3, "3.5")
			w.pendingMany("web", 1, "3.5", onHostOf("cache"))
		}},
		"two pairs, beside a pod that needs a small node": {want: []string{"large 0>2", "small 0>1"}, pods: func(w *world) {
			w.pendingMany("alone", 1, "3.9")
			for _, app := range []string{"a", "b"} {
				w.pendingMany(app, 1, "2.5")
				w.pendingMany("after"+app, 1, "2.5", onHostOf(app))
			}
		}},
		"too many for any node": {want: []string{"large 0>1"}, stuck: []string{"web-0002" + alone}, pods: func(w *world) {
			w.pendingMany("cache", 1, "2.5")
			w.pendingMany("web", 3, "2.5", onHostOf("cache"))
		}},
		"a circle that nothing starts": {stuck: []string{"a-0000" + alone, "b-0000" + alone}, pods: func(w *world) {
			w.pendingMany("a", 1, "1", onHostOf("b"))
			w.pendingMany("b", 1, "1", onHostOf("a"))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.sizedPool("small", "4/16Gi").Spec.PricePerHour = "0.1"
			w.sizedPool("large", "8/32Gi").Spec.PricePerHour = "0.4"
			c.pods(w)
			w.plan().resizes(c.want...).stuck(c.stuck...)
			w.confirm()
			if again := w.plan().resizes(); c.stuck == nil {
				again.stuck()
			}
		})
	}
}

func TestTiedPodsPassOverAPoolOfHigherPriorityThatIsTooSmall(t *testing.T) {
	w := newWorld(t)
	w.sizedPool("small", "4/16Gi").Spec.Priority = 10
	w.sizedPool("large", "8/32Gi")
	w.pendingMany("cache", 1, "2.5")
	w.pendingMany("web", 1, "2.5", onHostOf("cache"))
	w.plan().resizes("large 0>1").stuck()
}

func TestAChainByZoneStartsWhereItsLastPodCanRun(t *testing.T) {
	w := newWorld(t)
	w.zoned("a").Spec.PricePerHour = "0.1"
	w.zoned("b").Spec.PricePerHour = "0.2"
	w.pendingMany("db", 1, "3")
	w.pendingMany("cache", 1, "3", near("db", corev1.LabelTopologyZone))
	for _, p := range w.pendingMany("web", 2, "3", near("cache", corev1.LabelTopologyZone)) {
		p.Spec.NodeSelector = map[string]string{corev1.LabelTopologyZone: "b"}
	}
	w.plan().resizes("b 0>4").stuck()
	w.confirm()
	w.plan().resizes().stuck()
}

func preferZone(zone string) func(*corev1.Pod) {
	return func(p *corev1.Pod) {
		in := corev1.NodeSelectorRequirement{Key: corev1.LabelTopologyZone, Operator: "In", Values: []string{zone}}
		terms := []corev1.PreferredSchedulingTerm{
			{Weight: 1, Preference: corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{in}}},
		}
		affinityOf(p).NodeAffinity = &corev1.NodeAffinity{PreferredDuringSchedulingIgnoredDuringExecution: terms}
	}
}

func TestAPreferredAffinityDecidesAmongEqualPools(t *testing.T) {
	for name, c := range map[string]struct {
		edit func(*world)
		want []string
	}{
		"one pod":         {func(w *world) { w.pendingMany("web", 1, "3", preferZone("b")) }, []string{"b 0>1"}},
		"over balance":    {func(w *world) { w.pendingMany("web", 4, "3", preferZone("b")) }, []string{"b 0>4"}},
		"pods with rules": {func(w *world) { w.pendingMany("web", 4, "1", onePerNode, preferZone("b")) }, []string{"b 0>4"}},
		"several shapes": {func(w *world) {
			w.pendingMany("web", 3, "3", preferZone("b"))
			w.pendingMany("job", 3, "2.5", preferZone("b"))
		}, []string{"b 0>6"}},
		"each its own": {func(w *world) {
			w.pendingMany("web", 3, "3", preferZone("b"))
			w.pendingMany("job", 1, "3", preferZone("a"))
		}, []string{"a 0>1", "b 0>3"}},
		"the zone of another pod": {func(w *world) {
			w.running(w.node("b", "nb").Name, "db-0", "4")
			affinityOf(w.pending("web-0", "3")).PodAffinity = &corev1.PodAffinity{
				PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{{
					Weight:          1,
					PodAffinityTerm: corev1.PodAffinityTerm{TopologyKey: corev1.LabelTopologyZone, LabelSelector: selecting("db")},
				}},
			}
		}, []string{"b 1>2"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.zoned("a")
			w.zoned("b")
			c.edit(w)
			w.plan().resizes(c.want...).stuck()
		})
	}
}

func TestAPreferredAffinityYieldsToPriceAndLimits(t *testing.T) {
	w := newWorld(t)
	a, b := w.zoned("a"), w.zoned("b")
	a.Spec.PricePerHour, b.Spec.PricePerHour = "0.1", "0.11"
	w.pendingMany("web", 3, "3", preferZone("b"))
	w.plan().resizes("a 0>3")

	w = newWorld(t)
	w.zoned("a")
	w.zoned("b").Spec.MaxNodes = new(int32(2))
	w.pendingMany("web", 3, "3", preferZone("b"))
	w.plan().resizes("a 0>1", "b 0>2").stuck()
}
