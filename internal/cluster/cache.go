package cluster

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/snapshot"
)

// Cache keeps a Store current by watching the cluster. It is a disposable
// speed-up: it holds nothing that a new one would not rebuild.
type Cache struct {
	client *kube.Client

	mu    sync.Mutex
	store *Store
	kinds map[*kube.Kind]*progress
	// generation counts the changes that a plan could tell.
	generation uint64
	// epoch counts the listings.
	epoch uint64
	// moved is closed at the next change. It is nil while nobody waits.
	moved chan struct{}
}

// progress is how far the watch of one kind has come.
type progress struct {
	// changed is the version of the last change that mattered, and reached the
	// version up to which nothing is missing.
	changed, reached kube.Version
	// listedAt is the version of the last listing, and objects how many it left in the store.
	listedAt kube.Version
	objects  int
	listing  bool
	err      error
	// served tells the watch of an absent kind that it has come.
	served chan struct{}
}

// View is a snapshot with its place in time.
type View struct {
	*snapshot.Snapshot
	// Generation is equal for views that no plan could tell apart, within one process.
	Generation uint64
	// Epoch is equal for views whose versions can be compared: a listing may be of another history.
	Epoch uint64
	// Changed is, by kind, what another cache must reach to know as much.
	Changed map[*kube.Kind]kube.Version
	// Listed adds, by the name of a kind, the listing since which it has not changed.
	Listed map[string]api.Listing
	// Reached is, by kind, the version up to which nothing is missing.
	Reached map[*kube.Kind]kube.Version
}

// Watch starts a cache that follows the cluster until ctx ends.
func Watch(ctx context.Context, client *kube.Client) *Cache {
	c := &Cache{client: client, store: NewStore(), kinds: map[*kube.Kind]*progress{}, generation: 1}
	for _, kind := range Kinds {
		c.kinds[kind] = &progress{listing: true, served: make(chan struct{}, 1)}
	}
	for kind, p := range c.kinds {
		go client.Follow(ctx, kind, &follower{c: c, optional: kind.Optional, index: c.store.indexes[kind], progress: p})
	}
	return c
}

// View returns the cluster as the cache has it now.
func (c *Cache) View() View {
	c.mu.Lock()
	defer c.mu.Unlock()
	v := View{
		Snapshot:   c.store.Snapshot(),
		Generation: c.generation,
		Epoch:      c.epoch,
		Changed:    make(map[*kube.Kind]kube.Version, len(c.kinds)),
		Listed:     map[string]api.Listing{},
		Reached:    make(map[*kube.Kind]kube.Version, len(c.kinds)),
	}
	for kind, p := range c.kinds {
		v.Changed[kind], v.Reached[kind] = p.changed, p.reached
		if p.listedAt > p.changed {
			v.Listed[kind.Key()] = api.Listing{Version: p.listedAt.String(), Objects: p.objects}
		}
	}
	for _, watched := range optionalKinds {
		if err := c.kinds[watched.Kind].err; err != nil {
			v.Unreadable = append(v.Unreadable, err.Error())
		}
	}
	return v
}

// Epoch returns what View would, without building a snapshot.
func (c *Cache) Epoch() uint64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.epoch
}

// Generation returns what View would, without building a snapshot.
func (c *Cache) Generation() uint64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.generation
}

var errListing = errors.New("the caches are still filling")

// Ready returns nil if every kind is listed and watched, or is optional and cannot be.
func (c *Cache) Ready() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.ready()
}

func (c *Cache) ready() error {
	var err error
	for _, kind := range Kinds {
		p := c.kinds[kind]
		if p.err != nil && kind.Optional {
			continue // a view says so
		}
		if p.err != nil {
			return fmt.Errorf("cannot watch the cluster: %w", p.err)
		}
		if p.listing {
			err = errListing
		}
	}
	return err
}

// follower feeds one kind into the cache.
type follower struct {
	c        *Cache
	optional bool
	index    index
	*progress
}

// apply runs change under the lock. change reports whether a plan could tell the difference.
func (f *follower) apply(version kube.Version, change func() bool) {
	f.c.mu.Lock()
	defer f.c.mu.Unlock()
	if change() {
		f.c.generation++
		f.changed = max(f.changed, version)
	}
	if !f.listing {
		f.reached = max(f.reached, version)
	}
	if f.c.moved != nil {
		close(f.c.moved)
		f.c.moved = nil
	}
}

func versionOf(obj kube.Object) kube.Version { return kube.ParseVersion(obj.GetResourceVersion()) }

func (f *follower) Changed(obj kube.Object) {
	f.apply(versionOf(obj), func() bool { return f.index.put(obj) })
}

func (f *follower) Deleted(obj kube.Object) {
	f.apply(versionOf(obj), func() bool { return f.index.remove(keyOf(obj)) })
}

func (f *follower) Reached(version kube.Version) { f.apply(version, func() bool { return false }) }

func (f *follower) Failed(err error) {
	f.apply(0, func() bool {
		shows := f.optional && (f.err == nil) != (err == nil)
		f.err = err
		return shows
	})
}

func (f *follower) Served() <-chan struct{} { return f.served }

func (f *follower) Relist() kube.Listing {
	f.apply(0, func() bool {
		f.listing = true
		return false
	})
	return &listing{follower: f, listed: map[key]struct{}{}}
}

// listing writes straight into the store, which nobody plans from meanwhile.
type listing struct {
	*follower
	listed map[key]struct{}
}

func (l *listing) Add(obj kube.Object) {
	l.listed[keyOf(obj)] = struct{}{}
	l.Changed(obj)
}

func (l *listing) Commit(version kube.Version) {
	l.apply(0, func() bool {
		for _, k := range l.index.keys() {
			if _, ok := l.listed[k]; !ok {
				l.index.remove(k)
			}
		}
		// Versions go back when etcd is restored from a backup.
		l.c.epoch++
		l.reached = version
		l.listedAt = version
		l.objects = len(l.index.keys())
		l.changed = min(l.changed, version)
		l.listing = false
		l.err = nil
		return true
	})
}
