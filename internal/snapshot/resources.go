package snapshot

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// Resources is an amount of everything that a node offers or a pod requests.
// It is a value: no method changes its receiver.
type Resources struct {
	// CPU is in millicores.
	CPU int64
	// Memory and Disk are in bytes.
	Memory, Disk int64
	Pods         int64
	// Extended holds all other resources, sorted by name.
	Extended []Extended
}

// Extended is an amount of one further resource, such as a GPU.
type Extended struct {
	Name   corev1.ResourceName
	Amount int64
}

// largest bounds every amount, so that sums over a node's pods cannot overflow.
const largest = 1 << 53

// ResourcesOf converts a Kubernetes resource list.
func ResourcesOf(list corev1.ResourceList) Resources { return Resources{}.With(list) }

// With returns r with the amounts in list put in place of its own.
func (r Resources) With(list corev1.ResourceList) Resources {
	r.Extended = slices.Clone(r.Extended)
	for name, q := range list {
		switch name {
		case corev1.ResourceCPU:
			r.CPU = amountOf(q, resource.Milli)
		case corev1.ResourceMemory:
			r.Memory = amountOf(q, 0)
		case corev1.ResourceEphemeralStorage:
			r.Disk = amountOf(q, 0)
		case corev1.ResourcePods:
			r.Pods = amountOf(q, 0)
		default:
			r.Extended = slices.DeleteFunc(r.Extended, func(e Extended) bool { return e.Name == name })
			if amount := amountOf(q, 0); amount > 0 {
				r.Extended = append(r.Extended, Extended{name, amount})
			}
		}
	}
	slices.SortFunc(r.Extended, byName)
	return r
}

func amountOf(q resource.Quantity, scale resource.Scale) int64 {
	if q.Cmp(*resource.NewScaledQuantity(largest, scale)) > 0 {
		return largest
	}
	return max(0, q.ScaledValue(scale))
}

func byName(a, b Extended) int { return strings.Compare(string(a.Name), string(b.Name)) }

// List converts back to a Kubernetes resource list, without the zeros.
func (r Resources) List() corev1.ResourceList {
	list := corev1.ResourceList{}
	r.Each(func(name corev1.ResourceName, amount int64) { list[name] = Quantity(name, amount) })
	return list
}

// Each calls f for every amount that is not zero.
func (r Resources) Each(f func(corev1.ResourceName, int64)) {
	basic := [...]Extended{
		{corev1.ResourceCPU, r.CPU}, {corev1.ResourceMemory, r.Memory},
		{corev1.ResourceEphemeralStorage, r.Disk}, {corev1.ResourcePods, r.Pods},
	}
	for _, list := range [][]Extended{basic[:], r.Extended} {
		for _, e := range list {
			if e.Amount != 0 {
				f(e.Name, e.Amount)
			}
		}
	}
}

// Quantity returns an amount of the named resource as Kubernetes writes it.
func Quantity(name corev1.ResourceName, amount int64) resource.Quantity {
	switch {
	case name == corev1.ResourceCPU:
		return *resource.NewMilliQuantity(amount, resource.DecimalSI)
	case amount%1024 == 0:
		return *resource.NewQuantity(amount, resource.BinarySI)
	}
	return *resource.NewQuantity(amount, resource.DecimalSI)
}

// Get returns the amount of one resource.
func (r *Resources) Get(name corev1.ResourceName) int64 {
	switch name {
	case corev1.ResourceCPU:
		return r.CPU
	case corev1.ResourceMemory:
		return r.Memory
	case corev1.ResourceEphemeralStorage:
		return r.Disk
	case corev1.ResourcePods:
		return r.Pods
	}
	for _, e := range r.Extended {
		if e.Name == name {
			return e.Amount
		}
	}
	return 0
}

// Plus returns r with o added n times. A negative n subtracts.
func (r Resources) Plus(o *Resources, n int64) Resources {
	r.CPU += n * o.CPU
	r.Memory += n * o.Memory
	r.Disk += n * o.Disk
	r.Pods += n * o.Pods
	if len(o.Extended) == 0 {
		return r
	}
	r.Extended = slices.Clone(r.Extended)
	for _, e := range o.Extended {
		i, found := slices.BinarySearchFunc(r.Extended, e, byName)
		if !found {
			r.Extended = slices.Insert(r.Extended, i, Extended{Name: e.Name})
		}
		r.Extended[i].Amount += n * e.Amount
	}
	return r
}

// AtLeast returns r with each amount raised to o's, where that is larger.
func (r Resources) AtLeast(o *Resources) Resources {
	larger := corev1.ResourceList{}
	o.Each(func(name corev1.ResourceName, amount int64) {
		if amount > r.Get(name) {
			larger[name] = Quantity(name, amount)
		}
	})
	return r.With(larger)
}

// Lacks names a resource that request needs more of than r has, or returns "".
// As in the scheduler, a resource that is not requested is not looked at.
func (r *Resources) Lacks(request *Resources) corev1.ResourceName {
	for _, e := range request.Extended {
		if e.Amount > r.Get(e.Name) {
			return e.Name
		}
	}
	switch {
	case request.CPU > r.CPU && request.CPU > 0:
		return corev1.ResourceCPU
	case request.Memory > r.Memory && request.Memory > 0:
		return corev1.ResourceMemory
	case request.Disk > r.Disk && request.Disk > 0:
		return corev1.ResourceEphemeralStorage
	case request.Pods > r.Pods && request.Pods > 0:
		return corev1.ResourcePods
	}
	return ""
}
