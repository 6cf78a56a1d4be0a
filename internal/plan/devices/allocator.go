// Package devices gives resource claims the devices of a node, with kube-scheduler's own allocator.
//
// A [Stock] is a node's devices with those that are taken. It never changes: taking more gives
// another, so that undoing is going back to the one before. Each remembers its answers, so
// that a pool's new nodes, which start from one Stock, cost no more than the first.
//
// The work is counted in steps and not in time, so that the same input gives the same plan.
package devices

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/dynamic-resource-allocation/cel"
	"k8s.io/dynamic-resource-allocation/structured"

	"sluice.dev/sluice/internal/snapshot"
)

// A step is a unit of CEL's cost, or one look at a device in the search. These bound
// the steps for one pod on one node, for the pods of a namespace, and for a plan.
const (
	maxNodeSteps      = 2_000_000
	maxNamespaceSteps = 20_000_000
	maxPlanSteps      = 50_000_000
)

// What it takes to convert a device or show it to a selector, and to compile a byte of that.
const stepsPerDevice, stepsPerByte = 200, 200

// features are all on, since the API server drops the fields of those that are off.
var features = structured.Features{
	AdminAccess: true, PrioritizedList: true, PartitionableDevices: true, DeviceTaints: true,
	DeviceBindingAndStatus: true, ConsumableCapacity: true, FractionalCapacityRange: true,
}

var celFeatures = cel.Features{EnableConsumableCapacity: true}

// programs outlast a plan, and are not set up until a claim needs them.
var programs = sync.OnceValue(func() *cel.Cache { return cel.NewCache(256, celFeatures) })

var errTooCostly = errors.New("too costly")

// Allocator serves one plan. It is not safe for concurrent use.
type Allocator struct {
	snap  *snapshot.Snapshot
	wants map[wantKey]*Want
	// costs holds the most steps that an expression takes for one device.
	costs map[string]int64
	// spent holds the steps so far by namespace, and total their sum.
	spent map[string]int64
	total int64
}

// NewAllocator returns one for the classes and slices of a snapshot.
func NewAllocator(snap *snapshot.Snapshot) *Allocator {
	return &Allocator{snap: snap, wants: map[wantKey]*Want{}, costs: map[string]int64{}, spent: map[string]int64{}}
}

// Outcome is what becomes of a Want on a node.
type Outcome struct {
	// Fits says that all of it is met, by these Devices.
	Fits    bool
	Devices []Result
	// Err is the allocator's, such as for a selector that reads an attribute which a device lacks.
	Err error

	// rest is the Stock without those devices, or nil until needed.
	rest *Stock
}

// Try allocates a Want from a Stock. If that takes too long, the Want is Unsupported from then on.
func (a *Allocator) Try(w *Want, s *Stock) *Outcome {
	if w.Unsupported != "" || w.Fault != "" {
		return &Outcome{}
	}
	if known := s.outcomes[w]; known != nil {
		return known
	}
	m := a.meter(w.namespace)
	outcome := a.allocate(w, s, m)
	if m.exhausted {
		w.Unsupported = tooCostly
		return &Outcome{}
	}
	if s.outcomes == nil {
		s.outcomes = map[*Want]*Outcome{}
	}
	s.outcomes[w] = outcome
	return outcome
}

func (a *Allocator) allocate(w *Want, s *Stock, m *meter) *Outcome {
	all, taken := s.devices.Slices(), s.allocatedState()
	if !w.mayBeMet(all, &taken, m) {
		return &Outcome{}
	}
	var devices int64
	for _, slice := range all {
		devices += int64(len(slice.Spec.Devices))
	}
	if !m.spend(devices * (stepsPerDevice + w.stepsPerDevice)) {
		return &Outcome{}
	}
	ctx := &search{Context: logr.NewContext(context.Background(), logr.Discard()), meter: m, devices: max(1, devices)}
	allocator, err := structured.NewAllocator(ctx, features, taken, classLister{a.snap}, all, programs())
	if err != nil {
		return &Outcome{Err: err}
	}
	results, err := allocator.Allocate(ctx, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: snapshot.SliceNode}}, w.claims)
	if errors.Is(err, structured.ErrFailedAllocationOnNode) {
		return &Outcome{}
	}
	outcome := &Outcome{Fits: err == nil && len(results) == len(w.claims), Err: err}
	for _, result := range results {
		outcome.Devices = append(outcome.Devices, snapshot.Exclusive(result.Devices.Results)...)
	}
	return outcome
}

// meter counts the steps of one piece of work.
type meter struct {
	allocator *Allocator
	namespace string
	left      int64
	exhausted bool
}

func (a *Allocator) meter(namespace string) *meter {
	return &meter{allocator: a, namespace: namespace, left: min(maxNodeSteps, maxNamespaceSteps-a.spent[namespace], maxPlanSteps-a.total)}
}

// spend reports whether so many more steps may be taken, and if so counts them.
func (m *meter) spend(steps int64) bool {
	m.exhausted = m.exhausted || steps > m.left
	if m.exhausted {
		return false
	}
	m.left -= steps
	m.allocator.spent[m.namespace] += steps
	m.allocator.total += steps
	return true
}

// search ends an allocation that has used up its steps. The allocator asks for Err before each device that it looks for.
type search struct {
	context.Context //nolint:containedctx // it is the context
	meter           *meter
	devices         int64
}

func (s *search) Err() error {
	if !s.meter.spend(s.devices) {
		return errTooCostly
	}
	return nil
}

type classLister struct{ snap *snapshot.Snapshot }

func (l classLister) List() ([]*resourcev1.DeviceClass, error) { return l.snap.DeviceClasses, nil }

func (l classLister) Get(name string) (*resourcev1.DeviceClass, error) {
	class := l.snap.DeviceClass(name)
	if class == nil {
		return nil, fmt.Errorf("DeviceClass %s does not exist", name)
	}
	return class, nil
}
