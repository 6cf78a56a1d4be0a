package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/ledger"
	"sluice.dev/sluice/internal/ledger/store"
	"sluice.dev/sluice/internal/plan"
	"sluice.dev/sluice/internal/publish"
	"sluice.dev/sluice/internal/tracing"
)

const (
	// maxRounds bounds the steps of one pass. What is left gets a wake-up.
	maxRounds = 8
	// maxConflicts is how often a pass with a decision may lose the Ledger to others.
	maxConflicts = 12
	// maxYields is the same for a pass that has only timers to write.
	maxYields = 2
)

// errYield is a conflict that a write of mere timers lost.
var errYield = fmt.Errorf("yielded to another write: %w", store.ErrConflict)

// errLeftovers asks the sender to try again, where there is no Ledger to hold a wake-up.
var errLeftovers = errors.New("pass: taints or temporary PDBs are still left over")

// pass is the state of one pass. It runs in rounds, each of which reads the
// Ledger afresh: the first decides and sends, the next reads back, and so on
// until one has nothing to do.
type pass struct {
	*Engine
	report *publish.Report
	calls  calls
	// cause is the event that the pass runs for.
	cause api.Cause
	// outboxClaim is the end of its claim on the outbox, or zero.
	outboxClaim time.Time
	// began is in real time, like the pass's deadline.
	began time.Time
	// reread lists the clouds whose groups must be read before the plan.
	reread []api.Cloud
	// checks holds the provider reads that may still support an attempt, and sent the
	// requests whose outcome is not yet in the Ledger. Both are by group key.
	checks map[string]*check
	sent   map[string]ledger.Sent
	// tidied holds the groups whose annotations this pass has looked at.
	tidied map[string]bool
	// tried holds the drain steps that this pass has taken.
	tried   map[stepID]bool
	updates updates
	// answers holds what the Eviction API has said to this pass, by drain ID.
	answers map[string]plan.EvictionAnswer

	// last is the last round that committed, and yielded the last that gave way.
	last, yielded *round
}

func newPass(e *Engine, t Trigger, cause api.Cause) *pass {
	return &pass{
		cause:   cause,
		Engine:  e,
		report:  e.publisher.NewReport(),
		calls:   newCalls(),
		began:   time.Now(),
		reread:  t.Reread,
		checks:  map[string]*check{},
		sent:    map[string]ledger.Sent{},
		tidied:  map[string]bool{},
		tried:   map[stepID]bool{},
		updates: newUpdates(),
		answers: map[string]plan.EvictionAnswer{},
	}
}

// runRound reports whether another round is needed. The final one starts nothing that would need a next.
func (p *pass) runRound(ctx context.Context, final bool) (more bool, err error) {
	observing, span := tracing.Start(ctx, "observe")
	r, err := p.observe(observing, final)
	endStage(span, err)
	if r == nil || err != nil {
		return false, err
	}

	planning, span := tracing.Start(ctx, "plan")
	r.plan(planning)
	span.End()

	committing, span := tracing.Start(ctx, "commit")
	permits, err := r.commit(committing)
	endStage(span, err)
	if err != nil {
		return false, err
	}

	acting, span := tracing.Start(ctx, "act")
	actions := r.act(acting, permits)
	span.End()

	r.publish(ctx, actions)
	return r.again, nil
}

// late reports that a read which began now might not end within the pass.
func (p *pass) late() bool { return time.Since(p.began) > p.Settings.PassTimeout/2 }

// awaitCalls returns once a cloud call has, or else the other groups have work: a sender that delivers one
// event at a time waits for this pass, so no other would do it. Anew says that the work is news to the pass.
func (p *pass) awaitCalls(again bool) (anew bool) {
	for {
		returned := p.calls.await()
		wakeAt := p.last.stored.Spec.WakeAt.Time
		due := !wakeAt.IsZero() && !p.now().Before(wakeAt)
		switch {
		case returned || again:
			return false
		case !p.late() && (due || p.cache.Generation() != p.last.view.Generation):
			return true
		}
	}
}

// startAnew lets the pass repeat the reads and drain steps that it takes only once.
func (p *pass) startAnew() {
	maps.DeleteFunc(p.checks, func(_ string, c *check) bool { return c.recorded })
	clear(p.tried)
}

func (p *pass) run(ctx context.Context, t Trigger) error {
	p.publishHeartbeats(t)
	defer p.handToBookkeeper() // after the flush, whose removals it reads
	defer p.flush(ctx)
	defer p.handToCourier()
	defer p.handOver(ctx)
	defer p.calls.awaitAll() // no work outlives the request

	more := true
	for rounds, conflicts := 0, 0; more && rounds < maxRounds; {
		again, err := p.runRound(ctx, rounds == maxRounds-1)
		switch {
		case err == nil:
			rounds++
			more = again || p.calls.anyBusy()
			anew := p.calls.anyBusy() && p.awaitCalls(again)
			if anew {
				p.startAnew()
				rounds, conflicts = 0, 0
			}
		case errors.Is(err, errYield) && conflicts >= maxYields:
			// The winners may not have seen the change that this pass is for.
			return p.yielded.publishStatus(ctx)
		case errors.Is(err, store.ErrConflict) && conflicts < maxConflicts:
			conflicts++
		default:
			return fmt.Errorf("pass: %w", err)
		}
	}
	return p.finish(ctx, !more)
}

// finish publishes the state that the last round left. Complete says that it left nothing undone.
func (p *pass) finish(ctx context.Context, complete bool) error {
	last := p.last
	if last == nil {
		return nil
	}
	p.report.AddProblems(last.result())
	if err := last.publishStatus(ctx); err != nil {
		return fmt.Errorf("pass: %w", err)
	}
	if last.unrecorded && last.hasUpdates() {
		return errLeftovers
	}
	if complete {
		view := last.view
		p.finished.Store(&coverage{
			generation: view.Generation, epoch: view.Epoch, reached: view.Reached, until: last.stored.Spec.WakeAt.Time,
		})
	}
	return nil
}
