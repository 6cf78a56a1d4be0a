package workload

import (
	"math"
	"slices"
)

// LowerBound returns a price that no scale-up for a workload can beat. It shares
// nothing with the packer.
//
// Give each shape any value. No node holds more value for its price than the best
// filling of any flavor does, so the workload costs at least its whole value at that
// rate. This is the dual of the linear program over fillings, and the values
// approach its optimum by multiplicative weights. Zone spread is left out, which can
// only lower the bound.
func LowerBound(l Workload) float64 {
	var fillings [][]float64
	var prices []float64
	for _, o := range l.Offers {
		for _, f := range fill(l.Shapes, o.Allocatable(), podsPerNode) {
			fillings, prices = append(fillings, f), append(prices, o.Price())
		}
	}
	var counts []float64
	for _, s := range l.Shapes {
		counts = append(counts, float64(s.Count))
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
func fill(shapes []Shape, free Size, slots int64) [][]float64 {
	last := len(shapes) - 1
	s := shapes[last]
	most := min(slots, int64(s.Count), free.Milli/s.Milli, free.Mebi/s.Mebi)
	if s.GPUs > 0 {
		most = min(most, free.GPUs/s.GPUs)
	}
	if s.Apart {
		most = min(most, 1)
	}
	if last == 0 {
		return [][]float64{{float64(most)}}
	}
	var all [][]float64
	for n := range most + 1 {
		for _, f := range fill(shapes[:last], Size{free.Milli - n*s.Milli, free.Mebi - n*s.Mebi, free.GPUs - n*s.GPUs}, slots-n) {
			all = append(all, append(f, float64(n)))
		}
	}
	return all
}
