package cluster

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	resourcev1 "k8s.io/api/resource/v1"

	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/snapshot"
)

// sliceIndex keeps ResourceSlices, which a snapshot shows as the devices of their node.
type sliceIndex struct{ *placement }

func (x sliceIndex) put(obj kube.Object) bool {
	k := keyOf(obj)
	slice := snapshot.SliceOf(obj.(*resourcev1.ResourceSlice))
	if reflect.DeepEqual(x.slices[k], slice) {
		return false
	}
	x.remove(k)
	x.slices[k] = slice
	list := x.slicesOn[slice.Node]
	at, _ := slices.BinarySearchFunc(list, slice.Name, func(s *resourcev1.ResourceSlice, name string) int {
		return strings.Compare(s.Name, name)
	})
	x.slicesOn[slice.Node] = slices.Insert(list, at, slice.ResourceSlice)
	x.invalidateNode(slice.Node)
	return true
}

func (x sliceIndex) remove(k key) bool {
	slice := x.slices[k]
	if slice == nil {
		return false
	}
	delete(x.slices, k)
	x.slicesOn[slice.Node] = slices.DeleteFunc(x.slicesOn[slice.Node], func(s *resourcev1.ResourceSlice) bool {
		return s == slice.ResourceSlice
	})
	if len(x.slicesOn[slice.Node]) == 0 {
		delete(x.slicesOn, slice.Node)
	}
	x.invalidateNode(slice.Node)
	return true
}

func (x sliceIndex) has(k key) bool { return x.slices[k] != nil }

func (x sliceIndex) keys() []key { return slices.Collect(maps.Keys(x.slices)) }
