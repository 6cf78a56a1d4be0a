package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
)

// These are real time, not the injected clock: they wait for the network.
const (
	// shortWait is how long a version gets to arrive before it is doubted.
	shortWait = 100 * time.Millisecond
	// longWait is how long a cache may be behind before a pass gives up.
	longWait = time.Second
)

// wait reports whether cond, called under the lock, came true in time.
func (c *Cache) wait(ctx context.Context, limit time.Duration, cond func() bool) bool {
	var timeout <-chan time.Time
	for {
		c.mu.Lock()
		if cond() {
			c.mu.Unlock()
			return true
		}
		if c.moved == nil {
			c.moved = make(chan struct{})
		}
		moved := c.moved
		c.mu.Unlock()
		c.client.Hurry()
		if timeout == nil {
			timeout = time.After(limit)
		}
		select {
		case <-moved:
		case <-timeout:
			return false
		case <-ctx.Done():
			return false
		}
	}
}

// AwaitChange returns once the cache has left a generation, or after a second.
func (c *Cache) AwaitChange(ctx context.Context, generation uint64) {
	c.wait(ctx, longWait, func() bool { return c.generation != generation })
}

// AwaitReady waits for a listing for as long as ctx allows, since an event is
// often what started this process, but only briefly for a watch that is down.
func (c *Cache) AwaitReady(ctx context.Context) error {
	for {
		if c.wait(ctx, longWait, func() bool { return c.ready() == nil }) {
			return nil
		}
		if err := c.Ready(); !errors.Is(err, errListing) || ctx.Err() != nil {
			return err
		}
	}
}

func (c *Cache) reaches(ctx context.Context, limit time.Duration, kind *kube.Kind, version kube.Version) bool {
	return c.wait(ctx, limit, func() bool { return c.kinds[kind].reached >= version || c.givenUp(kind) })
}

// noteServed has a kind that was absent listed at once.
func (c *Cache) noteServed(kind *kube.Kind) {
	select {
	case c.kinds[kind].served <- struct{}{}:
	default:
	}
}

// givenUp reports that a kind is optional and cannot be watched, so that no wait would help. Call it under the lock.
func (c *Cache) givenUp(kind *kube.Kind) bool { return kind.Optional && c.kinds[kind].err != nil }

func behind(kind *kube.Kind) error {
	return fmt.Errorf("this replica's cache of %s is behind the cluster", kind.Resource)
}

// Arrives reports whether the cache reaches an event's version in a moment. It makes no request.
func (c *Cache) Arrives(ctx context.Context, kind *kube.Kind, version kube.Version) bool {
	return version != 0 && c.reaches(ctx, shortWait, kind, version)
}

// AwaitObject returns once the cache is at least as new as an event about one
// object. An event is only a hint, so a version that does not arrive, or none
// at all, is replaced by what the API server says about the object.
func (c *Cache) AwaitObject(ctx context.Context, kind *kube.Kind, namespace, name string, version kube.Version) error {
	if c.Arrives(ctx, kind, version) {
		return nil
	}
	if !kind.Namespaced {
		namespace = ""
	}
	live := kind.New()
	err := c.client.Get(ctx, kind, namespace, name, live)
	var caughtUp bool
	switch {
	case err == nil:
		c.noteServed(kind)
		caughtUp = c.reaches(ctx, longWait, kind, versionOf(live))
	case apierrors.IsNotFound(err):
		caughtUp = c.wait(ctx, longWait, func() bool { return !c.store.indexes[kind].has(key{namespace, name}) || c.givenUp(kind) })
	case kind.Optional:
		return nil
	default:
		return fmt.Errorf("read %s %q: %w", kind.Name, name, err)
	}
	if !caughtUp {
		return behind(kind)
	}
	return nil
}

// AwaitVersion returns once the cache has reached a version that another replica
// has seen. One from the future is ignored: it came with a restored backup.
func (c *Cache) AwaitVersion(ctx context.Context, kind *kube.Kind, version kube.Version) error {
	return c.await(ctx, kind, version, func() bool { return c.kinds[kind].reached >= version })
}

// AwaitListing returns once the cache knows of the deletions that another replica has learnt by listing.
// It must follow AwaitVersion, after which the cache has every object of that list. The watch of a
// quiet kind may not reach the list's version for minutes, but to have no more objects is as good.
func (c *Cache) AwaitListing(ctx context.Context, kind *kube.Kind, listing api.Listing) error {
	version := kube.ParseVersion(listing.Version)
	return c.await(ctx, kind, version, func() bool {
		return c.kinds[kind].reached >= version || len(c.store.indexes[kind].keys()) <= listing.Objects
	})
}

// await waits until the cache has caught up with a version, unless that is from the future.
func (c *Cache) await(ctx context.Context, kind *kube.Kind, version kube.Version, hasIt func() bool) error {
	caughtUp := func() bool { return hasIt() || c.givenUp(kind) }
	if c.wait(ctx, shortWait, caughtUp) {
		return nil
	}
	head := kind.NewList()
	err := c.client.List(ctx, kind, metav1.ListOptions{Limit: 1}, head)
	if kind.Absent(err) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("list %s: %w", kind.Resource, err)
	}
	c.noteServed(kind)
	newest := kube.ParseVersion(head.(metav1.ListInterface).GetResourceVersion())
	if version > newest {
		return nil
	}
	if !c.wait(ctx, longWait, caughtUp) {
		return behind(kind)
	}
	return nil
}

// AwaitAll returns once the cache holds what the API server has of a small kind.
func (c *Cache) AwaitAll(ctx context.Context, kind *kube.Kind) error {
	var newest kube.Version
	live := map[key]bool{}
	listed, err := c.client.ListAll(ctx, kind, func(obj kube.Object) {
		newest = max(newest, versionOf(obj))
		live[keyOf(obj)] = true
	})
	if err != nil {
		return err
	}
	current := func() bool {
		reached := c.kinds[kind].reached
		if reached >= listed {
			return true
		}
		if reached < newest {
			return false
		}
		// The cache has the newest object, and so can lack only deletions.
		for _, k := range c.store.indexes[kind].keys() {
			if !live[k] {
				return false
			}
		}
		return true
	}
	if !c.wait(ctx, longWait, current) {
		return behind(kind)
	}
	return nil
}
