package ledger

import (
	"slices"
	"time"

	"sluice.dev/sluice/internal/api"
)

// SetPaused records a pause or its end, and asks for a pass at once.
func SetPaused(spec *api.LedgerSpec, paused bool, now time.Time) {
	spec.Paused = paused
	spec.WakeAt = api.At(now)
}

// CancelUnsent drops all growth and all removals that have not been sent to a provider, and lets an exercise lapse.
// It returns those removals.
func CancelUnsent(spec *api.LedgerSpec) []api.NodeRemoval {
	var cancelled []api.NodeRemoval
	for i := range spec.Groups {
		g := &spec.Groups[i]
		for _, removal := range g.Removals {
			if removal.Cancellable() {
				cancelled = append(cancelled, removal)
			}
		}
		g.Removals = slices.DeleteFunc(g.Removals, func(removal api.NodeRemoval) bool { return removal.Cancellable() })
		retarget(g, 0)
		if g.Exercise != nil {
			g.Exercise.Lapsed = true
		}
	}
	return cancelled
}

// Release records that these Pools are given back. What was not sent is dropped, and what was is not repeated.
func Release(spec *api.LedgerSpec, pools []string, since time.Time) {
	spec.Released = &api.Release{Since: api.At(since), Pools: pools}
	CancelUnsent(spec)
	for i := range spec.Groups {
		Abandon(&spec.Groups[i])
	}
}

// TakeOver ends the release of a Pool, and has its group read again. A Pool that was Active
// all along does not change, so nothing else would make a replica notice soon that its group is free.
func TakeOver(spec *api.LedgerSpec, pool, group string) {
	if g := spec.Group(group); g != nil {
		g.Reading.Generation = 0
	}
	if spec.Released != nil {
		spec.Released.Pools = slices.DeleteFunc(spec.Released.Pools, func(name string) bool { return name == pool })
	}
}

// RecordStandby records the other autoscalers that wait for a Lease which Sluice holds.
func RecordStandby(spec *api.LedgerSpec, autoscalers []string) { spec.Standby = autoscalers }
