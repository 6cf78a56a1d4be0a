// Package cost puts nodes and pods on one scale, so that they can be compared where
// no price says which is cheaper.
package cost

import (
	"cmp"
	"math"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/internal/snapshot"
)

// What resources cost, relatively: about the ratios of public list prices.
const (
	perCore        = 0.02
	perGiB         = 0.004
	perAccelerator = 1.0
)

// acceleratorPrefixes are those of the accelerators whose names do not say "gpu".
var acceleratorPrefixes = []string{
	"nvidia.com/mig-", "google.com/tpu", "aws.amazon.com/neuron", "habana.ai/", "tpu.google.com/", "neuron.aws.com/", "gaudi.intel.com/",
}

// sharesOfGPU are the words in the names of resources that measure a GPU's parts, and do not count GPUs.
var sharesOfGPU = []string{"mem", "core"}

// Size is what some resources are worth.
func Size(r *snapshot.Resources) float64 {
	size := cpuSize(r) + memorySize(r)
	for _, e := range r.Extended {
		if IsAccelerator(e.Name) {
			size += perAccelerator * float64(e.Amount)
		}
	}
	return size
}

func cpuSize(r *snapshot.Resources) float64 { return perCore * float64(r.CPU) / 1000 }

func memorySize(r *snapshot.Resources) float64 { return perGiB * float64(r.Memory) / (1 << 30) }

// PodSize is never zero: even a pod without requests takes a slot.
func PodSize(s *snapshot.Shape) float64 { return Size(&s.Requests) + perCore/100 }

// Mismatch is how far apart two mixes of CPU and memory are, whatever their sizes.
func Mismatch(a, b *snapshot.Resources) float64 {
	angle := func(r *snapshot.Resources) float64 { return math.Atan2(memorySize(r), cpuSize(r)) }
	return math.Abs(angle(a) - angle(b))
}

// Compare takes costs within half a percent for equal.
func Compare(a, b float64) int {
	if max(a, b)-min(a, b) <= 0.005*max(a, b) {
		return 0
	}
	return cmp.Compare(a, b)
}

// IsAccelerator reports whether a resource is a GPU or the like.
func IsAccelerator(name corev1.ResourceName) bool {
	text := string(name)
	// A GPU that is passed through to virtual machines has its model's name. NVIDIA's network devices are in lower case.
	model, nvidia := strings.CutPrefix(text, "nvidia.com/")
	switch {
	case slices.ContainsFunc(acceleratorPrefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) }):
		return true
	case nvidia && model != strings.ToLower(model):
		return true
	}
	isShare := slices.ContainsFunc(sharesOfGPU, func(word string) bool { return strings.Contains(path.Base(text), word) })
	return strings.Contains(text, "gpu") && !isShare
}

// HasAccelerators reports whether some resources include an accelerator.
func HasAccelerators(r *snapshot.Resources) bool {
	return slices.ContainsFunc(r.Extended, func(e snapshot.Extended) bool { return e.Amount > 0 && IsAccelerator(e.Name) })
}
