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

// GroupWatcher follows Cluster API's objects in one namespace until ctx ends.
// A *clusterapi.Provider is one.
type GroupWatcher interface {
	Watch(ctx context.Context, namespace string, changed func(clusterapi.Change), health func(kind string, err error))
}

// groups watches the management cluster, only in the namespaces that Pools name.
// So an install without Cluster API asks nothing of it, and needs no permission there.
type groups struct {
	source  *Source
	watcher GroupWatcher
	wake    chan struct{}

	mu sync.Mutex
	// refs holds the group of each Pool that has one in Cluster API.
	refs map[string]api.ClusterAPIRef
}

func (g *groups) run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	stops := map[string]context.CancelFunc{}
	for {
		wanted := g.namespaces()
		for namespace := range wanted {
			if stops[namespace] == nil {
				ctx, stop := context.WithCancel(ctx)
				stops[namespace] = stop
				running.Go(func() { g.watcher.Watch(ctx, namespace, g.changed, g.health(namespace)) })
			}
		}
		for namespace, stop := range stops {
			if !wanted[namespace] {
				stop()
				delete(stops, namespace)
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-g.wake:
		}
	}
}

func (g *groups) namespaces() map[string]bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	all := map[string]bool{}
	for _, ref := range g.refs {
		all[ref.Namespace] = true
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
func (g *groups) health(namespace string) func(string, error) {
	var down sync.Map
	return func(kind string, err error) {
		wasDown, _ := down.Swap(kind, err != nil)
		switch {
		case err != nil && wasDown != true:
			g.source.log.Warn("watch is down", "kind", kind, "namespace", namespace, "error", err)
		case err == nil && wasDown == true:
			g.source.log.Info("watch runs again", "kind", kind, "namespace", namespace)
		}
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
