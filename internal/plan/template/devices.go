package template

import (
	"bytes"
	"cmp"
	"compress/flate"
	"fmt"
	"io"
	"maps"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/snapshot"
)

// How many devices of each driver a node has is learnt and doubted like any other amount, as its
// [snapshot.DeviceResource]. This file finds what those devices are like.

// The most that the Ledger remembers of one pool's devices, packed and unpacked.
const maxPackedDevices, maxUnpackedDevices = 16 << 10, 1 << 20

// withDeviceCounts returns a template whose Allocatable counts its devices, unless it says otherwise.
func withDeviceCounts(t api.NodeTemplate) api.NodeTemplate {
	if len(t.Devices) > 0 {
		counts := statedDevices(t.Devices).Counts().List()
		maps.Copy(counts, t.Allocatable)
		t.Allocatable = counts
	}
	return t
}

// statedDevices makes a pool of devices of each valid entry.
func statedDevices(entries []api.Devices) *snapshot.Devices {
	var all []*resourcev1.ResourceSlice
	for i, entry := range entries {
		if entry.Validate() != nil {
			continue
		}
		device := resourcev1.Device{
			Attributes: map[resourcev1.QualifiedName]resourcev1.DeviceAttribute{},
			Capacity:   map[resourcev1.QualifiedName]resourcev1.DeviceCapacity{},
		}
		for name, a := range entry.Attributes {
			device.Attributes[resourcev1.QualifiedName(name)] = resourcev1.DeviceAttribute{
				IntValue: a.Int, BoolValue: a.Bool, StringValue: a.String, VersionValue: a.Version,
			}
		}
		for name, capacity := range entry.Capacity {
			amount, _ := capacity.Quantity() // it is valid
			device.Capacity[resourcev1.QualifiedName(name)] = resourcev1.DeviceCapacity{Value: amount}
		}
		slice := &resourcev1.ResourceSlice{Spec: resourcev1.ResourceSliceSpec{
			Driver: entry.Driver, NodeName: new(snapshot.SliceNode), Pool: resourcev1.ResourcePool{Name: newName(i), ResourceSliceCount: 1},
		}}
		for k := range entry.Count {
			device.Name = fmt.Sprint("device-", k)
			slice.Spec.Devices = append(slice.Spec.Devices, device)
		}
		all = append(all, slice)
	}
	return snapshot.DevicesOf(all)
}

// newName is no name of a real pool of devices, so that no claim holds any of a new node's.
func newName(i int) string { return fmt.Sprintf("/%04d", i) }

// learnDevices takes each driver's from the nodes, newest first, or else keeps what it knew.
func (k *knowledge) learnDevices(nodes []*snapshot.Node, expected *snapshot.Resources) {
	var seen []*snapshot.Devices
	for _, n := range nodes {
		if n.Devices != nil {
			seen = append(seen, n.Devices)
		}
	}
	k.devices = devicesFor(expected, append(seen, unpackDevices(k.stored.Devices)))
}

// nextDevices returns those of a new node. What a driver has published counts over the Pool's word once a node has been tried.
func (k *knowledge) nextDevices(allocatable *snapshot.Resources) *snapshot.Devices {
	first, second := statedDevices(k.stated.Devices), k.devices
	if k.tried {
		first, second = second, first
	}
	next := devicesFor(allocatable, []*snapshot.Devices{first, second, statedDevices(k.provider.Devices)})
	for _, driver := range next.All() {
		taints := k.deviceTaints[driver.Name]
		for _, slice := range driver.Slices {
			for i := 0; i < len(slice.Spec.Devices) && len(taints) > 0; i++ {
				slice.Spec.Devices[i].Taints, taints = taints[0], taints[1:]
			}
		}
	}
	return next
}

// learnDeviceTaints takes each driver's from the newest of the nodes that has it.
func (k *knowledge) learnDeviceTaints(nodes []*snapshot.Node, use deviceUse) {
	k.deviceTaints = map[string][][]resourcev1.DeviceTaint{}
	for _, n := range slices.Backward(nodes) {
		for _, driver := range n.Devices.All() {
			k.deviceTaints[driver.Name] = use.ownTaints(driver, n)
		}
	}
}

// devicesFor finds the devices that an Allocatable counts: for each driver, in the first source that comes closest.
func devicesFor(allocatable *snapshot.Resources, sources []*snapshot.Devices) *snapshot.Devices {
	var drivers []*snapshot.Driver
	for _, e := range allocatable.Extended {
		name, counted := snapshot.DriverOf(e.Name)
		if !counted || e.Amount <= 0 {
			continue
		}
		var known []*snapshot.Driver
		for _, source := range sources {
			if driver := source.Driver(name); driver != nil {
				known = append(known, driver)
			}
		}
		if len(known) > 0 {
			gap := func(d *snapshot.Driver) int64 { return max(d.Count-e.Amount, e.Amount-d.Count) }
			closest := slices.MinFunc(known, func(a, b *snapshot.Driver) int { return cmp.Compare(gap(a), gap(b)) })
			drivers = append(drivers, renewed(closest, e.Amount))
		}
	}
	return snapshot.DevicesFrom(drivers)
}

// renewed returns a driver's devices as a new node would have them: under new names, without taints, and no more than so many.
func renewed(from *snapshot.Driver, most int64) *snapshot.Driver {
	driver := &snapshot.Driver{Name: from.Name, Count: min(from.Count, most)}
	pool, left := 0, most
	for i, old := range from.Slices {
		if i > 0 && old.Spec.Pool.Name != from.Slices[i-1].Spec.Pool.Name {
			pool++
		}
		slice := &resourcev1.ResourceSlice{ObjectMeta: metav1.ObjectMeta{Name: newName(i)}, Spec: old.Spec}
		slice.Spec.Pool = resourcev1.ResourcePool{Name: newName(pool), ResourceSliceCount: old.Spec.Pool.ResourceSliceCount}
		slice.Spec.Devices = slices.Clone(old.Spec.Devices)
		if from.Count > most {
			slice.Spec.Devices = slice.Spec.Devices[:min(left, int64(len(slice.Spec.Devices)))]
			left -= int64(len(slice.Spec.Devices))
		}
		for k := range slice.Spec.Devices {
			slice.Spec.Devices[k].Taints = nil
		}
		driver.Slices = append(driver.Slices, slice)
	}
	return driver
}

// withLackingDrivers returns a node's devices, and those of the model's drivers that have published none there yet.
func withLackingDrivers(has, model *snapshot.Devices) *snapshot.Devices {
	lacking := slices.DeleteFunc(slices.Clone(model.All()), func(d *snapshot.Driver) bool { return has.Driver(d.Name) != nil })
	if len(lacking) == 0 {
		return has
	}
	return snapshot.DevicesFrom(append(has.All(), lacking...))
}

// packedDevices returns what the Ledger is to remember, or nil if that takes more than so many bytes.
func (k *knowledge) packedDevices(most int) []byte {
	if k.devices == nil {
		return nil
	}
	var list resourcev1.ResourceSliceList
	for _, slice := range k.devices.Slices() {
		list.Items = append(list.Items, *slice)
	}
	plain, err := list.Marshal()
	if err != nil || len(plain) > maxUnpackedDevices {
		return nil
	}
	packed := k.stored.Devices
	if !bytes.Equal(inflate(packed), plain) {
		packed = deflate(plain)
	}
	if len(packed) > min(most, maxPackedDevices) {
		return nil
	}
	return packed
}

// unpackDevices takes what cannot be read for nothing.
func unpackDevices(packed []byte) *snapshot.Devices {
	var list resourcev1.ResourceSliceList
	if err := list.Unmarshal(inflate(packed)); err != nil {
		return nil
	}
	all := make([]*resourcev1.ResourceSlice, len(list.Items))
	for i := range list.Items {
		all[i] = &list.Items[i]
	}
	return snapshot.DevicesOf(all)
}

func deflate(plain []byte) []byte {
	var packed bytes.Buffer
	// The level is valid, and a buffer takes every write.
	w, _ := flate.NewWriter(&packed, flate.DefaultCompression)
	_, _ = w.Write(plain)
	_ = w.Close()
	return packed.Bytes()
}

func inflate(packed []byte) []byte {
	if len(packed) == 0 {
		return nil
	}
	plain, err := io.ReadAll(io.LimitReader(flate.NewReader(bytes.NewReader(packed)), maxUnpackedDevices))
	if err != nil {
		return nil
	}
	return plain
}
