package workload

import (
	"cmp"
	"math/rand/v2"
	"slices"
)

// Mixed is 300 pods of five shapes, on three flavors.
var Mixed = Workload{
	Offers: []Offer{{Cores: 2, Gibi: 8}, {Cores: 8, Gibi: 16}, {Cores: 8, Gibi: 64}},
	Shapes: []Shape{
		{Size: Size{Milli: 100, Mebi: 128}, Count: 60},
		{Size: Size{Milli: 250, Mebi: 1024}, Count: 60},
		{Size: Size{Milli: 500, Mebi: 6144}, Count: 60},
		{Size: Size{Milli: 1000, Mebi: 1024}, Count: 60},
		{Size: Size{Milli: 2000, Mebi: 4096}, Count: 60},
	},
}

// BestPacking is the price of the tightest packing known for Mixed.
const BestPacking = 8.016

// Generator draws workloads.
type Generator struct{ *rand.Rand }

// Seeded returns one that always draws the same.
func Seeded(seed uint64) Generator { return Generator{rand.New(rand.NewPCG(seed, 2))} }

// Shapes returns n shapes of about count pods each, with sizes from least to most.
func (g Generator) Shapes(n, count int, least, most Size) []Shape {
	between := func(lo, hi, step int64) int64 { return lo + g.Int64N((hi-lo)/step+1)*step }
	shapes := make([]Shape, n)
	for i := range shapes {
		shapes[i] = Shape{
			Size: Size{
				between(least.Milli, most.Milli, 50), between(least.Mebi, most.Mebi, 128), between(least.GPUs, most.GPUs, 1),
			},
			Count: count/2 + g.IntN(count+1),
		}
	}
	slices.SortFunc(shapes, func(a, b Shape) int { return cmp.Compare(a.Milli*5+a.Mebi, b.Milli*5+b.Mebi) })
	return shapes
}

// Assorted is five shapes on four flavors.
func (g Generator) Assorted() Workload {
	offers := []Offer{
		{Cores: 2, Gibi: 8}, {Cores: 4, Gibi: 8}, {Cores: 4, Gibi: 16},
		{Cores: 4, Gibi: 32}, {Cores: 8, Gibi: 32}, {Cores: 16, Gibi: 32},
	}
	g.Shuffle(len(offers), func(i, j int) { offers[i], offers[j] = offers[j], offers[i] })
	return Workload{append(offers[:3], Offer{Cores: 8, Gibi: 64}), g.Shapes(5, 30, Size{200, 256, 0}, Size{3000, 10240, 0})}
}

// FewLarge is a few large pods among many small ones.
func (g Generator) FewLarge() Workload {
	return Workload{
		[]Offer{{Cores: 4, Gibi: 16}, {Cores: 8, Gibi: 32}, {Cores: 16, Gibi: 64}},
		append(g.Shapes(2, 100, Size{100, 128, 0}, Size{500, 1536, 0}),
			g.Shapes(2, 4, Size{5000, 16384, 0}, Size{12000, 49152, 0})...),
	}
}

// WithGPUs has pods and pools with GPUs, and without.
func (g Generator) WithGPUs() Workload {
	return Workload{
		[]Offer{{Cores: 4, Gibi: 16}, {Cores: 8, Gibi: 32}, {Cores: 8, Gibi: 48, GPUs: 1}, {Cores: 16, Gibi: 96, GPUs: 4}},
		append(g.Shapes(3, 40, Size{250, 512, 0}, Size{2000, 6144, 0}),
			g.Shapes(2, 6, Size{2000, 8192, 1}, Size{4000, 16384, 2})...),
	}
}

// WithRules has an anti-affinity and a spread, in three zones.
func (g Generator) WithRules() Workload {
	l := Workload{Shapes: g.Shapes(4, 24, Size{250, 512, 0}, Size{2000, 6144, 0})}
	l.Shapes[0].Apart, l.Shapes[0].Count, l.Shapes[2].Spread = true, 12, true
	for _, zone := range []string{"a", "b", "c"} {
		l.Offers = append(l.Offers, Offer{Cores: 4, Gibi: 16, Zone: zone}, Offer{Cores: 8, Gibi: 32, Zone: zone})
	}
	return l
}

// Opposed is pods that need mostly CPU and pods that need mostly memory, with a flavor for each and one between.
func (g Generator) Opposed() Workload {
	return Workload{
		[]Offer{{Cores: 8, Gibi: 16}, {Cores: 8, Gibi: 32}, {Cores: 4, Gibi: 32}},
		append(g.Shapes(2, 40, Size{800, 256, 0}, Size{2500, 2048, 0}), g.Shapes(2, 40, Size{100, 3072, 0}, Size{600, 10240, 0})...),
	}
}
