// Package cluster turns Kubernetes objects into snapshots. A [Store] holds the
// objects in compact form, whether they come from files or from a [Cache]'s watches.
package cluster

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/snapshot"
)

// name identifies an object within its kind.
type name struct{ namespace, name string }

func nameOf(obj kube.Object) name { return name{obj.GetNamespace(), obj.GetName()} }

func compareNames(a, b name) int {
	return cmp.Or(strings.Compare(a.namespace, b.namespace), strings.Compare(a.name, b.name))
}

// shelf holds one kind. put and remove report whether a plan could tell the difference.
type shelf interface {
	put(obj kube.Object) bool
	remove(n name) bool
	has(n name) bool
	names() []name
}

// Store holds the observed kinds. It is not safe for concurrent use.
type Store struct {
	shelves map[*kube.Kind]shelf
	// fill puts each shelf's content into a snapshot.
	fill []func(*snapshot.Snapshot)
}

// NewStore returns an empty store.
func NewStore() *Store {
	s := &Store{shelves: map[*kube.Kind]shelf{}}
	in := &snapshot.Interner{}

	placed := newPlacement(in)
	s.shelves[kube.Nodes], s.shelves[kube.Pods] = nodeShelf{placed}, podShelf{placed}
	s.shelves[kube.CSINodes] = csiNodeShelf{placed}
	s.fill = append(s.fill, placed.fill)

	pools := addTable(s, kube.Pools, (*api.Pool).DeepCopy, func(s *snapshot.Snapshot, v []*api.Pool) { s.Pools = v })
	pools.same = func(a, b *api.Pool) bool {
		return a.UID == b.UID && reflect.DeepEqual(a.Spec, b.Spec) && a.DeletionTimestamp.Equal(b.DeletionTimestamp)
	}
	groups := addTable(s, kube.PoolGroups, withoutFieldOwners, func(s *snapshot.Snapshot, v []*api.PoolGroup) { s.PoolGroups = v })
	groups.same = func(a, b *api.PoolGroup) bool { return a.UID == b.UID && reflect.DeepEqual(a.Spec, b.Spec) }
	addTable(s, kube.Handovers, withoutFieldOwners, func(s *snapshot.Snapshot, v []*api.Handover) { s.Handovers = v })
	addTable(s, kube.Deployments, snapshot.DeploymentOf, func(s *snapshot.Snapshot, v []*snapshot.Deployment) { s.Deployments = v })
	addTable(s, kube.DaemonSets, snapshot.DaemonSetOf, func(s *snapshot.Snapshot, v []*snapshot.DaemonSet) { s.DaemonSets = v })
	addTable(s, kube.PDBs, snapshot.PDBOf, func(s *snapshot.Snapshot, v []*snapshot.PDB) { s.PDBs = v })
	addTable(s, kube.Quotas, snapshot.QuotaOf, func(s *snapshot.Snapshot, v []*snapshot.Quota) { s.Quotas = v })
	addTable(s, kube.LimitRanges, snapshot.LimitRangeOf, func(s *snapshot.Snapshot, v []*snapshot.LimitRange) { s.LimitRanges = v })
	addTable(s, kube.Priorities, snapshot.PriorityClassOf, func(s *snapshot.Snapshot, v []*snapshot.PriorityClass) { s.Priorities = v })
	addTable(s, kube.Namespaces, snapshot.NamespaceOf, func(s *snapshot.Snapshot, v []*snapshot.Namespace) { s.Namespaces = v })
	addTable(s, kube.PVCs, snapshot.PVCOf, func(s *snapshot.Snapshot, v []*snapshot.PVC) { s.PVCs = v })
	addTable(s, kube.Volumes, snapshot.VolumeOf, func(s *snapshot.Snapshot, v []*snapshot.Volume) { s.Volumes = v })
	addTable(s, kube.StorageClasses, snapshot.StorageClassOf, func(s *snapshot.Snapshot, v []*snapshot.StorageClass) { s.StorageClasses = v })
	addTable(s, kube.Attachments, snapshot.AttachmentOf, func(s *snapshot.Snapshot, v []*snapshot.Attachment) { s.Attachments = v })
	addTable(s, kube.Services, snapshot.ServiceOf, func(s *snapshot.Snapshot, v []*snapshot.Service) { s.Services = v })
	addTable(s, kube.ReplicaSets, snapshot.ReplicaSetOf, func(s *snapshot.Snapshot, v []*snapshot.Controller) { s.ReplicaSets = v })
	addTable(s, kube.StatefulSets, snapshot.StatefulSetOf, func(s *snapshot.Snapshot, v []*snapshot.Controller) { s.StatefulSets = v })
	addTable(s, kube.Jobs, snapshot.JobOf, func(s *snapshot.Snapshot, v []*snapshot.Controller) { s.Jobs = v })
	addTable(s, kube.ReplicationControllers, snapshot.ReplicationControllerOf, func(s *snapshot.Snapshot, v []*snapshot.Controller) {
		s.ReplicationControllers = v
	})
	return s
}

func withoutFieldOwners[O kube.Object](obj O) O {
	bare := obj.DeepCopyObject().(O)
	bare.SetManagedFields(nil)
	return bare
}

// Put adds or replaces an object. It ignores kinds that are not observed.
func (s *Store) Put(obj kube.Object) {
	if shelf := s.shelves[kube.KindOf(obj)]; shelf != nil {
		shelf.put(obj)
	}
}

// Snapshot returns the present content. Its cost follows the number of nodes
// and of changes since the last one, not the number of pods.
func (s *Store) Snapshot() *snapshot.Snapshot {
	snap := &snapshot.Snapshot{}
	for _, fill := range s.fill {
		fill(snap)
	}
	return snap
}

// table is the shelf of a kind whose objects stand alone.
type table[O kube.Object, T any] struct {
	convert func(O) *T
	same    func(a, b *T) bool
	items   map[name]*T
	// order and list are nil when outdated.
	order []name
	list  []*T
}

func addTable[O kube.Object, T any](s *Store, kind *kube.Kind, convert func(O) *T, set func(*snapshot.Snapshot, []*T)) *table[O, T] {
	t := &table[O, T]{convert: convert, items: map[name]*T{}, same: func(a, b *T) bool { return reflect.DeepEqual(a, b) }}
	s.shelves[kind] = t
	s.fill = append(s.fill, func(snap *snapshot.Snapshot) { set(snap, t.sorted()) })
	return t
}

func (t *table[O, T]) put(obj kube.Object) bool {
	n, item := nameOf(obj), t.convert(obj.(O))
	old, known := t.items[n]
	t.items[n], t.list = item, nil
	if !known {
		t.order = nil
	}
	return !known || !t.same(old, item)
}

func (t *table[O, T]) remove(n name) bool {
	if !t.has(n) {
		return false
	}
	delete(t.items, n)
	t.order, t.list = nil, nil
	return true
}

func (t *table[O, T]) has(n name) bool { return t.items[n] != nil }

func (t *table[O, T]) names() []name { return slices.Collect(maps.Keys(t.items)) }

func (t *table[O, T]) sorted() []*T {
	if t.order == nil {
		t.order = slices.SortedFunc(maps.Keys(t.items), compareNames)
	}
	if t.list == nil {
		t.list = make([]*T, len(t.order))
		for i, n := range t.order {
			t.list[i] = t.items[n]
		}
	}
	return t.list
}
