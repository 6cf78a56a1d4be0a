package devices

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/dynamic-resource-allocation/cel"
	"k8s.io/dynamic-resource-allocation/structured"
	"k8s.io/utils/lru"
	"k8s.io/utils/ptr"

	"sluice.dev/sluice/internal/snapshot"
)

const (
	tooCostly = "resource claims that take this much work to allocate"
	notOwn    = "devices that are not one node's own, which the pod's resource claims could get"
)

// Ask is a claim that has no devices yet.
type Ask struct {
	// Name is the pod's for it.
	Name string
	Spec *snapshot.ClaimSpec
}

// Want is the claims that one pod needs allocated together. Pods that ask for the same share one.
type Want struct {
	// Unsupported names what is not modelled, and Fault why the scheduler would find no node. Either may be set later on.
	Unsupported, Fault string

	namespace string
	claims    []*resourcev1.ResourceClaim
	// requests holds the options for each request. One of them must be met.
	requests [][]option
	// stepsPerDevice is the most that all its selectors take for one device.
	stepsPerDevice int64
}

// option is one way to meet a request.
type option struct {
	// selectors include those of its class, and take at most so many steps for a device.
	selectors []string
	steps     int64
	// count is the fewest devices that it takes.
	count int64
	admin bool
}

type wantKey struct{ namespace, asks string }

// Want returns the one for these claims of a pod.
func (a *Allocator) Want(namespace string, asks []Ask) *Want {
	var text []byte
	for _, ask := range asks {
		text = fmt.Appendf(text, "%s/%s/%s/", ask.Name, ask.Spec.ID[:], ask.Spec.Unsupported)
	}
	key := wantKey{namespace, string(text)}
	if w := a.wants[key]; w != nil {
		return w
	}
	w := &Want{namespace: namespace}
	a.wants[key] = w
	m := a.meter(namespace)
	for _, ask := range asks {
		a.addClaim(w, ask, m)
	}
	if w.Unsupported == "" && w.Fault == "" && w.reaches(a.snap.SharedSlices, m) {
		w.Unsupported = notOwn
	}
	if m.exhausted {
		w.Unsupported = tooCostly
	}
	return w
}

func (a *Allocator) addClaim(w *Want, ask Ask, m *meter) {
	if ask.Spec.Unsupported != "" {
		w.Unsupported = cmp.Or(w.Unsupported, ask.Spec.Unsupported+" in the resource claim "+ask.Name)
	}
	w.claims = append(w.claims, &resourcev1.ResourceClaim{
		ObjectMeta: metav1.ObjectMeta{Name: ask.Name}, Spec: resourcev1.ResourceClaimSpec{Devices: ask.Spec.Devices},
	})
	for _, request := range ask.Spec.Devices.Requests {
		if !m.spend(stepsPerDevice) {
			return
		}
		var options []option
		if r := request.Exactly; r != nil {
			o := a.optionOf(w, r.DeviceClassName, r.Selectors, m)
			o.count, o.admin = max(1, r.Count), ptr.Deref(r.AdminAccess, false)
			options = append(options, o)
		}
		for _, r := range request.FirstAvailable {
			o := a.optionOf(w, r.DeviceClassName, r.Selectors, m)
			o.count = max(1, r.Count)
			options = append(options, o)
		}
		w.requests = append(w.requests, options)
	}
}

func (a *Allocator) optionOf(w *Want, className string, selectors []resourcev1.DeviceSelector, m *meter) (o option) {
	class, err := classLister{a.snap}.Get(className)
	if err != nil {
		w.Fault = cmp.Or(w.Fault, err.Error())
		return o
	}
	o.steps = 1
	for _, selector := range slices.Concat(class.Spec.Selectors, selectors) {
		if selector.CEL == nil {
			w.Unsupported = cmp.Or(w.Unsupported, "a device selector that is not CEL")
			continue
		}
		o.selectors = append(o.selectors, selector.CEL.Expression)
		o.steps += stepsPerDevice + a.costOf(w, selector.CEL.Expression, m)
	}
	w.stepsPerDevice += o.steps
	return o
}

// estimates holds, by expression, what the compiler has said. Plans count the steps as if it were empty.
var estimates = lru.New(256)

type estimate struct {
	steps int64
	valid bool
}

// costOf returns the most steps that an expression can take for a device.
func (a *Allocator) costOf(w *Want, expression string, m *meter) int64 {
	if steps, known := a.costs[expression]; known {
		return steps
	}
	if !m.spend(stepsPerByte * int64(len(expression))) {
		return 0
	}
	cached, _ := estimates.Get(expression)
	e, known := cached.(estimate)
	if !known {
		compiled := cel.GetCompiler(celFeatures).CompileCELExpression(expression, cel.Options{})
		e = estimate{steps: int64(min(compiled.MaxCost, maxNodeSteps)), valid: compiled.Error == nil}
		estimates.Add(expression, e)
	}
	if !e.valid {
		w.Unsupported = cmp.Or(w.Unsupported, fmt.Sprintf("the device selector %.100q, which does not compile", expression))
		return 0
	}
	a.costs[expression] = e.steps
	return e.steps
}

// reaches reports whether a request could get one of these devices. Without the steps to tell, it could.
func (w *Want) reaches(from []*resourcev1.ResourceSlice, m *meter) bool {
	return slices.ContainsFunc(slices.Concat(w.requests...), func(o option) bool {
		o.count = 1
		return o.hasEnough(from, &structured.AllocatedState{}, m)
	})
}

// mayBeMet reports whether each request alone has enough free devices. That spares the
// allocator most nodes, where it would try every subset of the devices before it gave up.
func (w *Want) mayBeMet(from []*resourcev1.ResourceSlice, taken *structured.AllocatedState, m *meter) bool {
	return !slices.ContainsFunc(w.requests, func(options []option) bool {
		return !slices.ContainsFunc(options, func(o option) bool { return o.hasEnough(from, taken, m) })
	})
}

// hasEnough is false only if that is certain.
func (o *option) hasEnough(from []*resourcev1.ResourceSlice, taken *structured.AllocatedState, m *meter) bool {
	needed := o.count
	for _, slice := range from {
		for i := range slice.Spec.Devices {
			device := &slice.Spec.Devices[i]
			if !o.admin && taken.AllocatedDevices.Has(structured.MakeDeviceID(slice.Spec.Driver, slice.Spec.Pool.Name, device.Name)) {
				continue
			}
			if !m.spend(o.steps) {
				return true
			}
			selected, err := o.selects(slice.Spec.Driver, device)
			if selected {
				needed--
			}
			if err != nil || needed == 0 || selected && ptr.Deref(device.AllowMultipleAllocations, false) {
				return true
			}
		}
	}
	return false
}

func (o *option) selects(driver string, d *resourcev1.Device) (bool, error) {
	device := cel.Device{Driver: driver, AllowMultipleAllocations: d.AllowMultipleAllocations, Attributes: d.Attributes, Capacity: d.Capacity}
	for _, expression := range o.selectors {
		program := programs().GetOrCompile(expression)
		if program.Error != nil {
			return false, program.Error
		}
		matches, _, err := program.DeviceMatches(context.Background(), device)
		if !matches {
			return false, err
		}
	}
	return true, nil
}
