package magnum

import (
	"strings"
	"testing"
)

func TestOnlyPlainNamesAreTakenForGPUs(t *testing.T) {
	for _, name := range strings.Fields("VGPU PGPU CUSTOM_NVIDIA_222 gpu-a a100 A100_80G t4 tesla-v100s l40s rtx4090 mi300x") {
		if !looksLikeGPU(name) {
			t.Errorf("%s is not taken for a GPU", name)
		}
	}
	for _, name := range strings.Fields("VCPU PCPU DISK_GB mlx5 cx6 x710 e810 nvme qat4 port4 a1 fpga gpu-audio") {
		if looksLikeGPU(name) {
			t.Errorf("%s is taken for a GPU", name)
		}
	}
}
