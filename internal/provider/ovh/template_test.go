package ovh_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/provider"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

func TestTemplateOfAnEmptyPool(t *testing.T) {
	c := newCloud(t, byToken, ovhsim.Config{Region: "EU-WEST-PAR"})
	c.add(ovhsim.PoolSpec{Name: "gpu", Flavor: "t1-45", Zone: "eu-west-par-a", Template: ovhsim.Template{
		Labels: map[string]string{"tier": "ml"}, Unschedulable: true,
		Taints: []corev1.Taint{{Key: "gpu", Value: "yes", Effect: corev1.TaintEffectNoSchedule}},
	}})
	c.add(ovhsim.PoolSpec{Name: "small", Flavor: "b2-7"})
	p := c.Provider()

	g := c.read(p, "gpu")
	for key, want := range map[string]string{
		"nodepool": "gpu", "tier": "ml", "node.k8s.ovh/type": "gpu",
		corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64",
		corev1.LabelInstanceTypeStable: "t1-45", corev1.LabelTopologyZone: "eu-west-par-a",
		corev1.LabelTopologyRegion: "EU-WEST-PAR",
	} {
		if got := g.Template.Labels[key]; got != want {
			t.Errorf("label %s is %q, want %q", key, got, want)
		}
	}
	if want := []api.Taint{{Key: "gpu", Value: "yes", Effect: corev1.TaintEffectNoSchedule}}; !slices.Equal(g.Template.Taints,
		want) || !g.Unschedulable {
		t.Errorf("taints %v, unschedulable %t", g.Template.Taints, g.Unschedulable)
	}
	for _, key := range []string{corev1.LabelTopologyZone, "topology.cinder.csi.openstack.org/zone"} {
		if got := c.read(p, "small").Template.Labels[key]; got != "nova" {
			t.Errorf("a pool that names no zone has %s=%q, want nova", key, got)
		}
	}
	for pool, want := range map[string]map[corev1.ResourceName]string{
		"gpu":   {"cpu": "7810m", "memory": "41072M", "pods": "110", "nvidia.com/gpu": "1"},
		"small": {"cpu": "1840m", "memory": "5018M", "pods": "110"},
	} {
		got := c.read(p, pool).Template.Allocatable
		for name, amount := range want {
			if q := got[name]; q.String() != amount || len(got) != len(want) {
				t.Errorf("%s has %s %s among %d resources, want %s among %d", pool, &q, name, len(got), amount, len(want))
			}
		}
	}
}

func TestTemplateNeverPromisesMoreThanTheNodeHas(t *testing.T) {
	for _, b := range []ovhsim.Behaviour{
		{}, {RAMInGiB: true}, {ProportionalReserve: true}, {RAMInGiB: true, ProportionalReserve: true, NoGPULabel: true},
	} {
		cluster := fake.NewSimpleClientset()
		c := newCloud(t, byToken, ovhsim.Config{Behaviour: b, Kubernetes: ovhsim.NewKubernetes(cluster)})
		p := c.Provider()
		for flavor, zone := range map[string]string{"b2-7": "", "b3-16": "a", "b3-32": "", "t1-45": "b"} {
			c.add(ovhsim.PoolSpec{Name: flavor, Flavor: flavor, Zone: zone, Desired: 1})
			g := c.read(p, flavor)
			node, err := cluster.CoreV1().Nodes().Get(t.Context(), g.Members[0].Name, metav1.GetOptions{})
			c.must(err)
			for key, promised := range g.Template.Labels {
				if node.Labels[key] != promised {
					t.Errorf("%s: label %s is %q, promised %q", flavor, key, node.Labels[key], promised)
				}
			}
			for _, name := range []corev1.ResourceName{"cpu", "memory", "pods", "nvidia.com/gpu"} {
				promised, has := g.Template.Allocatable[name], node.Status.Allocatable[name]
				if promised.Cmp(has) > 0 || promised.MilliValue() < has.MilliValue()/10*8 {
					t.Errorf("%s under %+v: has %s %s, promised %s", flavor, b, &has, name, &promised)
				}
			}
		}
	}
}

func TestReadDoesWithoutTheFlavor(t *testing.T) {
	c, _, _ := newWarm(t, byKey)
	for _, body := range []string{`[]`, `[{"name":"b3-16"}]`, `null`, `<html>Bad gateway</html>`} {
		c.answer("/flavors", reply(0, body))
		if g := c.read(c.Provider(), "workers"); g.Template.Allocatable != nil || g.Size != 3 {
			t.Errorf("flavors %s: got %+v", body, g)
		}
	}
	c.intercept(c.ServeHTTP)
	p := c.Provider()
	for _, status := range []int{http.StatusInternalServerError, http.StatusUnauthorized, http.StatusNotFound} {
		c.Inject(ovhsim.Fault{Path: "/flavors", Status: status})
		g := c.read(p, "workers")
		if g.Size != 3 || g.TemplateUnread == nil || !strings.Contains(g.TemplateUnread.Message, "list flavors") {
			t.Errorf("status %d: got %+v", status, g)
		}
		c.Advance(provider.RetryAfter)
	}
	c.Inject(ovhsim.Fault{Path: "/flavors", Status: http.StatusForbidden})
	for range 2 {
		if got := c.read(p, "workers").Template.Allocatable; got != nil {
			t.Errorf("without the permission: got %v", got)
		}
	}
	c.Advance(5 * time.Minute)
	if c.read(p, "workers").Template.Allocatable == nil {
		t.Error("the right was granted, but there is still no allocatable")
	}
}

func TestReadDoesWithoutTheRegion(t *testing.T) {
	for _, status := range []int{http.StatusForbidden, http.StatusInternalServerError} {
		c, _, _ := newWarm(t, byKey)
		c.Inject(ovhsim.Fault{Path: "/kube/*", Status: status})
		p := c.Provider()
		for _, want := range []string{"", "GRA7"} {
			if got := c.read(p, "workers").Template.Labels[corev1.LabelTopologyRegion]; got != want {
				t.Errorf("status %d: region %q, want %q", status, got, want)
			}
			c.Advance(5 * time.Minute)
		}
	}
}
