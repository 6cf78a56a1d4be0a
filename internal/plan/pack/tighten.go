package pack

import (
	"cmp"
	"math/rand/v2"
	"slices"
)

// tightenEffort bounds the items that Tighten tries in nodes. pressure is how fast a pod that is left out gains weight.
const tightenEffort, pressure = 400_000, 1.07

// Tighten is Solve for a problem whose offers are all owned, where every pod that is left out costs a further node.
// A greedy packing fills the first nodes best, and its last ones with what does not go together. So the pods that it leaves
// out gain weight until they push others out of a node, and those look for a place in turn.
func Tighten(p Problem) Solution {
	t := &tightener{solver: newSolver(p), random: rand.New(rand.NewPCG(1, 1))}
	packed := solve(p, 4)
	t.load(packed)
	t.weight = slices.Clone(t.worth)
	best := t.loss()
	for slices.Max(best) > 0 && t.work < tightenEffort {
		for _, n := range t.random.Perm(len(t.nodes)) {
			t.refill(&t.nodes[n])
			if loss := t.loss(); slices.Compare(loss, best) < 0 {
				best, packed = loss, t.solution()
			}
		}
		t.reweigh()
	}
	return packed
}

type tightener struct {
	*solver
	random *rand.Rand
	nodes  []filling
	left   []int
	weight []float64
}

// filling is one node, with its pods by item.
type filling struct {
	offer int
	pods  []int
}

func (t *tightener) load(packed Solution) {
	t.left = slices.Clone(packed.Left)
	unused := make([]int, len(t.Offers))
	for o := range t.Offers {
		unused[o] = t.Offers[o].Limit
	}
	for _, b := range packed.bins {
		unused[b.offer] -= b.copies
		for range b.copies {
			pods := make([]int, len(t.Items))
			for _, p := range b.picks {
				pods[p.item] += p.count
			}
			t.nodes = append(t.nodes, filling{b.offer, pods})
		}
	}
	for o, nodes := range unused {
		for range nodes {
			t.nodes = append(t.nodes, filling{o, make([]int, len(t.Items))})
		}
	}
}

// loss is the worth of the pods that are left out, by priority level.
func (t *tightener) loss() []float64 {
	loss := make([]float64, max(1, t.levels))
	for _, i := range t.hardest {
		loss[t.level[i]] += t.worth[i] * float64(t.left[i])
	}
	t.work += len(t.hardest)
	return loss
}

// refill puts a pod that is left out into a node, and then as many of the others as still fit. It keeps that unless it weighs less.
func (t *tightener) refill(n *filling) {
	candidates := t.scratch[:0]
	for _, i := range t.hardest {
		if t.takes[n.offer][i] && n.pods[i]+t.left[i] > 0 {
			candidates = append(candidates, i)
		}
	}
	t.scratch = candidates
	t.work += 4 * len(t.Items)
	t.random.Shuffle(len(candidates), func(i, j int) { candidates[i], candidates[j] = candidates[j], candidates[i] })
	first := slices.IndexFunc(candidates, func(i int) bool { return t.left[i] > 0 })
	if first < 0 {
		return
	}
	pods, free := make([]int, len(t.Items)), t.Offers[n.offer].Free
	put := func(item, upTo int) {
		count := min(upTo-pods[item], t.capacityFor(&free, item))
		if count > 0 {
			pods[item] += count
			t.take(&free, pick{item, count})
		}
	}
	put(candidates[first], n.pods[candidates[first]]+1)
	for _, i := range candidates {
		put(i, n.pods[i])
	}
	var gain float64
	for _, i := range candidates {
		put(i, n.pods[i]+t.left[i])
		gain += t.weight[i] * float64(pods[i]-n.pods[i])
	}
	if gain < 0 {
		return
	}
	for _, i := range candidates {
		t.left[i] += n.pods[i] - pods[i]
	}
	n.pods = pods
}

func (t *tightener) reweigh() {
	for _, i := range t.hardest {
		if t.left[i] > 0 {
			t.weight[i] *= pressure
		}
	}
	heaviest := slices.MaxFunc(t.hardest, func(a, b int) int { return cmp.Compare(t.weight[a], t.weight[b]) })
	scale := t.weight[heaviest]
	for i := range t.weight {
		t.weight[i] /= scale // they would overflow
	}
}

func (t *tightener) solution() Solution {
	s := Solution{Add: make([]int, len(t.Offers)), Left: slices.Clone(t.left), Placed: map[int][]int{}}
	for _, n := range t.nodes {
		if s.Placed[n.offer] == nil {
			s.Placed[n.offer] = make([]int, len(t.Items))
		}
		for i, pods := range n.pods {
			s.Placed[n.offer][i] += pods
		}
	}
	t.work += len(t.nodes) * len(t.Items)
	return s
}
