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
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/provider"
	"sluice.dev/sluice/internal/provider/cloudhttp"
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
	// ExtraSpecs are missing if the cloud's policy hides them, or before microversion 2.61.
	ExtraSpecs map[string]string `json:"extra_specs"`
}

type flavorList = cloudhttp.Optional[[]flavor]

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
	flavors, err := list[flavor, flavorPage](ctx, p.client, serviceNovaLatest, "flavors/detail", url.Values{})
	// Without the permission, live nodes or the Pool's template can stand in.
	if err != nil && statusOf(err) != http.StatusForbidden {
		return nil, 0, fmt.Errorf("list Nova's flavors: %w", err)
	}
	return flavors, catalogueLife, nil
}

// Flavors implements [provider.FlavorLister] for machines that boot from the flavor's own disk.
func (p *Provider) Flavors(ctx context.Context) ([]provider.Flavor, error) {
	all, err := list[flavor, flavorPage](ctx, p.client, serviceNovaLatest, "flavors/detail", url.Values{})
	if err != nil {
		return nil, fmt.Errorf("list Nova's flavors: %w", err)
	}
	var flavors []provider.Flavor
	for _, f := range all {
		if allocatable := f.allocatable(int64(f.DiskGiB)); allocatable != nil {
			addGPUs(allocatable, f.devices(), p.cfg.GPUs)
			flavors = append(flavors, provider.Flavor{Name: f.Name, Allocatable: allocatable})
		}
	}
	slices.SortFunc(flavors, func(a, b provider.Flavor) int { return cmp.Compare(a.Name, b.Name) })
	return flavors, nil
}

// findFlavor goes by ID or else by name, since Magnum keeps whichever was typed. It is nil if there is none.
func findFlavor(all []flavor, ref string) *flavor {
	i := slices.IndexFunc(all, func(f flavor) bool { return f.ID == ref })
	if i < 0 {
		i = slices.IndexFunc(all, func(f flavor) bool { return f.Name == ref })
	}
	if i < 0 {
		return nil
	}
	return &all[i]
}

// describeNode gives a group its template.
func (p *Provider) describeNode(ctx context.Context, c cluster, g nodeGroup, group *provider.Group) error {
	flavors, err := p.flavors.Get(ctx)
	if err != nil {
		return err
	}
	if err := flavors.Value.Err; err != nil {
		group.MissTemplate(err, p.cfg.Clock.Now())
	}
	f := findFlavor(flavors.Value.Value, g.Flavor)
	group.Template = p.template(c, g, f)
	// A group that has nodes shows its GPUs on them.
	if f != nil && group.Size == 0 && group.Remark == nil {
		group.Remark = p.unmappedGPU(f)
	}
	return nil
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

// template describes the next node of a group. The flavor is nil if Nova does not list it.
func (p *Provider) template(c cluster, g nodeGroup, f *flavor) api.NodeTemplate {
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
		label(g.Name, api.MagnumHeatGroupLabel)
		label(g.Role, "magnum.openstack.org/role")
	case DriverClusterAPI:
		label(g.Name, api.MagnumCAPIGroupLabel)
		t.Labels["node-role.kubernetes.io/"+g.Role] = ""
	case DriverHelm:
		label(machineName(g.Name), api.MagnumHelmGroupLabel)
	}
	label("linux", corev1.LabelOSStable, "beta.kubernetes.io/os")
	label("amd64", corev1.LabelArchStable, "beta.kubernetes.io/arch") // flavors do not state one
	label(p.cfg.Credentials.Region, corev1.LabelTopologyRegion, corev1.LabelFailureDomainBetaRegion)
	label(string(cmp.Or(g.Labels.Zone, c.Labels.Zone)), corev1.LabelTopologyZone,
		corev1.LabelFailureDomainBetaZone, "topology.cinder.csi.openstack.org/zone")
	maps.Copy(t.Labels, g.NodeLabels)

	if f == nil {
		return t
	}
	label(f.Name, corev1.LabelInstanceTypeStable, corev1.LabelInstanceType)
	// none, if it is no number
	volume, _ := strconv.ParseInt(string(cmp.Or(g.Labels.BootVolumeSize, c.Labels.BootVolumeSize)), 10, 24)
	t.Allocatable = f.allocatable(cmp.Or(volume, int64(f.DiskGiB)))
	if t.Allocatable != nil {
		addGPUs(t.Allocatable, f.devices(), p.cfg.GPUs)
	}
	return t
}
