package faults

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/internal/api"
)

// judgeRest ends a seed once all has been as it should for longer than a request can be on its way.
func (s *sim) judgeRest() {
	now, why := time.Now(), s.unrest()
	lastFault := s.began.Add(s.storm)
	if s.trouble != "" {
		lastFault = lastFault.Add(spell)
	}
	if why != "" || s.restingSince.IsZero() {
		s.restingSince = now
	}
	asleep := slices.ContainsFunc(s.running, func(p *process) bool { return now.Before(p.wakes.Add(settle)) })
	switch {
	case !asleep && now.Sub(s.restingSince) >= settle && now.Sub(s.lastSent) >= settle:
		s.tracef("at rest")
		s.over = true
	case now.Sub(lastFault) > patience && why != "":
		s.violate("converges", "%s after the faults stopped, %s", patience, why)
	case now.Sub(lastFault) > 2*patience:
		s.violate("converges", "resizes never end")
	}
}

// unrest names something that is not yet as it should be.
func (s *sim) unrest() string {
	if s.ledger == nil || len(s.ledger.Spec.Groups) != len(s.pools) {
		return "the Ledger does not have every pool"
	}
	if why := s.unfinishedCommand(); why != "" {
		return why
	}
	if s.troubled {
		return "the trouble lasts"
	}
	if s.enabled[schedule] && time.Since(s.began) < windowCloses {
		return "the schedule's window has not closed"
	}
	// A pool whose members stay in doubt cannot be rid of its condemned nodes.
	stuck := map[string]bool{}
	for _, g := range s.ledger.Spec.Groups {
		for _, v := range g.Removals {
			stuck[v.Node] = v.Condemned && s.scarred[g.Pool]
		}
		leaving := slices.ContainsFunc(g.Removals, func(v api.NodeRemoval) bool { return !stuck[v.Node] })
		if g.Operation != nil || leaving || g.Drift != nil || g.Size != s.cloud.size(g.Pool) {
			return fmt.Sprintf("pool %s has size %d, and the Ledger says: %s", g.Pool, s.cloud.size(g.Pool), summary(s.ledger))
		}
	}
	for _, n := range sorted(s.nodes) {
		if len(n.Spec.Taints) > 0 && !stuck[n.Name] && !s.brokenForGood(n) {
			return fmt.Sprintf("node %s has the taints %s", n.Name, taintsOf(n))
		}
	}
	if machine := s.cloud.annotated(); machine != "" {
		return "machine " + machine + " is marked for deletion"
	}
	if len(s.temporary) > 0 {
		return "a temporary budget is left"
	}
	for _, p := range s.pools {
		if why := s.misfit(p); why != "" && !s.scarred[p.name] {
			return fmt.Sprintf("pool %s has size %d, but %s", p.name, s.cloud.size(p.name), why)
		}
	}
	return s.unreplaced()
}

// brokenForGood reports whether a node is out of order, and in a pool that cannot be rid of it.
func (s *sim) brokenForGood(n *corev1.Node) bool {
	pool := n.Labels["pool"]
	broken := (s.silent[n.Name] || s.unusable[n.Name]) && len(n.Spec.Taints) > 0 && drainOf(n) == ""
	fixedSize := slices.ContainsFunc(s.pools, func(p poolPlan) bool {
		return p.name == pool && s.cloud.size(pool) <= p.min && !s.mayGrow(p)
	})
	return broken && (s.scarred[pool] || fixedSize || s.cloud.size(pool) <= s.cloud.floor(pool))
}

func (s *sim) mayGrow(p poolPlan) bool {
	return s.cloud.size(p.name) < p.max && (s.groupMax == 0 || s.total() < s.groupMax)
}

// misfit says how a pool's size does not suit the demand.
func (s *sim) misfit(p poolPlan) string {
	size, nodes, idle := s.cloud.size(p.name), 0, 0
	var free int64
	for _, n := range s.nodes {
		if n.Labels["pool"] != p.name {
			continue
		}
		if s.brokenForGood(n) {
			return "" // Sluice says so, and adds no more than one node a day
		}
		pods := s.podsOn(n.Name)
		nodes, free = nodes+1, free+n.Status.Allocatable.Cpu().MilliValue()
		if len(pods) == 0 && n.Name != s.dataNode {
			idle++
		}
		for _, name := range pods {
			free -= s.pods[name].Spec.Containers[0].Resources.Requests.Cpu().MilliValue()
		}
	}
	if p.headroom {
		idle--
	}
	waiting := slices.ContainsFunc(sorted(s.pods), func(pod *corev1.Pod) bool {
		return pod.Spec.NodeName == "" && (s.shape != pinned || pod.Labels["app"] == p.name)
	})
	mayGrow := s.mayGrow(p)
	switch {
	case nodes != size:
		return fmt.Sprintf("%d Nodes", nodes)
	case mayGrow && waiting:
		return "pods are waiting for it"
	case mayGrow && size < p.min:
		return "that is below its minimum"
	case mayGrow && p.headroom && free < 3000:
		return "it lacks its headroom"
	case idle > 0 && size > max(p.min, s.cloud.floor(p.name)):
		return "it has an empty node"
	}
	return ""
}
