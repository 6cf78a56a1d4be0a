package cluster

import (
	"reflect"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/snapshot"
)

// row declares a watched kind, whose objects have the type O and become a T in a snapshot.
// Most rows need only kind, trim and list.
type row[O kube.Object, T any] struct {
	kind *kube.Kind
	// trim returns what a plan reads of an object.
	trim func(O) *T
	// list returns the field of a snapshot that holds the trimmed objects.
	list func(*snapshot.Snapshot) *[]*T
	// joined replaces trim and list for a kind that a snapshot shows as part of its nodes.
	joined func(*placement) index

	// equal reports that no plan could tell two trimmed objects apart. The default is deep equality.
	equal func(a, b *T) bool
	// fingerprint hashes the parts of an object whose change deserves an event.
	// The default hashes the trimmed object as JSON, and so sees only its exported fields.
	fingerprint func(O) uint64
	// event returns the type of the event that reports a change or a deletion. The default is a tick.
	event func(obj O, deleted bool) string
	// complete gives an object from a file what the cluster would have filled in. The default is nothing.
	complete func(O)
}

// WatchedKind is a row of [WatchedKinds]. Its functions take objects of that kind only.
type WatchedKind struct {
	*kube.Kind
	// Fingerprint hashes the parts of an object that a plan can depend on. It means nothing outside this
	// process. An object that has yet to matter has the fingerprint zero, like one that does not exist.
	Fingerprint func(obj kube.Object) uint64
	// EventType returns the type of the event that reports a new fingerprint, or a deletion.
	EventType func(obj kube.Object, deleted bool) string

	newIndex func(*Store) index
	complete func(kube.Object)
}

func declare[O kube.Object, T any](r row[O, T]) *WatchedKind {
	r.setDefaults()
	return &WatchedKind{
		Kind:        r.kind,
		Fingerprint: func(obj kube.Object) uint64 { return r.fingerprint(obj.(O)) },
		EventType:   func(obj kube.Object, deleted bool) string { return r.event(obj.(O), deleted) },
		newIndex:    r.newIndex,
		complete:    func(obj kube.Object) { r.complete(obj.(O)) },
	}
}

func (r *row[O, T]) setDefaults() {
	if r.equal == nil {
		r.equal = func(a, b *T) bool { return reflect.DeepEqual(a, b) }
	}
	if r.fingerprint == nil {
		r.fingerprint = func(obj O) uint64 { return jsonFingerprint(obj, r.trim(obj)) }
	}
	if r.event == nil {
		r.event = func(O, bool) string { return events.TypeTick }
	}
	if r.complete == nil {
		r.complete = func(O) {}
	}
}

func (r *row[O, T]) newIndex(s *Store) index {
	if r.joined != nil {
		return r.joined(s.placement)
	}
	list := &listIndex[O, T]{row: r, items: map[key]*T{}}
	s.fills = append(s.fills, list.fill)
	return list
}

// Kinds lists the kinds of [WatchedKinds], in its order.
var Kinds = func() []*kube.Kind {
	kinds := make([]*kube.Kind, len(WatchedKinds))
	for i, watched := range WatchedKinds {
		kinds[i] = watched.Kind
	}
	return kinds
}()

// KindNamed returns the watched kind of that key or name, or nil.
func KindNamed(name string) *kube.Kind {
	for _, kind := range Kinds {
		if kind.Key() == name || kind.Name == name {
			return kind
		}
	}
	return nil
}

// watchedKindOf returns nil if the object's kind is not watched.
func watchedKindOf(obj kube.Object) *WatchedKind {
	kind := kube.KindOf(obj)
	for _, watched := range WatchedKinds {
		if watched.Kind == kind {
			return watched
		}
	}
	return nil
}
