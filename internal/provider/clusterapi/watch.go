package clusterapi

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/parallel"
)

const (
	watchLife  = 10 * time.Minute
	firstRetry = 200 * time.Millisecond
	lastRetry  = 10 * time.Second
)

// Kinds are those that groups are read from, their infrastructure templates aside.
var Kinds = []string{api.MachineDeployment, api.MachineSet, api.MachinePool, KindMachine, KindCluster}

// KindsOf returns those to watch for one group.
func KindsOf(ref api.ClusterAPIRef) []string {
	if ref.Kind == api.MachinePool {
		return []string{api.MachinePool, KindMachine, KindCluster}
	}
	return []string{api.MachineDeployment, api.MachineSet, KindMachine, KindCluster}
}

// Change is an object that has changed in a way that a Read could show.
type Change struct {
	Kind, Namespace, Name string
	// Deployment, Set and Pool name the MachineDeployment, MachineSet and MachinePool that it is or belongs to, if any.
	Deployment, Set, Pool string
}

// Concerns errs toward yes.
func (c Change) Concerns(ref api.ClusterAPIRef) bool {
	ref = ref.Defaulted()
	switch {
	case c.Namespace != ref.Namespace:
		return false
	case c.Kind == KindCluster:
		return true
	case ref.Kind == api.MachinePool:
		return c.Pool == ref.Name
	case ref.Kind == api.MachineSet:
		return c.Set == ref.Name
	}
	// A name too long for a label is hashed, and a MachineSet's name begins like its owner's.
	return c.Deployment == ref.Name || c.Deployment == "" && strings.HasPrefix(c.Set, ref.Name) ||
		strings.HasPrefix(c.Deployment, "hash_")
}

// Watch reports changes of one kind in one namespace until ctx ends, beginning with all that exists.
// It waits for a kind that is not served yet. Health hears of each failure, and with nil that the watch runs.
func (p *Provider) Watch(ctx context.Context, namespace, kind string, changed func(Change), health func(error)) {
	f := &follower{Provider: p, namespace: namespace, kind: kind, changed: changed, health: health, known: map[string]sighting{}}
	f.run(ctx)
}

// follower watches one kind.
type follower struct {
	*Provider
	namespace, kind string
	changed         func(Change)
	health          func(error)
	known           map[string]sighting
}

type sighting struct {
	Change
	fingerprint [sha256.Size]byte
}

func (f *follower) run(ctx context.Context) {
	for retry := firstRetry; ; retry = min(2*retry, lastRetry) {
		began := time.Now()
		err := f.inServedVersion(f.kind, func(version string) error { return f.follow(ctx, routeOf(version, f.namespace, f.kind, "")) })
		if err != nil && ctx.Err() == nil {
			f.health(err)
		}
		if time.Since(began) > lastRetry {
			retry = firstRetry
		}
		if parallel.Sleep(ctx, retry) != nil {
			return
		}
	}
}

// follow lists, and then watches until the server ends it.
func (f *follower) follow(ctx context.Context, at route) error {
	items, version, err := list[json.RawMessage](ctx, f.client, at, "")
	if err != nil {
		return err
	}
	gone := maps.Clone(f.known)
	for _, item := range items {
		name, err := f.see(item, false)
		if err != nil {
			return err
		}
		delete(gone, name)
	}
	for name, last := range gone {
		delete(f.known, name)
		f.changed(last.Change)
	}

	r, err := f.client.request(http.MethodGet, at)
	if err != nil {
		return err
	}
	// The deadline ends a connection that died without a word.
	ctx, cancel := context.WithTimeout(ctx, watchLife+time.Minute)
	defer cancel()
	stream, err := r.Param("watch", "true").Param("resourceVersion", version).Param("timeoutSeconds",
		fmt.Sprint(watchLife.Seconds())).Stream(ctx)
	if err != nil {
		return f.client.explain(err)
	}
	defer stream.Close()
	f.health(nil)
	return f.consume(json.NewDecoder(stream))
}

func (f *follower) consume(stream *json.Decoder) error {
	for {
		var event struct {
			Type   watch.EventType `json:"type"`
			Object json.RawMessage `json:"object"`
		}
		switch err := stream.Decode(&event); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		case event.Type == watch.Error:
			var status metav1.Status
			return errors.Join(json.Unmarshal(event.Object, &status), &apierrors.StatusError{ErrStatus: status})
		}
		if _, err := f.see(event.Object, event.Type == watch.Deleted); err != nil {
			return err
		}
	}
}

// see reports an object unless it looks as it did, and returns its name.
func (f *follower) see(object []byte, deleted bool) (string, error) {
	meta, essence, err := essenceOf(f.kind, object)
	if err != nil {
		return "", fmt.Errorf("decode a %s: %w", f.kind, err)
	}
	now := sighting{
		Change{Kind: f.kind, Namespace: f.namespace, Name: meta.Name, Deployment: meta.Labels[deploymentLabel]},
		sha256.Sum256(essence),
	}
	switch f.kind {
	case api.MachineDeployment:
		now.Deployment = meta.Name
	case api.MachineSet:
		now.Set = meta.Name
	case api.MachinePool:
		now.Pool = meta.Name
	case KindMachine:
		if owner := meta.controller(); owner.Kind == api.MachinePool {
			now.Pool = owner.Name
		} else {
			now.Set = owner.Name
		}
	}
	last := f.known[meta.Name]
	f.known[meta.Name] = now
	if deleted {
		delete(f.known, meta.Name)
	}
	if deleted || now != last {
		f.changed(now.Change)
	}
	return meta.Name, nil
}

// essenceOf encodes what a Read takes from an object, which leaves out nearly all of its status.
func essenceOf(kind string, object []byte) (meta objectMeta, essence []byte, err error) {
	switch kind {
	case KindCluster:
		return reduce(object, func(c *cluster) *objectMeta {
			c.Status = status{}
			return &c.objectMeta
		})
	case KindMachine:
		return reduce(object, func(m *machine) *objectMeta {
			kept := status{NodeRef: m.Status.NodeRef}
			kept.FailureMessage = m.Status.failure()
			if m.awaitsRemediation() {
				kept.Conditions = []condition{{Type: "OwnerRemediated"}}
			}
			m.Status = kept
			return &m.objectMeta
		})
	}
	return reduce(object, func(s *scalable) *objectMeta {
		c, _ := s.Status.failing("MachinesCreated")
		s.Status = status{legacyStatus: legacyStatus{FailureReason: c.Reason}}
		return &s.objectMeta
	})
}

func reduce[T any](object []byte, trim func(*T) *objectMeta) (objectMeta, []byte, error) {
	var decoded T
	if err := json.Unmarshal(object, &decoded); err != nil {
		return objectMeta{}, nil, err
	}
	meta := trim(&decoded)
	meta.ResourceVersion, meta.Generation = "", 0
	maps.DeleteFunc(meta.Annotations, func(key, _ string) bool {
		return !strings.HasPrefix(key, Group+"/") && !strings.HasPrefix(key, capacityPrefix) && key != inPlaceAnnotation
	})
	if len(meta.Annotations) == 0 {
		meta.Annotations = nil // an empty map encodes differently
	}
	essence, err := json.Marshal(&decoded)
	return *meta, essence, err
}
