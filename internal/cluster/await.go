package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/kube"
)

// These are real time, not the injected clock: they wait for the network.
const (
	// glance is how long a version gets to arrive before it is doubted.
	glance = 100 * time.Millisecond
	// patience is how long a cache may be behind before a pass gives up.
	patience = time.Second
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

// AwaitReady waits for a listing for as long as ctx allows, since an event is
// often what started this process, but only briefly for a watch that is down.
func (c *Cache) AwaitReady(ctx context.Context) error {
	for {
		if c.wait(ctx, patience, func() bool { return c.ready() == nil }) {
			return nil
		}
		if err := c.Ready(); !errors.Is(err, errListing) || ctx.Err() != nil {
			return err
		}
	}
}

func (c *Cache) reaches(ctx context.Context, limit time.Duration, kind *kube.Kind, version kube.Version) bool {
	return c.wait(ctx, limit, func() bool { return c.kinds[kind].reached >= version })
}

func behind(kind *kube.Kind) error {
	return fmt.Errorf("this replica's cache of %s is behind the cluster", kind.Resource)
}

// Arrives reports whether the cache reaches an event's version in a moment. It makes no request.
func (c *Cache) Arrives(ctx context.Context, kind *kube.Kind, version kube.Version) bool {
	return version != 0 && c.reaches(ctx, glance, kind, version)
}

// AwaitObject returns once the cache is at least as new as an event about one
// object. An event is only a hint, so a version that does not arrive, or none
// at all, is replaced by what the API server says about the object.
func (c *Cache) AwaitObject(ctx context.Context, kind *kube.Kind, namespace, object string, version kube.Version) error {
	if c.Arrives(ctx, kind, version) {
		return nil
	}
	if !kind.Namespaced {
		namespace = ""
	}
	live := kind.New()
	switch err := c.client.Get(ctx, kind, namespace, object, live); {
	case err == nil:
		if c.reaches(ctx, patience, kind, versionOf(live)) {
			return nil
		}
	case apierrors.IsNotFound(err):
		if c.wait(ctx, patience, func() bool { return !c.store.shelves[kind].has(name{namespace, object}) }) {
			return nil
		}
	default:
		return fmt.Errorf("read %s %q: %w", kind.Name, object, err)
	}
	return behind(kind)
}

// AwaitVersion returns once the cache has reached a version that another replica
// has seen. One from the future is ignored: it came with a restored backup.
func (c *Cache) AwaitVersion(ctx context.Context, kind *kube.Kind, version kube.Version) error {
	if c.reaches(ctx, glance, kind, version) {
		return nil
	}
	head := kind.NewList()
	if err := c.client.List(ctx, kind, metav1.ListOptions{Limit: 1}, head); err != nil {
		return fmt.Errorf("list %s: %w", kind.Resource, err)
	}
	if version > kube.ParseVersion(head.(metav1.ListInterface).GetResourceVersion()) || c.reaches(ctx, patience, kind, version) {
		return nil
	}
	return behind(kind)
}

// AwaitAll returns once the cache holds what the API server has of a small kind.
func (c *Cache) AwaitAll(ctx context.Context, kind *kube.Kind) error {
	var newest kube.Version
	live := map[name]bool{}
	listed, err := c.client.ListAll(ctx, kind, func(obj kube.Object) {
		newest, live[nameOf(obj)] = max(newest, versionOf(obj)), true
	})
	if err != nil {
		return err
	}
	current := func() bool {
		if reached := c.kinds[kind].reached; reached >= listed || reached < newest {
			return reached >= listed
		}
		for _, n := range c.store.shelves[kind].names() {
			if !live[n] {
				return false
			}
		}
		return true
	}
	if !c.wait(ctx, patience, current) {
		return behind(kind)
	}
	return nil
}
