// Package source turns watches into CloudEvents. Unlike a general-purpose event
// source it knows what a plan reads: it sends only changes that can matter,
// merges bursts, retries, and supplies the ticks that timers need.
//
// Watches only leave notes in an outbox, so a slow sink never stalls them.
package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"time"

	"k8s.io/utils/clock"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/cluster"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/publish/sink"
)

// Watcher follows one kind until ctx ends. A *kube.Client is one.
type Watcher interface {
	Follow(ctx context.Context, kind *kube.Kind, f kube.Follower)
}

// Config configures a source. Only Client and Sink are required.
type Config struct {
	Client Watcher
	// Groups reaches the management cluster of Cluster API.
	Groups GroupWatcher
	// Sink, Overrides and CACerts are the values of K_SINK, K_CE_OVERRIDES and K_CA_CERTS.
	Sink      string
	Overrides string
	CACerts   string
	// TokenFile holds a bearer token for the sink.
	TokenFile string
	// Transport replaces the one built from CACerts.
	Transport http.RoundTripper

	// Resync is the longest time without a tick. The default is 5m.
	Resync time.Duration
	// Timeout bounds one request, in real time. The default is 1m.
	Timeout time.Duration
	// UrgentGap is the pause after an event before the next of its type. The default is 100ms.
	UrgentGap time.Duration
	// DeferredGap is the same for changes that can wait. The default is 2s.
	DeferredGap time.Duration

	Clock clock.Clock
	Log   *slog.Logger
}

// maxUrgentRequests is enough for passes that each wait out a cloud that does not answer, with the default timeouts.
const maxUrgentRequests = 8

// Source watches one cluster for one sink.
type Source struct {
	client Watcher
	log    *slog.Logger
	kinds  []*kube.Kind
	// Each outbox has requests of its own, so a deferred one never holds back an urgent one.
	urgent, deferred *outbox
	alarm            *alarm
	// groups is nil without a GroupWatcher.
	groups *groups

	mu       sync.Mutex
	unlisted map[*kube.Kind]bool
	failures map[*kube.Kind]error
	// listings waits for the first tick.
	listings []events.Change
}

// Run sends events until ctx ends. It fails only if c is invalid.
func Run(ctx context.Context, c Config) error {
	s, err := New(c)
	if err != nil {
		return err
	}
	s.Run(ctx)
	return nil
}

// New checks c and returns a source that has yet to run.
func New(c Config) (*Source, error) {
	if c.Clock == nil {
		c.Clock = clock.RealClock{}
	}
	if c.Log == nil {
		c.Log = slog.New(slog.DiscardHandler)
	}
	to, err := sink.New(sink.Config{
		URL:       c.Sink,
		Overrides: c.Overrides,
		CACerts:   c.CACerts,
		TokenFile: c.TokenFile,
		Transport: c.Transport,
		Timeout:   c.Timeout,
	})
	if err != nil {
		return nil, err
	}
	s := &Source{
		client:   c.Client,
		log:      c.Log,
		kinds:    append(slices.Clone(cluster.Kinds), kube.Ledgers),
		urgent:   newOutbox(to, cmp.Or(c.UrgentGap, 100*time.Millisecond), maxUrgentRequests, c.Clock, c.Log),
		deferred: newOutbox(to, cmp.Or(c.DeferredGap, 2*time.Second), 1, c.Clock, c.Log),
		unlisted: map[*kube.Kind]bool{},
		failures: map[*kube.Kind]error{},
	}
	s.alarm = newAlarm(cmp.Or(c.Resync, 5*time.Minute), c.Clock, s.tick)
	if c.Groups != nil {
		s.groups = &groups{source: s, watcher: c.Groups, wake: make(chan struct{}, 1), refs: map[string]api.ClusterAPIRef{}}
	}
	for _, kind := range s.kinds {
		s.unlisted[kind] = true
	}
	return s, nil
}

// Run sends events until ctx ends. What is unsent then is dropped: the next
// source begins with a tick.
func (s *Source) Run(ctx context.Context) {
	var wg sync.WaitGroup
	wg.Go(func() { s.urgent.run(ctx) })
	wg.Go(func() { s.deferred.run(ctx) })
	wg.Go(func() { s.alarm.run(ctx) })
	if s.groups != nil {
		wg.Go(func() { s.groups.run(ctx) })
	}
	for _, watched := range cluster.WatchedKinds {
		wg.Go(func() { s.client.Follow(ctx, watched.Kind, s.followerFor(watched)) })
	}
	wg.Go(func() { s.client.Follow(ctx, kube.Ledgers, ledgerFollower{watch{s, kube.Ledgers}}) })
	wg.Wait()
	s.urgent.sink.Close()
}

func (s *Source) followerFor(watched *cluster.WatchedKind) kube.Follower {
	f := &follower{watch: watch{s, watched.Kind}, watched: watched}
	if watched.Kind == kube.Pools && s.groups != nil {
		return poolFollower{f, s.groups}
	}
	return f
}

// Ready returns nil once every kind is listed and while every watch runs.
func (s *Source) Ready() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	var errs []error
	for _, kind := range s.kinds {
		if err := s.failures[kind]; err != nil && !kind.Optional {
			errs = append(errs, err)
		} else if s.unlisted[kind] {
			errs = append(errs, fmt.Errorf("%s are not listed yet", kind.Resource))
		}
	}
	return errors.Join(errs...)
}

func (s *Source) tick() { s.urgent.put(note{eventType: events.TypeTick}) }

// listed ticks, because a listing hides what changed before it. The first tick
// waits for every kind, so that each change is either behind it or watched.
// Naming the newest object keeps a replica from planning on older caches.
func (s *Source) listed(kind *kube.Kind, newest events.Change) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.unlisted, kind)
	s.listings = slices.DeleteFunc(s.listings, func(c events.Change) bool { return c.Kind == newest.Kind })
	s.listings = append(s.listings, newest)
	if len(s.unlisted) > 0 {
		return
	}
	notes := make([]note, len(s.listings))
	for i, change := range s.listings {
		notes[i] = note{events.TypeTick, change}
	}
	s.urgent.put(notes...)
	s.listings = nil
}

// watch is the part of a follower that is the same for every kind.
type watch struct {
	source *Source
	kind   *kube.Kind
}

func (watch) Reached(kube.Version) {}

// Failed logs only when the watch goes down or comes back, not at each retry.
func (w watch) Failed(err error) {
	s := w.source
	s.mu.Lock()
	before := s.failures[w.kind]
	s.failures[w.kind] = err
	awaited := s.unlisted[w.kind]
	s.mu.Unlock()
	if err != nil && awaited && w.kind.Optional {
		s.listed(w.kind, events.Change{}) // the first tick does not wait for it
	}
	switch {
	case err != nil && before == nil:
		s.log.Warn("watch is down", "kind", w.kind.Name, "error", err)
	case err == nil && before != nil:
		s.log.Info("watch runs again", "kind", w.kind.Name)
	}
}
