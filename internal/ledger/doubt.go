package ledger

import (
	"cmp"
	"slices"
	"time"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/provider"
)

// created is when a machine was made, or else the latest that it can have been.
func (e *entry) created(m provider.Member) time.Time { return cmp.Or(m.Created, e.GrewAt.Time) }

// followNodeless records the machines that have no Node. It returns until when to
// doubt those that have lost theirs: someone else may have removed machine and
// Node, and only a stale list shows the one without the other.
func (e *entry) followNodeless(next *api.Reading, obs Observation, hasNode func(machine string) bool) map[string]time.Time {
	doubts := map[string]time.Time{}
	for _, d := range e.Reading.Doubted {
		doubts[d.Machine] = d.Until.Time
	}
	var nodeless []string
	missed, listed := digests(e.Reading.Nodeless), e.Reading.At.Add(-e.Settle)
	for _, m := range obs.Group.Members {
		if m.State == provider.Deleting || hasNode(m.ID) {
			continue
		}
		nodeless = append(nodeless, m.ID)
		// The last read must have shown a machine so old, and did not miss its Node.
		if e.Known() && e.created(m).Before(listed) && !missed[digestOf(m.ID)] {
			doubts[m.ID] = e.now.Add(e.Settle)
		}
	}
	slices.Sort(nodeless)
	for _, id := range nodeless {
		d := digestOf(id)
		next.Nodeless = append(next.Nodeless, d[:]...)
		if obs.At.Before(doubts[id]) {
			next.Doubted = append(next.Doubted, api.Doubted{Machine: id, Until: api.At(doubts[id])})
		}
	}
	return doubts
}
