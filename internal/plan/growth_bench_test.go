package plan_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/cluster"
	"sluice.dev/sluice/internal/plan"
	"sluice.dev/sluice/internal/pool"
)

// awkward is a kind of cluster whose planning is apt to grow faster than its size. A size is 1 or 10.
type awkward struct {
	name  string
	build func(w *world, size int)
	right func(events.Plan) bool
}

var awkwardShapes = []awkward{
	{"limited", func(w *world, size int) {
		w.pricedPools(20 * size)
		w.differentPods(200*size, 100)
		w.tier("worker").Spec.Limits = resources(fmt.Sprint(250 * size))
	}, func(p events.Plan) bool { return len(p.Resizes) > 0 && len(p.Stuck) > 0 }},
	{"budgets", func(w *world, size int) {
		w.pool("general")
		for i := range 300 * size {
			node, app := fmt.Sprintf("node%05d", i), fmt.Sprint("app", i)
			w.node("general", node)
			for k := range 10 {
				w.running(node, fmt.Sprintf("app%d-%d", (i+k)%(300*size), k), "100m")
			}
			budget := w.budget(app, 0)
			budget.Status.ObservedGeneration, budget.Spec.MaxUnavailable = cluster.NoPDBStatus, new(intstr.FromInt(1))
			budget.Spec.Selector = &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
				{Key: "app", Operator: metav1.LabelSelectorOpIn, Values: []string{app, app + "-canary"}},
			}}
		}
	}, func(p events.Plan) bool { return len(p.Unneeded) > 0 }},
	{"spread", func(w *world, size int) {
		for _, zone := range []string{"a", "b", "c"} {
			w.sizedPool(zone, "8/32Gi").Spec.MaxNodes = new(int32(5000))
			w.group(zone).Reading.Template.Labels[corev1.LabelTopologyZone] = zone
		}
		d := w.deployment("web", int32(15_000*size), "250m/256Mi")
		pod := corev1.Pod{ObjectMeta: d.Spec.Template.ObjectMeta, Spec: d.Spec.Template.Spec}
		spreadOverZones(&pod)
		d.Spec.Template.Spec = pod.Spec
	}, func(p events.Plan) bool { return len(p.Resizes) == 3 && len(p.Stuck) == 0 }},
	{"misfits", func(w *world, size int) {
		w.pricedPools(20 * size)
		w.differentPods(500*size, 100_000)
	}, func(p events.Plan) bool { return len(p.Resizes) == 0 && len(p.Stuck) >= 500 }},
}

func (w *world) pricedPools(n int) {
	r := rand.New(rand.NewPCG(1, 1))
	for i := range n {
		cores := 4 << (i % 4)
		gibi := cores * (2 + i/4%7)
		p := w.sizedPool(fmt.Sprint("pool", i), fmt.Sprintf("%d/%dGi", cores, gibi))
		p.Spec.PricePerHour = api.Decimal(fmt.Sprintf("%.4f", (0.02*float64(cores)+0.004*float64(gibi))*(0.9+0.2*r.Float64())))
		w.group(p.Name).Reading.Template.Labels["tier"] = "worker"
	}
}

func (w *world) differentPods(n, leastMilliCPU int) {
	r := rand.New(rand.NewPCG(2, 1))
	for i := range n {
		w.pending(fmt.Sprintf("app%d-0", i), fmt.Sprintf("%dm/%dMi", leastMilliCPU+r.IntN(3000), 128+r.IntN(8000)))
	}
}

// BenchmarkGrowth takes objects in, as from files, and plans. Ten times the size may take 15 times the time and memory.
func BenchmarkGrowth(b *testing.B) {
	for _, shape := range awkwardShapes {
		for _, size := range []int{1, 10} {
			b.Run(fmt.Sprintf("%s/size=%d", shape.name, size), func(b *testing.B) {
				w := newWorld(b)
				shape.build(w, size)
				b.ReportAllocs()
				var out plan.Output
				for b.Loop() {
					store := cluster.NewStore()
					store.Overlay(slices.Values(w.objects))
					out = plan.Make(plan.Input{Survey: pool.NewSurvey(store.Snapshot()), Ledger: w.ledger, Now: w.now, Timing: timing})
				}
				if !shape.right(out.Plan) {
					b.Fatalf("wrong plan: %d resizes, %d stuck, %d unneeded", len(out.Plan.Resizes), len(out.Plan.Stuck), len(out.Plan.Unneeded))
				}
			})
		}
	}
}
