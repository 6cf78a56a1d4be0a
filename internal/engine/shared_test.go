package engine_test

import (
	"net/http"
	"sync"
	"sync/atomic"
	"testing"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/engine"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

func TestAPassThatHangsDoesNotHoldBackTheNextEvent(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	r.steady("a", 1)
	p := r.replicas[0]
	shared := engine.Share(p.Engine)
	var urgent engine.Result
	var urgentErr error
	p.once(http.MethodGet, ledgerPath, before(func() {
		r.demand("a", 2)
		urgent, urgentErr = shared.Pass(r.ctx, r.event())
	}))
	_, err := shared.Pass(r.ctx, tick)
	r.must(err)
	r.must(urgentErr)
	is(t, "the event that came during the pass", urgent.Outcome, events.OutcomeDecided)
}

func TestOfTheSendersWhoShareAPassOneGetsItsDecision(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	r.steady("a", 1)
	shared := engine.Share(r.replicas[0].Engine)
	r.demand("a", 2)
	event := r.event()
	event.Tick = true // so that none is skipped as seen
	var keys sync.Map
	var repeated atomic.Int32
	var senders sync.WaitGroup
	for range 200 {
		senders.Go(func() {
			result, _ := shared.Pass(r.ctx, event) // a failure shows in the writes
			for _, resize := range result.Plan.Resizes {
				if _, told := keys.LoadOrStore(resize.Key, true); told {
					repeated.Add(1)
				}
			}
		})
	}
	senders.Wait()
	is(t, "repeats of a decision", repeated.Load(), 0)
	is(t, "resizes", len(r.writes()), 1)
}
