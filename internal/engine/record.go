package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/cluster"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/ledger"
	"sluice.dev/sluice/internal/ledger/store"
	"sluice.dev/sluice/internal/plan"
	"sluice.dev/sluice/internal/snapshot"
)

// blank returns the Ledger to start from when the cluster has none. If Sluice
// has been here before, requests sent under the lost one might still land.
func (e *Engine) blank(snap *snapshot.Snapshot, now time.Time) *api.Ledger {
	if !slices.ContainsFunc(snap.Pools, func(p *api.Pool) bool { return p.Status.Ledger != "" }) &&
		!slices.ContainsFunc(snap.Nodes, func(n *snapshot.Node) bool { return n.DrainTainted }) {
		return ledger.New(time.Time{})
	}
	return ledger.New(e.holdUntil(now))
}

// holdUntil is when no request of a Ledger that was lost before now can land unseen.
func (e *Engine) holdUntil(now time.Time) time.Time {
	var settle time.Duration
	for _, p := range e.Providers {
		settle = max(settle, p.Settle())
	}
	return now.Add(e.Settings.AttemptLifetime + settle)
}

// unused reports that no pass has written to a Ledger since it was made.
func unused(l *api.Ledger) bool { return l.Spec.Seen[kube.Pools.Name] == "" }

// mistakenForFirst reports that a Ledger was made without a hold, though another
// came before it. The request that made it may have been on its way all that time.
func mistakenForFirst(l *api.Ledger, snap *snapshot.Snapshot) bool {
	return unused(l) && l.Spec.HoldUntil.IsZero() &&
		slices.ContainsFunc(snap.Pools, func(p *api.Pool) bool { return p.Status.Ledger != "" && p.Status.Ledger != string(l.UID) })
}

// awaitBeginning catches up with all that came before a new Ledger: a pause that
// found none to record itself in, and the Pools' traces of an earlier one.
func (e *Engine) awaitBeginning(ctx context.Context) error {
	if err := e.awaitPause(ctx); err != nil {
		return err
	}
	return e.cache.AwaitAll(ctx, kube.Pools)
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
		return e.blank(view.Snapshot, e.now()), view, nil
	}
	if err != nil {
		return nil, cluster.View{}, err
	}
	if unused(l) {
		if err := e.awaitBeginning(ctx); err != nil {
			return nil, cluster.View{}, err
		}
	}
	for _, kind := range cluster.Kinds {
		if err := e.cache.AwaitVersion(ctx, kind, kube.ParseVersion(l.Spec.Seen[kind.Name])); err != nil {
			return nil, cluster.View{}, err
		}
	}
	if err := e.cache.AwaitReady(ctx); err != nil {
		return nil, cluster.View{}, err
	}
	return l, e.cache.View(), nil
}

// seenBy returns the versions to record with a write that is based on view.
func seenBy(view cluster.View, old map[string]string) map[string]string {
	seen := map[string]string{}
	for kind, version := range view.Changed {
		if earlier := kube.ParseVersion(old[kind.Name]); earlier <= view.Reached[kind] {
			version = max(version, earlier)
		}
		if version != 0 {
			seen[kind.Name] = version.String()
		}
	}
	return seen
}

// track gives each Pool's group an entry, and drops what no longer needs one.
func (e *Engine) track(spec *api.LedgerSpec, survey *plan.Survey, now time.Time) {
	if !now.Before(spec.HoldUntil.Time) {
		spec.HoldUntil = api.At(time.Time{})
	}
	for _, p := range survey.Pools {
		if p.Key == "" || survey.PoolOf(p.Key) != p {
			continue
		}
		if spec.Group(p.Key) == nil {
			spec.Groups = append(spec.Groups, api.Group{Key: p.Key, Provider: p.Spec.Provider})
		}
		spec.Group(p.Key).Pool = p.Name
	}
	for i := range spec.Groups {
		g := &spec.Groups[i]
		ledger.Age(g, now)
		ledger.DropVanished(g, survey.Snapshot)
		// An order is repeated only while its Pool still wants orders of that kind.
		if p := survey.PoolOf(g.Key); g.Operation != nil && (p == nil || !p.Allows(g, now)) {
			ledger.Abandon(g)
		}
		if e.Providers[g.Provider.Cloud()] == nil {
			g.Outage = &api.Backoff{Reason: api.Reason{
				Code: events.CodeProviderNotConfigured,
				Message: fmt.Sprintf("this install has no settings for %s: see the SLUICE_%s_* variables",
					g.Provider.Cloud(), strings.ToUpper(string(g.Provider.Cloud()))),
			}, Until: api.At(time.Unix(0, 0))}
		}
	}
	spec.Groups = slices.DeleteFunc(spec.Groups, func(g api.Group) bool {
		return survey.PoolOf(g.Key) == nil && e.rules(&g).Forgettable(&g, now)
	})
	slices.SortFunc(spec.Groups, func(a, b api.Group) int { return strings.Compare(a.Key, b.Key) })
}

// sideOf returns the Kubernetes side of a group.
func sideOf(survey *plan.Survey, g *api.Group) ledger.Cluster {
	p := survey.PoolOf(g.Key)
	if p == nil {
		// No stored Pool has generation zero, so the next one starts with a new read.
		return ledger.Cluster{Snapshot: survey.Snapshot, Orphaned: true}
	}
	return ledger.Cluster{Snapshot: survey.Snapshot, Nodes: p.Nodes, Generation: p.Generation}
}

// nextRead returns when a group's provider is next to be read, or false if never.
func (e *Engine) nextRead(spec *api.LedgerSpec, survey *plan.Survey, g *api.Group) (at time.Time, wake, ok bool) {
	followed := survey.PoolOf(g.Key) != nil || g.Operation != nil || g.Reading.Annotated || len(g.Condemned()) > 0
	if !spec.HoldUntil.IsZero() || e.Providers[g.Provider.Cloud()] == nil || !followed {
		return time.Time{}, false, false
	}
	wanted := slices.ContainsFunc(survey.Unbound, func(p *snapshot.Pod) bool { return p.Unschedulable })
	at, wake = e.rules(g).NextRead(g, sideOf(survey, g), wanted)
	return at, wake, true
}

// awaitPause returns once the cache knows whether Sluice is paused right now.
func (e *Engine) awaitPause(ctx context.Context) error {
	return e.cache.AwaitObject(ctx, kube.Namespaces, "", metav1.NamespaceSystem, 0)
}
