package pool

import (
	"fmt"
	"math"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"

	"sluice.dev/sluice/internal/api"
)

// Budget is a disruption budget: it limits how many nodes may be leaving while its window is open.
type Budget struct {
	spec   api.Budget
	window window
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
		if _, err := spec.Allows(0); err != nil {
			return frozen, fmt.Errorf("%s[%d].nodes: %w", field, i, err)
		}
		w, err := parseWindow(spec.Window)
		if err != nil {
			return frozen, fmt.Errorf("%s[%d].%w", field, i, err)
		}
		budgets = append(budgets, Budget{spec, w})
	}
	return budgets, nil
}

// DisruptionsAt returns how many of the Pool's nodes may be out at once, and when that may change. Zero is never.
func (p *Pool) DisruptionsAt(now time.Time) (nodes int, until time.Time) {
	return strictest(p.ScaleDown.Budgets, poolDefault, len(p.Nodes), now)
}

// DisruptionsAt is [Pool.DisruptionsAt] for a PoolGroup that has total nodes.
func (g *Group) DisruptionsAt(now time.Time, total int) (nodes int, until time.Time) {
	return strictest(g.Budgets, groupDefault, total, now)
}

func strictest(budgets []Budget, otherwise api.Budget, total int, now time.Time) (nodes int, until time.Time) {
	nodes = math.MaxInt
	for _, b := range budgets {
		open, change := b.window.at(now)
		until = api.Earliest(until, change)
		if open {
			allowed, _ := b.spec.Allows(total) // it has been parsed
			nodes = min(nodes, allowed)
		}
	}
	if nodes == math.MaxInt {
		nodes, _ = otherwise.Allows(total)
	}
	return min(nodes, total), until
}
