package fit

import (
	"encoding/binary"
	"slices"

	"sluice.dev/sluice/internal/snapshot"
)

// peerIndex knows every pod selector in the cluster, and which of them pick a given pod.
type peerIndex struct {
	selections map[snapshot.ID]*selection
	// Each selection is filed under one trait that it needs, or else in loose.
	filed map[snapshot.Trait][]*selection
	loose []*selection
	// repellers has the anti-affinity terms of every Peers that has been learnt.
	repellers map[*snapshot.Peers][]*repeller
	profiles  map[identity]*profile
	// version changes when a selection or a repeller is added.
	version int
	// counting says that some tally exists.
	counting bool
}

func newPeerIndex() peerIndex {
	return peerIndex{
		selections: map[snapshot.ID]*selection{}, filed: map[snapshot.Trait][]*selection{},
		repellers: map[*snapshot.Peers][]*repeller{}, profiles: map[identity]*profile{},
	}
}

// selection is one selector, with all that is counted by it.
type selection struct {
	*snapshot.Selector
	serial int
	// placed are the placed pods that it picks, in order.
	placed    []boundPod
	tallies   []*tally
	repellers []*repeller
}

// repeller is an anti-affinity term, seen from the pods that it keeps away.
type repeller struct {
	snapshot.Term
	// holders has the node of each pod with the term, removed or not.
	holders []*Node
	// tally counts the holders. It is nil until a probe needs it.
	tally *tally
}

// identity is all that a selector can see of a pod.
type identity struct {
	labels    *snapshot.Labels
	namespace string
}

// profile is the selections that pick a pod.
type profile struct {
	selections []*selection
	// signature is equal for equal selections.
	signature string
	// known is how many selections there were to choose from.
	known int
}

var unpicked = &profile{}

// foresee learns the selectors of pods that may yet be placed, so that classes,
// and which of them are plain, hold still while a plan is made.
func (c *Cluster) foresee() {
	for _, pod := range c.snap.Unbound {
		c.learn(pod.Shape.Peers)
	}
	for _, d := range c.snap.Deployments {
		c.learn(snapshot.PeersOfTemplate(d.Namespace, d.Template))
	}
	for _, d := range c.snap.DaemonSets {
		c.learn(snapshot.PeersOfTemplate(d.Namespace, d.Template))
	}
}

// learn files a pod's selectors, and returns its anti-affinity terms.
func (c *Cluster) learn(peers *snapshot.Peers) []*repeller {
	if peers == nil {
		return nil
	}
	repellers, known := c.peers.repellers[peers]
	if known {
		return repellers
	}
	for _, t := range peers.Affinity {
		c.selectionOf(t.Pods)
	}
	for _, s := range peers.Spread {
		c.selectionOf(s.Pods)
	}
	for _, t := range peers.AntiAffinity {
		s := c.selectionOf(t.Pods)
		i := slices.IndexFunc(s.repellers, func(r *repeller) bool { return r.Key == t.Key })
		if i < 0 {
			i, s.repellers = len(s.repellers), append(s.repellers, &repeller{Term: t})
			c.peers.version++
		}
		if r := s.repellers[i]; !slices.Contains(repellers, r) {
			repellers = append(repellers, r)
		}
	}
	c.peers.repellers[peers] = repellers
	return repellers
}

func (c *Cluster) selectionOf(selector *snapshot.Selector) *selection {
	x := &c.peers
	if s := x.selections[selector.ID]; s != nil {
		return s
	}
	s := &selection{Selector: selector, serial: len(x.selections)}
	x.selections[selector.ID] = s
	x.version++
	if len(s.Needs) == 0 {
		x.loose = append(x.loose, s)
	} else {
		rarest := slices.MinFunc(s.Needs, func(a, b snapshot.Trait) int { return len(x.filed[a]) - len(x.filed[b]) })
		x.filed[rarest] = append(x.filed[rarest], s)
	}
	for _, step := range c.journal {
		if step.action == placed && s.Picks(step.pod, c.snap) {
			s.placed = append(s.placed, step.boundPod)
		}
	}
	return s
}

func (c *Cluster) profileOf(pod *snapshot.Pod) *profile {
	x := &c.peers
	if len(x.selections) == 0 {
		return unpicked
	}
	id := identity{pod.Labels, pod.Namespace}
	if p := x.profiles[id]; p != nil && p.known == len(x.selections) {
		return p
	}
	p := &profile{known: len(x.selections)}
	try := func(candidates []*selection) {
		for _, s := range candidates {
			if s.Picks(pod, c.snap) {
				p.selections = append(p.selections, s)
			}
		}
	}
	try(x.loose)
	try(x.filed[snapshot.NamespaceTrait(pod.Namespace)])
	for _, t := range pod.Labels.Traits {
		try(x.filed[t])
	}
	slices.SortFunc(p.selections, func(a, b *selection) int { return a.serial - b.serial })
	p.selections = slices.Compact(p.selections) // two traits may hash alike
	var signature []byte
	for _, s := range p.selections {
		signature = binary.AppendUvarint(signature, uint64(s.serial))
	}
	p.signature = string(signature)
	x.profiles[id] = p
	return p
}

// hold notes that a pod with these Peers is on n.
func (c *Cluster) hold(peers *snapshot.Peers, n *Node) {
	for _, r := range c.learn(peers) {
		r.holders = append(r.holders, n)
	}
}

// release undoes the latest hold.
func (c *Cluster) release(peers *snapshot.Peers) {
	for _, r := range c.learn(peers) {
		pop(&r.holders)
	}
}

// count enters a pod in every tally that concerns it, or with -1 takes it out.
func (c *Cluster) count(pod *snapshot.Pod, n *Node, delta int32) {
	if !c.peers.counting {
		return
	}
	for _, r := range c.learn(pod.Shape.Peers) {
		if r.tally != nil {
			r.tally.add(n, delta)
		}
	}
	profile := c.profileOf(pod)
	for _, s := range profile.selections {
		for _, t := range s.tallies {
			if t.takes(pod, profile) {
				t.add(n, delta)
			}
		}
	}
}

func (c *Cluster) countAll(n *Node, delta int32) {
	for _, pod := range n.Pods {
		c.count(pod, n, delta)
	}
	for _, pod := range n.Placed {
		c.count(pod, n, delta)
	}
}
