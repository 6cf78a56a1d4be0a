package kube

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
)

// Version is a resourceVersion as a number. Versions of one kind are ordered.
// Zero means unknown.
type Version uint64

// ParseVersion returns zero for text that is not a resourceVersion.
func ParseVersion(text string) Version {
	v, err := strconv.ParseUint(text, 10, 63)
	if err != nil {
		return 0
	}
	return Version(v)
}

func (v Version) String() string { return strconv.FormatUint(uint64(v), 10) }

// Follower receives the objects of one kind. Its methods are called from one
// goroutine and must not block.
type Follower interface {
	// Relist begins a full listing. The Listing replaces all that came before,
	// but only if it is committed.
	Relist() Listing
	// Changed reports an added or changed object.
	Changed(obj Object)
	// Deleted reports the last state of a deleted object.
	Deleted(obj Object)
	// Reached reports that nothing else happened up to version.
	Reached(version Version)
	// Failed reports that the follower may be falling behind, or with nil, that
	// the watch runs again. Follow retries.
	Failed(err error)
}

// PartialFollower is a Follower that needs only some objects in its listings. Its watch still brings all.
type PartialFollower interface {
	// ListSelector returns a field selector.
	ListSelector() string
}

// Listing is a full listing in progress.
type Listing interface {
	Add(obj Object)
	Commit(version Version)
}

const (
	pageSize     = 1000
	pageTimeout  = time.Minute
	watchSeconds = 600
	minRetry     = 100 * time.Millisecond
	maxRetry     = 5 * time.Second
)

// ListAll hands every object of a kind to add, one page at a time, and returns
// the version of the listing.
func (c *Client) ListAll(ctx context.Context, kind *Kind, add func(Object)) (Version, error) {
	return c.listPaged(ctx, kind, "", add)
}

func (c *Client) listPaged(ctx context.Context, kind *Kind, fields string, add func(Object)) (Version, error) {
	opts := metav1.ListOptions{Limit: pageSize, FieldSelector: fields}
	for {
		page, err := c.listPage(ctx, kind, opts, add)
		if err != nil {
			return 0, fmt.Errorf("list %s: %w", kind.Resource, Explain(kind, err))
		}
		opts.Continue = page.GetContinue()
		if opts.Continue == "" {
			return ParseVersion(page.GetResourceVersion()), nil
		}
	}
}

func (c *Client) listPage(
	ctx context.Context, kind *Kind, opts metav1.ListOptions, add func(Object),
) (metav1.ListInterface, error) {
	ctx, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	page := kind.NewList()
	if err := c.List(ctx, kind, opts, page); err != nil {
		return nil, err
	}
	return page.(metav1.ListInterface), eachItem(page, add)
}

func eachItem(list runtime.Object, add func(Object)) error {
	return meta.EachListItemWithAlloc(list, func(obj runtime.Object) error {
		add(obj.(Object))
		return nil
	})
}

// Explain names the fix when err says that a collection is not served.
func Explain(kind *Kind, err error) error {
	if apierrors.IsNotFound(err) && !kind.Optional {
		return fmt.Errorf("the %s CRD is not installed (kubectl apply -f deploy/crds): %w", kind.Name, err)
	}
	return err
}

// Follow lists and then watches a kind until ctx ends. It differs from
// client-go's reflector in two ways that matter here: it never holds more than
// a page of full objects, and it tells the follower when the watch is down.
func (c *Client) Follow(ctx context.Context, kind *Kind, f Follower) {
	list := c.listPaged
	if kind == Pods || kind == Nodes {
		list = c.listCached // only the first time: a later listing must not go back in time
	}
	var version Version
	retry, listed := minRetry, false
	for ctx.Err() == nil {
		var err error
		if version == 0 {
			version, err = relist(ctx, kind, f, list)
			list = c.listPaged
		}
		// An API server that is starting forbids everything for a moment, so that ends no kind which was there.
		if kind.Absent(err) && (!listed || apierrors.IsNotFound(err)) {
			c.awaitServed(ctx, kind, f)
			listed = false
			continue
		}
		listed = listed || err == nil
		began := time.Now()
		if err == nil {
			version, err = c.watchFrom(ctx, kind, version, f)
		}
		if ctx.Err() != nil {
			return
		}
		if time.Since(began) > maxRetry {
			retry = minRetry
			if err == nil {
				continue
			}
		}
		if err == nil {
			// client-go turns a connection that breaks into a watch that just ends.
			err = fmt.Errorf("watch %s: it ended at once", kind.Resource)
		}
		f.Failed(err)
		select {
		case <-ctx.Done():
		case <-time.After(retry):
		}
		retry = min(2*retry, maxRetry)
	}
}

// listFunc hands the objects that match a field selector to add, and returns the version of the listing.
type listFunc func(ctx context.Context, kind *Kind, fields string, add func(Object)) (Version, error)

func relist(ctx context.Context, kind *Kind, f Follower, list listFunc) (Version, error) {
	fields := ""
	if partial, ok := f.(PartialFollower); ok {
		fields = partial.ListSelector()
	}
	listing := f.Relist()
	version, err := list(ctx, kind, fields, listing.Add)
	if err != nil {
		return 0, err
	}
	listing.Commit(version)
	return version, nil
}

// watchFrom returns the version to resume from, or zero if a new listing is needed.
func (c *Client) watchFrom(ctx context.Context, kind *Kind, version Version, f Follower) (Version, error) {
	// The deadline ends a connection that died silently.
	ctx, cancel := context.WithTimeout(ctx, watchSeconds*time.Second+time.Minute)
	defer cancel()
	w, err := c.Watch(ctx, kind, metav1.ListOptions{
		ResourceVersion: version.String(), AllowWatchBookmarks: true, TimeoutSeconds: new(int64(watchSeconds)),
	})
	if err != nil {
		return resumeAfter(kind, version, err)
	}
	defer w.Stop()
	f.Failed(nil)
	for event := range w.ResultChan() {
		obj, ok := event.Object.(Object)
		if event.Type == watch.Error || !ok {
			return resumeAfter(kind, version, apierrors.FromObject(event.Object))
		}
		version = ParseVersion(obj.GetResourceVersion())
		switch event.Type {
		case watch.Bookmark:
			f.Reached(version)
		case watch.Deleted:
			f.Deleted(obj)
		default:
			f.Changed(obj)
		}
	}
	return version, nil
}

// resumeAfter keeps the position only if the server never looked at it: any answer
// but "too many requests" may mean that the version is gone or from another history.
func resumeAfter(kind *Kind, version Version, err error) (Version, error) {
	var status apierrors.APIStatus
	if errors.As(err, &status) && !apierrors.IsTooManyRequests(err) {
		version = 0
	}
	return version, fmt.Errorf("watch %s: %w", kind.Resource, err)
}
