package engine

import (
	"context"
	"fmt"

	"sluice.dev/sluice/internal/publish"
	"sluice.dev/sluice/internal/tracing"
)

// publish hands what the round has committed and done to the pass's report.
func (r *round) publish(ctx context.Context, actions publish.Actions) {
	r.report.AddRound(ctx, r.result(), actions)
}

// result is the round as plain data.
func (r *round) result() *publish.Round {
	return &publish.Round{
		PlannedAt:   r.plannedAt,
		CommittedAt: r.committedAt,
		Survey:      r.survey,
		Decision:    r.out,
		Before:      r.old,
		After:       r.stored,
		Timings:     r.timings,
		Notes:       r.notes,
		Told:        r.told,
		Dropped:     r.dropped,
	}
}

// flush writes the History and the Kubernetes Events.
func (p *pass) flush(ctx context.Context) {
	ctx, span := tracing.Start(ctx, "publish")
	defer span.End()
	p.report.Flush(ctx)
}

// handToBookkeeper passes on how the last round left the cluster, unless its plan looked only at growth.
func (p *pass) handToBookkeeper() {
	if last := p.last; p.Bookkeeper != nil && last != nil && !last.unrecorded && !last.out.Partial {
		p.Bookkeeper.Note(last.survey, last.stored, last.out.Plan)
	}
}

// publishHeartbeats notes what kind of trigger has arrived. A source's tick may list changes, and is then both.
func (p *pass) publishHeartbeats(t Trigger) {
	if t.Tick {
		p.report.AddHeartbeat(publish.HeartbeatTick)
	}
	if len(t.Hints)+len(t.Reread) > 0 {
		p.report.AddHeartbeat(publish.HeartbeatEvent)
	}
}

// publishStatus writes the statuses. A status is no event, so one that may be wrong gets a wake-up.
func (r *round) publishStatus(ctx context.Context) error {
	ctx, span := tracing.Start(ctx, "status")
	defer span.End()
	status := r.publisher.WriteStatuses(ctx, r.result())
	outdated := status.Written && !r.unrecorded && r.cache.Generation() != r.view.Generation
	if !status.Doubtful && !outdated {
		return nil
	}
	if err := r.wakeSoon(ctx); err != nil {
		return fmt.Errorf("a status may be out of date, and no wake-up could be stored: %w", err)
	}
	return nil
}

// reply is the last plan, with the decisions of all rounds in it.
func (p *pass) reply() Result {
	var last *publish.Round
	if p.last != nil {
		last = p.last.result()
	}
	outcome, plan := p.report.Reply(last)
	return Result{Outcome: outcome, Plan: plan, Cause: p.cause, ForSink: p.report.DecisionForSink(last)}
}
