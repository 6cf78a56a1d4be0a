package source

import (
	"context"
	"maps"
	"sync"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/provider/clusterapi"
)

// GroupWatcher follows one of Cluster API's kinds in one namespace until ctx ends.
// A *clusterapi.Provider is one.
type GroupWatcher interface {
	Watch(ctx context.Context, namespace, kind string, changed func(clusterapi.Change), health func(error))
}

// groups watches the management cluster, only for the namespaces and kinds that Pools name.
// So an install without Cluster API asks nothing of it, and needs no permission there.
type groups struct {
	source  *Source
	watcher GroupWatcher
	wake    chan struct{}

	mu sync.Mutex
	// refs holds the group of each Pool that has one in Cluster API.
	refs map[string]api.ClusterAPIRef
}

// scope is what one watch covers.
type scope struct{ namespace, kind string }

func (g *groups) run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	stops := map[scope]context.CancelFunc{}
	for {
		wanted := g.scopes()
		for s := range wanted {
			if stops[s] == nil {
				ctx, stop := context.WithCancel(ctx)
				stops[s] = stop
				running.Go(func() { g.watcher.Watch(ctx, s.namespace, s.kind, g.changed, g.health(s)) })
			}
		}
		for s, stop := range stops {
			if !wanted[s] {
				stop()
				delete(stops, s)
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-g.wake:
		}
	}
}

func (g *groups) scopes() map[scope]bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	all := map[scope]bool{}
	for _, ref := range g.refs {
		for _, kind := range clusterapi.KindsOf(ref) {
			all[scope{ref.Namespace, kind}] = true
		}
	}
	return all
}

// changed lets the many changes of a resize or a rollout wait for each other.
func (g *groups) changed(c clusterapi.Change) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, ref := range g.refs {
		if !c.Concerns(ref) {
			continue
		}
		box := g.source.deferred
		if c.Kind == ref.Kind || c.Kind == clusterapi.KindCluster {
			box = g.source.urgent
		}
		change := events.Change{Kind: c.Kind, Ref: events.Ref{Namespace: c.Namespace, Name: c.Name}}
		box.put(note{events.TypeDeploymentChange, change})
	}
}

// health only logs. The source stays ready, since its other events matter as much
// as before, and the Pool's status names the cause.
func (g *groups) health(s scope) func(error) {
	down := false
	return func(err error) {
		switch {
		case err != nil && !down:
			g.source.log.Warn("watch is down", "kind", s.kind, "namespace", s.namespace, "error", err)
		case err == nil && down:
			g.source.log.Info("watch runs again", "kind", s.kind, "namespace", s.namespace)
		}
		down = err != nil
	}
}

func (g *groups) edit(f func(refs map[string]api.ClusterAPIRef)) {
	g.mu.Lock()
	defer g.mu.Unlock()
	f(g.refs)
	signal(g.wake)
}

func setGroup(refs map[string]api.ClusterAPIRef, obj kube.Object) {
	delete(refs, obj.GetName())
	if pool, ok := obj.(*api.Pool); ok && pool.Spec.Provider.Cloud() == api.CloudClusterAPI {
		refs[pool.Name] = pool.Spec.Provider.ClusterAPI.Defaulted()
	}
}

// poolFollower tells groups of the Pools, before their own follower hears of them.
type poolFollower struct {
	kube.Follower
	groups *groups
}

func (f poolFollower) Changed(obj kube.Object) {
	f.groups.edit(func(refs map[string]api.ClusterAPIRef) { setGroup(refs, obj) })
	f.Follower.Changed(obj)
}

func (f poolFollower) Deleted(obj kube.Object) {
	f.groups.edit(func(refs map[string]api.ClusterAPIRef) { delete(refs, obj.GetName()) })
	f.Follower.Deleted(obj)
}

func (f poolFollower) Relist() kube.Listing {
	return poolListing{f.Follower.Relist(), f.groups, map[string]api.ClusterAPIRef{}}
}

type poolListing struct {
	kube.Listing
	groups *groups
	refs   map[string]api.ClusterAPIRef
}

func (l poolListing) Add(obj kube.Object) {
	setGroup(l.refs, obj)
	l.Listing.Add(obj)
}

func (l poolListing) Commit(version kube.Version) {
	l.groups.edit(func(refs map[string]api.ClusterAPIRef) {
		clear(refs)
		maps.Copy(refs, l.refs)
	})
	l.Listing.Commit(version)
}
