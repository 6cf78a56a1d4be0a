package ledger

import (
	"time"

	"sluice.dev/sluice/internal/api"
)

// retarget sets a group's target from what is requested and leaving, plus unsent growth.
func retarget(g *api.Group, unsent int) { g.Target = g.RequestedSize() - g.Leaving() + unsent }

// enter moves a removal to a phase.
func enter(r *api.NodeRemoval, phase api.Phase, now time.Time) {
	r.Phase = phase
	r.Since = api.At(now)
}

// extend returns the pause after one more failure: first, doubled for each
// earlier failure, up to longest. b may be nil.
func extend(b *api.Backoff, now time.Time, first, longest time.Duration, why api.Reason) *api.Backoff {
	failures := 1
	if b != nil {
		failures += b.Failures
	}
	pause := min(first<<min(max(failures-1, 0), 16), max(first, longest))
	return &api.Backoff{Until: api.At(now.Add(pause)), Failures: failures, Reason: why}
}
