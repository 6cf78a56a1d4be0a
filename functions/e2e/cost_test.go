package e2e

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

var mixed = workload{
	offers: []offer{{cores: 2, gibi: 8}, {cores: 8, gibi: 16}, {cores: 8, gibi: 64}},
	shapes: []shape{
		{size: size{milli: 100, mebi: 128}, count: 60},
		{size: size{milli: 250, mebi: 1024}, count: 60},
		{size: size{milli: 500, mebi: 6144}, count: 60},
		{size: size{milli: 1000, mebi: 1024}, count: 60},
		{size: size{milli: 2000, mebi: 4096}, count: 60},
	},
}

// bestPacking is the price of the tightest packing known for mixed.
const bestPacking = 8.016

// misses lists the targets for mixed that a bill does not meet.
func misses(b bill) (missed []string) {
	if b.total > 10.5 {
		missed = append(missed, fmt.Sprintf("it spent %.3f, over 10.5", b.total))
	}
	if len(b.rounds) > 2 {
		missed = append(missed, fmt.Sprintf("it took %d rounds, over 2", len(b.rounds)))
	}
	if b.rounds[0] > 1.15*bestPacking {
		missed = append(missed,
			fmt.Sprintf("the first scale-up cost %.3f, over 1.15 times the best packing of %.3f", b.rounds[0], bestPacking))
	}
	if len(b.empty) > 0 {
		missed = append(missed, fmt.Sprintf("these nodes hold no pod: %q", b.empty))
	}
	return missed
}

func TestMixedWorkloadIsBoundCheaply(t *testing.T) {
	type row struct {
		name string
		trial
		// hard rows are known to miss the targets at times: see docs/development/cost.md. They
		// report each miss, and fail only at twice the best packing.
		hard bool
	}
	rows := []row{
		{name: "smallest first", trial: trial{order: smallestFirst}},
		{name: "largest first", trial: trial{order: largestFirst}},
		{name: "shuffled", trial: trial{order: shuffled(1)}},
	}
	if full {
		for _, r := range rows[:3] {
			rows = append(rows,
				row{"nodes back to back, " + r.name, trial{order: r.order, gap: time.Millisecond}, true},
				row{"nodes 300 ms apart, " + r.name, trial{order: r.order, gap: 300 * time.Millisecond}, true},
				row{"already running, " + r.name, trial{order: r.order, running: true}, true},
				row{"no node at all, " + r.name, trial{order: r.order, nodeless: true}, true},
			)
		}
		rows = append(rows,
			row{"Deployments", trial{order: smallestFirst, deployments: true}, true},
			row{"already running, Deployments", trial{order: smallestFirst, deployments: true, running: true}, true},
		)
	} else {
		rows = rows[:1]
	}
	t.Parallel()
	for _, r := range rows {
		t.Run(r.name, func(t *testing.T) {
			b := scaleUpFor(t, mixed, r.trial)
			for _, miss := range misses(b) {
				if r.hard && b.total < 2*bestPacking {
					t.Log("missed:", miss)
				} else {
					t.Error(miss)
				}
			}
		})
	}
}

// generator draws workloads.
type generator struct{ *rand.Rand }

func seeded(seed uint64) generator { return generator{rand.New(rand.NewPCG(seed, 2))} }

// shapes returns n shapes of about count pods each, with sizes from least to most.
func (g generator) shapes(n, count int, least, most size) []shape {
	between := func(lo, hi, step int64) int64 { return lo + g.Int64N((hi-lo)/step+1)*step }
	shapes := make([]shape, n)
	for i := range shapes {
		shapes[i] = shape{
			size: size{
				between(least.milli, most.milli, 50), between(least.mebi, most.mebi, 128), between(least.gpus, most.gpus, 1),
			},
			count: count/2 + g.IntN(count+1),
		}
	}
	slices.SortFunc(shapes, func(a, b shape) int { return cmp.Compare(a.milli*5+a.mebi, b.milli*5+b.mebi) })
	return shapes
}

func (g generator) assorted() workload {
	offers := []offer{
		{cores: 2, gibi: 8}, {cores: 4, gibi: 8}, {cores: 4, gibi: 16},
		{cores: 4, gibi: 32}, {cores: 8, gibi: 32}, {cores: 16, gibi: 32},
	}
	g.Shuffle(len(offers), func(i, j int) { offers[i], offers[j] = offers[j], offers[i] })
	return workload{append(offers[:3], offer{cores: 8, gibi: 64}), g.shapes(5, 30, size{200, 256, 0}, size{3000, 10240, 0})}
}

func (g generator) fewLarge() workload {
	return workload{
		[]offer{{cores: 4, gibi: 16}, {cores: 8, gibi: 32}, {cores: 16, gibi: 64}},
		append(g.shapes(2, 100, size{100, 128, 0}, size{500, 1536, 0}),
			g.shapes(2, 4, size{5000, 16384, 0}, size{12000, 49152, 0})...),
	}
}

func (g generator) withGPUs() workload {
	return workload{
		[]offer{{cores: 4, gibi: 16}, {cores: 8, gibi: 32}, {cores: 8, gibi: 48, gpus: 1}, {cores: 16, gibi: 96, gpus: 4}},
		append(g.shapes(3, 40, size{250, 512, 0}, size{2000, 6144, 0}),
			g.shapes(2, 6, size{2000, 8192, 1}, size{4000, 16384, 2})...),
	}
}

func (g generator) withRules() workload {
	l := workload{shapes: g.shapes(4, 24, size{250, 512, 0}, size{2000, 6144, 0})}
	l.shapes[0].apart, l.shapes[0].count, l.shapes[2].spread = true, 12, true
	for _, zone := range []string{"a", "b", "c"} {
		l.offers = append(l.offers, offer{cores: 4, gibi: 16, zone: zone}, offer{cores: 8, gibi: 32, zone: zone})
	}
	return l
}

func TestGeneratedWorkloadsAreBoundWithNoNodeEmpty(t *testing.T) {
	type row struct {
		name string
		workload
		order order
	}
	rows := []row{{"zone spread and anti-affinity", seeded(1).withRules(), shuffled(1)}}
	if full {
		rows = append(rows,
			row{"assorted 1", seeded(1).assorted(), shuffled(1)},
			row{"assorted 2", seeded(2).assorted(), smallestFirst},
			row{"assorted 3", seeded(3).assorted(), largestFirst},
			row{"a few large among many small", seeded(1).fewLarge(), shuffled(1)},
			row{"a few large after many small", seeded(1).fewLarge(), smallestFirst},
			row{"GPU and plain", seeded(1).withGPUs(), shuffled(1)},
		)
	}
	t.Parallel()
	for _, r := range rows {
		t.Run(r.name, func(t *testing.T) {
			b := scaleUpFor(t, r.workload, trial{order: r.order})
			if len(b.empty) > 0 {
				t.Errorf("these nodes hold no pod: %q", b.empty)
			}
			if b.total > 1.5*b.bound {
				t.Errorf("spent %.3f, over 1.5 times the lower bound of %.3f", b.total, b.bound)
			}
		})
	}
}
