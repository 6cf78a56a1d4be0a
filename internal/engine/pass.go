package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/ledger"
	"sluice.dev/sluice/internal/ledger/store"
	"sluice.dev/sluice/internal/plan"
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
var errYield = errors.New("yielded to another write")

// errUnswept asks the sender to try again, where there is no Ledger to hold a wake-up.
var errUnswept = errors.New("pass: taints or temporary budgets are still left over")

// pass is the state of one pass. It runs in rounds, each of which reads the
// Ledger afresh: the first decides and sends, the next reads back, and so on
// until one has nothing to do.
type pass struct {
	*Engine
	calls calls
	// reread lists the clouds whose groups must be read before the plan.
	reread []api.Cloud
	// tidied holds the groups whose marks this pass has looked at.
	tidied map[string]bool
	// checks holds the provider reads that may still support a claim, and sent the
	// requests whose outcome is not yet in the Ledger. Both are by group key.
	checks map[string]*check
	sent   map[string]ledger.Sent
	// tried holds the victims that this pass has asked to evict or to taint.
	tried  map[victimStep]bool
	chores chores
	// answers holds what the Eviction API has said to this pass, by drain ID.
	answers map[string]plan.EvictionAnswer

	// decided gathers what the rounds have committed.
	decided events.Plan
	// last is the last round that committed, and yielded the last that gave way.
	last, yielded *round
	// announcements are the Kubernetes Events to write when the pass ends.
	announcements []*corev1.Event
	// removals are the entries to add to the History then.
	removals []api.Removal
}

// check is a provider read, with the record of the group that it followed.
type check struct {
	ledger.Observation
	ledgerUID string
	basis     *api.Group
	// recorded says that the Ledger has it, so it must not be folded in again.
	recorded bool
}

func newPass(e *Engine, t Trigger) *pass {
	return &pass{
		Engine: e, reread: t.Reread, tidied: map[string]bool{}, calls: calls{busy: map[string]bool{}, done: make(chan func())},
		checks: map[string]*check{}, sent: map[string]ledger.Sent{}, tried: map[victimStep]bool{}, decided: events.NewPlan(e.now()),
		chores:  chores{marks: map[markChore]bool{}, refused: map[markChore]bool{}, budgets: map[budgetChore]bool{}},
		answers: map[string]plan.EvictionAnswer{},
	}
}

func (p *pass) run(ctx context.Context, t Trigger) error {
	p.pulse(t)
	defer p.flush(ctx)
	defer p.writeHistory(ctx)
	defer p.handOver(ctx)
	defer p.calls.awaitAll() // no work outlives the request
	complete := false
	for rounds, conflicts := 0, 0; rounds < maxRounds && !complete; {
		more, err := p.step(ctx, rounds == maxRounds-1)
		switch {
		case err == nil:
			rounds, complete = rounds+1, !more
		case errors.Is(err, errYield) && conflicts >= maxYields:
			// The winners may not have seen the change that this pass is for.
			return p.yielded.publishStatus(ctx)
		case (errors.Is(err, errYield) || errors.Is(err, store.ErrConflict)) && conflicts < maxConflicts:
			conflicts++
		default:
			return fmt.Errorf("pass: %w", err)
		}
	}
	if p.last != nil {
		p.last.reportWarnings()
		p.last.reportStuck()
		if err := p.last.publishStatus(ctx); err != nil {
			return fmt.Errorf("pass: %w", err)
		}
		if p.last.unrecorded && p.last.hasChores() {
			return errUnswept
		}
		if complete {
			view := p.last.view
			p.finished.Store(&coverage{generation: view.Generation, epoch: view.Epoch, reached: view.Reached, until: p.last.stored.Spec.WakeAt.Time})
		}
	}
	return nil
}

// step runs one round, and reports whether another is needed. The final round
// starts nothing that would need a next one.
func (p *pass) step(ctx context.Context, final bool) (more bool, err error) {
	r, err := p.begin(ctx, final)
	if r == nil || err != nil {
		return false, err
	}
	r.decide(ctx)
	r.claim(ctx)
	if err := r.commit(ctx); err != nil {
		return false, err
	}
	p.last = r
	r.sendClaims(ctx)
	r.tidy(ctx)
	r.report(ctx)
	r.chronicle()
	r.dismiss(ctx)
	tended := r.tend(ctx)
	moved := r.drain(ctx) || tended
	if len(p.calls.busy) > 0 {
		p.calls.await()
		return true, nil
	}
	return moved || r.again, nil
}

// result is the last plan, with the decisions of all rounds in it.
func (p *pass) result() Result {
	plan := p.decided
	if p.last != nil {
		plan = p.last.out.Plan
		plan.Resizes, plan.Drains, plan.CalledOff = p.decided.Resizes, p.decided.Drains, p.decided.CalledOff
		plan.Draining = slices.DeleteFunc(plan.Draining, func(d events.Drain) bool { return lists(plan.Drains, d.Node) })
		plan.Replacements = append(slices.DeleteFunc(plan.Replacements, func(swap events.Replacement) bool {
			return swap.Phase == events.ReplacementCalledOff
		}), p.decided.Replacements...)
		plan.WakeAt = nil
		if at := p.last.stored.Spec.WakeAt; !at.IsZero() {
			plan.WakeAt = new(at.UTC())
		}
	}
	if len(plan.Resizes)+len(plan.Drains)+len(plan.CalledOff)+len(p.decided.Replacements) == 0 {
		return Result{Outcome: events.OutcomeNoChange, Plan: plan}
	}
	return Result{Outcome: events.OutcomeDecided, Plan: plan}
}

func lists(drains []events.Drain, node string) bool {
	return slices.ContainsFunc(drains, func(d events.Drain) bool { return d.Node == node })
}
