package advise

import (
	"cmp"
	"math"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/internal/snapshot"
)

// maxPaired bounds the flavors of which pairs are estimated.
const maxPaired = 60

// estimate is about the least that some flavors could cost.
type estimate struct {
	flavors []Flavor
	perHour float64
}

// fraction is what the pods of one shape take of a flavor's nodes.
type fraction struct {
	// cpu, memory and slots are in nodes, and so is alone, which is how many they need by themselves.
	cpu, memory, slots, alone float64
	fits                      bool
}

func (f fraction) nodes() float64 { return max(f.cpu, f.memory, f.slots, f.alone) }

// estimate returns those of the flavors that hold every pod, cheapest first, and the cheapest pair, or nil.
func (s *source) estimate(flavors []Flavor) (singles []estimate, pair *estimate) {
	var shapes []*snapshot.Shape
	counts := map[snapshot.ID]int{}
	for _, pod := range s.pods {
		if counts[pod.Shape.ID] == 0 {
			shapes = append(shapes, pod.Shape)
		}
		counts[pod.Shape.ID]++
	}
	fractions := make([][]fraction, len(flavors))
	for i, f := range flavors {
		free := f.Allocatable.Plus(&s.template.Requested, -1)
		for _, shape := range shapes {
			fractions[i] = append(fractions[i], fractionOf(shape, counts[shape.ID], &free))
		}
	}
	minimum := float64(max(int(s.stored.Spec.MinNodes), len(s.zones)))
	staying := float64(s.staying) * s.stored.Price

	// of gives each shape to the flavor on which it costs less.
	of := func(a, b int) float64 {
		var onA, onB fraction
		for k := range shapes {
			x, y, sum := fractions[a][k], fractions[b][k], &onA
			if y.fits && (!x.fits || y.nodes()*flavors[b].PricePerHour < x.nodes()*flavors[a].PricePerHour) {
				x, sum = y, &onB
			}
			if !x.fits {
				return math.Inf(1)
			}
			*sum = fraction{cpu: sum.cpu + x.cpu, memory: sum.memory + x.memory, slots: sum.slots + x.slots, alone: max(sum.alone, x.alone)}
		}
		whole := func(f fraction) float64 { return math.Ceil(f.nodes() - 1e-9) }
		return staying + max(minimum, whole(onA))*flavors[a].PricePerHour + whole(onB)*flavors[b].PricePerHour
	}
	for a := range flavors {
		if perHour := of(a, a); !math.IsInf(perHour, 1) {
			singles = append(singles, estimate{flavors[a : a+1], perHour})
		}
		for b := range min(a, maxPaired) {
			if perHour := of(a, b); !math.IsInf(perHour, 1) && (pair == nil || perHour < pair.perHour) {
				pair = &estimate{[]Flavor{flavors[a], flavors[b]}, perHour}
			}
		}
	}
	slices.SortStableFunc(singles, func(a, b estimate) int { return cmp.Compare(a.perHour, b.perHour) })
	return singles, pair
}

func fractionOf(shape *snapshot.Shape, count int, free *snapshot.Resources) fraction {
	if free.Lacks(&shape.Requests) != "" {
		return fraction{}
	}
	share := func(requested, offered int64) float64 { return float64(requested) / float64(max(1, offered)) }
	cpu, memory, slot := share(shape.Requests.CPU, free.CPU), share(shape.Requests.Memory, free.Memory), share(1, free.Pods)
	perNode := math.Floor(1/max(cpu, memory, slot) + 1e-9)
	if onePerNode(shape) {
		perNode = 1
	}
	pods := float64(count)
	return fraction{cpu: pods * cpu, memory: pods * memory, slots: pods * slot, alone: pods / perNode, fits: true}
}

// onePerNode takes an anti-affinity by host to be against the pod's own kind, as it mostly is.
func onePerNode(shape *snapshot.Shape) bool {
	byHost := func(t snapshot.Term) bool { return t.Key == corev1.LabelHostname }
	return len(shape.Ports) > 0 || shape.Peers != nil && slices.ContainsFunc(shape.Peers.AntiAffinity, byHost)
}

// rounded takes off the noise of adding binary fractions.
func rounded(sum float64) float64 { return math.Round(sum*1e8) / 1e8 }
