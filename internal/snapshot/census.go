package snapshot

import (
	"hash/maphash"
	"iter"
	"math"
)

// Trait is a hash of one label with its value, or of a namespace. It only
// narrows a search, and means nothing outside this process.
type Trait uint64

var traitSeed = maphash.MakeSeed()

func traitOf(key, value string) Trait {
	return Trait(maphash.Comparable(traitSeed, [2]string{key, value}))
}

// NamespaceTrait returns the trait of the pods in a namespace.
func NamespaceTrait(name string) Trait { return traitOf("", name) }

// podBits and nodeBits place a trait in the Bloom filters of a pod and of a node.
func (t Trait) podBits() uint64 { return 1<<(t&63) | 1<<(t>>6&63) }

func (t Trait) nodeBits() (word int, bits uint64) {
	return int(t >> 32 % filterWords), 1<<(t>>12&63) | 1<<(t>>18&63) | 1<<(t>>24&63)
}

const filterWords = 16

// PodSummary sums up a node's pods, so that a plan need not visit each of them.
type PodSummary struct {
	// Peers has an entry for each pod that has any.
	Peers []*Peers
	// Listeners are the pods with host ports, and Claimants those with volume claims.
	Listeners, WithPVCs []*Pod
	// Autoscalers are the pods that look like the Cluster Autoscaler.
	Autoscalers []*Pod
	// Ending are those that are terminating.
	Ending []*Pod
	// Unclear are those with an annotation that was not understood.
	Unclear []*Pod
	// Assumed is the sum of [Shape.Assumed] over the pods that could move.
	Assumed Resources
	// LowestPriority is the highest possible on a node without pods.
	LowestPriority int32

	filter     [filterWords]uint64
	podFilters []uint64
}

var noPods = summarize(nil)

func summarize(pods []*Pod) *PodSummary {
	c := &PodSummary{LowestPriority: math.MaxInt32, podFilters: make([]uint64, len(pods))}
	note := func(i int, t Trait) {
		word, bits := t.nodeBits()
		c.filter[word] |= bits
		c.podFilters[i] |= t.podBits()
	}
	for i, p := range pods {
		c.LowestPriority = min(c.LowestPriority, p.Shape.Priority)
		if p.Shape.Peers != nil {
			c.Peers = append(c.Peers, p.Shape.Peers)
		}
		if p.Terminating {
			c.Ending = append(c.Ending, p)
		}
		if len(p.Shape.Ports) > 0 {
			c.Listeners = append(c.Listeners, p)
		}
		if p.Autoscaler {
			c.Autoscalers = append(c.Autoscalers, p)
		}
		if p.Unclear != "" {
			c.Unclear = append(c.Unclear, p)
		}
		if !p.DaemonOrMirror && !p.Shape.Expendable() {
			c.Assumed = c.Assumed.Plus(&p.Shape.Assumed, 1)
		}
		if p.Mounts != nil {
			c.WithPVCs = append(c.WithPVCs, p)
		}
		note(i, NamespaceTrait(p.Namespace))
		if p.Labels != nil {
			for _, t := range p.Labels.Traits {
				note(i, t)
			}
		}
	}
	return c
}

// PodSummary describes the node's Pods.
func (n *Node) PodSummary() *PodSummary {
	if n.podSummary == nil {
		return noPods
	}
	return n.podSummary
}

// PodsLike yields every pod of the node that has all these traits, and a few that do not.
func (n *Node) PodsLike(traits []Trait) iter.Seq[*Pod] {
	return func(yield func(*Pod) bool) {
		c := n.PodSummary()
		var want uint64
		for _, t := range traits {
			if word, bits := t.nodeBits(); c.filter[word]&bits != bits {
				return
			}
			want |= t.podBits()
		}
		for i, has := range c.podFilters {
			if has&want == want && !yield(n.Pods[i]) {
				return
			}
		}
	}
}
