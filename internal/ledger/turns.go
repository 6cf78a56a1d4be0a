package ledger

import (
	"time"

	"sluice.dev/sluice/internal/api"
)

// WaitsFor returns the group that must be resized before g may open an operation, or nil.
// It matters where resizes of two groups can undo each other. Both are in one Ledger, so
// of two replicas that would each open one, only one write succeeds.
func (r Rules) WaitsFor(spec *api.LedgerSpec, g *api.Group, now time.Time) *api.Group {
	if !g.Reading.OneResizePerCluster {
		return nil
	}
	for i := range spec.Groups {
		other := &spec.Groups[i]
		if other.Key == g.Key || other.Provider.Cloud() != g.Provider.Cloud() {
			continue
		}
		// The group that has waited longer goes first, or a busy one could starve it.
		ahead := other.Unsent() > 0 && MayOpen(other, now) && other.GrewAt.Before(&g.GrewAt)
		if ahead || r.inFlight(other, now) {
			return other
		}
	}
	return nil
}

// inFlight reports whether a resize of the group may be under way. One that cannot be
// read holds the others up only until its last request has settled.
func (r Rules) inFlight(g *api.Group, now time.Time) bool {
	op := g.Operation
	open := op != nil && (!op.Abandoned || now.Before(r.settled(op)))
	busy := g.Reading.Busy && now.Sub(g.Reading.BusySince.Time) < r.ProvisionTimeout
	return open || busy || now.Before(g.QuietUntil.Time)
}
