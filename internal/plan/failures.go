package plan

import (
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/plan/state"
)

// lastingOutage is how many calls to a provider must fail in a row to be more than a passing fault.
const lastingOutage = 3

// PoolFailure is a way in which a pool does not do what it is asked to.
type PoolFailure struct {
	Reason api.Reason
	// Count is that of the failures in a row, and RetryAt the end of the back-off. Both are zero for one that simply lasts.
	Count   int
	RetryAt time.Time
}

// backoffsOf lists a pool's back-offs. Any may be nil, or over.
func backoffsOf(v *state.View, p *state.Pool) []*api.Backoff {
	return []*api.Backoff{
		p.Record.GrowBackoff, p.Record.ShrinkBackoff, v.FailureOf(api.NodesStart, p.Object), v.FailureOf(api.NodesMatch, p.Object),
		v.FailureOf(api.ReplacementHelps, p.Object),
	}
}

// failuresOf leaves out what an operator has asked for, and what passes by itself. A pause hides none.
func failuresOf(v *state.View, p *state.Pool) []PoolFailure {
	var failures []PoolFailure
	lasts := func(why *api.Reason) {
		if why != nil {
			failures = append(failures, PoolFailure{Reason: *why})
		}
	}
	g := p.Record
	lasts(p.Invalid)
	if blocked := p.BlockedByProvider(); blocked != nil && blocked.Code != events.CodeProviderBusy {
		lasts(blocked)
	}
	if g.Outage != nil && (g.Outage.Failures >= lastingOutage || g.Outage.Reason.Code == events.CodeProviderNotConfigured) {
		lasts(&g.Outage.Reason)
	}
	if g.Warning != nil && g.Warning.Code == events.CodeUnnamedRemoval {
		lasts(&g.Warning.Reason)
	}
	for _, backoff := range backoffsOf(v, p) {
		if backoff.Active(v.Now) {
			failures = append(failures, PoolFailure{Reason: backoff.Reason, Count: backoff.Failures, RetryAt: backoff.Until.Time})
		}
	}
	return failures
}
