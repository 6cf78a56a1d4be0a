package fit

import (
	"slices"
	"strings"

	"sluice.dev/sluice/internal/snapshot"
)

// layout divides the nodes into domains. Its parts catch up with added nodes
// only when asked, so that trying a node costs little.
type layout struct {
	topologies []*topology
	scopes     []*scope
	scopeByKey map[scopeKey]*scope
}

func newLayout() layout { return layout{scopeByKey: map[scopeKey]*scope{}} }

// domain stands for one value of a node label.
type domain int32

const (
	unknown domain = iota
	// nowhere is the domain of a node that lacks the label.
	nowhere
	firstDomain
)

// topology is the domains of one node label.
type topology struct {
	key     string
	byValue map[string]domain
	byNode  []domain
}

func (c *Cluster) topologyOf(key string) *topology {
	for _, t := range c.layout.topologies {
		if t.key == key {
			return t
		}
	}
	t := &topology{key: key, byValue: map[string]domain{}, byNode: make([]domain, len(c.nodes))}
	c.layout.topologies = append(c.layout.topologies, t)
	return t
}

func (t *topology) domainOf(n *Node) domain {
	for n.index >= len(t.byNode) {
		t.byNode = append(t.byNode, unknown)
	}
	d := t.byNode[n.index]
	if d != unknown {
		return d
	}
	value, labelled := n.Labels[t.key]
	d = nowhere
	if labelled {
		d = t.byValue[value]
	}
	if d == unknown {
		d = firstDomain + domain(len(t.byValue))
		t.byValue[value] = d
	}
	t.byNode[n.index] = d
	return d
}

// scope is the nodes that a spread constraint looks at, and their domains.
type scope struct {
	scopeKey
	cluster  *Cluster
	topology *topology
	// labelled are the topologies of all the pod's constraints. A node must be in each.
	labelled []*topology

	// within says, by index, which nodes are in scope, removed or not.
	within []bool
	// members holds, by domain, how many of those it counts, and domains how many have any.
	members []int32
	domains int
}

type scopeKey struct {
	key, allKeys string
	// selecting and tolerating are nil if the constraint ignores node affinity, or taints.
	selecting, tolerating *nodeRules
}

func (c *Cluster) scopeOf(h *nodeRules, all []snapshot.Spread, s *snapshot.Spread) *scope {
	keys := make([]string, len(all))
	for i := range all {
		keys[i] = all[i].Key
	}
	slices.Sort(keys)
	key := scopeKey{key: s.Key, allKeys: strings.Join(keys, " ")}
	if s.HonorAffinity && h.picky {
		key.selecting = h
	}
	if s.HonorTaints {
		key.tolerating = h
	}
	sc := c.layout.scopeByKey[key]
	if sc == nil {
		sc = &scope{scopeKey: key, cluster: c, topology: c.topologyOf(s.Key)}
		for _, k := range keys {
			sc.labelled = append(sc.labelled, c.topologyOf(k))
		}
		c.layout.scopeByKey[key], c.layout.scopes = sc, append(c.layout.scopes, sc)
	}
	return sc
}

func (s *scope) catchUp() {
	for _, n := range s.cluster.nodes[len(s.within):] {
		in := !slices.ContainsFunc(s.labelled, func(t *topology) bool { return t.domainOf(n) == nowhere }) &&
			(s.selecting == nil || s.selecting.judge(n)&selected != 0) &&
			(s.tolerating == nil || s.tolerating.judge(n)&tolerated != 0)
		s.within = append(s.within, in)
		if in && (!n.Removed || s.seesDraining()) {
			s.count(n, 1)
		}
	}
}

// seesDraining reports whether a node with a drain's taint is still in scope.
func (s *scope) seesDraining() bool {
	return s.tolerating == nil || s.tolerating.shape.ToleratesDrain()
}

func (s *scope) has(n *Node) bool {
	s.catchUp()
	return s.within[n.index]
}

func (s *scope) size() int {
	s.catchUp()
	return s.domains
}

func (s *scope) count(n *Node, delta int32) {
	d := s.topology.domainOf(n)
	for int(d) >= len(s.members) {
		s.members = append(s.members, 0)
	}
	before := s.members[d]
	s.members[d] += delta
	if before == 0 || s.members[d] == 0 {
		s.domains += int(delta)
	}
}

// holds reports whether the scope has seen the node, and found it within.
func (s *scope) holds(n *Node) bool { return n.index < len(s.within) && s.within[n.index] }

// count takes a node that is drained, with -1, out of the scopes that honor its taint. With 1 it puts it back.
func (l *layout) count(n *Node, delta int32) {
	for _, s := range l.scopes {
		if s.holds(n) && !s.seesDraining() {
			s.count(n, delta)
		}
	}
}

// forget takes a drained node out of the other scopes too.
func (l *layout) forget(n *Node) {
	for _, s := range l.scopes {
		if s.holds(n) && s.seesDraining() {
			s.count(n, -1)
		}
	}
}

// truncate forgets all but the first nodes.
func (l *layout) truncate(nodes int) {
	for _, t := range l.topologies {
		t.byNode = t.byNode[:min(nodes, len(t.byNode))]
	}
	for _, s := range l.scopes {
		s.within = s.within[:min(nodes, len(s.within))]
	}
}
