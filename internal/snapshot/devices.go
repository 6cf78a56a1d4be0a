package snapshot

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// SliceNode stands for the node's name in each of its slices, so that a new node can have another's.
const SliceNode = "node"

// deviceSuffix makes a resource name of a driver's.
const deviceSuffix = "/dra-devices"

// DeviceResource is the name under which a node's Allocatable counts a driver's devices. No pod requests
// it. It lets templates, costs and limits treat them as they do the devices of a device plugin.
func DeviceResource(driver string) corev1.ResourceName {
	return corev1.ResourceName(driver + deviceSuffix)
}

// DriverOf undoes DeviceResource.
func DriverOf(name corev1.ResourceName) (driver string, ok bool) {
	return strings.CutSuffix(string(name), deviceSuffix)
}

// Slice is a ResourceSlice.
type Slice struct {
	*resourcev1.ResourceSlice
	// Node is the one whose own devices these are, or empty.
	Node string
}

// SliceOf converts a ResourceSlice.
func SliceOf(s *resourcev1.ResourceSlice) *Slice {
	slice := &Slice{
		ResourceSlice: &resourcev1.ResourceSlice{ObjectMeta: metav1.ObjectMeta{Name: s.Name}, Spec: s.Spec},
		Node:          ptr.Deref(s.Spec.NodeName, ""),
	}
	slice.Spec.Pool.ResourceSliceCount = max(1, slice.Spec.Pool.ResourceSliceCount)
	if slice.Node != "" {
		slice.Spec.NodeName = new(SliceNode)
	}
	return slice
}

// Devices are a node's own, by driver. Nil is none.
type Devices struct {
	// Drivers are sorted by name.
	Drivers []*Driver
}

// Driver is the devices that one driver publishes for a node.
type Driver struct {
	Name   string
	Slices []*resourcev1.ResourceSlice
	// Count takes the ways to partition a device for one device.
	Count int64
}

// DevicesOf sorts out the slices of one node. Like the scheduler, it takes only the newest generation of a pool, once that is complete.
func DevicesOf(all []*resourcev1.ResourceSlice) *Devices {
	all = slices.SortedFunc(slices.Values(all), func(a, b *resourcev1.ResourceSlice) int {
		return cmp.Or(comparePools(a, b), cmp.Compare(b.Spec.Pool.Generation, a.Spec.Pool.Generation), strings.Compare(a.Name, b.Name))
	})
	var drivers []*Driver
	for len(all) > 0 {
		first := all[0]
		var newest []*resourcev1.ResourceSlice
		for ; len(all) > 0 && comparePools(first, all[0]) == 0; all = all[1:] {
			if all[0].Spec.Pool.Generation == first.Spec.Pool.Generation {
				newest = append(newest, all[0])
			}
		}
		count := countDevices(newest)
		if count == 0 || int64(len(newest)) != first.Spec.Pool.ResourceSliceCount {
			continue
		}
		if len(drivers) == 0 || drivers[len(drivers)-1].Name != first.Spec.Driver {
			drivers = append(drivers, &Driver{Name: first.Spec.Driver})
		}
		driver := drivers[len(drivers)-1]
		driver.Slices = append(driver.Slices, newest...)
		driver.Count += count
	}
	return DevicesFrom(drivers)
}

func comparePools(a, b *resourcev1.ResourceSlice) int {
	return cmp.Or(strings.Compare(a.Spec.Driver, b.Spec.Driver), strings.Compare(a.Spec.Pool.Name, b.Spec.Pool.Name))
}

func countDevices(pool []*resourcev1.ResourceSlice) (count int64) {
	for _, slice := range pool {
		count += int64(len(slice.Spec.SharedCounters))
		for i := range slice.Spec.Devices {
			if len(slice.Spec.Devices[i].ConsumesCounters) == 0 {
				count++
			}
		}
	}
	return count
}

// DevicesFrom takes drivers of different names, in any order.
func DevicesFrom(drivers []*Driver) *Devices {
	if len(drivers) == 0 {
		return nil
	}
	return &Devices{Drivers: slices.SortedFunc(slices.Values(drivers), func(a, b *Driver) int { return strings.Compare(a.Name, b.Name) })}
}

// All returns the drivers. Do not edit the list.
func (d *Devices) All() []*Driver {
	if d == nil {
		return nil
	}
	return slices.Clip(d.Drivers)
}

// Driver returns the one of that name, or nil.
func (d *Devices) Driver(name string) *Driver {
	return find(d.All(), func(driver *Driver) int { return strings.Compare(driver.Name, name) })
}

// Slices returns those of all drivers.
func (d *Devices) Slices() (all []*resourcev1.ResourceSlice) {
	for _, driver := range d.All() {
		all = append(all, driver.Slices...)
	}
	return all
}

// Counts returns how many each driver has, by its [DeviceResource].
func (d *Devices) Counts() (counts Resources) {
	for _, driver := range d.All() {
		counts = counts.Plus(&Resources{Extended: []Extended{{DeviceResource(driver.Name), driver.Count}}}, 1)
	}
	return counts
}
