package plan_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
)

// nodeIn adds a node to the zone that its name begins with.
func (w *world) nodeIn(pool, name string) *corev1.Node {
	n := w.node(pool, name)
	n.Labels[corev1.LabelTopologyZone] = name[:1]
	return n
}

// threeByThree has the nodes a1 to c3, of which six hold all the pods. Zone a's are the least used.
func threeByThree(t *testing.T, poolOf func(zone string) string) (*world, []*api.Pool) {
	w := newWorld(t)
	var pools []*api.Pool
	for i, zone := range []string{"a", "b", "c"} {
		if w.group(poolOf(zone)) == nil {
			pools = append(pools, w.pool(poolOf(zone)))
		}
		for k := 1; k <= 3; k++ {
			name := fmt.Sprint(zone, k)
			w.nodeIn(poolOf(zone), name)
			for pod := range 2 {
				// A node holds three of them.
				w.running(name, fmt.Sprintf("%s%d-0", name, pod), fmt.Sprintf("%dm", 1100+10*i))
			}
		}
	}
	for _, p := range pools {
		p.Spec.ScaleDown.Utilization = "0.6"
	}
	return w, pools
}

var zoneLayouts = map[string]func(zone string) string{
	"one pool":         func(string) string { return "general" },
	"a pool in a zone": func(zone string) string { return "in-" + zone },
}

func TestOneNodeGoesFromEachZoneInOnePlan(t *testing.T) {
	for name, poolOf := range zoneLayouts {
		t.Run(name, func(t *testing.T) {
			w, _ := threeByThree(t, poolOf)
			// Nodes of another kind do not make their zone a crowded one.
			w.sizedPool("large", "16/64Gi")
			for _, name := range []string{"a7", "a8", "a9"} {
				w.running(w.nodeIn("large", name).Name, name+"-0", "16")
			}
			w.plan().unneeded("a1", "b1", "c1")
			w.after(10*time.Minute).plan().drains("a1 Underutilized", "b1 Underutilized", "c1 Underutilized")
		})
	}
}

// finishDrain plays the rest of a removal. Each pod goes to the first node that has a place and is not to go next.
func (w *world) finishDrain(pool, node string, goesNext []string) {
	w.remove(w.nodeNamed(node))
	g := w.group(pool)
	g.Removals, g.Size = nil, g.Size-1
	podsOn := map[string][]*corev1.Pod{}
	for _, obj := range w.objects {
		if pod, ok := obj.(*corev1.Pod); ok {
			podsOn[pod.Spec.NodeName] = append(podsOn[pod.Spec.NodeName], pod)
		}
	}
	moving := podsOn[node]
	for _, obj := range w.objects {
		n, ok := obj.(*corev1.Node)
		if ok && len(moving) > 0 && len(podsOn[n.Name]) < 3 && !slices.Contains(goesNext, n.Name) {
			moving[0].Spec.NodeName, moving = n.Name, moving[1:]
		}
	}
}

func TestOneNodeGoesFromEachZoneOneAtATime(t *testing.T) {
	for name, poolOf := range zoneLayouts {
		t.Run(name, func(t *testing.T) {
			w, _ := threeByThree(t, poolOf)
			add(w, &api.PoolGroup{ObjectMeta: w.meta("", "all"), Spec: api.PoolGroupSpec{
				Selector: &metav1.LabelSelector{}, Budgets: []api.Budget{{Nodes: intstr.FromString("10%")}},
			}})
			w.plan()
			w.after(10 * time.Minute)
			var zones []string
			for range 3 {
				o := w.plan()
				if len(o.Plan.Drains) != 1 {
					t.Fatalf("after zones %q, want one drain: %+v", zones, o.Plan)
				}
				w.taint()
				var goesNext []string
				for _, change := range w.plan().drains().Taints {
					if change.Want.Unneeded {
						goesNext = append(goesNext, change.Node.Name)
					}
				}
				drain := o.Plan.Drains[0]
				zones = append(zones, drain.Node[:1])
				w.finishDrain(drain.Pool, drain.Node, goesNext)
				w.after(time.Minute)
			}
			w.plan().drains().unneeded().equal("zones", zones, []string{"a", "b", "c"})
		})
	}
}

func TestAZoneThatEmptiesMomentsSoonerIsNotTheOneToGo(t *testing.T) {
	for lead, want := range map[time.Duration][]string{5 * time.Second: {"a1", "b1", "c1"}, 5 * time.Minute: {"a1", "a2", "a3"}} {
		w, _ := threeByThree(t, zoneLayouts["one pool"])
		var busy []*corev1.Pod
		for _, node := range []string{"b1", "b2", "b3", "c1", "c2", "c3"} {
			busy = append(busy, w.running(node, "busy-"+node, "0.4"))
		}
		w.plan().unneeded("a1", "a2", "a3")
		for _, pod := range busy {
			w.remove(pod)
		}
		w.after(lead).plan().unneeded(want...)
	}
}

func TestANodeThatCannotGoPassesItsTurnToItsZone(t *testing.T) {
	w, _ := threeByThree(t, zoneLayouts["one pool"])
	w.running("a1", "tied-0", "0/1Mi").Spec.NodeSelector = map[string]string{corev1.LabelHostname: "a1"}
	w.running("a2", "extra-0", "0.15")
	w.running("a3", "extra-1", "0.15")
	w.plan().unneeded("a2", "b1", "c1")
}

func softSpread(key string) func(*corev1.Pod) {
	return func(p *corev1.Pod) {
		p.Spec.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{
			{MaxSkew: 1, TopologyKey: key, WhenUnsatisfiable: corev1.ScheduleAnyway, LabelSelector: selecting(p.Labels["app"])},
		}
	}
}

func preferApart(key string) func(*corev1.Pod) {
	return func(p *corev1.Pod) {
		term := corev1.PodAffinityTerm{TopologyKey: key, LabelSelector: selecting(p.Labels["app"])}
		p.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
			PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{{Weight: 100, PodAffinityTerm: term}},
		}}
	}
}

var waysToPreferApart = map[string]func(key string) func(*corev1.Pod){"soft spread": softSpread, "anti-affinity": preferApart}

func TestAWorkloadThatPrefersSeveralZonesIsNotGatheredForASaving(t *testing.T) {
	for name, prefer := range waysToPreferApart {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.pool("general")
			for _, node := range []string{"a1", "b1", "c1"} {
				prefer(corev1.LabelTopologyZone)(w.running(w.nodeIn("general", node).Name, "web-"+node, "0.5"))
			}
			w.plan().unneeded("a1").keeps("b1", events.CodeKeepsSpread)

			// The pod has a place in a second zone again, though the first that fits is in that of the others.
			w.running(w.nodeIn("general", "b2").Name, "db-0", "2.5")
			w.plan().unneeded("a1", "b1")
		})
	}
}

func TestAPreferenceForSeveralZonesKeepsNoNodeThatItDoesNotNeed(t *testing.T) {
	build := func(nodes ...string) *world {
		w := newWorld(t)
		w.pool("general")
		for _, node := range nodes {
			softSpread(corev1.LabelTopologyZone)(w.running(w.nodeIn("general", node).Name, "web-"+node, "0.5"))
		}
		return w
	}
	build("a1", "a2").plan().unneeded("a1")

	w := build("a1", "b1")
	w.plan().unneeded()
	w.nodeNamed("a1").Annotations[api.RemoveAnnotation] = "true"
	w.plan().drains("a1 RemoveRequested")
}

func TestAPreferenceToBeApartBreaksATie(t *testing.T) {
	for name, prefer := range waysToPreferApart {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.pool("general").Spec.MinNodes = 2
			for _, node := range []string{"n1", "n2"} {
				prefer(corev1.LabelHostname)(w.running(w.node("general", node).Name, "web-"+node, "1"))
			}
			w.running(w.node("general", "n3").Name, "plain-0", "1")
			w.plan().unneeded("n3")
		})
	}
}

func TestACheaperReplacementKeepsAWorkloadInSeveralZones(t *testing.T) {
	w := newWorld(t)
	poolIn := func(name, size, zone string, price api.Decimal) *api.Pool {
		p := w.sizedPool(name, size)
		p.Spec.PricePerHour, p.Spec.ScaleDown.Utilization = price, "0"
		w.group(name).Reading.Template.Labels[corev1.LabelTopologyZone] = zone
		return p
	}
	poolIn("large", "16/64Gi", "a", "0.8").Spec.ScaleDown.Replace = true
	poolIn("small-b", "2/8Gi", "b", "0.1")
	softSpread(corev1.LabelTopologyZone)(w.running(w.node("large", "a1").Name, "web-0", "1"))
	softSpread(corev1.LabelTopologyZone)(w.running(w.node("small-b", "b1").Name, "web-1", "1"))
	w.plan().replacements()

	poolIn("small-a", "2/8Gi", "a", "0.2")
	w.plan().replacements("Proposed [a1] [{small-a 1}] 0.6")
}
