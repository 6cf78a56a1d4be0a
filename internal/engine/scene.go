package engine

import (
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/plan"
	"sluice.dev/sluice/internal/pool"
	"sluice.dev/sluice/internal/snapshot"
)

// Scene is all that a plan is made from, read once. Commands ask their questions of it with no further I/O.
type Scene struct {
	plan.Input
	// Underneath is the cluster without the objects that were laid over it, or nil if none were.
	Underneath *snapshot.Snapshot
	// Uninstalled says that the cluster has no CRDs of Sluice's, and so no record of the past.
	Uninstalled bool
	// Dumped is what the files of an offline scene hold of Sluice's own records. Each may be empty.
	Dumped struct {
		Ledger  api.LedgerSpec
		History api.HistorySpec
	}
}

// Plan decides, and leaves the scene as it was.
func (s *Scene) Plan() plan.Output { return plan.Make(s.Input) }

// With returns the scene for a changed copy of its snapshot, which has the same Pools and Nodes.
func (s *Scene) With(snap *snapshot.Snapshot) *Scene {
	changed := *s
	changed.Survey = pool.NewSurveyUnder(snap, s.Ledger)
	return &changed
}
