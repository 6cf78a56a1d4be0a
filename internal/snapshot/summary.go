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
	// Listeners are the pods with host ports, and WithPVCs those with PVCs.
	Listeners, WithPVCs []*Pod
	// WithClaims are those with resource claims.
	WithClaims []*Pod
	// Autoscalers are the pods that look like the Cluster Autoscaler.
	Autoscalers []*Pod
	// Daemons are the DaemonSet and mirror pods that are not terminating.
	Daemons []*Pod
	// Ending are those that are terminating.
	Ending []*Pod
	// Unclear are those with an annotation that was not understood.
	Unclear []*Pod
	// Windowed are those that name an eviction window, and are not terminating.
	Windowed []*Pod
	// Assumed is the sum of [Shape.Assumed] over the pods that could move.
	Assumed Resources
	// LowestPriority is the highest possible on a node without pods.
	LowestPriority int32

	filter     [filterWords]uint64
	podFilters []uint64
}

var noPods = summarize(nil)

func summarize(pods []*Pod) *PodSummary {
	s := &PodSummary{LowestPriority: math.MaxInt32, podFilters: make([]uint64, len(pods))}
	addTrait := func(i int, t Trait) {
		word, bits := t.nodeBits()
		s.filter[word] |= bits
		s.podFilters[i] |= t.podBits()
	}
	for i, p := range pods {
		s.LowestPriority = min(s.LowestPriority, p.Shape.Priority)
		if p.Shape.Peers != nil {
			s.Peers = append(s.Peers, p.Shape.Peers)
		}
		if p.Terminating {
			s.Ending = append(s.Ending, p)
		} else if p.DaemonOrMirror {
			s.Daemons = append(s.Daemons, p)
		}
		if len(p.Shape.Ports) > 0 {
			s.Listeners = append(s.Listeners, p)
		}
		if p.Autoscaler {
			s.Autoscalers = append(s.Autoscalers, p)
		}
		if p.EvictionWindow != "" && !p.Terminating {
			s.Windowed = append(s.Windowed, p)
		}
		if p.Unclear != "" {
			s.Unclear = append(s.Unclear, p)
		}
		if !p.DaemonOrMirror && !p.Shape.Expendable() {
			s.Assumed = s.Assumed.Plus(&p.Shape.Assumed, 1)
		}
		if p.Mounts != nil {
			s.WithPVCs = append(s.WithPVCs, p)
		}
		if len(p.Shape.Claims) > 0 {
			s.WithClaims = append(s.WithClaims, p)
		}
		addTrait(i, NamespaceTrait(p.Namespace))
		if p.Labels != nil {
			for _, t := range p.Labels.Traits {
				addTrait(i, t)
			}
		}
	}
	return s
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
		s := n.PodSummary()
		var want uint64
		for _, t := range traits {
			word, bits := t.nodeBits()
			if s.filter[word]&bits != bits {
				return
			}
			want |= t.podBits()
		}
		for i, has := range s.podFilters {
			if has&want == want && !yield(n.Pods[i]) {
				return
			}
		}
	}
}
