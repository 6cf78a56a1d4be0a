package replace

import (
	"cmp"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/plan/cost"
	"sluice.dev/sluice/internal/plan/disruption"
	"sluice.dev/sluice/internal/plan/placement"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/snapshot"
)

// The scheduler spreads each pod as it comes, so small ones that moved first would break up
// the capacity that was added for large ones. A replacement therefore drains in turns, each
// as many nodes as the budgets allow, and evicts from all nodes of a turn one tier of size at
// a time. A soft taint steers each tier to the kind of new node that suits it. The scheduler
// then comes close to the packing, and can be forecast.

const (
	// tierRatio is how much larger the pods of one tier are than those of the next.
	tierRatio = 1.3
	// tierPatience bounds the wait for a tier, which a PodDisruptionBudget may let go only slowly.
	tierPatience = 10 * time.Second
)

// tierOf is at least 1.
func tierOf(pod *snapshot.Pod) int {
	return 1 + int(math.Log(cost.PodSize(pod.Shape)/cost.PodSize(&snapshot.Shape{}))/math.Log(tierRatio))
}

// evictionOrder returns the pods of nodes in the order in which a replacement would evict them.
func evictionOrder(v *state.View, nodes []*state.Node, budgets *disruption.Budgets) (all []*snapshot.Pod) {
	for _, turn := range budgets.InTurns(nodes) {
		var pods []*snapshot.Pod
		for _, n := range turn {
			pods = append(pods, v.Successors(n)...)
		}
		slices.SortStableFunc(pods, func(a, b *snapshot.Pod) int { return cmp.Compare(tierOf(b), tierOf(a)) })
		all = append(all, pods...)
	}
	return all
}

// PlaceDraining places the pods of a replacement's draining nodes together, and returns those nodes
// if their drains need no judging one by one. While a tier is on its way, where it lands is a
// guess: if the rest then seems not to fit, all evictions wait until that is known.
func PlaceDraining(c *state.Cluster, mover *placement.Mover) []*state.Node {
	r := c.Replacement()
	if r == nil {
		return nil
	}
	nodes := drainingNodes(&c.View, r)
	block := mover.MoveTightly(placement.Required, nodes...)
	if block == nil {
		return nodes
	}
	until := r.Since.Add(c.Timing.TaintDelay + tierPatience)
	if !c.FillingNodes() || !c.Now.Before(until) {
		return nil
	}
	c.WakeAt(until)
	for _, pod := range c.Successors(nodes...) {
		c.HoldPod(pod)
	}
	return nodes
}

// paceEvictions holds back the pods whose tier is not open, and all of them until the soft taints are right.
func paceEvictions(c *state.Cluster, r *api.Replacement) {
	nodes := drainingNodes(&c.View, r)
	pods := slices.DeleteFunc(c.Successors(nodes...), func(pod *snapshot.Pod) bool { return pod.Terminating })
	openNextTier(c, r, nodes, pods)

	steered := true
	for _, n := range newNodes(&c.View, r) {
		c.Avoid(n, len(nodes) > 0 && r.PreferredPool != "" && n.Pool.Name != r.PreferredPool)
		steered = steered && n.Avoided() == n.OwnTaints.Unneeded
	}
	for _, pod := range pods {
		if !steered || !inOpenTier(r, pod) {
			c.HoldPod(pod)
		}
	}
}

func inOpenTier(r *api.Replacement, pod *snapshot.Pod) bool {
	return r.Tier != 0 && tierOf(pod) >= r.Tier
}

// openNextTier does so once the last has its new nodes, or has had its time. The pods are sorted, largest first.
func openNextTier(c *state.Cluster, r *api.Replacement, nodes []*state.Node, pods []*snapshot.Pod) {
	next := slices.IndexFunc(pods, func(pod *snapshot.Pod) bool { return !inOpenTier(r, pod) })
	if next < 0 {
		return
	}
	tainting := slices.ContainsFunc(nodes, func(n *state.Node) bool {
		phase := n.Removal().Phase
		return phase == api.PhaseChosen || phase == api.PhaseTainted
	})
	evicting := slices.ContainsFunc(pods, func(pod *snapshot.Pod) bool { return inOpenTier(r, pod) })
	// Controllers get a moment to create the successors, which nothing shows until then.
	due := r.Since.Add(c.Timing.TaintDelay)
	if tainting || evicting || c.FillingNodes() {
		due = due.Add(tierPatience)
	}
	if c.Now.Before(due) {
		c.WakeAt(due)
		return
	}
	c.Draft.OpenTier(tierOf(pods[next]), preferredPool(c, r, pods[next]))
	c.WakeAt(c.Now.Add(c.Timing.TaintDelay))
}

// preferredPool returns the pool, of those that a replacement adds to, in which a pod costs least, or "".
// The forecast in package pack that approved the replacement has assumed the same choice.
func preferredPool(c *state.Cluster, r *api.Replacement, pod *snapshot.Pod) (name string) {
	least := math.Inf(1)
	probe := c.Fit.Probe(pod)
	for _, addition := range r.Additions {
		p := c.Pool(addition.Pool)
		if p == nil || p.Template == nil || !probe.Suits(p.Template) {
			continue
		}
		free := p.FreeOnNewNode()
		share := 0.0
		pod.Shape.Requests.Each(func(name corev1.ResourceName, amount int64) {
			share = max(share, float64(amount)/float64(max(1, free.Get(name))))
		})
		if share <= 1 && p.Cost*share < least {
			name, least = p.Name, p.Cost*share
		}
	}
	return name
}
