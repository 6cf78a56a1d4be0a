package magnum

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/reason"
)

// resourceUnmappedGPU stands for GPUs whose Kubernetes resource is not known. It makes the planner
// see an accelerator pool. No pod requests it, so a wrong guess of the vendor cannot add a node.
const resourceUnmappedGPU corev1.ResourceName = "sluice.dev/unmapped-gpu"

// gpuName matches the resource classes VGPU and PGPU, and names that hold a GPU's brand or model.
var gpuName = regexp.MustCompile(`(?i)gpu|nvidia|tesla|geforce|quadro|rtx|radeon|instinct|` +
	`(^|[^a-z0-9])([ahpv]100s?|[bh]200|a[134]0|a16|a[456]000|l40s?|[lt]4|p40|k80|mi[123][0-9]0x?)($|[^a-z0-9])`)

// looksLikeGPU goes by the name alone. A PCI alias is the cloud operator's word, and may as well
// be a network card, or the audio function that is passed through with a GPU.
func looksLikeGPU(device string) bool {
	return gpuName.MatchString(device) && !strings.Contains(strings.ToLower(device), "audio")
}

// devices counts what a flavor asks for, by PCI alias or resource class.
func (f *flavor) devices() map[string]int64 {
	devices := map[string]int64{}
	add := func(device, count string) {
		n, err := strconv.ParseInt(strings.TrimSpace(count), 10, 32)
		if err == nil && n > 0 {
			devices[strings.TrimSpace(device)] += n
		}
	}
	for request := range strings.SplitSeq(f.ExtraSpecs["pci_passthrough:alias"], ",") {
		alias, count, _ := strings.Cut(request, ":")
		add(alias, count)
	}
	for key, count := range f.ExtraSpecs {
		group, class, _ := strings.Cut(key, ":")
		if strings.HasPrefix(group, "resources") {
			add(class, count)
		}
	}
	return devices
}

// resourceOf returns "" for a device that is neither mapped nor looks like a GPU.
func resourceOf(device string, mapping map[string]corev1.ResourceName) corev1.ResourceName {
	if mapping[device] == "" && looksLikeGPU(device) {
		return resourceUnmappedGPU
	}
	return mapping[device]
}

func addGPUs(to corev1.ResourceList, devices map[string]int64, mapping map[string]corev1.ResourceName) {
	for device, count := range devices {
		if name := resourceOf(device, mapping); name != "" {
			sum := to[name]
			to[name] = *resource.NewQuantity(sum.Value()+count, resource.DecimalSI)
		}
	}
}

// unmappedGPU tells the operator how to map a flavor's GPUs. It returns nil if there is nothing to map.
func (p *Provider) unmappedGPU(f *flavor) *api.Reason {
	for _, device := range slices.Sorted(maps.Keys(f.devices())) {
		if resourceOf(device, p.cfg.GPUs) == resourceUnmappedGPU {
			clean := p.client.secrets.Clean
			return reason.New(events.CodeUnmappedGPU, "flavor %s has a GPU whose Kubernetes resource is not known, so pods that "+
				"request one may not grow the empty pool; map it with SLUICE_MAGNUM_GPUS, such as %s=nvidia.com/gpu",
				clean(f.Name), clean(device))
		}
	}
	return nil
}
