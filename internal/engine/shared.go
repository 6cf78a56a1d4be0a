package engine

import (
	"context"
	"errors"
	"time"

	"golang.org/x/time/rate"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/publish/metrics"
)

// What callers can make one replica do: so many a second, after a first burst.
// docs/development/security.md states these bounds.
const (
	passRate, passBurst       = 10, 20
	rereadRate, rereadBurst   = 2, 10
	lookupRate, lookupBurst   = 20, 64
	previewRate, previewBurst = 2, 10
	stateRate, stateBurst     = 2, 10
)

// lookupWait is the longest that a hint waits for its lookup.
const lookupWait = time.Second

// ErrBusy says that a request did not get its turn. Repeating it is safe.
var ErrBusy = errors.New("this replica has more requests than it serves at once")

// Shared is an Engine for callers who cannot be trusted to be few. Requests that
// wait share one next pass, so the load on the API server and the cloud is bounded.
type Shared struct {
	engine *Engine
	// rereads are the passes that read the cloud whether or not a read is due.
	passes, rereads *batcher[Result]
	previews        *batcher[events.Plan]
	states          *batcher[metrics.State]
	// lookups paces the reads of objects that events name.
	lookups *rate.Limiter
}

// Share returns e with its work bounded.
func Share(e *Engine) *Shared {
	s := &Shared{engine: e, lookups: rate.NewLimiter(lookupRate, lookupBurst)}
	s.passes = newBatcher(passRate, passBurst, s.runPass)
	s.rereads = newBatcher(rereadRate, rereadBurst, s.runPass)
	s.previews = newBatcher(previewRate, previewBurst, s.runPreview)
	s.states = newBatcher(stateRate, stateBurst, s.runState)
	return s
}

// Ready is [Engine.Ready].
func (s *Shared) Ready() error { return s.engine.Ready() }

// Pass is [Engine.Pass]. Of the callers who share a pass only one is told that it
// decided something, as if the others had lost the race for the Ledger.
func (s *Shared) Pass(ctx context.Context, t Trigger) (Result, error) {
	hintErr := s.catchUp(ctx, t.Hints)
	if hintErr == nil && s.engine.covered(t) {
		return Result{Outcome: events.OutcomeAlreadySeen}, nil
	}
	// An event that could not be checked still gets its pass, which very likely sees
	// its change. The sender is asked to repeat it all the same.
	unchecked := errors.Is(hintErr, ErrBusy) || ctx.Err() != nil
	if hintErr != nil && !unchecked {
		return Result{}, hintErr
	}
	queue := s.passes
	if len(t.Reread) > 0 {
		queue = s.rereads
	}
	result, led, err := queue.do(ctx, t)
	if !led && result.Outcome == events.OutcomeDecided {
		result = Result{Outcome: events.OutcomeNoChange}
	}
	if err != nil {
		return result, err
	}
	return result, hintErr
}

// catchUp runs before an event joins a pass, so that a forged hint delays no other event.
func (s *Shared) catchUp(ctx context.Context, hints []Hint) error {
	starting, cancel := context.WithTimeout(ctx, s.engine.Settings.PassTimeout)
	defer cancel()
	if err := s.engine.awaitCaches(starting); err != nil {
		return err
	}
	// Few get past the pace of lookups, so those of senders who hang up cannot pile up.
	checking, cancel := context.WithTimeout(context.WithoutCancel(ctx), s.engine.Settings.PassTimeout)
	defer cancel()
	for _, h := range hints {
		arrived := s.engine.cache.Arrives(checking, h.Kind, h.Version)
		if arrived {
			continue
		}
		if err := s.lookUp(checking, h); err != nil {
			return err
		}
	}
	return nil
}

// lookUp replaces a version that is missing, or does not arrive, by the API server's.
func (s *Shared) lookUp(ctx context.Context, h Hint) error {
	turn, cancel := context.WithTimeout(ctx, lookupWait)
	defer cancel()
	if err := s.lookups.Wait(turn); err != nil {
		return ErrBusy
	}
	return s.engine.cache.AwaitObject(ctx, h.Kind, h.Namespace, h.Name, 0)
}

func (s *Shared) runPass(ctx context.Context, d mergedTrigger) (Result, error) {
	ctx, cancel := context.WithTimeout(ctx, s.engine.Settings.PassTimeout)
	defer cancel()
	// Each caller has caught up with its own hints.
	if err := s.engine.catchUp(ctx, Trigger{Tick: d.anyBareTick}); err != nil {
		s.engine.reportFailure(ctx, err)
		return Result{}, err
	}
	return s.engine.passUnlessCovered(ctx, d.Trigger)
}

// Preview is [Engine.Preview]. Callers must not change the plan.
func (s *Shared) Preview(ctx context.Context) (events.Plan, error) {
	plan, _, err := s.previews.do(ctx, Trigger{})
	return plan, err
}

func (s *Shared) runPreview(ctx context.Context, _ mergedTrigger) (events.Plan, error) {
	return s.engine.Preview(ctx)
}

// State is [Engine.State].
func (s *Shared) State(ctx context.Context) (metrics.State, error) {
	state, _, err := s.states.do(ctx, Trigger{})
	return state, err
}

func (s *Shared) runState(ctx context.Context, _ mergedTrigger) (metrics.State, error) {
	ctx, cancel := context.WithTimeout(ctx, metrics.StateTimeout)
	defer cancel()
	return s.engine.State(ctx)
}
