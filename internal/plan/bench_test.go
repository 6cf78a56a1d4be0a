package plan_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/cluster"
	"sluice.dev/sluice/internal/plan"
	"sluice.dev/sluice/internal/pool"
	"sluice.dev/sluice/internal/snapshot"
)

// large is a cluster of 20 pools in three zones, with 30 pods on each node. One
// in fifty of its Deployments keeps its pods apart, and one in ten has a budget.
type large struct {
	nodes, pending, shapes int
	// use is the share of each node's CPU that its pods request.
	use float64
	// ruled gives one pending shape in ten an anti-affinity, and one a zone spread.
	ruled bool
	// growFirst plans as the first round of a pass does.
	growFirst bool
	// huge adds a pending pod that needs a whole new node.
	huge bool
	// buffered is the size of a CapacityBuffer.
	buffered int32
}

func (l large) build(b *testing.B) (*world, *snapshot.Snapshot) {
	w, store, r := newWorld(b), cluster.NewStore(), rand.New(rand.NewPCG(1, 1))
	flush := func() {
		for _, obj := range w.objects {
			store.Put(obj)
		}
		w.objects = nil
	}
	cores := func(pool int) int { return 8 << (pool % 3) }
	for i := range 20 {
		gibi := cores(i) * (2 << (i / 3 % 3))
		pool := w.sizedPool(fmt.Sprint("pool", i), fmt.Sprintf("%d/%dGi", cores(i), gibi))
		pool.Spec.MaxNodes, pool.Spec.ScaleDown = new(int32(100000)), api.ScaleDown{After: "0s"}
		pool.Spec.PricePerHour = api.Decimal(fmt.Sprint((0.02*float64(cores(i)) + 0.004*float64(gibi)) * (0.9 + 0.2*r.Float64())))
		labels := w.group(pool.Name).Reading.Template.Labels
		labels[corev1.LabelTopologyZone] = fmt.Sprint("zone", i/7)
		for k := range 12 {
			labels[fmt.Sprint("example.com/label", k)] = "value"
		}
	}
	for i := range 5 {
		w.daemonSet(fmt.Sprint("agent", i), "10m/32Mi")
	}
	apps := l.nodes * 30 / 50
	for app := 0; app < apps; app += 10 {
		w.budget(fmt.Sprint("app", app), 1)
	}
	for i := range l.nodes {
		node := fmt.Sprintf("node%05d", i)
		w.node(fmt.Sprint("pool", i%20), node)
		for k := range 30 {
			app := (i*30 + k) % apps
			pod := w.running(node, fmt.Sprintf("app%d-%d", app, i), fmt.Sprintf("%dm/256Mi", int(l.use*float64(cores(i%20))*1000/30)))
			if app%50 == 1 {
				onePerNode(pod)
			}
		}
		flush()
	}
	if l.buffered > 0 {
		w.buffer(l.buffered, "500m/256Mi")
	}
	if l.huge {
		w.pending("huge-0", "31")
	}
	for shape := range l.shapes {
		w.pendingMany(fmt.Sprint("new", shape), l.pending/l.shapes, fmt.Sprintf("%dm/%dMi", 700+r.IntN(3000), 256+r.IntN(12000)), func(p *corev1.Pod) {
			switch {
			case shape%10 == 3:
				p.Spec.NodeSelector = map[string]string{corev1.LabelTopologyZone: fmt.Sprint("zone", shape%3)}
			case l.ruled && shape%10 == 1:
				onePerNode(p)
			case l.ruled && shape%10 == 2:
				spreadOverZones(p)
			}
		})
	}
	flush()
	return w, store.Snapshot()
}

func (l large) run(b *testing.B, check func(plan.Output) bool) {
	w, snap := l.build(b)
	b.ReportAllocs()
	var out plan.Output
	for b.Loop() {
		out = plan.Make(plan.Input{Survey: pool.NewSurvey(snap), Ledger: w.ledger, Now: w.now, Timing: timing, GrowFirst: l.growFirst})
	}
	if !check(out) {
		b.Fatalf("wrong plan: %d resizes, %d stuck, %d drains", len(out.Plan.Resizes), len(out.Plan.Stuck), len(out.Plan.Drains))
	}
}

func BenchmarkScaleUp(b *testing.B) {
	for _, l := range []large{
		{nodes: 5000, pending: 1, shapes: 1},
		{nodes: 500, pending: 1000, shapes: 100},
		{nodes: 5000, pending: 10000, shapes: 100},
		{nodes: 500, pending: 1000, shapes: 100, ruled: true},
		{nodes: 5000, pending: 10000, shapes: 100, ruled: true},
	} {
		l.use = 0.98
		b.Run(fmt.Sprintf("nodes=%d/pending=%d/ruled=%t", l.nodes, l.pending, l.ruled), func(b *testing.B) {
			l.run(b, func(out plan.Output) bool { return len(out.Plan.Resizes) > 0 && len(out.Plan.Stuck) == 0 })
		})
	}
}

func BenchmarkScaleDown(b *testing.B) {
	for _, l := range []large{{nodes: 500, use: 0.3}, {nodes: 5000, use: 0.3}, {nodes: 5000, use: 0.49}} {
		b.Run(fmt.Sprintf("nodes=%d/use=%.2f", l.nodes, l.use), func(b *testing.B) {
			l.run(b, func(out plan.Output) bool { return len(out.Plan.Drains) > 0 })
		})
	}
}

// BenchmarkScaleUpBesideRemovals has one pod that fits on no node, among 5,000 that could all be drained.
func BenchmarkScaleUpBesideRemovals(b *testing.B) {
	l := large{nodes: 5000, use: 0.3, growFirst: true, huge: true}
	l.run(b, func(out plan.Output) bool { return len(out.Plan.Resizes) == 1 && out.Partial })
}

func BenchmarkScaleDownBesideABuffer(b *testing.B) {
	for _, buffered := range []int32{0, 10, 2000} {
		b.Run(fmt.Sprint("buffered=", buffered), func(b *testing.B) {
			large{nodes: 1000, use: 0.3, buffered: buffered}.run(b, func(out plan.Output) bool { return len(out.Plan.Drains) > 0 })
		})
	}
}
