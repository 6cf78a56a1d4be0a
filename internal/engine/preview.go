package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/cluster"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/ledger"
	"sluice.dev/sluice/internal/ledger/store"
	"sluice.dev/sluice/internal/parallel"
	"sluice.dev/sluice/internal/plan"
	"sluice.dev/sluice/internal/pool"
	"sluice.dev/sluice/internal/snapshot"
)

// Preview returns the plan that a pass would make now. It changes nothing.
func (e *Engine) Preview(ctx context.Context) (events.Plan, error) {
	scene, err := e.Scene(ctx)
	if err != nil {
		return events.Plan{}, err
	}
	return scene.Plan().Plan, nil
}

// Scene returns what a pass would plan from now. It changes nothing.
func (e *Engine) Scene(ctx context.Context) (*Scene, error) {
	ctx, cancel := context.WithTimeout(ctx, e.Settings.PassTimeout)
	defer cancel()
	if err := e.catchUp(ctx, Trigger{Tick: true}); err != nil {
		return nil, err
	}
	l, view, err := e.readLedger(ctx)
	if err != nil {
		return nil, err
	}
	return e.sceneOf(ctx, &l.Spec, view.Snapshot, e.now()), nil
}

// WhatIf returns the plan of [LiveScene].
func WhatIf(ctx context.Context, c Config, overlay iter.Seq[kube.Object], at time.Time) (events.Plan, error) {
	scene, err := LiveScene(ctx, c, overlay, at)
	if err != nil {
		return events.Plan{}, err
	}
	return scene.Plan().Plan, nil
}

// LiveScene returns the live cluster with objects laid over it, at a given time or else now. It changes
// nothing. Without settings for a cloud, it goes by what the Ledger last recorded of it.
func LiveScene(ctx context.Context, c Config, overlay iter.Seq[kube.Object], at time.Time) (*Scene, error) {
	e := newEngine(c)
	l, err := e.store.Read(ctx)
	missing := errors.Is(err, store.ErrMissing)
	if err != nil && !missing {
		return nil, err
	}
	loaded, err := cluster.Load(ctx, c.Client)
	if err != nil {
		return nil, err
	}
	if missing {
		l = e.timings.Blank(loaded.Snapshot(), e.now())
	}
	underneath := layOver(loaded, overlay)
	scene := e.sceneOf(ctx, &l.Spec, loaded.Snapshot(), cmp.Or(at, e.now()))
	scene.Underneath = underneath
	return e.withListPrices(ctx, scene), nil
}

// TrialScene is [LiveScene] for a cluster without Sluice's CRDs, which has been loaded and given Pools.
// Without providers, a Pool's size is the number of its Nodes.
func TrialScene(ctx context.Context, c Config, loaded *cluster.Store, overlay iter.Seq[kube.Object], at time.Time) (*Scene, error) {
	underneath := layOver(loaded, overlay)
	scene, err := unrecordedScene(ctx, c, loaded.Snapshot(), at)
	if err != nil {
		return nil, err
	}
	scene.Underneath, scene.Timeless, scene.Uninstalled = underneath, true, true
	return scene, nil
}

// unrecordedScene has no Ledger to go by, and asks the cloud if there is one.
func unrecordedScene(ctx context.Context, c Config, snap *snapshot.Snapshot, at time.Time) (*Scene, error) {
	if len(c.Providers) == 0 {
		return OfflineSnapshot(snap, &api.LedgerSpec{}, at, c.Settings)
	}
	e := newEngine(c)
	scene := e.sceneOf(ctx, &api.LedgerSpec{}, snap, cmp.Or(at, e.now()))
	if err := checkRequired(scene.Survey); err != nil {
		return nil, err
	}
	return e.withListPrices(ctx, scene), nil
}

// layOver returns what the store held until then, or nil if there is no overlay.
func layOver(loaded *cluster.Store, overlay iter.Seq[kube.Object]) (underneath *snapshot.Snapshot) {
	if overlay == nil {
		return nil
	}
	underneath = loaded.Snapshot()
	loaded.Overlay(overlay)
	return underneath
}

// withListPrices asks the cloud for the prices that no replica has recorded. Without an answer, those Pools have none.
func (e *Engine) withListPrices(ctx context.Context, scene *Scene) *Scene {
	pricer, keys := scene.Survey.PriceSource(e.Providers)
	if !ledger.LacksPrices(scene.Ledger, keys) {
		return scene
	}
	prices, err := pricer.Prices(ctx)
	if err != nil {
		ledger.RecordPriceFailure(scene.Ledger, err, e.now())
		return scene
	}
	ledger.RecordPrices(scene.Ledger, keys, prices, e.now())
	return scene.With(scene.Survey.Snapshot)
}

// sceneOf brings a record up to date as a pass would, and reads the groups that are due for it.
func (e *Engine) sceneOf(ctx context.Context, spec *api.LedgerSpec, snap *snapshot.Snapshot, at time.Time) *Scene {
	survey := pool.NewSurveyUnder(snap, spec)
	recorded := spec.DeepCopy()
	e.track(spec, survey, at)
	e.timings.TrustRecorded(spec, recorded)
	parallel.Each(parallelism, len(spec.Groups), func(i int) {
		g := &spec.Groups[i]
		due, _, followed := e.nextRead(spec, survey, g)
		if followed && !e.now().Before(due) {
			obs := e.readGroup(ctx, queryOf(g, snap), at)
			e.timings.For(g).Observe(g, obs, clusterOf(survey, g), e.now())
		}
	})
	return &Scene{Input: plan.Input{Survey: survey, Ledger: spec, Now: at, Timing: e.Settings.timing()}}
}

// Offline returns the scene of a world that consists of these objects, at a given
// time or else now. A Pool's size is the number of its Nodes. A Ledger among the
// objects adds its timers and what it knows of the provider.
func Offline(objects iter.Seq[kube.Object], at time.Time, s Settings) (*Scene, error) {
	return OfflineScene(objects, nil, at, s)
}

// OfflineScene is [Offline] with further objects, which may be nil, laid over that world.
func OfflineScene(objects, overlay iter.Seq[kube.Object], at time.Time, s Settings) (*Scene, error) {
	var recorded *api.Ledger
	var history api.HistorySpec
	notingRecords := func(objects iter.Seq[kube.Object]) iter.Seq[kube.Object] {
		if objects == nil {
			return nil
		}
		return func(yield func(kube.Object) bool) {
			for obj := range objects {
				switch record := obj.(type) {
				case *api.Ledger:
					recorded = record
				case *api.History:
					history = record.Spec
				}
				if !yield(obj) {
					return
				}
			}
		}
	}
	loaded := cluster.NewStore()
	loaded.Overlay(notingRecords(objects))
	underneath := layOver(loaded, notingRecords(overlay))

	spec := &api.LedgerSpec{}
	if recorded != nil {
		if err := ledger.CheckSchema(recorded); err != nil {
			return nil, err
		}
		spec = &recorded.Spec
	}
	scene, err := OfflineSnapshot(loaded.Snapshot(), spec, at, s)
	if err != nil {
		return nil, err
	}
	scene.Underneath = underneath
	scene.Dumped.Ledger, scene.Dumped.History = *spec, history
	return scene, nil
}

// OfflineSnapshot is [Offline] for objects that have been read. The Ledger may be empty.
func OfflineSnapshot(snap *snapshot.Snapshot, recorded *api.LedgerSpec, at time.Time, s Settings) (*Scene, error) {
	at = cmp.Or(at, time.Now().Truncate(time.Second))
	survey := pool.NewSurveyUnder(snap, recorded)
	if err := checkRequired(survey); err != nil {
		return nil, err
	}
	spec := ledger.Offline(recorded, ownersOf(survey), at)
	return &Scene{Input: plan.Input{Survey: survey, Ledger: spec, Now: at, Timing: s.timing(), Timeless: true}}, nil
}

// checkRequired refuses a Pool from a file that lacks what the API server would insist on.
func checkRequired(survey *pool.Survey) error {
	for _, p := range survey.Pools {
		if p.Key == "" || p.Spec.MaxNodes == nil {
			return fmt.Errorf("pool %q: %s", p.Name, p.Invalid.Message)
		}
	}
	return nil
}
