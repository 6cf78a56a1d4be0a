package discover

import (
	"cmp"
	"slices"
	"time"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/cli/needs"
	"sluice.dev/sluice/internal/engine"
	"sluice.dev/sluice/internal/snapshot"
)

// findPinned looks at the cluster with the proposed Pools. It puts every Pool in mode Observe and
// lifts all budgets, so that neither the running autoscaler nor a freeze hides a node that could go.
func findPinned(snap *snapshot.Snapshot, proposed []Noted, timings engine.Settings) (needs.Needs, error) {
	pools, groups := slices.Clone(snap.Pools), slices.Clone(snap.PoolGroups)
	for _, o := range proposed {
		switch object := o.Object.(type) {
		case *api.Pool:
			pools = append(pools, object)
		case *api.PoolGroup:
			groups = append(groups, object)
		}
	}
	for i := range pools {
		pools[i] = pools[i].DeepCopy()
		spec := &pools[i].Spec
		spec.Mode, spec.ScaleDown.Budgets, spec.ScaleDown.Replace = api.ModeObserve, nil, false
	}
	for i := range groups {
		groups[i] = groups[i].DeepCopy()
		groups[i].Spec.Budgets = nil
	}
	slices.SortFunc(pools, func(a, b *api.Pool) int { return cmp.Compare(a.Name, b.Name) })
	slices.SortFunc(groups, func(a, b *api.PoolGroup) int { return cmp.Compare(a.Name, b.Name) })
	tried := *snap
	tried.Pools, tried.PoolGroups, tried.Handovers = pools, groups, nil
	scene, err := engine.OfflineSnapshot(&tried, &api.LedgerSpec{}, time.Time{}, timings)
	if err != nil {
		return needs.Needs{}, err
	}
	found := needs.Find(scene)
	for i := range found.Fixes {
		found.Fixes[i].Observed = nil // that mode was only tried
	}
	return found, nil
}
