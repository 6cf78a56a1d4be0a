package memcluster

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/utils/clock"
)

const (
	// historyLimit is how many changes a watch or a paged list may fall behind, at least.
	historyLimit = 50_000
	// maxObjectBytes is etcd's default limit.
	maxObjectBytes = 1536 << 10
)

// entry is one version of an object. It never changes, so it may be read
// without the lock.
type entry struct {
	key    string
	object object
	json   []byte
}

// change is one write. before is nil for a creation; after a deletion, after is
// the object's last state.
type change struct {
	resource      *resource
	kind          watch.EventType
	before, after *entry
}

// store holds the objects and their recent history. Its callers hold Cluster.mu.
type store struct {
	clock   clock.PassiveClock
	version int64
	objects map[*resource]map[string]*entry
	// history has one change per version, and ends at the current one.
	history []change
	// changedAt holds, by plural, the version of the last write.
	changedAt map[string]int64
	// changed is closed and replaced by every write.
	changed chan struct{}
	names   *rand.Rand
	newUID  func() types.UID
	// mutate and extender are those of the Options, and may be nil.
	mutate   func(metav1.Object)
	extender func(*corev1.Pod, *corev1.Node) string
}

func newStore(clock clock.PassiveClock) *store {
	s := &store{
		clock: clock, objects: map[*resource]map[string]*entry{}, changed: make(chan struct{}), newUID: uuid.NewUUID,
		changedAt: map[string]int64{},
		names:     rand.New(rand.NewPCG(1, 1)), // a fixed seed lets a scripted run repeat its names
	}
	for _, r := range resources {
		s.objects[r] = map[string]*entry{}
	}
	return s
}

func objectKey(namespace, name string) string { return namespace + "/" + name }

func keyOf(o metav1.Object) string { return objectKey(o.GetNamespace(), o.GetName()) }

// now has the precision of the wire format.
func (s *store) now() metav1.Time { return metav1.NewTime(s.clock.Now()).Rfc3339Copy() }

func (s *store) get(r *resource, namespace, name string) (*entry, error) {
	if e := s.objects[r][objectKey(namespace, name)]; e != nil {
		return e, nil
	}
	return nil, apierrors.NewNotFound(r.groupResource(), name)
}

// all returns the objects of a resource in key order. They must not be modified.
func all[T object](s *store, r *resource) []T {
	objects := make([]T, 0, len(s.objects[r]))
	for _, key := range slices.Sorted(maps.Keys(s.objects[r])) {
		objects = append(objects, s.objects[r][key].object.(T))
	}
	return objects
}

func encode(r *resource, o object, version string) (*entry, error) {
	o.GetObjectKind().SetGroupVersionKind(r.gvk())
	o.SetResourceVersion(version)
	data, err := json.Marshal(o, asKubernetes)
	if err != nil {
		return nil, fmt.Errorf("encode %s %s: %w", r.kind, o.GetName(), err)
	}
	return &entry{key: keyOf(o), object: o, json: data}, nil
}

func (s *store) nextVersion() string { return strconv.FormatInt(s.version+1, 10) }

// commit gives o the next version and takes ownership of it.
func (s *store) commit(r *resource, kind watch.EventType, o object) (*entry, error) {
	after, err := encode(r, o, s.nextVersion())
	if err != nil {
		return nil, err
	}
	return s.record(r, kind, after)
}

// record stores an entry that has the next version.
func (s *store) record(r *resource, kind watch.EventType, after *entry) (*entry, error) {
	if kind != watch.Deleted && len(after.json) > maxObjectBytes {
		return nil, errors.New("etcdserver: request is too large")
	}
	s.version++
	s.changedAt[r.plural] = s.version
	if len(s.history) >= 2*historyLimit {
		s.history = slices.Clone(s.history[historyLimit:])
	}
	s.history = append(s.history, change{resource: r, kind: kind, before: s.objects[r][after.key], after: after})
	if kind == watch.Deleted {
		delete(s.objects[r], after.key)
	} else {
		s.objects[r][after.key] = after
	}
	s.wake()
	return after, nil
}

// wake makes watches and controllers look again.
func (s *store) wake() {
	close(s.changed)
	s.changed = make(chan struct{})
}

// changesSince returns the writes after version, oldest first.
func (s *store) changesSince(version int64) ([]change, error) {
	oldest := s.version - int64(len(s.history))
	if version < oldest {
		return nil, apierrors.NewResourceExpired(fmt.Sprintf("too old resource version: %d (%d)", version, oldest))
	}
	return s.history[min(version, s.version)-oldest:], nil
}

// listAt returns the matching objects as they were at version, in key order.
func (s *store) listAt(r *resource, version int64, matches func(*entry) bool) ([]*entry, error) {
	changes, err := s.changesSince(version)
	if err != nil {
		return nil, err
	}
	objects := s.objects[r]
	if len(changes) > 0 {
		objects = maps.Clone(objects)
	}
	for _, c := range slices.Backward(changes) {
		if c.resource == r {
			objects[c.after.key] = c.before
		}
	}
	var list []*entry
	for _, e := range objects {
		if e != nil && matches(e) {
			list = append(list, e)
		}
	}
	slices.SortFunc(list, func(a, b *entry) int { return strings.Compare(a.key, b.key) })
	return list, nil
}
