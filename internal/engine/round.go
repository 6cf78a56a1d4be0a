package engine

import (
	"time"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/cluster"
	"sluice.dev/sluice/internal/ledger"
	"sluice.dev/sluice/internal/plan"
	"sluice.dev/sluice/internal/pool"
)

// round is one read of the Ledger, and at most one write. Its fields are listed by the step that sets them.
type round struct {
	*pass
	final bool
	// again asks for another round at once, and soon for a pass after the poll interval.
	again, soon bool

	// Observe:

	// opened is a time before the Ledger was read, and old the Ledger as it was then.
	opened time.Time
	old    *api.Ledger
	// unrecorded says that the cluster has no Ledger, and no Pool to make one for.
	unrecorded bool
	view       cluster.View
	survey     *pool.Survey
	// spec is the old record with the provider's answers folded in.
	spec   *api.LedgerSpec
	folded map[*check]bool
	// outcomes lists the groups whose entry in pass.sent is folded in.
	outcomes []string
	notes    []ledger.Note

	// Plan:

	plannedAt time.Time
	out       plan.Output

	// Commit:

	// attempts counts the resize attempts that the write records.
	attempts    int
	committedAt time.Time
	// told are the events that the write adds to the outbox, and dropped those that it gives up.
	told, dropped []api.OutgoingEvent
	claimsOutbox  bool
	// stored is the Ledger as the round left it.
	stored *api.Ledger
}

// oldGroup returns a group as the Ledger had it when this round read it.
func (r *round) oldGroup(key string) *api.Group {
	if g := r.old.Spec.Group(key); g != nil {
		return g
	}
	return &api.Group{}
}
