package kube

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// absentRetry is how often a kind that the cluster does not serve is asked for. It is the default
// resync, so that an idle process wakes once for both, and its pages can be reclaimed in between.
const absentRetry = 5 * time.Minute

// Optional says that Sluice works without a kind: the cluster may not serve it, or Sluice may not be allowed to read it.
func Optional(kind *Kind) *Kind {
	kind.Optional = true
	return kind
}

// Extension defines an optional, namespaced kind of package extension, whose Go type need not have its name.
func Extension(version schema.GroupVersion, name, resource string, object Object, list runtime.Object) *Kind {
	kind := define(version, name, resource, object, list)
	kind.Namespaced, kind.Optional, kind.partial = true, true, true
	return kind
}

// Key tells a kind from all others. It is the name, unless several projects may use that.
func (k *Kind) Key() string {
	if k.partial {
		return k.Name + "." + k.GroupVersion.Version + "." + k.GroupVersion.Group
	}
	return k.Name
}

// Absent reports whether the error of a listing says that an optional kind is to be taken as having no objects.
func (k *Kind) Absent(err error) bool {
	return k.Optional && (apierrors.IsNotFound(err) || apierrors.IsForbidden(err))
}

// ImpatientFollower is a Follower that can learn by other means that an absent kind has come.
type ImpatientFollower interface {
	// Served signals that.
	Served() <-chan struct{}
}

// awaitServed returns once an absent kind is no longer so.
// Until then the follower has no objects, and hears nothing.
func (c *Client) awaitServed(ctx context.Context, kind *Kind, f Follower) {
	f.Relist().Commit(0)
	f.Failed(nil)
	var served <-chan struct{}
	if impatient, ok := f.(ImpatientFollower); ok {
		served = impatient.Served()
	}
	for absent := true; absent; absent = kind.Absent(c.Probe(ctx, kind)) {
		select {
		case <-ctx.Done():
			return
		case <-served:
		case <-time.After(absentRetry):
		}
	}
}

// Probe returns the error that a listing of the kind would get.
func (c *Client) Probe(ctx context.Context, kind *Kind) error {
	ctx, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	return c.List(ctx, kind, metav1.ListOptions{Limit: 1}, kind.NewList())
}
