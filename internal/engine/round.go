package engine

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	apiequality "k8s.io/apimachinery/pkg/api/equality"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/cluster"
	"sluice.dev/sluice/internal/ledger"
	"sluice.dev/sluice/internal/ledger/store"
	"sluice.dev/sluice/internal/plan"
)

const lostMessage = "the Ledger was lost; waiting for its requests to settle"

// round is one read of the Ledger, and at most one write.
type round struct {
	*pass
	final bool
	// unrecorded says that the cluster has no Ledger, and no Pool to make one for.
	unrecorded bool
	// opened is a time before the Ledger was read, and at that of the plan.
	opened, at time.Time
	// old is the Ledger as it was read, and stored as the round left it.
	old, stored *api.Ledger
	view        cluster.View
	survey      *plan.Survey

	// spec is the old record with the provider's answers folded in.
	spec   *api.LedgerSpec
	folded map[*check]bool
	// outcomes lists the groups whose entry in pass.sent is folded in.
	outcomes []string
	notes    []groupNote
	out      plan.Output
	claims   []groupClaim
	// again asks for another round at once, and soon for a pass after the poll interval.
	again, soon bool
}

type groupNote struct {
	pool string
	ledger.Note
}

func (r *round) note(g *api.Group, notes []ledger.Note) {
	for _, n := range notes {
		r.notes = append(r.notes, groupNote{g.Pool, n})
	}
}

// begin returns nil if there is nothing for Sluice in this cluster.
func (p *pass) begin(ctx context.Context, final bool) (*round, error) {
	r := &round{pass: p, final: final, opened: p.now(), folded: map[*check]bool{}}
	var err error
	if r.old, r.view, err = p.readLedger(ctx); err != nil {
		return nil, err
	}
	r.unrecorded = r.old.ResourceVersion == "" && len(r.view.Pools) == 0 && r.old.Spec.HoldUntil.IsZero()
	if r.unrecorded && !needsTending(r.view.Snapshot) {
		return nil, nil
	}
	if r.old.ResourceVersion == "" && !r.unrecorded {
		if r.old, err = p.store.Swap(ctx, r.old, r.opened); err != nil {
			return nil, err
		}
		if hold := r.old.Spec.HoldUntil; !hold.IsZero() {
			p.Log.Warn(lostMessage, "until", hold.Time)
		}
		if err := p.awaitBeginning(ctx); err != nil {
			return nil, err
		}
		r.view = p.cache.View()
	}
	r.survey = plan.NewSurveyUnder(r.view.Snapshot, &r.old.Spec)
	r.spec = r.old.Spec.DeepCopy()
	r.spec.Standby = r.keepOnStandby(ctx)
	if mistakenForFirst(r.old, r.view.Snapshot) {
		r.spec.HoldUntil = api.At(p.holdUntil(p.now()))
		p.Log.Warn(lostMessage, "until", r.spec.HoldUntil.Time)
	}
	p.track(r.spec, r.survey, p.now())
	return r, nil
}

// decide reads the groups that are due, plans, and reads those that the plan
// wants to act on. If that teaches it something, it plans again.
func (r *round) decide(ctx context.Context) {
	r.recordOutcomes()
	r.foldChecks()
	due, unknown := false, false
	for i := range r.spec.Groups {
		g := &r.spec.Groups[i]
		at, _, ok := r.nextRead(r.spec, r.survey, g)
		readBack := slices.Contains(r.outcomes, g.Key) && g.Operation != nil
		changed := r.last == nil && slices.Contains(r.reread, g.Provider.Cloud())
		if (ok && (changed || !r.now().Before(at)) || readBack) && r.read(ctx, g) {
			due, unknown = true, unknown || !g.Known() && g.Outage == nil
		}
	}
	if unknown {
		r.calls.awaitAll() // choosing among pools of which some are unknown would be a guess
	} else if due {
		r.calls.awaitUntil(time.After(straggle)) // a later round takes in the slower ones
	}
	r.foldChecks()

	unchecked := map[string]bool{}
	for {
		r.at = r.now()
		r.out = plan.Make(plan.Input{
			Survey: r.survey, Ledger: r.spec, Now: r.at, Timing: r.Settings.timing(), Unchecked: unchecked, GrowFirst: r.last == nil,
			Answers: r.answers,
		})
		started, ready := false, false
		for i := range r.out.Ledger.Groups {
			if g := &r.out.Ledger.Groups[i]; r.wantsCheck(g) {
				started = r.read(ctx, r.spec.Group(g.Key)) || started
				ready = ready || r.usable(g.Key) != nil
			}
		}
		if started && ready {
			r.calls.awaitUntil(time.After(straggle)) // a group that is checked must not wait for one that hangs
		} else if started {
			r.calls.await()
		}
		replan := r.adoptReadings()
		for i := range r.out.Ledger.Groups {
			if g := &r.out.Ledger.Groups[i]; unidentified(g) && r.usable(g.Key) == nil && !unchecked[g.Key] {
				unchecked[g.Key], replan, r.soon = true, true, true
			}
		}
		if !replan {
			r.again = r.out.Partial
			return
		}
	}
}

// adoptReadings takes in the reads since the plan, and reports whether they make it void.
// If they only confirmed what it assumed, it carries their time into the plan's record.
func (r *round) adoptReadings() (replan bool) {
	if !slices.ContainsFunc(slices.Collect(maps.Values(r.checks)), func(c *check) bool { return !r.folded[c] }) {
		return false
	}
	before := r.spec.DeepCopy()
	r.foldChecks()
	for i := range r.spec.Groups {
		now, then := &r.spec.Groups[i], &before.Groups[i]
		then.Reading.At, then.Reading.Nodes, then.Reading.OverdueAt = now.Reading.At, now.Reading.Nodes, now.Reading.OverdueAt
		then.Reading.Nodeless, then.Reading.Doubted = now.Reading.Nodeless, now.Reading.Doubted
		if !apiequality.Semantic.DeepEqual(then, now) {
			return true
		}
		r.out.Ledger.Groups[i].Reading = now.Reading
	}
	return false
}

func unidentified(g *api.Group) bool {
	return slices.ContainsFunc(g.Removals, func(v api.NodeRemoval) bool { return v.Machine == "" })
}

// wantsCheck reports whether the plan has a step for g that must follow a read.
func (r *round) wantsCheck(g *api.Group) bool {
	return unidentified(g) || r.rules(g).MayRepeat(g, r.at) || r.mayOpen(g) && (g.Unsent() > 0 || len(r.out.Shrinks[g.Key]) > 0)
}

func (r *round) mayOpen(g *api.Group) bool {
	return ledger.MayOpen(g, r.at) && r.rules(g).WaitsFor(r.out.Ledger, g, r.at) == nil
}

// read starts a read of a group, unless this pass has one or the provider is to be left alone.
func (r *round) read(ctx context.Context, g *api.Group) bool {
	key := g.Key
	if r.checks[key] != nil || r.calls.busy[key] || g.Outage.Active(r.now()) || r.Providers[g.Provider.Cloud()] == nil {
		return false
	}
	c := &check{ledgerUID: string(r.old.UID), basis: r.basis(key)}
	q := queryOf(g, r.view.Snapshot)
	r.calls.start(key, func() func() {
		c.Observation = r.observe(ctx, q, r.opened)
		r.Metrics.Read(string(q.ref.Cloud()), c.Err)
		return func() { r.checks[key] = c }
	})
	return true
}

// basis returns a group as the Ledger had it when this round read it.
func (r *round) basis(key string) *api.Group {
	if g := r.old.Spec.Group(key); g != nil {
		return g
	}
	return &api.Group{}
}

// usable returns the successful read of a group that this round has taken in, or nil.
func (r *round) usable(key string) *check {
	if c := r.checks[key]; c != nil && c.Err == nil && r.folded[c] {
		return c
	}
	return nil
}

func (r *round) recordOutcomes() {
	for i := range r.spec.Groups {
		g := &r.spec.Groups[i]
		if sent, ok := r.sent[g.Key]; ok {
			r.note(g, r.rules(g).Record(g, sent, r.now()))
			r.outcomes = append(r.outcomes, g.Key)
		}
	}
}

// foldChecks takes in the reads that have returned, and drops those that another
// write has overtaken. A read thus survives the loss of an unrelated race.
func (r *round) foldChecks() {
	for i := range r.spec.Groups {
		g := &r.spec.Groups[i]
		switch c := r.checks[g.Key]; {
		case c == nil || r.folded[c]:
		case c.ledgerUID != string(r.old.UID) || !ledger.StillChecks(c.basis, r.basis(g.Key)):
			delete(r.checks, g.Key)
		default:
			r.folded[c] = true
			if !c.recorded {
				r.note(g, r.rules(g).Observe(g, c.Observation, sideOf(r.survey, g), r.now()))
			}
		}
	}
}

// commit writes the Ledger if the round has changed it.
func (r *round) commit(ctx context.Context) error {
	next := &api.Ledger{ObjectMeta: r.old.ObjectMeta, Spec: *r.out.Ledger, Status: *r.old.Status.DeepCopy()}
	next.Spec.WakeAt = api.At(r.wakeAt())
	// An older schema is reason enough to write: that shuts out older replicas, and
	// fails on an older CRD, before this round acts.
	ledger.SetSchema(&next.Spec)
	r.stored = r.old
	if !r.unrecorded && ledger.Differs(&r.old.Spec, &next.Spec) {
		next.Spec.Seen = seenBy(r.view, r.old.Spec.Seen)
		stored, err := r.store.Swap(ctx, next, r.at)
		if errors.Is(err, store.ErrConflict) {
			r.Metrics.Conflicted()
		}
		if errors.Is(err, store.ErrConflict) && r.onlyTimers() {
			r.yielded = r
			return errYield
		} else if err != nil {
			return err
		}
		r.stored = stored
	}
	for _, key := range r.outcomes {
		delete(r.sent, key)
	}
	for key, c := range r.checks {
		if g := r.stored.Spec.Group(key); g != nil && r.folded[c] {
			c.recorded, c.basis = true, g
		}
	}
	return nil
}

// onlyTimers reports whether nothing but timers is lost if this round's write is.
func (r *round) onlyTimers() bool {
	if r.out.Ledger.Paused != r.old.Spec.Paused {
		return false
	}
	if len(r.claims)+len(r.outcomes)+len(r.notes) > 0 || r.spec.HoldUntil.After(r.old.Spec.HoldUntil.Time) {
		return false
	}
	if !apiequality.Semantic.DeepEqual(r.out.Ledger.Evictions, r.old.Spec.Evictions) {
		return false
	}
	return !slices.ContainsFunc(r.out.Ledger.Groups, func(g api.Group) bool {
		old := r.basis(g.Key)
		return g.Target != old.Target || !apiequality.Semantic.DeepEqual(g.Removals, old.Removals)
	})
}

// hasNextStep reports whether a victim's removal waits for Sluice, rather than for the provider.
func (r *round) hasNextStep(v api.NodeRemoval) bool {
	n := r.view.Node(v.Node)
	return v.Cancellable() || v.Condemned && n != nil && (!n.DrainTainted || v.Phase == api.PhaseEvicting)
}

// wakeAt returns when the next pass is needed. A stored time that is early
// enough is kept, so that a pass does not write merely to move it.
func (r *round) wakeAt() time.Time {
	spec, poll := r.out.Ledger, r.at.Add(r.Settings.Poll)
	var at time.Time
	if r.out.Plan.WakeAt != nil {
		at = *r.out.Plan.WakeAt
	}
	for i := range spec.Groups {
		g := &spec.Groups[i]
		if next, wake, _ := r.nextRead(spec, r.survey, g); wake {
			if !next.After(r.at) {
				next = poll
			}
			at = api.Earliest(at, next)
		}
		// Evictions are retried, and a replica may die before its next step.
		r.soon = r.soon || slices.ContainsFunc(g.Removals, r.hasNextStep) ||
			g.Unsent() > 0 && g.Operation == nil && !r.at.Before(g.QuietUntil.Time)
	}
	// A lift or a chore that fails causes no event, and a hold may have ended since the round began.
	held := spec.HoldUntil.Time
	if r.soon || r.final || r.handingOver() || r.hasChores() || len(r.orphans(spec)) > 0 || !held.IsZero() && !held.After(r.at) {
		at = api.Earliest(at, poll)
	}
	if old := r.old.Spec.WakeAt.Time; old.After(r.at) && !at.IsZero() {
		return api.Earliest(at, old)
	}
	return at
}
