package template

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"sluice.dev/sluice/internal/snapshot"
)

// A node may come with devices that no waiting pod can have: they are tainted from its start, or something
// claims them on each new node. Another node would follow it, and another. So such devices count as lacking:
// they are awaited while the node is fresh, and are then a shortfall like any other.

type deviceID struct{ driver, pool, name string }

// withholding is what keeps devices of one node from pods.
type withholding struct {
	devices map[deviceID]bool
	// why completes a sentence about the first of them.
	why string
}

func (w *withholding) add(id deviceID, why string) {
	if w.devices == nil {
		w.devices = map[deviceID]bool{}
	}
	w.devices[id] = true
	w.why = cmp.Or(w.why, "device "+id.name+" "+why)
}

// deviceUse tells what has become of the devices of one pool's nodes.
type deviceUse struct {
	in Input
	// tolerated holds the keys of the device taints that some claim on those nodes tolerates by name. Those are meant to be there.
	tolerated map[string]bool
}

func deviceUseOf(in Input) deviceUse {
	u := deviceUse{in: in}
	for _, n := range in.Pool.Nodes {
		if n.Devices == nil {
			continue
		}
		if u.tolerated == nil {
			u.tolerated = map[string]bool{}
		}
		for _, claim := range in.Claims()[n.Name] {
			for _, result := range claim.Devices {
				for _, toleration := range result.Tolerations {
					u.tolerated[toleration.Key] = true
				}
			}
		}
	}
	return u
}

func (u deviceUse) withheld(n *snapshot.Node) (w withholding) {
	if n.Devices == nil {
		return w
	}
	holders := map[deviceID]*snapshot.Claim{}
	serving := map[string]bool{}
	inUse := map[deviceID]bool{}
	for _, claim := range u.in.Claims()[n.Name] {
		resident := u.cameWith(claim, n)
		for _, result := range claim.Devices {
			id := deviceID{result.Driver, result.Pool, result.Device}
			if resident {
				holders[id] = claim
			} else {
				inUse[id], serving[id.driver] = true, true
			}
		}
	}
	for _, slice := range n.Devices.Slices() {
		for i := range slice.Spec.Devices {
			device := &slice.Spec.Devices[i]
			id := deviceID{slice.Spec.Driver, slice.Spec.Pool.Name, device.Name}
			divisible := device.AllowMultipleAllocations != nil && *device.AllowMultipleAllocations || len(device.ConsumesCounters) > 0
			switch taint := u.strayTaint(device, n); {
			case inUse[id] || divisible && serving[id.driver]:
			case holders[id] != nil:
				w.add(id, "is held by ResourceClaim "+holders[id].Namespace+"/"+holders[id].Name+", which came with the node")
			case taint != "":
				w.add(id, "came with the taint "+taint)
			}
		}
	}
	return w
}

// cameWith reports whether a claim was made for a node as it started, and not for a pod that needed some node.
// A DaemonSet's is part of the template already.
func (u deviceUse) cameWith(claim *snapshot.Claim, n *snapshot.Node) bool {
	if claim.Created.IsZero() || claim.Created.Before(n.Created) || claim.Created.After(u.in.StartsBy(n)) {
		return false
	}
	scheduled, used := claim.Scheduled || claim.Owner != "", false
	for _, pod := range n.PodSummary().WithClaims {
		if !claim.UsedBy(pod) {
			continue
		}
		pinned := pod.Shape.PinnedTo() != "" || pod.Shape.NodeSelector[corev1.LabelHostname] != ""
		if pod.DaemonOrMirror || scheduled && !pinned {
			return false
		}
		used = true
	}
	// The scheduler allocates a pod's own claim a moment before it binds the pod.
	return used || claim.Owner == ""
}

// strayTaint returns the key of a taint that a device has had from its node's start and that nothing is known to tolerate, or "".
func (u deviceUse) strayTaint(device *resourcev1.Device, n *snapshot.Node) string {
	for _, t := range device.Taints {
		if u.fromStart(t, n) && !u.tolerated[t.Key] {
			return t.Key
		}
	}
	return ""
}

func (u deviceUse) fromStart(t resourcev1.DeviceTaint, n *snapshot.Node) bool {
	return t.Effect != resourcev1.DeviceTaintEffectNone && t.TimeAdded != nil && !t.TimeAdded.After(u.in.StartsBy(n))
}

// ownTaints lists, for each of a driver's devices on a node, the taints that the pool's nodes are meant to come with.
func (u deviceUse) ownTaints(driver *snapshot.Driver, n *snapshot.Node) (all [][]resourcev1.DeviceTaint) {
	for _, slice := range driver.Slices {
		for i := range slice.Spec.Devices {
			all = append(all, slices.DeleteFunc(slices.Clone(slice.Spec.Devices[i].Taints), func(t resourcev1.DeviceTaint) bool {
				return !u.fromStart(t, n) || !u.tolerated[t.Key]
			}))
		}
	}
	return all
}

// asDelivered returns nodes whose Allocatable does not count the devices that are withheld.
func (u deviceUse) asDelivered(nodes []*snapshot.Node) []*snapshot.Node {
	for i, n := range nodes {
		if w := u.withheld(n); len(w.devices) > 0 {
			nodes[i] = new(*n)
			nodes[i].Allocatable = w.allocatableOf(n)
		}
	}
	return nodes
}

func (w *withholding) allocatableOf(n *snapshot.Node) snapshot.Resources {
	withheld := map[string]int64{}
	for id := range w.devices {
		withheld[id.driver]++
	}
	left := corev1.ResourceList{}
	for driver, count := range withheld {
		name := snapshot.DeviceResource(driver)
		left[name] = snapshot.Quantity(name, max(0, n.Allocatable.Get(name)-count))
	}
	return n.Allocatable.With(left)
}

// released returns a fresh node's devices with those free that are withheld and that its pool's nodes are expected to have.
// It returns nil if there are none.
func (u deviceUse) released(n, model *snapshot.Node) *snapshot.Devices {
	w := u.withheld(n)
	if len(w.devices) == 0 {
		return nil
	}
	delivered := w.allocatableOf(n)
	drivers, changed := slices.Clone(n.Devices.All()), false
	for i, driver := range drivers {
		if name := snapshot.DeviceResource(driver.Name); delivered.Get(name) < min(driver.Count, model.Allocatable.Get(name)) {
			drivers[i], changed = w.release(driver), true
		}
	}
	if !changed {
		return nil
	}
	return snapshot.DevicesFrom(drivers)
}

// release gives each withheld device a name that no claim holds.
func (w *withholding) release(from *snapshot.Driver) *snapshot.Driver {
	driver := &snapshot.Driver{Name: from.Name, Count: from.Count}
	for _, old := range from.Slices {
		slice := new(*old)
		slice.Spec.Devices = slices.Clone(old.Spec.Devices)
		for i := range slice.Spec.Devices {
			if device := &slice.Spec.Devices[i]; w.devices[deviceID{from.Name, old.Spec.Pool.Name, device.Name}] {
				device.Name, device.Taints = "/"+device.Name, nil
			}
		}
		driver.Slices = append(driver.Slices, slice)
	}
	return driver
}
