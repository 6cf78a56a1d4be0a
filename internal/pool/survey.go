// Package pool resolves what the operator has declared: each Pool with its settings
// parsed, the mode that is in force and the nodes that it selects; each PoolGroup with
// its limits; and whether another autoscaler shares the cluster. It decides nothing.
package pool

import (
	"cmp"
	"slices"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/reason"
	"sluice.dev/sluice/internal/snapshot"
)

// Survey is a snapshot with its nodes sorted into Pools. It is recomputed whole
// from each snapshot, so a node that changes Pools leaves no stale count behind.
type Survey struct {
	*snapshot.Snapshot
	// Pools are sorted by name.
	Pools []*Pool
	// SelectedBy holds, for each of the snapshot's nodes, the Pools that select it.
	SelectedBy [][]*Pool
	// Currency is that of the Pools' prices. It is known only if one of them is a list price.
	Currency string
}

// NewSurvey is NewSurveyUnder for a cluster without a Ledger.
func NewSurvey(snap *snapshot.Snapshot) *Survey { return NewSurveyUnder(snap, &api.LedgerSpec{}) }

// NewSurveyUnder sorts a snapshot's nodes into its Pools, which have the modes and prices that are in force.
func NewSurveyUnder(snap *snapshot.Snapshot, l *api.LedgerSpec) *Survey {
	s := &Survey{Snapshot: snap, SelectedBy: make([][]*Pool, len(snap.Nodes))}
	for _, stored := range snap.Pools {
		if stored.DeletionTimestamp != nil {
			continue
		}
		inForce := overrideOf(stored, snap.Handovers, l)
		p := Parse(inForce.pool)
		p.Overridden = inForce.why
		p.Adopted = inForce.adopted
		p.applyExercise(l)
		s.Pools = append(s.Pools, p)
	}
	rejectDuplicates(s.Pools)
	s.applyListPrices(l)

	index := newSelectorIndex(s.Pools)
	matches := make([]*Pool, 0, len(snap.Nodes)) // one allocation for all nodes
	for i, n := range snap.Nodes {
		start := len(matches)
		matches = index.appendMatches(matches, n)
		s.SelectedBy[i] = slices.Clip(matches[start:])
		for _, p := range s.SelectedBy[i] {
			p.Nodes = append(p.Nodes, n)
		}
	}
	return s
}

// PoolOf returns the Pool in charge of a provider group, or nil.
func (s *Survey) PoolOf(key string) *Pool {
	for _, p := range s.Pools {
		if p.Key == key && (p.Invalid == nil || p.Invalid.Code != events.CodeDuplicateGroup) {
			return p
		}
	}
	return nil
}

// rejectDuplicates leaves each provider group to the oldest Pool that names it.
func rejectDuplicates(pools []*Pool) {
	byAge := slices.Clone(pools)
	slices.SortStableFunc(byAge, func(a, b *Pool) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	owners := map[string]*Pool{}
	for _, p := range byAge {
		owner := cmp.Or(owners[p.Key], p)
		owners[p.Key] = owner
		if owner != p && p.Key != "" {
			p.Invalid = reason.New(events.CodeDuplicateGroup, "pool %s already names the group %s", owner.Name, p.Key)
		}
	}
}
