// Package cluster turns Kubernetes objects into snapshots. [WatchedKinds] declares
// the kinds that a plan reads. A [Store] holds their objects in trimmed form,
// whether they come from files or from a [Cache]'s watches.
package cluster

import (
	"context"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/snapshot"
)

// Store holds the watched kinds. It is not safe for concurrent use.
type Store struct {
	indexes   map[*kube.Kind]index
	placement *placement
	// fills each put a part of the content into a snapshot.
	fills []func(*snapshot.Snapshot)
	// unreadable has the errors of the optional kinds that Load could not list.
	unreadable []string
}

// NewStore returns an empty store.
func NewStore() *Store {
	s := &Store{indexes: map[*kube.Kind]index{}, placement: newPlacement()}
	s.fills = append(s.fills, s.placement.fill)
	for _, watched := range WatchedKinds {
		s.indexes[watched.Kind] = watched.newIndex(s)
	}
	return s
}

// Load lists the cluster once, without watching it.
func Load(ctx context.Context, client *kube.Client) (*Store, error) {
	return load(ctx, client, func(*kube.Kind, error) bool { return false })
}

// LoadWithoutCRDs is Load for a trial, which may have only the role view and the Nodes. It goes without Sluice's
// own kinds, and without the other cluster-scoped ones that it may not list. It returns the resources of the latter.
func LoadWithoutCRDs(ctx context.Context, client *kube.Client) (s *Store, forbidden []string, err error) {
	s, err = load(ctx, client, func(kind *kube.Kind, err error) bool {
		switch {
		case kind.GroupVersion == api.GroupVersion:
			return apierrors.IsNotFound(err) || apierrors.IsForbidden(err)
		case kind.Namespaced || kind == kube.Nodes || !apierrors.IsForbidden(err):
			return false
		}
		forbidden = append(forbidden, kind.Resource)
		return true
	})
	slices.Sort(forbidden)
	return s, forbidden, err
}

// load asks excused, for one kind at a time, whether to go on without a required kind that it could not list.
func load(ctx context.Context, client *kube.Client, excused func(*kube.Kind, error) bool) (*Store, error) {
	s := NewStore()
	var mu sync.Mutex
	listings, ctx := errgroup.WithContext(ctx)
	for kind, index := range s.indexes {
		listings.Go(func() error {
			_, err := client.ListAll(ctx, kind, func(obj kube.Object) {
				mu.Lock()
				defer mu.Unlock()
				index.put(obj)
			})
			mu.Lock()
			defer mu.Unlock()
			switch {
			case err == nil || kind.Absent(err):
			case kind.Optional:
				s.unreadable = append(s.unreadable, err.Error())
			case !excused(kind, err):
				return err
			}
			return nil
		})
	}
	return s, listings.Wait()
}

// Put adds or replaces an object. It ignores kinds that are not watched.
func (s *Store) Put(obj kube.Object) {
	if index := s.indexes[kube.KindOf(obj)]; index != nil {
		index.put(obj)
	}
}

// Snapshot returns the present content. Its cost follows the number of nodes
// and of changes since the last one, not the number of pods.
func (s *Store) Snapshot() *snapshot.Snapshot {
	snap := &snapshot.Snapshot{Unreadable: slices.Sorted(slices.Values(s.unreadable))}
	for _, fill := range s.fills {
		fill(snap)
	}
	return snap
}
