package ovh

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/provider"
	"sluice.dev/sluice/internal/provider/cloudhttp"
)

const (
	catalogueLife = time.Hour
	// gapLife is how long we do without flavors or the region before asking again.
	gapLife = 5 * time.Minute

	// soleZone is what Nodes say in a region of one zone.
	soleZone = "nova"

	podsPerNode = 110
	megabyte    = 1_000_000
	resourceGPU = corev1.ResourceName("nvidia.com/gpu")
)

type flavor struct {
	Name  string `json:"name"`
	VCPUs int32  `json:"vCPUs"`
	GPUs  int32  `json:"gpus"`
	RAMGB int32  `json:"ram"`
	State string `json:"state"`
}

// flavorList holds the flavors by name.
type flavorList = cloudhttp.Optional[map[string]flavor]

func (p *Provider) loadFlavors(ctx context.Context) (map[string]flavor, time.Duration, error) {
	flavors, err := list[flavor](ctx, p.client, p.cluster+"/flavors")
	if lacksPermission(err) {
		return nil, gapLife, nil // live nodes or the Pool's template can stand in
	}
	if err != nil {
		return nil, 0, fmt.Errorf("list flavors: %w", err)
	}
	byName := make(map[string]flavor, len(flavors))
	for _, f := range flavors {
		byName[f.Name] = f
	}
	return byName, catalogueLife, nil
}

// Flavors implements [provider.FlavorLister].
func (p *Provider) Flavors(ctx context.Context) ([]provider.Flavor, error) {
	all, err := list[flavor](ctx, p.client, p.cluster+"/flavors")
	if err != nil {
		return nil, fmt.Errorf("list OVHcloud's flavors: %w", p.explainMissingCluster(err))
	}
	var flavors []provider.Flavor
	for _, f := range all {
		if allocatable := f.allocatable(); allocatable != nil && f.State != "unavailable" {
			flavors = append(flavors, provider.Flavor{Name: f.Name, Allocatable: allocatable})
		}
	}
	slices.SortFunc(flavors, func(a, b provider.Flavor) int { return strings.Compare(a.Name, b.Name) })
	return flavors, nil
}

// loadRegion lets a Read go on without the region, which only adds a label.
func (p *Provider) loadRegion(ctx context.Context) (string, time.Duration, error) {
	cluster, _, err := get[struct {
		Region string `json:"region"`
	}](ctx, p.client, p.cluster, "")
	_, noCredentials := errors.AsType[*authError](err)
	_, throttled := errors.AsType[*provider.ThrottledError](err)
	switch {
	case err == nil:
		return cluster.Region, catalogueLife, nil
	case noCredentials, throttled, ctx.Err() != nil: // says nothing about this route, so is not remembered
		return "", 0, fmt.Errorf("read the cluster: %w", err)
	}
	return "", gapLife, nil
}

// allocatable errs on the small side, and is nil for a flavor that is not known.
// OVHcloud has published several memory reserves and no unit for RAM, so this takes the
// smaller unit and the largest reserve: that of its tables, from 1.98 GB of 7 to 14.73 of 256.
func (f flavor) allocatable() corev1.ResourceList {
	ram := int64(f.RAMGB) * 1000 * megabyte
	memory := ram - (1624+int64(f.RAMGB)*1024/20)*megabyte
	milliCPU := int64(f.VCPUs)*1000 - (150 + 5*int64(f.VCPUs))
	if memory <= 0 || milliCPU <= 0 {
		return nil
	}
	resources := corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewMilliQuantity(milliCPU, resource.DecimalSI),
		corev1.ResourceMemory: *resource.NewQuantity(memory, resource.DecimalSI),
		corev1.ResourcePods:   *resource.NewQuantity(podsPerNode, resource.DecimalSI),
	}
	if f.GPUs > 0 {
		resources[resourceGPU] = *resource.NewQuantity(int64(f.GPUs), resource.DecimalSI)
	}
	return resources
}

func (p nodePool) template(f flavor, region string) api.NodeTemplate {
	t := api.NodeTemplate{
		Labels:      api.ProviderRef{OVH: &api.OVHRef{NodePool: p.Name}}.NodeLabels(),
		Taints:      p.Template.Spec.Taints,
		Allocatable: f.allocatable(),
	}
	label := func(value string, keys ...string) {
		for _, key := range keys {
			if value != "" {
				t.Labels[key] = value
			}
		}
	}
	label("linux", corev1.LabelOSStable, "beta.kubernetes.io/os")
	label("amd64", corev1.LabelArchStable, "beta.kubernetes.io/arch") // flavors do not state one
	label(p.Flavor, corev1.LabelInstanceTypeStable, corev1.LabelInstanceType)
	label(region, corev1.LabelTopologyRegion, corev1.LabelFailureDomainBetaRegion)
	label(p.zone(), corev1.LabelTopologyZone, corev1.LabelFailureDomainBetaZone, "topology.cinder.csi.openstack.org/zone")
	if f.GPUs > 0 {
		label("gpu", "node.k8s.ovh/type")
	} else if t.Allocatable != nil {
		label("standard", "node.k8s.ovh/type")
	}
	maps.Copy(t.Labels, p.Template.Metadata.Labels)
	return t
}

// zone is empty if the pool names several. One in a region of a single zone names none.
func (p nodePool) zone() string {
	switch len(p.AvailabilityZones) {
	case 0:
		return soleZone
	case 1:
		return p.AvailabilityZones[0]
	}
	return ""
}
