package workload

import "testing"

func TestLowerBoundMeetsKnownOptima(t *testing.T) {
	node := Offer{Cores: 4, Gibi: 16}
	of := func(milli int64, count int) Shape { return Shape{Size: Size{Milli: milli, Mebi: 128}, Count: count} }
	for name, tc := range map[string]struct {
		shapes []Shape
		nodes  float64
	}{
		"one pod to a node":                {[]Shape{of(2000, 10)}, 10},
		"small pods ride along":            {[]Shape{of(900, 20), of(2000, 10)}, 10},
		"more small pods than can ride":    {[]Shape{of(900, 40), of(2000, 10)}, 15},
		"pods that must stay apart":        {[]Shape{{Size: Size{Milli: 10, Mebi: 10}, Count: 7, Apart: true}}, 7},
		"pods that only run out of places": {[]Shape{of(1, 3*podsPerNode)}, 3},
	} {
		best := tc.nodes * node.Price()
		if got := LowerBound(Workload{Offers: []Offer{node}, Shapes: tc.shapes}); got > best*(1+1e-9) || got < 0.995*best {
			t.Errorf("%s: the bound is %.4f, and the optimum %.4f", name, got, best)
		}
	}
}
