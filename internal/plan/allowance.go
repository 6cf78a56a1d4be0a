package plan

import (
	"fmt"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
)

func checkBudgets(field string, budgets []api.Budget) error {
	for i, b := range budgets {
		if _, err := b.Allows(0); err != nil {
			return fmt.Errorf("%s[%d].nodes: %w", field, i, err)
		}
	}
	return nil
}

// allowance is what the budgets of a Pool or PoolGroup still permit.
type allowance struct {
	object, field string
	// allowed nodes may be leaving at once. Those that are unready use that up too,
	// except to be removed themselves.
	allowed, leaving, unready int
}

// allowances holds an allowance for each Pool, and each PoolGroup that has budgets.
type allowances struct {
	pools  map[*pool]*allowance
	groups map[*poolGroup]*allowance
}

func newAllowance(object, field string, budgets []api.Budget, total int) *allowance {
	a := &allowance{object: object, field: field, allowed: total}
	for _, b := range budgets {
		n, _ := b.Allows(total) // a budget that does not parse allows none
		a.allowed = min(a.allowed, n)
	}
	return a
}

func (p *planner) newAllowances() allowances {
	all := allowances{pools: map[*pool]*allowance{}, groups: map[*poolGroup]*allowance{}}
	for _, pl := range p.pools {
		all.pools[pl] = newAllowance(pl.object, "spec.scaleDown.budgets", pl.Spec.ScaleDown.BudgetsOrDefault(), len(pl.Nodes))
	}
	for _, g := range p.groups {
		if len(g.Spec.Budgets) > 0 {
			all.groups[g] = newAllowance(g.object, "spec.budgets", g.Spec.Budgets, len(g.nodes))
		}
	}
	for _, n := range p.nodes {
		switch v := n.victim(); {
		case v != nil:
			// One that the provider has taken over stops counting in the end, in case it never vanishes.
			if lapse := v.Since.Add(p.Timing.ProvisionTimeout); v.Phase != api.PhaseRemoved || p.Now.Before(lapse) {
				p.wake(lapse)
				all.each(n, func(a *allowance) { a.leaving++ })
			}
		case n.down():
			all.each(n, func(a *allowance) { a.unready++ })
		}
	}
	return all
}

func (all allowances) each(n *node, f func(*allowance)) {
	if a := all.pools[n.pool]; a != nil {
		f(a)
	}
	for _, g := range n.groups {
		if a := all.groups[g]; a != nil {
			f(a)
		}
	}
}

// exhausted names a budget that does not let a node leave now.
func (all allowances) exhausted(n *node) (why *events.Reason) {
	all.each(n, func(a *allowance) {
		if why == nil && (a.leaving >= a.allowed || !n.down() && a.leaving+a.unready >= a.allowed) {
			why = because(events.CodeBudgetExhausted, a.object, "%s allows %s to be out at once, and %d are leaving and %d unready",
				a.field, count(a.allowed, "node"), a.leaving, a.unready)
		}
	})
	return why
}

func (all allowances) spend(n *node) {
	all.each(n, func(a *allowance) {
		if a.leaving++; n.down() {
			a.unready--
		}
	})
}
