package disruption

import (
	"slices"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/plan/state"
)

// addedByExercise reports whether a node is the one that an exercise is to remove now.
func addedByExercise(v *state.View, n *state.Node) bool {
	e := n.Pool.Exercise
	return e != nil && e.Node == n.Name && e.NodeUID == n.UID && v.Now.Before(e.Until.Time)
}

// besideExercise keeps every other node of an exercised pool, whose mode may not let any go.
func besideExercise(s *subject) *state.Block {
	if s.pool.Exercise == nil || addedByExercise(s.View, s.node) {
		return nil
	}
	return exercising(s.pool)
}

// exerciseElsewhere keeps the nodes of other pools from going because of capacity that is only there for a moment.
func exerciseElsewhere(s *subject) *state.Block {
	i := slices.IndexFunc(s.Pools, func(p *state.Pool) bool { return p.Exercise != nil })
	if i < 0 || !s.cause.SavesMoney {
		return nil
	}
	return exercising(s.Pools[i])
}

func exercising(p *state.Pool) *state.Block {
	until := p.Exercise.Until.Time
	return state.Blockf(events.CodeExercise, p.Object,
		"pool %s is being exercised, until %s at the latest", p.Name, display.Time(until)).EndingAt(until)
}

// CheckExercise returns what would keep the node of an exercise, as far as that shows before there is one.
func (k Checker) CheckExercise(p *state.Pool) *state.Block {
	if block := k.CheckPool(p); block != nil {
		return block
	}
	if p.Record.Size < p.Min {
		return p.AtMin()
	}
	// Budgets are counted as they will be with the node. Its labels will decide which PoolGroups it is in, so all are asked.
	v := &k.cluster.View
	budgets := &Budgets{view: v, groups: map[*state.Group]*ownerBudgets{}, pools: map[*state.Pool]*ownerBudgets{
		p: newOwnerBudgets(p.Object, "spec.scaleDown.budgets", p.DisruptionsAmong(v.Now, len(p.Nodes)+1)),
	}}
	for _, g := range v.Groups {
		budgets.groups[g] = newOwnerBudgets(g.Object, "spec.budgets", g.DisruptionsAt(v.Now, len(g.Nodes)+1))
	}
	node := &state.Node{Pool: p, Groups: v.Groups}
	return budgetClosed(&subject{View: v, node: node, pool: p, cause: CauseFor(events.CodeExercise), budgets: budgets})
}
