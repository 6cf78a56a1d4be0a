package plan

import (
	"fmt"
	"math"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
)

// budget limits how many nodes may be leaving while its window is open.
type budget struct {
	api.Budget
	window
}

var (
	defaultBudget = api.Budget{Nodes: intstr.FromString(api.DefaultBudget)}
	// frozen stands in for budgets that cannot be read.
	frozen = []budget{{Budget: api.Budget{Nodes: intstr.FromInt32(0)}}}
)

func parseBudgets(field string, specs []api.Budget) ([]budget, error) {
	var budgets []budget
	for i, spec := range specs {
		if _, err := spec.Allows(0); err != nil {
			return frozen, fmt.Errorf("%s[%d].nodes: %w", field, i, err)
		}
		w, err := parseWindow(spec.Window)
		if err != nil {
			return frozen, fmt.Errorf("%s[%d].%w", field, i, err)
		}
		budgets = append(budgets, budget{spec, w})
	}
	return budgets, nil
}

// allowance is what the budgets of a Pool or PoolGroup still permit.
type allowance struct {
	object, field string
	// allowed nodes may be leaving at once. Those that are unready use that up too,
	// except to be removed themselves.
	allowed, leaving, unready int
	// until is when a window next opens or closes, or zero.
	until time.Time
}

// allowances holds an allowance for each Pool, and each PoolGroup that has budgets.
type allowances struct {
	pools  map[*pool]*allowance
	groups map[*poolGroup]*allowance
}

// allowanceOf applies the budgets in force to total nodes. With none, it allows what otherwise does.
func (p *planner) allowanceOf(object, field string, budgets []budget, otherwise api.Budget, total int) *allowance {
	a := &allowance{object: object, field: field, allowed: math.MaxInt}
	for _, b := range budgets {
		open, until := b.at(p.Now)
		if a.until = api.Earliest(a.until, until); open {
			n, _ := b.Allows(total) // it has been parsed
			a.allowed = min(a.allowed, n)
		}
	}
	if a.allowed == math.MaxInt {
		a.allowed, _ = otherwise.Allows(total)
	}
	a.allowed = min(a.allowed, total)
	return a
}

func (p *planner) newAllowances() allowances {
	all := allowances{pools: map[*pool]*allowance{}, groups: map[*poolGroup]*allowance{}}
	for _, pl := range p.pools {
		all.pools[pl] = p.allowanceOf(pl.object, "spec.scaleDown.budgets", pl.budgets, defaultBudget, len(pl.Nodes))
	}
	for _, g := range p.groups {
		if len(g.budgets) > 0 {
			all.groups[g] = p.allowanceOf(g.object, "spec.budgets", g.budgets, api.Budget{Nodes: intstr.FromString("100%")}, len(g.nodes))
		}
	}
	for _, n := range p.nodes {
		switch v := n.victim(); {
		case v != nil:
			// One that the provider has taken over stops counting in the end, in case it never vanishes.
			if lapse := v.Since.Add(p.Timing.ProvisionTimeout); v.Phase != api.PhaseRemoved || p.Now.Before(lapse) {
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
func (p *planner) exhausted(all allowances, n *node) (why *events.Reason) {
	all.each(n, func(a *allowance) {
		if why == nil && (a.leaving >= a.allowed || !n.down() && a.leaving+a.unready >= a.allowed) {
			p.wake(a.until)
			why = because(events.CodeBudgetExhausted, a.object, "%s allows %s to be out at once, and %d are leaving and %d unready",
				a.field, count(a.allowed, "node"), a.leaving, a.unready)
		}
	})
	return why
}

// closed names a budget that lets no node at all be leaving now, which also ends a drain under way.
func (all allowances) closed(n *node) (why *events.Reason) {
	all.each(n, func(a *allowance) {
		if why == nil && a.allowed == 0 {
			why = because(events.CodeBudgetExhausted, a.object, "%s allows no node to be leaving now", a.field)
		}
	})
	return why
}

// turns is how many batches its budgets would make of that many nodes like n.
func (all allowances) turns(n *node, nodes int) int {
	turns := 1
	all.each(n, func(a *allowance) { turns = max(turns, (nodes+a.allowed-1)/max(1, a.allowed)) })
	return turns
}

func (all allowances) spend(n *node) {
	all.each(n, func(a *allowance) {
		if a.leaving++; n.down() {
			a.unready--
		}
	})
}
