package e2e

import (
	"math"
	"slices"
	"testing"
)

// lowerBound returns a price that no scale-up for a workload can beat. It shares
// nothing with the packer.
//
// Give each shape any value. No node holds more value for its price than the best
// filling of any flavor does, so the workload costs at least its whole value at that
// rate. This is the dual of the linear program over fillings, and the values
// approach its optimum by multiplicative weights. Zone spread is left out, which can
// only lower the bound.
func lowerBound(l workload) float64 {
	var fillings [][]float64
	var prices []float64
	for _, o := range l.offers {
		for _, f := range fill(l.shapes, o.allocatable(), podsPerNode) {
			fillings, prices = append(fillings, f), append(prices, o.price())
		}
	}
	var counts []float64
	for _, s := range l.shapes {
		counts = append(counts, float64(s.count))
	}
	value := slices.Repeat([]float64{1}, len(counts))
	worth := func(pods []float64) (sum float64) {
		for i, n := range pods {
			sum += n * value[i]
		}
		return sum
	}
	var bound float64
	for step := range 4000 {
		best, rate := 0, 0.0
		for k, f := range fillings {
			if r := worth(f) / prices[k]; r > rate {
				best, rate = k, r
			}
		}
		bound = max(bound, worth(counts)/rate)
		// The shapes that the best filling would use up first lose the most value.
		var most float64
		for i, n := range fillings[best] {
			most = max(most, n/counts[i])
		}
		for i, n := range fillings[best] {
			value[i] *= 1 - n/counts[i]/most*0.3*math.Pow(0.9985, float64(step))
		}
	}
	return bound
}

// fill lists the ways to fill a node, with always as many of the first shape as fit.
func fill(shapes []shape, free size, slots int64) [][]float64 {
	last := len(shapes) - 1
	s := shapes[last]
	most := min(slots, int64(s.count), free.milli/s.milli, free.mebi/s.mebi)
	if s.gpus > 0 {
		most = min(most, free.gpus/s.gpus)
	}
	if s.apart {
		most = min(most, 1)
	}
	if last == 0 {
		return [][]float64{{float64(most)}}
	}
	var all [][]float64
	for n := range most + 1 {
		for _, f := range fill(shapes[:last], size{free.milli - n*s.milli, free.mebi - n*s.mebi, free.gpus - n*s.gpus}, slots-n) {
			all = append(all, append(f, float64(n)))
		}
	}
	return all
}

func TestLowerBoundMeetsKnownOptima(t *testing.T) {
	node := offer{cores: 4, gibi: 16}
	of := func(milli int64, count int) shape { return shape{size: size{milli: milli, mebi: 128}, count: count} }
	for name, tc := range map[string]struct {
		shapes []shape
		nodes  float64
	}{
		"one pod to a node":                {[]shape{of(2000, 10)}, 10},
		"small pods ride along":            {[]shape{of(900, 20), of(2000, 10)}, 10},
		"more small pods than can ride":    {[]shape{of(900, 40), of(2000, 10)}, 15},
		"pods that must stay apart":        {[]shape{{size: size{milli: 10, mebi: 10}, count: 7, apart: true}}, 7},
		"pods that only run out of places": {[]shape{of(1, 3*podsPerNode)}, 3},
	} {
		best := tc.nodes * node.price()
		if got := lowerBound(workload{offers: []offer{node}, shapes: tc.shapes}); got > best*(1+1e-9) || got < 0.995*best {
			t.Errorf("%s: the bound is %.4f, and the optimum %.4f", name, got, best)
		}
	}
}
