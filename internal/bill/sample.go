package bill

import (
	"slices"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/pool"
)

// Sample says, for the record, how the Pools stand after a plan. l is the Ledger with that plan in it.
func Sample(s *pool.Survey, l *api.LedgerSpec, p events.Plan) api.UsageSample {
	sample := api.UsageSample{At: api.At(p.At), Replacing: replacing(s, l, p)}
	nodes := map[*pool.Pool]int{}
	for _, pools := range s.SelectedBy {
		if len(pools) > 0 {
			nodes[pools[0]]++
		}
	}
	change := shownChange(s, p)
	for _, surveyed := range s.Pools {
		entry := api.PoolSample{Name: surveyed.Name, Nodes: nodes[surveyed], Price: priceOf(surveyed)}
		if surveyed.Observes() {
			entry.Observed, entry.WouldHold = true, max(0, entry.Nodes+change[surveyed.Name])
		}
		sample.Pools = append(sample.Pools, entry)
	}
	return sample
}

// shownChange returns, by pool, how many nodes the plan would add, less those that it would have removed by now.
func shownChange(s *pool.Survey, p events.Plan) map[string]int {
	change := map[string]int{}
	for name, nodes := range dueToGo(s, p) {
		change[name] = -len(nodes)
	}
	for _, r := range p.Resizes {
		if r.DryRun {
			change[r.Pool] += r.To - r.From
		}
	}
	for _, r := range p.Replacements {
		for _, node := range r.Remove {
			if owner := poolOf(s, node); owner != nil && r.DryRun {
				change[owner.Name]--
			}
		}
	}
	return change
}

// replacing reports whether nodes are on their way out, for which others may have been added already.
// The node of an exercise is its own replacement, so that its removal counts as no saving.
func replacing(s *pool.Survey, l *api.LedgerSpec, p events.Plan) bool {
	return l.Replacement != nil && l.Replacement.Phase != api.ReplacementProposed ||
		slices.ContainsFunc(l.Groups, func(g api.Group) bool { return len(g.Removals) > 0 }) ||
		slices.ContainsFunc(p.Pools, func(p events.Pool) bool { return p.ToReplace > 0 }) ||
		slices.ContainsFunc(s.Pools, func(p *pool.Pool) bool { return p.Spec.Retire && len(p.Nodes) > 0 || p.Exercise != nil })
}
