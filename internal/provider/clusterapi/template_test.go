package clusterapi

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/client-go/rest"

	"sluice.dev/sluice/internal/api"
)

func annotated(pairs ...string) *scalable {
	o := &scalable{objectMeta: objectMeta{Annotations: map[string]string{}}}
	for pair := range slices.Chunk(pairs, 2) {
		o.Annotations[capacityPrefix+pair[0]] = pair[1]
	}
	return o
}

var fourBySixteen = published{Capacity: corev1.ResourceList{"cpu": resource.MustParse("4"), "memory": resource.MustParse("16Gi")}}

func TestAnnotationsOverrideTheInfrastructureKeyByKey(t *testing.T) {
	o := annotated("cpu", "8", "ephemeral-disk", "100Gi", "maxPods", "58", "gpu-type", "amd.com/gpu", "gpu-count", "2",
		"labels", "disk=ssd, kubernetes.io/arch=arm64", "taints", "gpu=yes:NoSchedule,ci:NoExecute")
	o.Spec.Template.Metadata.Labels = map[string]string{"team": "a", "node-role.kubernetes.io/worker": ""}
	o.Spec.Template.Spec.Taints = []taint{{"gpu", "no", "NoSchedule", "Always"}, {"boot", "", "NoSchedule", "OnInitialization"}}
	got, err := nodeTemplate(o, fourBySixteen)
	if err != nil {
		t.Fatal(err)
	}
	resources := map[corev1.ResourceName]string{}
	for name, quantity := range got.Allocatable {
		resources[name] = quantity.String()
	}
	if want := "map[amd.com/gpu:2 cpu:7820m ephemeral-storage:80Gi memory:15052Mi pods:58]"; fmt.Sprint(resources) != want {
		t.Errorf("got %v, want %s", resources, want)
	}
	if want := map[string]string{
		"disk": "ssd", "kubernetes.io/arch": "arm64", "kubernetes.io/os": "linux", "node-role.kubernetes.io/worker": "",
	}; !maps.Equal(got.Labels, want) {
		t.Errorf("got %v, want %v", got.Labels, want)
	}
	if want := []api.Taint{
		{Key: "gpu", Value: "yes", Effect: "NoSchedule"}, {Key: "ci", Effect: "NoExecute"},
	}; !slices.Equal(got.Taints, want) {
		t.Errorf("got %v, want %v", got.Taints, want)
	}
}

func TestWithADriverGPUsAreDevices(t *testing.T) {
	got, err := nodeTemplate(annotated("dra-driver", "gpu.nvidia.com", "gpu-count", "2"), fourBySixteen)
	if _, isResource := got.Allocatable["nvidia.com/gpu"]; err != nil || isResource || len(got.Devices) != 1 {
		t.Fatalf("got %+v, %v", got, err)
	}
	if d := got.Devices[0]; d.Driver != "gpu.nvidia.com" || d.Count != 2 || *d.Attributes["type"].String != "gpu" {
		t.Errorf("got %+v", d)
	}
	for _, bad := range [][2]string{{"gpu.nvidia.com", "129"}, {"gpu.nvidia.com", "two"}, {"a b", "1"}} {
		got, err := nodeTemplate(annotated("dra-driver", bad[0], "gpu-count", bad[1]), fourBySixteen)
		if err == nil || got.Allocatable != nil || got.Devices != nil {
			t.Errorf("%q gives %+v, %v", bad, got, err)
		}
	}
}

func TestMalformedAnnotationIsNamedAndLeavesTheSizeUnknown(t *testing.T) {
	for _, c := range [][2]string{
		{"cpu", "four"}, {"cpu", "1e999999999"}, {"memory", "-1"},
		{"labels", "ssd"}, {"taints", "a=b:Never"}, {"gpu-type", "a b"},
	} {
		got, err := nodeTemplate(annotated(c[0], c[1]), fourBySixteen)
		if err == nil || !strings.Contains(err.Error(), capacityPrefix+c[0]) || got.Allocatable != nil {
			t.Errorf("%q: got %v and %v", c, got.Allocatable, err)
		}
	}
	if got, err := nodeTemplate(annotated("cpu", "4"), published{}); err != nil || got.Allocatable != nil {
		t.Errorf("without memory: got %v and %v", got.Allocatable, err)
	}
}

func TestBadSettingIsNamedAndGivesNoSecretAway(t *testing.T) {
	file := func(text string) string {
		path := filepath.Join(t.TempDir(), "kubeconfig")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	for _, c := range [][2]string{
		{"SLUICE_CLUSTERAPI_SETTLE", "0s"}, {"SLUICE_CLUSTERAPI_MARK_DELAY", "soon"}, {"SLUICE_CLUSTERAPI_CLUSTER", "prod"},
		{"SLUICE_MANAGEMENT_KUBECONFIG", "token: hunter2"}, {"SLUICE_MANAGEMENT_KUBECONFIG", file("")},
		{"SLUICE_MANAGEMENT_KUBECONFIG", file("users: hunter2")},
	} {
		t.Run(c[0], func(t *testing.T) {
			t.Setenv(c[0], c[1])
			if _, err := FromEnv(&rest.Config{}); err == nil ||
				!strings.Contains(err.Error(), c[0]) || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%q: got %v", c[1], err)
			}
		})
	}
}

func TestTheManualGrantsThePermissionsThatAreTested(t *testing.T) {
	rules, err := os.ReadFile("testdata/role.yaml")
	if err != nil {
		t.Fatal(err)
	}
	manual, err := os.ReadFile("../../../docs/providers/clusterapi.md")
	if want := strings.ReplaceAll(string(rules), "simmachine", "openstackmachine"); err != nil ||
		!strings.Contains(string(manual), want) {
		t.Errorf("the manual lacks these rules (%v):\n%s", err, want)
	}
}
