package disruption

import (
	"slices"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/pool"
	"sluice.dev/sluice/internal/reason"
)

// Budgets is what the disruption budgets of Pools and PoolGroups still permit.
type Budgets struct {
	view *state.View
	// pools and groups are nil until counted. A PoolGroup without budgets has no entry.
	pools  map[*state.Pool]*ownerBudgets
	groups map[*state.Group]*ownerBudgets
}

// ownerBudgets are those of one Pool or PoolGroup.
type ownerBudgets struct {
	inForce []*allowance
	// otherwise is for a cause that none of those covers.
	otherwise *allowance
}

// allowance is what one budget permits.
type allowance struct {
	// Its Nodes may be leaving at once. Those that have lately gone down use that up too,
	// except to be removed themselves.
	pool.Allowance
	leaving, unready int
	object, field    string
	// until is when a budget of its owner next comes into force or ends, or zero.
	until time.Time
}

func newOwnerBudgets(object, field string, d pool.Disruptions) *ownerBudgets {
	of := func(a pool.Allowance) *allowance {
		return &allowance{Allowance: a, object: object, field: field, until: d.Until}
	}
	owner := &ownerBudgets{otherwise: of(d.Otherwise)}
	for _, a := range d.InForce {
		owner.inForce = append(owner.inForce, of(a))
	}
	return owner
}

func (b *Budgets) count() {
	v := b.view
	b.pools = map[*state.Pool]*ownerBudgets{}
	b.groups = map[*state.Group]*ownerBudgets{}
	for _, p := range v.Pools {
		b.pools[p] = newOwnerBudgets(p.Object, "spec.scaleDown.budgets", p.DisruptionsAt(v.Now))
	}
	for _, g := range v.Groups {
		if len(g.Budgets) > 0 {
			b.groups[g] = newOwnerBudgets(g.Object, "spec.budgets", g.DisruptionsAt(v.Now, len(g.Nodes)))
		}
	}
	for _, n := range v.Nodes {
		switch {
		case StillLeaving(v, n):
			b.countLeaving(n, n.Removal().Reason.Code)
		case recentlyDown(n) && !n.Leaving():
			for _, a := range b.all(n) {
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

// owners returns the budgets of a node's Pool and PoolGroups.
func (b *Budgets) owners(n *state.Node) (owners []*ownerBudgets) {
	if b.pools == nil {
		b.count()
	}
	if owner := b.pools[n.Pool]; owner != nil {
		owners = append(owners, owner)
	}
	for _, g := range n.Groups {
		if owner := b.groups[g]; owner != nil {
			owners = append(owners, owner)
		}
	}
	return owners
}

// all returns every allowance of those.
func (b *Budgets) all(n *state.Node) (all []*allowance) {
	for _, owner := range b.owners(n) {
		all = append(append(all, owner.inForce...), owner.otherwise)
	}
	return all
}

// over returns the allowances that limit a node which goes for a cause.
func (b *Budgets) over(n *state.Node, cause *Cause) (over []*allowance) {
	for _, owner := range b.owners(n) {
		covering := slices.DeleteFunc(slices.Clone(owner.inForce), func(a *allowance) bool { return !a.Covers(cause.Code) })
		if len(covering) == 0 {
			covering = append(covering, owner.otherwise)
		}
		over = append(over, covering...)
	}
	return over
}

func (b *Budgets) countLeaving(n *state.Node, cause events.Code) {
	for _, a := range b.all(n) {
		if a.Covers(cause) {
			a.leaving++
		}
	}
}

// Spend counts a node whose drain is about to start.
func (b *Budgets) Spend(n *state.Node, cause *Cause) {
	b.countLeaving(n, cause.Code)
	if !recentlyDown(n) {
		return
	}
	for _, a := range b.all(n) {
		a.unready--
	}
}

// Turns is how many turns its budgets would make of that many nodes like n.
func (b *Budgets) Turns(n *state.Node, cause *Cause, nodes int) int {
	turns := 1
	for _, a := range b.over(n, cause) {
		turns = max(turns, (nodes+a.Nodes-1)/max(1, a.Nodes))
	}
	return turns
}

// InTurns splits the nodes of a cheaper replacement into the sets that their budgets would let drain together.
func (b *Budgets) InTurns(nodes []*state.Node) [][]*state.Node {
	replaced := CauseFor(events.CodeReplaced)
	var turns [][]*state.Node
	for len(nodes) > 0 {
		var turn, later []*state.Node
		taken := map[*allowance]int{}
		full := func(a *allowance) bool { return taken[a] >= max(1, a.Nodes-a.unready) }
		for _, n := range nodes {
			if slices.ContainsFunc(b.over(n, replaced), full) {
				later = append(later, n)
				continue
			}
			turn = append(turn, n)
			for _, a := range b.over(n, replaced) {
				taken[a]++
			}
		}
		turns = append(turns, turn)
		nodes = later
	}
	return turns
}

func budgetExhausted(s *subject) *state.Block {
	for _, a := range s.budgets.over(s.node, s.cause) {
		if a.leaving >= a.Nodes || !s.node.Down() && a.leaving+a.unready >= a.Nodes {
			return state.Blockf(events.CodeBudgetExhausted, a.object, "%s allows %s to be out at once, with %d leaving and %d unready",
				a.field, reason.Count(a.Nodes, "node"), a.leaving, a.unready).EndingAt(a.until)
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
	for _, a := range s.budgets.over(s.node, s.cause) {
		if a.Nodes == 0 {
			return state.Blockf(events.CodeBudgetExhausted, a.object, "%s allows no node to be leaving now", a.field)
		}
	}
	return nil
}

// Freezes names the budgets that let no node like this one go, and do not end soon.
func (k Checker) Freezes(cause *Cause, n *state.Node) (freezes []state.Blocker) {
	for _, a := range k.Budgets.over(n, cause) {
		if !a.LastingFreeze(k.cluster.Now) {
			continue
		}
		end := "has no end"
		if !a.Until.IsZero() {
			end = "lasts until " + display.Time(a.Until)
		}
		block := state.Blockf(events.CodeBudgetExhausted, a.object, "%s[%d] allows no node to leave, and %s", a.field, a.Index, end)
		freezes = append(freezes, state.Blocker{Block: block.EndingAt(a.Until)})
	}
	return freezes
}
