package devices

import (
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/dynamic-resource-allocation/structured"

	"sluice.dev/sluice/internal/snapshot"
)

// Result is a device, or a share of one, that a claim has been given.
type Result = resourcev1.DeviceRequestAllocationResult

// Stock is a node's devices, with those that are taken.
type Stock struct {
	devices *snapshot.Devices
	taken   []holding

	// outcomes and subsets hold what Try and Without have answered.
	outcomes map[*Want]*Outcome
	subsets  map[string]*Stock
}

type holding struct {
	Result
	// holder is the pod whose end frees it, or nil.
	holder *snapshot.Pod
}

// NewStock returns one of which nothing is taken.
func NewStock(devices *snapshot.Devices) *Stock { return &Stock{devices: devices} }

// With returns the stock once these devices are taken. holder is the pod whose end frees them, or nil.
func (s *Stock) With(results []Result, holder *snapshot.Pod) *Stock {
	if len(results) == 0 {
		return s
	}
	next := &Stock{devices: s.devices, taken: slices.Clip(s.taken)}
	for _, r := range results {
		next.taken = append(next.taken, holding{r, holder})
	}
	return next
}

// After is With for an Outcome of this stock. It returns the same one each time.
func (s *Stock) After(o *Outcome) *Stock {
	if o.rest == nil {
		o.rest = s.With(o.Devices, nil)
	}
	return o.rest
}

// Without returns the stock once some pods have ended.
func (s *Stock) Without(ends func(*snapshot.Pod) bool) *Stock {
	var kept []holding
	freed := make([]byte, len(s.taken))
	for i, h := range s.taken {
		if h.holder != nil && ends(h.holder) {
			freed[i] = 1
		} else {
			kept = append(kept, h)
		}
	}
	if len(kept) == len(s.taken) {
		return s
	}
	if s.subsets == nil {
		s.subsets = map[string]*Stock{}
	}
	if s.subsets[string(freed)] == nil {
		s.subsets[string(freed)] = &Stock{devices: s.devices, taken: kept}
	}
	return s.subsets[string(freed)]
}

func (s *Stock) allocatedState() structured.AllocatedState {
	state := structured.AllocatedState{
		AllocatedDevices: sets.New[structured.DeviceID](), AllocatedSharedDeviceIDs: sets.New[structured.SharedDeviceID](),
		AggregatedCapacity: structured.NewConsumedCapacityCollection(),
	}
	for _, h := range s.taken {
		id := structured.MakeDeviceID(h.Driver, h.Pool, h.Device)
		if h.ShareID == nil {
			state.AllocatedDevices.Insert(id)
			continue
		}
		state.AllocatedSharedDeviceIDs.Insert(structured.MakeSharedDeviceID(id, h.ShareID))
		state.AggregatedCapacity.Insert(structured.NewDeviceConsumedCapacity(id, h.ConsumedCapacity))
	}
	return state
}

// Used returns the share of a driver's devices that is taken. A partition, or a share of a device, counts by its largest part.
func (s *Stock) Used(driver *snapshot.Driver) float64 {
	var used float64
	for _, h := range s.taken {
		if h.Driver == driver.Name {
			used += sizeOf(&h.Result, driver)
		}
	}
	return min(1, used/float64(driver.Count))
}

// sizeOf returns how many devices a result amounts to.
func sizeOf(r *Result, driver *snapshot.Driver) (size float64) {
	var device *resourcev1.Device
	counters := map[string]map[string]resourcev1.Counter{}
	for _, slice := range driver.Slices {
		if slice.Spec.Pool.Name != r.Pool {
			continue
		}
		if i := slices.IndexFunc(slice.Spec.Devices, func(d resourcev1.Device) bool { return d.Name == r.Device }); i >= 0 {
			device = &slice.Spec.Devices[i]
		}
		for _, set := range slice.Spec.SharedCounters {
			counters[set.Name] = set.Counters
		}
	}
	if device == nil {
		return 1
	}
	for _, consumed := range device.ConsumesCounters {
		var largest float64
		for name, counter := range consumed.Counters {
			largest = max(largest, shareOf(counter.Value, counters[consumed.CounterSet][name].Value))
		}
		size += largest
	}
	if len(device.ConsumesCounters) == 0 {
		size = 1
	}
	if len(r.ConsumedCapacity) == 0 {
		return size
	}
	var largest float64
	for name, amount := range r.ConsumedCapacity {
		largest = max(largest, shareOf(amount, device.Capacity[name].Value))
	}
	return size * largest
}

func shareOf(part, whole resource.Quantity) float64 {
	if whole.Sign() <= 0 {
		return 0
	}
	return part.AsApproximateFloat64() / whole.AsApproximateFloat64()
}
