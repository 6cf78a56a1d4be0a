package engine_test

import (
	"testing"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

// Otherwise a queue of old events gets a pass each for as long as the cluster keeps changing.
func TestOldEventNeedsNoPassThoughTheClusterHasMovedOn(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	r.steady("a", 1)
	p := r.replicas[0]
	r.demand("a", 2)
	old := r.event()
	is(t, "first delivery", p.pass(old).Outcome, events.OutcomeDecided)

	r.deploy("more", 2, podSpec("a", "3"))
	fresh := r.event()
	for cached := false; !cached; {
		plan, err := p.Preview(r.ctx)
		r.must(err)
		cached = len(plan.Resizes) > 0
	}
	is(t, "the old event", p.pass(old).Outcome, events.OutcomeAlreadySeen)
	is(t, "the new event", p.pass(fresh).Outcome, events.OutcomeDecided)
}
