// Package engine runs one pass: observe, plan, commit, act, publish. Each of
// these steps has a file of its name, and pass.runRound lists them.
//
// An Engine owns nothing. Its caches only save time, passes run side by side
// without a lock, and the Ledger's compare-and-swap settles which of them acts.
package engine

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"
	"golang.org/x/sync/errgroup"
	"k8s.io/utils/clock"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/cluster"
	"sluice.dev/sluice/internal/drain"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/ledger"
	"sluice.dev/sluice/internal/ledger/store"
	"sluice.dev/sluice/internal/provider"
	"sluice.dev/sluice/internal/publish"
	"sluice.dev/sluice/internal/publish/bookkeeper"
	"sluice.dev/sluice/internal/publish/courier"
	"sluice.dev/sluice/internal/publish/metrics"
	"sluice.dev/sluice/internal/tracing"
)

// Config is what an Engine works with.
type Config struct {
	Client    *kube.Client
	Providers map[api.Cloud]provider.Provider
	Settings  Settings
	// Clock and Log default to the real clock and the default logger.
	Clock clock.PassiveClock
	Log   *slog.Logger
	// Metrics defaults to counters that nobody reads.
	Metrics *metrics.Metrics
	// Courier delivers the events for the sink. Without one, none is made.
	Courier *courier.Courier
	// Bookkeeper reads list prices and records usage. Without one, neither is done.
	Bookkeeper *bookkeeper.Bookkeeper
	// Traces defaults to recording nothing.
	Traces trace.TracerProvider
}

// Engine runs passes. It is safe for concurrent use.
type Engine struct {
	Config
	timings   ledger.Timings
	cache     *cluster.Cache
	store     store.Store
	drainer   drain.Drainer
	publisher *publish.Publisher
	// steerer is nil unless steering is on.
	steerer *steerer
	// finished describes the newest pass that left nothing undone.
	finished  atomic.Pointer[coverage]
	lastState atomic.Pointer[cachedState]
}

// coverage says which events a finished pass has made superfluous.
type coverage struct {
	generation, epoch uint64
	reached           map[*kube.Kind]kube.Version
	// until is when a timer runs out, or zero.
	until time.Time
}

func newEngine(c Config) *Engine {
	if c.Clock == nil {
		c.Clock = clock.RealClock{}
	}
	if c.Metrics == nil {
		c.Metrics = metrics.New()
	}
	if c.Traces == nil {
		c.Traces = noop.NewTracerProvider()
	}
	c.Log = cmp.Or(c.Log, slog.Default())
	return &Engine{
		Config:  c,
		timings: c.Settings.ledgerTimings(c.Providers),
		store:   store.Store{Client: c.Client},
		drainer: drain.Drainer{Client: c.Client},
	}
}

// Start returns an engine whose caches follow the cluster until ctx ends.
func Start(ctx context.Context, c Config) *Engine {
	e := newEngine(c)
	e.cache = cluster.Watch(ctx, c.Client)
	e.publisher = publish.New(publish.Config{Client: e.Client, Cache: e.cache, Clock: e.Clock, Log: e.Log, Metrics: e.Metrics})
	if c.Settings.Steer {
		e.steerer = newSteerer(e)
		go e.steerer.run(ctx)
	}
	return e
}

// Ready returns nil once the caches are filled and their watches run.
func (e *Engine) Ready() error { return e.cache.Ready() }

// now has the precision of the Ledger, so that a stored time equals its source.
func (e *Engine) now() time.Time { return api.At(e.Clock.Now()).Time }

// Pass brings the cluster one step closer to what it needs. It never waits for a
// node, a drain or a timer. Every error is transient: the trigger may be repeated.
// What was decided before it is in the result all the same.
func (e *Engine) Pass(ctx context.Context, t Trigger) (Result, error) {
	// A sender that hangs up must not cut a pass between its commit and its request.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), e.Settings.PassTimeout)
	defer cancel()
	if err := e.awaitCaches(ctx); err != nil {
		return Result{}, err
	}
	if err := e.catchUp(ctx, t); err != nil {
		return Result{}, err
	}
	return e.passUnlessCovered(ctx, t)
}

// passUnlessCovered expects caches that have caught up with the trigger.
func (e *Engine) passUnlessCovered(ctx context.Context, t Trigger) (Result, error) {
	if e.covered(t) {
		return Result{Outcome: events.OutcomeAlreadySeen}, nil
	}
	began := time.Now()
	ctx, span, cause := e.startTrace(ctx, t.Origins)
	p := newPass(e, t, cause)
	err := p.run(ctx, t)
	e.Metrics.Passed(time.Since(began))
	e.reportFailure(ctx, err)
	if t.Tick && err == nil {
		e.Metrics.Ticked(e.now())
	}
	result := p.reply()
	span.SetAttributes(attribute.String("sluice.outcome", string(result.Outcome)))
	tracing.End(span, err)
	return result, err
}

// awaitCaches is the first step of any pass.
func (e *Engine) awaitCaches(ctx context.Context) error {
	err := e.cache.AwaitReady(ctx)
	e.reportFailure(ctx, err)
	return err
}

// reportFailure leaves out a sender that has hung up, and a lost race, which another pass has won.
func (e *Engine) reportFailure(ctx context.Context, err error) {
	if err == nil || errors.Is(err, context.Canceled) || errors.Is(err, store.ErrConflict) {
		return
	}
	e.finished.Store(nil) // the next event needs a pass, to take the report back
	e.publisher.ReportFailure(ctx, err)
}

// catchUp returns once the caches are at least as new as the trigger.
func (e *Engine) catchUp(ctx context.Context, t Trigger) error {
	if err := e.cache.AwaitReady(ctx); err != nil {
		return err
	}
	for _, h := range t.Hints {
		if err := e.cache.AwaitObject(ctx, h.Kind, h.Namespace, h.Name, h.Version); err != nil {
			return err
		}
	}
	if t.bareTick() {
		var g errgroup.Group
		for _, kind := range []*kube.Kind{kube.Pools, kube.PoolGroups, kube.Handovers} {
			g.Go(func() error { return e.cache.AwaitAll(ctx, kind) })
		}
		g.Go(func() error { return e.awaitPause(ctx) })
		return g.Wait()
	}
	return nil
}

// covered reports whether a finished pass has seen the trigger's changes, or all that
// a new one would. Any later change has an event of its own.
func (e *Engine) covered(t Trigger) bool {
	last := e.finished.Load()
	if last == nil || t.Tick || len(t.Hints) == 0 || len(t.Reread) > 0 {
		return false
	}
	seen := last.epoch == e.cache.Epoch()
	for _, h := range t.Hints {
		if h.Version == 0 {
			return false
		}
		seen = seen && h.Version <= last.reached[h.Kind]
	}
	return (seen || last.generation == e.cache.Generation()) && (last.until.IsZero() || e.now().Before(last.until))
}
