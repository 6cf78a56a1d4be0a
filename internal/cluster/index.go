package cluster

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/snapshot"
)

// key identifies an object within its kind.
type key struct{ namespace, name string }

func keyOf(obj kube.Object) key { return key{obj.GetNamespace(), obj.GetName()} }

func compareKeys(a, b key) int {
	return cmp.Or(strings.Compare(a.namespace, b.namespace), strings.Compare(a.name, b.name))
}

// index holds the objects of one kind. put and remove report whether a plan could tell the difference.
type index interface {
	put(obj kube.Object) bool
	remove(k key) bool
	has(k key) bool
	keys() []key
}

// listIndex is the index of a kind that is one list in a snapshot.
type listIndex[O kube.Object, T any] struct {
	row   *row[O, T]
	items map[key]*T
	// sortedKeys and sortedItems are nil when outdated.
	sortedKeys  []key
	sortedItems []*T
}

func (x *listIndex[O, T]) put(obj kube.Object) bool {
	k := keyOf(obj)
	old, known := x.items[k]
	item := x.row.trim(obj.(O))
	x.items[k] = item
	x.sortedItems = nil
	if !known {
		x.sortedKeys = nil
		return true
	}
	return !x.row.equal(old, item)
}

func (x *listIndex[O, T]) remove(k key) bool {
	if !x.has(k) {
		return false
	}
	delete(x.items, k)
	x.sortedKeys, x.sortedItems = nil, nil
	return true
}

func (x *listIndex[O, T]) has(k key) bool { return x.items[k] != nil }

func (x *listIndex[O, T]) keys() []key { return slices.Collect(maps.Keys(x.items)) }

func (x *listIndex[O, T]) fill(snap *snapshot.Snapshot) {
	if x.sortedKeys == nil {
		x.sortedKeys = slices.SortedFunc(maps.Keys(x.items), compareKeys)
	}
	if x.sortedItems == nil {
		x.sortedItems = make([]*T, len(x.sortedKeys))
		for i, k := range x.sortedKeys {
			x.sortedItems[i] = x.items[k]
		}
	}
	*x.row.list(snap) = x.sortedItems
}
