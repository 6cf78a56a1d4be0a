package disruption

import (
	"slices"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/reason"
)

// Budgets is what the disruption budgets of Pools and PoolGroups still permit.
type Budgets struct {
	view *state.View
	// pools and groups are nil until counted. A PoolGroup without budgets has no entry.
	pools  map[*state.Pool]*allowance
	groups map[*state.Group]*allowance
}

// allowance is what the budgets of one Pool or PoolGroup permit.
type allowance struct {
	object, field string
	// allowed nodes may be leaving at once. Those that have lately gone down use that up too,
	// except to be removed themselves.
	allowed, leaving, unready int
	// until is when a window next opens or closes, or zero.
	until time.Time
}

func (b *Budgets) count() {
	v := b.view
	b.pools = map[*state.Pool]*allowance{}
	b.groups = map[*state.Group]*allowance{}
	for _, p := range v.Pools {
		allowed, until := p.DisruptionsAt(v.Now)
		b.pools[p] = &allowance{object: p.Object, field: "spec.scaleDown.budgets", allowed: allowed, until: until}
	}
	for _, g := range v.Groups {
		if len(g.Budgets) > 0 {
			allowed, until := g.DisruptionsAt(v.Now, len(g.Nodes))
			b.groups[g] = &allowance{object: g.Object, field: "spec.budgets", allowed: allowed, until: until}
		}
	}
	for _, n := range v.Nodes {
		switch {
		case StillLeaving(v, n):
			for _, a := range b.over(n) {
				a.leaving++
			}
		case recentlyDown(n) && !n.Leaving():
			for _, a := range b.over(n) {
				a.unready++
			}
		}
	}
}

// recentlyDown reports whether a node uses up budgets by being unready. A dead one does not: its pods have long moved.
func recentlyDown(n *state.Node) bool { return n.Down() && !n.Dead() }

// StillLeaving reports whether a node counts as being removed. One that the provider
// has taken over stops counting after a provision timeout, in case it never vanishes.
func StillLeaving(v *state.View, n *state.Node) bool {
	r := n.Removal()
	return r != nil && (r.Phase != api.PhaseRemoved || v.Now.Before(r.Since.Add(v.Timing.ProvisionTimeout)))
}

// over returns the allowances that a node counts against.
func (b *Budgets) over(n *state.Node) []*allowance {
	if b.pools == nil {
		b.count()
	}
	var all []*allowance
	if a := b.pools[n.Pool]; a != nil {
		all = append(all, a)
	}
	for _, g := range n.Groups {
		if a := b.groups[g]; a != nil {
			all = append(all, a)
		}
	}
	return all
}

// Spend counts a node whose drain is about to start.
func (b *Budgets) Spend(n *state.Node) {
	for _, a := range b.over(n) {
		a.leaving++
		if recentlyDown(n) {
			a.unready--
		}
	}
}

// Turns is how many turns its budgets would make of that many nodes like n.
func (b *Budgets) Turns(n *state.Node, nodes int) int {
	turns := 1
	for _, a := range b.over(n) {
		turns = max(turns, (nodes+a.allowed-1)/max(1, a.allowed))
	}
	return turns
}

// InTurns splits nodes into the sets that their budgets would let drain together.
func (b *Budgets) InTurns(nodes []*state.Node) [][]*state.Node {
	var turns [][]*state.Node
	for len(nodes) > 0 {
		var turn, later []*state.Node
		taken := map[*allowance]int{}
		full := func(a *allowance) bool { return taken[a] >= max(1, a.allowed-a.unready) }
		for _, n := range nodes {
			if slices.ContainsFunc(b.over(n), full) {
				later = append(later, n)
				continue
			}
			turn = append(turn, n)
			for _, a := range b.over(n) {
				taken[a]++
			}
		}
		turns = append(turns, turn)
		nodes = later
	}
	return turns
}

func budgetExhausted(s *subject) *state.Block {
	for _, a := range s.budgets.over(s.node) {
		if a.leaving >= a.allowed || !s.node.Down() && a.leaving+a.unready >= a.allowed {
			return state.Blockf(events.CodeBudgetExhausted, a.object, "%s allows %s to be out at once, and %d are leaving and %d unready",
				a.field, reason.Count(a.allowed, "node"), a.leaving, a.unready).EndingAt(a.until)
		}
	}
	return nil
}

// maxRemovals bounds the Ledger's lists of nodes on their way out, over all pools.
const maxRemovals = 1000

func tooManyRemovals(s *subject) *state.Block {
	leaving := 0
	for _, p := range s.Pools {
		leaving += len(p.Record.Removals)
	}
	if leaving < maxRemovals {
		return nil
	}
	return state.Blockf(events.CodeBudgetExhausted, "", "%d nodes are leaving, which is Sluice's limit for a cluster", leaving)
}

// budgetClosed names a budget that lets no node at all be leaving now.
func budgetClosed(s *subject) *state.Block {
	for _, a := range s.budgets.over(s.node) {
		if a.allowed == 0 {
			return state.Blockf(events.CodeBudgetExhausted, a.object, "%s allows no node to be leaving now", a.field)
		}
	}
	return nil
}
