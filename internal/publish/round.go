package publish

import (
	"time"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/drain"
	"sluice.dev/sluice/internal/ledger"
	"sluice.dev/sluice/internal/plan"
	"sluice.dev/sluice/internal/pool"
	"sluice.dev/sluice/internal/snapshot"
)

// Round is what one round of a pass saw, planned and committed.
type Round struct {
	PlannedAt, CommittedAt time.Time
	Survey                 *pool.Survey
	Decision               plan.Output
	// Before is the Ledger as the round read it, and After as the round left it.
	Before, After *api.Ledger
	Timings       ledger.Timings
	// Notes say what the providers' answers have changed.
	Notes []ledger.Note
	// Told are the events that the round has added to the outbox, and Dropped those that it has given up.
	Told, Dropped []api.OutgoingEvent
}

// Request is a resize request that a round was permitted to send.
type Request struct {
	// Group is the record that the round committed.
	Group   *api.Group
	Attempt ledger.Attempt
	// Nodes are the sorted names of those that it removes.
	Nodes []string
}

// Actions are what a round did after its commit.
type Actions struct {
	// Requests have been started. [Report.AddAnswer] follows for each.
	Requests    []Request
	DrainSteps  []DrainStep
	RefusedPDBs []RefusedPDB
}

// DrainStep is a taint, a dry run or a batch of evictions and restarts for one node, or the removal of an orphaned taint.
type DrainStep struct {
	Node *snapshot.Node
	// Removal is nil, and Pool empty, for an orphaned taint.
	Removal *api.NodeRemoval
	Pool    string
	drain.Outcome
	Err error
}

// RefusedPDB is a temporary PodDisruptionBudget that the API server will not create.
type RefusedPDB struct {
	Pool string
	Err  error
}
