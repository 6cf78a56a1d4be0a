package magnum_test

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/provider"
	"sluice.dev/sluice/internal/provider/magnum"
	"sluice.dev/sluice/internal/sandbox/magnumsim"
	"sluice.dev/sluice/internal/snapshot"
)

func TestFlavorsAreListedWithTheirSizesAndNoPrice(t *testing.T) {
	p := newCloud(t, magnumsim.Config{PageSize: 2}).provider()
	flavors, err := p.Flavors(t.Context())
	if err != nil || len(flavors) != 6 || flavors[2].Name != "m1.large" || flavors[2].Allocatable.Cpu().String() != "3860m" {
		t.Errorf("got %+v, %v", flavors, err)
	}
	if provider.PricerOf(p) != nil {
		t.Error("it claims to have prices")
	}
}

func TestEmptyGroupTakesItsSizeFromTheFlavor(t *testing.T) {
	const gpu, disk = "nvidia.com/gpu", corev1.ResourceEphemeralStorage
	type amounts = map[corev1.ResourceName]string
	large := amounts{"cpu": "3860m", "memory": "15053Mi", "pods": "110", disk: "62Gi", gpu: "0"}
	for _, tc := range []struct {
		flavor, volume string
		want           amounts
	}{
		{"m1.large", "", large},
		{"4", "", large},
		{"v1.large", "", amounts{"cpu": "3860m", disk: "0"}},
		{"v1.large", "40", amounts{disk: "30Gi"}},
		{"g1.a100", "", amounts{gpu: "2"}},
		{"g2.virtual", "", amounts{gpu: "1"}},
		{"retired", "", amounts{"cpu": "0", "memory": "0", "pods": "0"}},
	} {
		c := newCloud(t, magnumsim.Config{PageSize: 2})
		c.add(c.cluster, magnumsim.GroupSpec{
			Name: workers, Flavor: tc.flavor, Labels: map[string]string{"boot_volume_size": tc.volume},
		})
		p := c.with(func(cfg *magnum.Config) { cfg.GPUs = map[string]corev1.ResourceName{"a100": gpu, "VGPU": gpu} })
		got := c.read(p, workers).Template.Allocatable
		for name, want := range tc.want {
			if q := got[name]; q.Cmp(resource.MustParse(want)) != 0 {
				t.Errorf("flavor %s has %s %s, want %s", tc.flavor, &q, name, want)
			}
		}
	}
}

func TestTemplateBearsTheDriversLabelAndWhatMagnumKnows(t *testing.T) {
	for _, driver := range drivers {
		for _, minor := range []int{10, 14} {
			c := newCloud(t, magnumsim.Config{Driver: driver, MaxVersion: minor})
			c.add(c.cluster, magnumsim.GroupSpec{
				Name: "CI_runners", Flavor: "4", Labels: map[string]string{"availability_zone": "b"},
				NodeLabels: map[string]string{"role": "ci"}, NodeTaints: []magnumsim.Taint{{Key: "ci", Effect: "NoSchedule"}},
			})
			got := c.read(c.provider(), "CI_runners").Template
			var node snapshot.Node
			node.Labels = got.Labels
			if !node.From(c.Ref("CI_runners")) || got.Labels[corev1.LabelTopologyZone] != "b" ||
				got.Labels[corev1.LabelInstanceTypeStable] != "m1.large" {
				t.Errorf("%s: the labels are %v", driver, got.Labels)
			}
			if known := minor == 14; (got.Labels["role"] == "ci") != known ||
				(len(got.Taints) == 1 && got.Taints[0].Key == "ci") != known {
				t.Errorf("%s at 1.%d: got %+v", driver, minor, got)
			}
		}
	}
}

func TestUnmappedGPUsMakeAnAcceleratorPoolAndNameTheSetting(t *testing.T) {
	for _, tc := range []struct {
		flavor   string
		size     int
		mapping  map[string]corev1.ResourceName
		unmapped int64
		advice   string
	}{
		{flavor: "g1.a100", unmapped: 2, advice: "SLUICE_MAGNUM_GPUS, such as a100=nvidia.com/gpu"},
		{flavor: "g2.virtual", unmapped: 1, advice: "SLUICE_MAGNUM_GPUS, such as VGPU=nvidia.com/gpu"},
		{flavor: "g1.a100", mapping: map[string]corev1.ResourceName{"mlx5": "example.com/nic"}, unmapped: 2, advice: "a100="},
		{flavor: "g1.a100", size: 1, unmapped: 2},
		{flavor: "g1.a100", mapping: map[string]corev1.ResourceName{"a100": "nvidia.com/gpu"}},
		{flavor: "n1.fast"},
		{flavor: "m1.large"},
	} {
		c := newCloud(t, magnumsim.Config{})
		c.add(c.cluster, magnumsim.GroupSpec{Name: workers, Flavor: tc.flavor, Count: tc.size})
		g := c.read(c.with(func(cfg *magnum.Config) { cfg.GPUs = tc.mapping }), workers)
		if got := g.Template.Allocatable["sluice.dev/unmapped-gpu"]; got.Value() != tc.unmapped {
			t.Errorf("%+v: got %s unmapped GPUs", tc, &got)
		}
		advised := g.Remark != nil && g.Remark.Code == events.CodeUnmappedGPU && strings.Contains(g.Remark.Message, tc.advice)
		if advised != (tc.advice != "") {
			t.Errorf("%+v: got the remark %+v", tc, g.Remark)
		}
	}
}
