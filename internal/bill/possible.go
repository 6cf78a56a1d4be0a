package bill

import (
	"fmt"
	"slices"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/pool"
	"sluice.dev/sluice/internal/reason"
)

// Saving is a way in which the bill can fall.
type Saving struct {
	// SavingPerHour is nil if a node has no price.
	SavingPerHour *float64 `json:"savingPerHour"`
	// Objects are the nodes that can go, or what keeps them.
	Objects []string `json:"objects"`
	Message string   `json:"message"`
}

// AddPossible lists further savings.
func (b *Bill) AddPossible(savings ...Saving) {
	b.Possible = append(b.Possible, savings...)
	slices.SortStableFunc(b.Possible, func(x, y Saving) int { return dearestFirst(x.SavingPerHour, y.SavingPerHour) })
}

// plannedSavings lists what Sluice saves by itself in time, or would outside mode Observe.
func plannedSavings(s *pool.Survey, p events.Plan) (savings []Saving) {
	going := dueToGo(s, p)
	for _, u := range p.Unneeded {
		going[u.Pool] = append(going[u.Pool], u.Node)
	}
	for _, surveyed := range s.Pools {
		if nodes := going[surveyed.Name]; len(nodes) > 0 {
			savings = append(savings, unneeded(surveyed, nodes))
		}
	}
	for _, r := range p.Replacements {
		if r.Phase != events.ReplacementCalledOff {
			savings = append(savings, replacement(r))
		}
	}
	return savings
}

// dueToGo returns, by pool, the nodes that have waited out their delay and go without a successor.
// Those that wait only for their turn count while their pool's budget lets some go.
func dueToGo(s *pool.Survey, p events.Plan) map[string][]string {
	nodes := map[string][]string{}
	for _, d := range slices.Concat(p.Drains, p.Draining) {
		if s.Node(d.Node) != nil && !hasSuccessor(d) {
			nodes[d.Pool] = append(nodes[d.Pool], d.Node)
		}
	}
	otherBlocker := func(r events.Reason) bool { return r.Code != events.CodeBudgetExhausted }
	for _, k := range p.Kept {
		if slices.ContainsFunc(k.Reasons, otherBlocker) {
			continue
		}
		if owner := poolOf(s, k.Node); owner != nil && len(nodes[owner.Name]) > 0 {
			nodes[owner.Name] = append(nodes[owner.Name], k.Node)
		}
	}
	return nodes
}

// hasSuccessor reports whether a drain is part of a replacement, which has a saving of its own.
func hasSuccessor(d events.Drain) bool {
	return slices.ContainsFunc(d.Reasons, func(r events.Reason) bool { return r.Code == events.CodeReplacement })
}

func unneeded(p *pool.Pool, nodes []string) Saving {
	saving := Saving{Objects: nodeObjects(nodes)}
	if p.Priced() {
		saving.SavingPerHour = new(round(p.Price * float64(len(nodes))))
	}
	saving.Message = fmt.Sprintf("pool %s can do without %s, which Sluice removes by itself", p.Name, reason.Count(len(nodes), "node"))
	if p.Observes() {
		saving.Message += " in mode Active"
	}
	return saving
}

func replacement(r events.Replacement) Saving {
	saving := Saving{Objects: nodeObjects(r.Remove)}
	if !r.Estimated {
		saving.SavingPerHour = new(r.SavingPerHour)
	}
	saving.Message = "the pods of " + reason.Count(len(r.Remove), "node") + " fit on the others"
	for _, added := range r.Add {
		saving.Message += fmt.Sprintf(" and %d new of pool %s", added.Nodes, added.Pool)
	}
	saving.Message += ", where Sluice moves them by itself"
	if r.DryRun {
		saving.Message += " in mode Active"
	}
	return saving
}

func nodeObjects(nodes []string) (objects []string) {
	for _, name := range slices.Sorted(slices.Values(nodes)) {
		objects = append(objects, reason.Node(name))
	}
	return objects
}
