package magnum

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"sluice.dev/sluice/internal/api"
)

const (
	catalogueLife = 10 * time.Minute
	podsPerNode   = 110
	mebibyte      = 1 << 20
	gibibyte      = 1 << 30
)

type flavor struct {
	ID      string `json:"id"`
	Name    string `json:"name"`
	VCPUs   int32  `json:"vcpus"`
	RAMMiB  int32  `json:"ram"`
	DiskGiB int32  `json:"disk"`

	// specs are fetched once they are needed, and kept as long as the flavor.
	specs *atomic.Pointer[map[string]string]
}

type flavorPage struct {
	Flavors []flavor `json:"flavors"`
	Links   links    `json:"flavors_links"`
}

func (p flavorPage) Items() ([]flavor, string) {
	if len(p.Flavors) == 0 || !p.Links.hasNext() {
		return p.Flavors, ""
	}
	return p.Flavors, p.Flavors[len(p.Flavors)-1].ID
}

func (p *Provider) loadFlavors(ctx context.Context) ([]flavor, time.Duration, error) {
	flavors, err := list[flavor, flavorPage](ctx, p.client, serviceNova, "flavors/detail", url.Values{})
	// Without the right, live nodes or the Pool's template can stand in.
	if err != nil && statusOf(err) != http.StatusForbidden {
		return nil, 0, fmt.Errorf("list Nova's flavors: %w", err)
	}
	for i := range flavors {
		flavors[i].specs = new(atomic.Pointer[map[string]string])
	}
	return flavors, catalogueLife, nil
}

// flavor finds one by ID or else by name, since Magnum keeps whichever was typed. It is nil if there is none.
func (p *Provider) flavor(ctx context.Context, ref string) (*flavor, error) {
	all, err := p.flavors.Get(ctx)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(all.Value, func(f flavor) bool { return f.ID == ref })
	if i < 0 {
		i = slices.IndexFunc(all.Value, func(f flavor) bool { return f.Name == ref })
	}
	if i < 0 {
		return nil, nil
	}
	return &all.Value[i], nil
}

func (p *Provider) extraSpecs(ctx context.Context, f *flavor) (map[string]string, error) {
	if specs := f.specs.Load(); specs != nil {
		return *specs, nil
	}
	reply, _, err := get[struct {
		Specs map[string]string `json:"extra_specs"`
	}](ctx, p.client, serviceNova, "flavors/"+url.PathEscape(f.ID)+"/os-extra_specs")
	if status := statusOf(err); err != nil && status != http.StatusForbidden && status != http.StatusNotFound {
		return nil, fmt.Errorf("read the extra specs of Nova flavor %q: %w", p.client.secrets.Clean(f.Name), err)
	}
	f.specs.Store(&reply.Specs)
	return reply.Specs, nil
}

// addGPUs counts only devices that the operator has mapped: a PCI alias may as well be a network card.
func addGPUs(to corev1.ResourceList, specs map[string]string, mapping map[string]corev1.ResourceName) {
	add := func(device, count string) {
		n, err := strconv.ParseInt(strings.TrimSpace(count), 10, 32)
		if name := mapping[strings.TrimSpace(device)]; name != "" && err == nil && n > 0 {
			sum := to[name]
			to[name] = *resource.NewQuantity(sum.Value()+n, resource.DecimalSI)
		}
	}
	for request := range strings.SplitSeq(specs["pci_passthrough:alias"], ",") {
		alias, count, _ := strings.Cut(request, ":")
		add(alias, count)
	}
	for key, count := range specs {
		if group, class, _ := strings.Cut(key, ":"); strings.HasPrefix(group, "resources") {
			add(class, count)
		}
	}
}

// allocatable errs on the small side, since the kubelet's reserves are not known.
func (f *flavor) allocatable(diskGiB int64) corev1.ResourceList {
	ram := int64(f.RAMMiB)
	milliCPU, memory := int64(f.VCPUs)*990-100, ram-ram/20-512
	if milliCPU <= 0 || memory <= 0 {
		return nil
	}
	resources := corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewMilliQuantity(milliCPU, resource.DecimalSI),
		corev1.ResourceMemory: *resource.NewQuantity(memory*mebibyte, resource.BinarySI),
		corev1.ResourcePods:   *resource.NewQuantity(podsPerNode, resource.DecimalSI),
	}
	if disk := diskGiB*8/10 - 2; disk > 0 {
		resources[corev1.ResourceEphemeralStorage] = *resource.NewQuantity(disk*gibibyte, resource.BinarySI)
	}
	return resources
}

func (p *Provider) template(ctx context.Context, c cluster, g nodeGroup) (api.NodeTemplate, error) {
	t := api.NodeTemplate{Labels: map[string]string{}, Taints: g.NodeTaints}
	label := func(value string, keys ...string) {
		for _, key := range keys {
			if value != "" {
				t.Labels[key] = value
			}
		}
	}
	switch c.identity().driver() {
	case DriverHeat:
		label(g.Name, "magnum.openstack.org/nodegroup")
		label(g.Role, "magnum.openstack.org/role")
	case DriverClusterAPI:
		label(g.Name, "node.cluster.x-k8s.io/nodegroup")
		t.Labels["node-role.kubernetes.io/"+g.Role] = ""
	case DriverHelm:
		label(machineName(g.Name), "capi.stackhpc.com/node-group")
	}
	label("linux", corev1.LabelOSStable, "beta.kubernetes.io/os")
	label("amd64", corev1.LabelArchStable, "beta.kubernetes.io/arch") // flavors do not state one
	label(p.cfg.Login.Region, corev1.LabelTopologyRegion, corev1.LabelFailureDomainBetaRegion)
	label(string(cmp.Or(g.Labels.Zone, c.Labels.Zone)), corev1.LabelTopologyZone, corev1.LabelFailureDomainBetaZone, "topology.cinder.csi.openstack.org/zone")
	maps.Copy(t.Labels, g.NodeLabels)

	f, err := p.flavor(ctx, g.Flavor)
	if f == nil {
		return t, err
	}
	label(f.Name, corev1.LabelInstanceTypeStable, corev1.LabelInstanceType)
	volume, _ := strconv.ParseInt(string(cmp.Or(g.Labels.BootVolumeSize, c.Labels.BootVolumeSize)), 10, 24) // none, if it is no number
	if t.Allocatable = f.allocatable(cmp.Or(volume, int64(f.DiskGiB))); t.Allocatable == nil || len(p.cfg.GPUs) == 0 {
		return t, nil
	}
	specs, err := p.extraSpecs(ctx, f)
	addGPUs(t.Allocatable, specs, p.cfg.GPUs)
	return t, err
}
