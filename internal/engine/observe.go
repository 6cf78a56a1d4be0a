package engine

import (
	"context"
	"errors"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/cluster"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/ledger"
	"sluice.dev/sluice/internal/ledger/store"
	"sluice.dev/sluice/internal/pool"
)

const lostMessage = "the Ledger was lost; waiting for its requests to settle"

// observe begins a round: it reads the Ledger, the cluster, and the provider groups
// that are due. It returns nil if there is nothing for Sluice in this cluster.
func (p *pass) observe(ctx context.Context, final bool) (*round, error) {
	r := &round{pass: p, final: final, opened: p.now(), folded: map[*check]bool{}}
	var err error
	r.old, r.view, err = p.readLedger(ctx)
	if err != nil {
		return nil, err
	}
	missing := r.old.ResourceVersion == ""
	r.unrecorded = missing && len(r.view.Pools) == 0 && r.old.Spec.HoldUntil.IsZero()
	if r.unrecorded && !hasWorkWithoutPools(r.view.Snapshot) {
		return nil, nil
	}
	if missing && !r.unrecorded {
		if err := r.createLedger(ctx); err != nil {
			return nil, err
		}
	}

	r.survey = pool.NewSurveyUnder(r.view.Snapshot, &r.old.Spec)
	r.spec = r.old.Spec.DeepCopy()
	ledger.RecordStandby(r.spec, r.keepOnStandby(ctx))
	r.holdIfLost()
	r.track(r.spec, r.survey, r.now())
	r.recordOutcomes()
	r.readDueGroups(ctx)
	return r, nil
}

// readLedger returns the Ledger, stored or blank, with a view of the cluster
// that is at least as new as the one its last writer had.
func (e *Engine) readLedger(ctx context.Context) (*api.Ledger, cluster.View, error) {
	l, err := e.store.Read(ctx)
	if errors.Is(err, store.ErrMissing) {
		if err := e.cache.AwaitAll(ctx, kube.Pools); err != nil {
			return nil, cluster.View{}, err
		}
		view := e.cache.View()
		return e.timings.Blank(view.Snapshot, e.now()), view, nil
	}
	if err != nil {
		return nil, cluster.View{}, err
	}
	if err := e.awaitLastWriter(ctx, l); err != nil {
		return nil, cluster.View{}, err
	}
	return l, e.cache.View(), nil
}

// awaitLastWriter returns once the caches have all that the Ledger's last writer had seen.
func (e *Engine) awaitLastWriter(ctx context.Context, l *api.Ledger) error {
	if unused(l) {
		if err := e.awaitBeginning(ctx); err != nil {
			return err
		}
	}
	for _, kind := range cluster.Kinds {
		if err := e.cache.AwaitVersion(ctx, kind, kube.ParseVersion(l.Spec.Seen[kind.Key()])); err != nil {
			return err
		}
		if err := e.cache.AwaitListing(ctx, kind, l.Spec.Listed[kind.Key()]); err != nil {
			return err
		}
	}
	return e.cache.AwaitReady(ctx)
}

// unused reports that no pass has written to a Ledger since it was made.
func unused(l *api.Ledger) bool { return l.Spec.Seen[kube.Pools.Name] == "" }

// awaitBeginning catches up with all that came before a new Ledger: a pause that
// found none to record itself in, and the Pools' traces of an earlier one.
func (e *Engine) awaitBeginning(ctx context.Context) error {
	if err := e.awaitPause(ctx); err != nil {
		return err
	}
	return e.cache.AwaitAll(ctx, kube.Pools)
}

// awaitPause returns once the cache knows whether Sluice is paused right now.
func (e *Engine) awaitPause(ctx context.Context) error {
	return e.cache.AwaitObject(ctx, kube.Namespaces, "", metav1.NamespaceSystem, 0)
}

// createLedger stores the blank Ledger that the round has started from, and takes a new view.
func (r *round) createLedger(ctx context.Context) error {
	created, err := r.store.Create(ctx, r.old, r.opened)
	if err != nil {
		return err
	}
	r.old = created
	if hold := created.Spec.HoldUntil; !hold.IsZero() {
		r.Log.Warn(lostMessage, "until", hold.Time)
	}
	if err := r.awaitBeginning(ctx); err != nil {
		return err
	}
	r.view = r.cache.View()
	return nil
}

// holdIfLost catches a Ledger that was mistaken for the cluster's first.
func (r *round) holdIfLost() {
	if !unused(r.old) {
		return
	}
	held := r.timings.HoldIfLost(r.spec, string(r.old.UID), r.view.Snapshot, r.now())
	if held {
		r.Log.Warn(lostMessage, "until", r.spec.HoldUntil.Time)
	}
}

// track brings a record up to date with the Pools and the time.
func (e *Engine) track(spec *api.LedgerSpec, survey *pool.Survey, now time.Time) {
	e.timings.Track(spec, ownersOf(survey), survey.Snapshot, now)
}

// ownersOf returns, by group key, the Pools that are in charge of a group.
func ownersOf(survey *pool.Survey) map[string]ledger.Owner {
	owners := map[string]ledger.Owner{}
	for _, p := range survey.Pools {
		if p.Key != "" && survey.PoolOf(p.Key) == p {
			owners[p.Key] = ledger.Owner{Pool: p.Name, Provider: p.Spec.Provider, Nodes: len(p.Nodes), Allows: p.Allows}
		}
	}
	return owners
}

// recordOutcomes folds in what came of the requests of earlier rounds.
func (r *round) recordOutcomes() {
	for i := range r.spec.Groups {
		g := &r.spec.Groups[i]
		sent, ok := r.sent[g.Key]
		if !ok {
			continue
		}
		notes := r.timings.For(g).Record(g, sent, r.now())
		r.notes = append(r.notes, notes...)
		r.outcomes = append(r.outcomes, g.Key)
	}
}
