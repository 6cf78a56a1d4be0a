package fit

import (
	"slices"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/reason"
	"sluice.dev/sluice/internal/snapshot"
)

// ownTerms has a tally for each of a pod's terms, in the order of its Peers.
type ownTerms struct {
	affinity, antiAffinity, spread []*tally
	// founder says that the pod meets its own affinity, and so may be the first of its group.
	founder bool
	// adds is, by constraint, 1 if the pod counts towards its own spread.
	adds []int32
}

func (p *Probe) terms() *ownTerms {
	if p.own != nil {
		return p.own
	}
	c, peers := p.cluster, p.shape.Peers
	own, profile := &ownTerms{}, c.profileOf(p.pod)
	// The scheduler counts only the pods that meet every affinity term at once.
	var all []*selection
	for _, t := range peers.Affinity {
		all = append(all, c.selectionOf(t.Pods))
	}
	for _, t := range peers.Affinity {
		own.affinity = append(own.affinity, c.tallyOf(t.Key, nil, all...))
	}
	own.founder = len(all) > 0 && own.affinity[0].picks(profile)
	for _, t := range peers.AntiAffinity {
		own.antiAffinity = append(own.antiAffinity, c.tallyOf(t.Key, nil, c.selectionOf(t.Pods)))
	}
	own.adds = make([]int32, len(peers.Spread))
	for i := range peers.Spread {
		s := &peers.Spread[i]
		t := c.tallyOf(s.Key, c.scopeOf(p.nodeRules, peers.Spread, s), c.selectionOf(s.Pods))
		own.spread = append(own.spread, t)
		if t.picks(profile) {
			own.adds[i] = 1
		}
	}
	p.own = own
	return own
}

// Follows reports whether another pod meets all the affinity terms of this one, which must have some.
func (p *Probe) Follows(other *snapshot.Pod) bool {
	return p.terms().affinity[0].picks(p.cluster.profileOf(other))
}

// among returns how many of the preempted pods a tally picks. As in the scheduler, that
// includes terminating ones, although a spread has never counted them.
func (p *Probe) among(gone *preemptible, t *tally) int32 {
	return gone.count(func(pod *snapshot.Pod) bool { return t.picks(p.cluster.profileOf(pod)) })
}

// lonely returns an affinity term that n does not meet.
func (p *Probe) lonely(n *Node, gone *preemptible) *snapshot.Term {
	own := p.terms()
	var unmet *snapshot.Term
	var anywhere int32
	for i, t := range own.affinity {
		d := t.domainOf(n)
		if d == nowhere {
			return &p.shape.Peers.Affinity[i]
		}
		lost := p.among(gone, t)
		anywhere += t.total - lost
		if t.counts[d] <= lost && unmet == nil {
			unmet = &p.shape.Peers.Affinity[i]
		}
	}
	if anywhere == 0 && own.founder {
		return nil
	}
	return unmet
}

// avoided returns an anti-affinity term of the pod's that n breaks.
func (p *Probe) avoided(n *Node, gone *preemptible) *snapshot.Term {
	for i, t := range p.terms().antiAffinity {
		if count := t.counts[t.domainOf(n)]; count > 0 && count > p.among(gone, t) {
			return &p.shape.Peers.AntiAffinity[i]
		}
	}
	return nil
}

func (p *Probe) repelledBy() []*repeller {
	if c := p.cluster; p.version != c.peers.version {
		p.version, p.repellers = c.peers.version, nil
		for _, s := range c.profileOf(p.pod).selections {
			p.repellers = append(p.repellers, s.repellers...)
		}
	}
	return p.repellers
}

// repelled returns an anti-affinity term of another pod's that keeps this one off n.
func (p *Probe) repelled(n *Node, gone *preemptible) *repeller {
	for _, r := range p.repelledBy() {
		t := p.cluster.holdersOf(r)
		count := t.counts[t.domainOf(n)]
		if count > 0 &&
			count > gone.count(func(pod *snapshot.Pod) bool { return slices.Contains(p.cluster.learn(pod.Shape.Peers), r) }) {
			return r
		}
	}
	return nil
}

// skewed returns a spread constraint that the pod would break on n.
func (p *Probe) skewed(n *Node, gone *preemptible) *snapshot.Spread {
	for i := range p.terms().spread {
		if p.breaksSpread(i, n, gone) {
			return &p.shape.Peers.Spread[i]
		}
	}
	return nil
}

func (p *Probe) breaksSpread(i int, n *Node, gone *preemptible) bool {
	own, s := p.terms(), &p.shape.Peers.Spread[i]
	t := own.spread[i]
	d := t.domainOf(n)
	// Should preemption make this the emptiest domain, the skew is at most 1 either way.
	return d == nowhere || t.counts[d]-p.among(gone, t)+own.adds[i]-t.least(s.MinDomains) > s.MaxSkew
}

func (p *Probe) whyPeers(n *Node) *api.Reason {
	if p.shape.Peers != nil {
		if t := p.lonely(n, nil); t != nil {
			if _, ok := n.Labels[t.Key]; !ok {
				return reason.New(events.CodePodAffinity, "the node lacks the label %s, by which the pod must be near %s",
					t.Key, t.Pods)
			}
			if len(p.shape.Peers.Affinity) > 1 {
				return reason.New(events.CodePodAffinity, "the pod must be near %s, and %s has none that meets all its terms",
					t.Pods, place(n, t.Key))
			}
			return reason.New(events.CodePodAffinity, "the pod must be near %s, and %s has none", t.Pods, place(n, t.Key))
		}
		if t := p.avoided(n, nil); t != nil {
			return reason.New(events.CodePodAntiAffinity, "the pod avoids %s, and %s has one", t.Pods, place(n, t.Key))
		}
		if s := p.skewed(n, nil); s != nil {
			return p.whySkewed(n, s)
		}
	}
	if r := p.repelled(n, nil); r != nil {
		return reason.New(events.CodePodAntiAffinity, "a pod in %s avoids %s", place(n, r.Key), r.Pods)
	}
	return nil
}

func (p *Probe) whySkewed(n *Node, s *snapshot.Spread) *api.Reason {
	if _, ok := n.Labels[s.Key]; !ok {
		return reason.New(events.CodeTopologySpread, "the node lacks the label %s, over which the pod spreads", s.Key)
	}
	t := p.own.spread[slices.Index(p.shape.Peers.Spread, *s)]
	const has = "%s already has %d of the %s, maxSkew is %d, and "
	count := t.counts[t.domainOf(n)]
	if domains := t.scope.size(); domains < int(s.MinDomains) {
		return reason.New(events.CodeTopologySpread, has+"minDomains is %d with only %d present",
			place(n, s.Key), count, s.Pods, s.MaxSkew, s.MinDomains, domains)
	}
	return reason.New(events.CodeTopologySpread, has+"the emptiest domain has %d",
		place(n, s.Key), count, s.Pods, s.MaxSkew, t.least(s.MinDomains))
}

func place(n *Node, key string) string { return key + "=" + n.Labels[key] }
