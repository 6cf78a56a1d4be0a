package pool

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
)

// Budget is a disruption budget: it limits how many nodes may be leaving while its window is open.
type Budget struct {
	spec   api.Budget
	window window
	// from and until bound it by date. Zero is no bound.
	from, until time.Time
}

var (
	// The budgets of a Pool and of a PoolGroup while none of their own is in force.
	poolDefault  = api.Budget{Nodes: intstr.FromString(api.DefaultBudget)}
	groupDefault = api.Budget{Nodes: intstr.FromString("100%")}
	// frozen stands in for budgets that cannot be read.
	frozen = []Budget{{spec: api.Budget{Nodes: intstr.FromInt32(0)}}}
)

func parseBudgets(field string, specs []api.Budget) ([]Budget, error) {
	var budgets []Budget
	for i, spec := range specs {
		budget, err := parseBudget(spec)
		if err != nil {
			return frozen, fmt.Errorf("%s[%d].%w", field, i, err)
		}
		budgets = append(budgets, budget)
	}
	return budgets, nil
}

// parseBudget's error begins with the name of the field.
func parseBudget(spec api.Budget) (b Budget, err error) {
	b.spec = spec
	if _, err := spec.Allows(0); err != nil {
		return b, inField("nodes", err)
	}
	for _, reason := range spec.Reasons {
		if !slices.Contains(api.BudgetReasons, events.Code(reason)) {
			return b, fmt.Errorf("reasons: %.40q is none of %v", reason, api.BudgetReasons)
		}
	}
	b.from, err = parseInstant(spec.From)
	if err != nil {
		return b, inField("from", err)
	}
	b.until, err = parseInstant(spec.Until)
	if err != nil {
		return b, inField("until", err)
	}
	if !b.until.IsZero() && !b.from.Before(b.until) {
		return b, errors.New("until: must be after from")
	}
	b.window, err = parseWindow(spec.Window)
	return b, err
}

func parseInstant(text api.Instant) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	at, err := time.Parse(time.RFC3339, string(text))
	if err != nil {
		return at, fmt.Errorf("%.40q must be a time with its zone, such as 2026-11-27T00:00:00Z", text)
	}
	return at, nil
}

// at reports whether the budget is in force, and when that may change. Zero is never.
func (b Budget) at(now time.Time) (open bool, until time.Time) {
	switch {
	case now.Before(b.from):
		return false, b.from
	case !b.until.IsZero() && !now.Before(b.until):
		return false, time.Time{}
	}
	open, until = b.window.at(now)
	return open, api.Earliest(until, b.until)
}

// Allowance is how many nodes a budget that is in force lets be out at once.
type Allowance struct {
	Nodes int
	// Index is the budget's place in its owner's list, and Until is when it ends. Zero is never.
	Index int
	Until time.Time
	// Reasons are the causes that it limits. None is all.
	Reasons []api.BudgetReason
}

// Covers reports whether the allowance is for nodes that go for a cause.
func (a Allowance) Covers(cause events.Code) bool {
	return len(a.Reasons) == 0 || slices.Contains(a.Reasons, api.BudgetReason(cause))
}

// Timed is [api.Budget.Timed].
func (b Budget) Timed() bool { return b.spec.Timed() }

// passingFreeze is how soon a budget of 0 must end to be no more than a wait, as that of office hours is.
const passingFreeze = 24 * time.Hour

// LastingFreeze reports whether it lets no node go, and does not end soon.
func (a Allowance) LastingFreeze(now time.Time) bool {
	return a.Nodes == 0 && (a.Until.IsZero() || a.Until.Sub(now) >= passingFreeze)
}

// Disruptions is what the budgets of a Pool or PoolGroup allow at one time.
type Disruptions struct {
	InForce []Allowance
	// Otherwise is for a cause that none of those covers.
	Otherwise Allowance
	// Until is when this may change. Zero is never.
	Until time.Time
}

// DisruptionsAt returns what the Pool's budgets allow.
func (p *Pool) DisruptionsAt(now time.Time) Disruptions { return p.DisruptionsAmong(now, len(p.Nodes)) }

// DisruptionsAmong is DisruptionsAt if the Pool had that many nodes.
func (p *Pool) DisruptionsAmong(now time.Time, nodes int) Disruptions {
	return disruptionsAt(p.ScaleDown.Budgets, poolDefault, nodes, now)
}

// DisruptionsAt is [Pool.DisruptionsAt] for a PoolGroup that has total nodes.
func (g *Group) DisruptionsAt(now time.Time, total int) Disruptions {
	return disruptionsAt(g.Budgets, groupDefault, total, now)
}

func disruptionsAt(budgets []Budget, otherwise api.Budget, total int, now time.Time) Disruptions {
	allowanceOf := func(spec api.Budget) Allowance {
		nodes, _ := spec.Allows(total) // it has been parsed
		return Allowance{Nodes: min(nodes, total), Reasons: spec.Reasons}
	}
	d := Disruptions{Otherwise: allowanceOf(otherwise)}
	for i, b := range budgets {
		open, change := b.at(now)
		d.Until = api.Earliest(d.Until, change)
		if open {
			allowance := allowanceOf(b.spec)
			allowance.Index, allowance.Until = i, change
			d.InForce = append(d.InForce, allowance)
		}
	}
	slices.SortStableFunc(d.InForce, func(a, b Allowance) int { return a.Nodes - b.Nodes })
	return d
}
