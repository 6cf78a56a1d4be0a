package usage

import (
	"cmp"
	"slices"
	"time"

	"sluice.dev/sluice/internal/api"
)

// removalLag is the longest from the news of a removal to its Node's end.
const removalLag = time.Hour

// fewerAfter returns the nodes that are saved once the Pools have come to stand as in next. One that Sluice has removed
// counts for its pool, and any new one against. Their worth stays below zero only while a new node waits
// for the one that it replaces to go, so that the two cancel out.
func fewerAfter(u *api.Usage, next *api.UsageSample, removals []api.Removal) []api.FewerNodes {
	fewer := slices.Clone(u.Fewer)
	newMonth := !MonthOf(u.Latest.At.Time).Equal(MonthOf(next.At.Time))
	if newMonth && worthOf(fewer) > 0 {
		fewer = nil
	}
	before := map[string]int{}
	for _, p := range u.Latest.Pools {
		before[p.Name] = p.Nodes
	}
	for _, p := range next.Pools {
		nodes, known := before[p.Name]
		if !known {
			continue
		}
		i := slices.IndexFunc(fewer, func(f api.FewerNodes) bool { return f.Name == p.Name })
		if i < 0 {
			i, fewer = len(fewer), append(fewer, api.FewerNodes{Name: p.Name})
		}
		own := &fewer[i]
		own.Price = cmp.Or(p.Price, own.Price)
		switch {
		case !p.Observed:
			own.Nodes += min(nodes-p.Nodes, removedLately(removals, p.Name, next.At.Time))
		// Another autoscaler saves nothing for Sluice, but after a release it may add back what Sluice had removed.
		case p.Nodes > nodes && own.Nodes > 0:
			own.Nodes = max(0, own.Nodes-(p.Nodes-nodes))
		}
	}
	if !next.Replacing && worthOf(fewer) <= 0 {
		return nil
	}
	return slices.DeleteFunc(fewer, func(f api.FewerNodes) bool { return f.Nodes == 0 })
}

func worthOf(fewer []api.FewerNodes) (perHour float64) {
	for _, f := range fewer {
		perHour += float64(f.Nodes) * f.Price.Float()
	}
	return perHour
}

// savingOf claims none while nodes without a price have been added: they may cost as much as those that went.
func savingOf(fewer []api.FewerNodes) (perHour float64) {
	if slices.ContainsFunc(fewer, func(f api.FewerNodes) bool { return f.Nodes < 0 && f.Price == "" }) {
		return 0
	}
	return worthOf(fewer)
}

// removedLately counts the nodes of a pool that Sluice has just had deleted.
func removedLately(removals []api.Removal, pool string, now time.Time) (nodes int) {
	for _, r := range removals {
		deleted := r.Fate == api.FateSent || r.Fate == api.FateRemoved
		if deleted && r.Pool == pool && now.Sub(r.At.Time) < removalLag {
			nodes++
		}
	}
	return nodes
}
