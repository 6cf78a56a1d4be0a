package whatif

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/plan"
	"sluice.dev/sluice/internal/plan/disruption"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/plan/template"
	"sluice.dev/sluice/internal/pool"
	"sluice.dev/sluice/internal/snapshot"
)

// maxPlans bounds the plans of one Grow or Settle. Each adds or removes as many nodes as it can, so a handful is usual.
const maxPlans = 25

// Grow binds the waiting pods, and adds the nodes that Sluice would.
func (w *World) Grow() {
	pools := slices.Clone(w.pools)
	for i, p := range pools {
		// That spares each plan the search for nodes to remove.
		if !p.Spec.Retire && p.Invalid == nil {
			pools[i] = withSpec(p, func(spec *api.PoolSpec) { spec.Mode = api.ModeGrowOnly })
		}
	}
	w.repeat(pools, w.addNodes)
}

// Settle also removes the nodes that Sluice would.
func (w *World) Settle() {
	w.repeat(w.pools, func(c *state.Cluster) bool { return w.addNodes(c) || w.removeNodes(c) })
}

// repeat plans until carrying a plan out changes nothing.
func (w *World) repeat(pools []*pool.Pool, carryOut func(*state.Cluster) (changed bool)) {
	for range maxPlans {
		w.schedule()
		c := w.scratch(pools)
		out := plan.MakeIn(c)
		w.Plan, w.in.Ledger = out.Plan, out.Ledger
		changed := carryOut(c)
		if !changed {
			return
		}
	}
	w.Unsettled = true
}

func (w *World) addNodes(c *state.Cluster) (changed bool) {
	for _, p := range c.Pools {
		nodes, _ := p.Adding()
		for i := 0; i < nodes && p.Template != nil; i++ {
			w.addNode(p)
			changed = true
		}
	}
	return changed
}

// addNode gives a pool its next node. That has no age, so it is neither still starting, nor learnt from before a real one.
func (w *World) addNode(p *state.Pool) {
	w.made++
	n := p.Template.WithPods(nil)
	n.Name = fmt.Sprintf("%s-new-%06d", p.Name, w.made)
	n.UID, n.Labels = types.UID(n.Name), template.LabelsFor(p.Template, n.Name)
	daemons := p.Template.Pods
	if model := w.models[p.Name]; model != nil {
		n.AttachLimits = model.AttachLimits
		daemons = slices.Concat(daemons, w.unlistedDaemons(model, daemons))
	}
	at, _ := w.snap.NodeIndex(n.Name)
	w.snap.Nodes = slices.Insert(w.snap.Nodes, at, n)
	w.members[n.Name] = []string{p.Name}
	w.run(n.Name, daemons)
}

// removeNodes takes away those that the plan counts on going, and moves their pods to where it has placed them.
func (w *World) removeNodes(c *state.Cluster) (changed bool) {
	type podKey struct{ node, namespace, name string }
	keyOf := func(pod *snapshot.Pod) podKey { return podKey{pod.Node, pod.Namespace, pod.Name} }
	placed := map[podKey]bool{}
	for _, n := range c.Nodes {
		for _, successor := range n.Fit.Placed {
			placed[keyOf(successor)] = true
		}
	}
	going, leaving := map[string]bool{}, map[podKey]*snapshot.Pod{}
	var evicted []*snapshot.Pod
	for _, n := range c.Nodes {
		// A retiring node is due even while it waits for capacity, which may never come.
		if !goes(&c.View, n) || slices.ContainsFunc(c.Successors(n), func(pod *snapshot.Pod) bool { return !placed[keyOf(pod)] }) {
			continue
		}
		going[n.Name] = true
		evicted = append(evicted, n.Pods...)
		for _, pod := range n.Pods {
			leaving[keyOf(pod)] = pod
		}
	}
	w.snap.Nodes = slices.DeleteFunc(slices.Clone(w.snap.Nodes), func(n *snapshot.Node) bool { return going[n.Name] })
	w.remove(evicted)
	for _, n := range c.Nodes {
		var arriving []*snapshot.Pod
		for _, successor := range n.Fit.Placed {
			// A successor's requests include what a removal only assumes, so the pod itself moves.
			if pod := leaving[keyOf(successor)]; pod != nil {
				arriving = append(arriving, pod)
			}
		}
		w.run(n.Name, arriving)
	}
	return len(going) > 0
}

// goes reports whether a node waits for no more than its delay or its turn.
func goes(v *state.View, n *state.Node) bool {
	due := n.Outlook() == state.GoesNext || n.Outlook() == state.GoesLater && len(n.KeptFor()) == 0
	if !due {
		return false
	}
	cause := api.BudgetReason(disruption.CauseOf(v, n).Code)
	neverOpens := func(b api.Budget) bool {
		allows, _ := b.Allows(1) // a budget that cannot be read allows nothing
		return allows == 0 && !b.Timed() && (len(b.Reasons) == 0 || slices.Contains(b.Reasons, cause))
	}
	return !slices.ContainsFunc(n.Pool.Spec.ScaleDown.Budgets, neverOpens) &&
		!slices.ContainsFunc(n.Groups, func(g *state.Group) bool { return slices.ContainsFunc(g.Spec.Budgets, neverOpens) })
}
