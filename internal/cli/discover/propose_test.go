package discover

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/manifest"
	"sluice.dev/sluice/internal/provider"
)

func group(name string, size int, most *int) provider.Listed {
	return provider.Listed{
		Ref:  api.ProviderRef{Magnum: &api.MagnumRef{NodeGroup: name}},
		Name: name, IDs: []string{name + "-1a2b", name}, Size: size, Max: most,
	}
}

func runningWith(line string) *autoscaler {
	return &autoscaler{name: "kube-system/ca", flags: flagsOf(&corev1.PodSpec{Containers: []corev1.Container{
		{Name: "proxy", Args: []string{"--max-nodes-total=1"}},
		{
			Image: "example.com/cluster-autoscaler:v1", Command: []string{"sh", "-c", "./ca " + line},
			Env: []corev1.EnvVar{{Name: "MAX", Value: "7"}},
		},
	}})}
}

// written returns the notes and manifests on one line, once the manifests have been read back strictly.
func written(t *testing.T, f findings) string {
	t.Helper()
	p := f.propose()
	parts := slices.Clone(p.Notes)
	for _, o := range p.Objects {
		document, err := yaml.Marshal(o.Object)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := manifest.Read([]string{"-"}, bytes.NewReader(document), ""); err != nil {
			t.Fatalf("%v: %s", err, document)
		}
		parts = slices.Concat(parts, o.Notes, []string{string(document)})
	}
	return strings.Join(strings.Fields(strings.Join(parts, " ")), " ")
}

func TestSettingsAreCarriedOverOrNamed(t *testing.T) {
	plain, tuned := group("a", 2, new(9)), group("a", 2, new(9))
	tuned.ScaleDown = api.ScaleDown{After: "90s", Utilization: "7"}
	counting := group("a", 2, new(9))
	counting.IgnoreDaemonSets = "false"
	for _, c := range []struct {
		group      provider.Listed
		line, want string
	}{
		{plain, "", "spec: maxNodes: 9 mode: Observe provider: magnum: nodeGroup: a"},
		{plain, "--nodes=1:$(MAX):a", "maxNodes: 7 minNodes: 1"},
		{
			plain, `--nodes "3:20:a-1a2b"`,
			"brings it within them. apiVersion: sluice.dev/v1alpha1 kind: Pool metadata: name: a spec: maxNodes: 9 minNodes: 3",
		},
		{plain, "--nodes=10:20:a", "maxNodes: 9 minNodes: 9"},
		{plain, "--nodes=1:2:b", "not carried over: --nodes=1:2:b"},
		{group("a", 4, nil), "", "maxNodes: 4 minNodes: 4"},
		{plain, "--scale-down-unneeded-time=300s --scale-down-unready-time 1h", "after: 5m afterGrow: 10m unreadyAfter: 1h0m"},
		{tuned, "--scale-down-unneeded-time=5m --scale-down-delay-after-add=0", "after: 1m30s afterGrow: 0s"},
		{tuned, "--scale-down-utilization-threshold=.3", `utilization: "0.3"`},
		{tuned, "", `"7" is no valid scale-down-utilization-threshold`},
		{plain, "--scale-down-enabled=false", `budgets: - nodes: "0"`},
		{plain, "--max-nodes-total=30 --cores-total=0:64 --memory-total=8:256 --max-scale-down-parallelism=2",
			`name: cluster spec: budgets: - nodes: "2" limits: cpu: "64" memory: 256Gi maxNodes: 30 selector: {}`},
		{plain, "--skip-nodes-with-local-storage=false", "eviction: emptyDir: Evict maxNodes"},
		{plain, "--skip-nodes-with-custom-controller-pods=0", "eviction: customControllers: Evict maxNodes"},
		{plain, "--skip-nodes-with-local-storage --skip-nodes-with-system-pods=false", "spec: maxNodes"},
		{plain, "--skip-nodes-with-system-pods=false", "not carried over: --skip-nodes-with-system-pods=false"},
		{plain, "--skip-nodes-with-local-storage=no", `"no" is no valid skip-nodes-with-local-storage apiVersion`},
		{plain, "--ignore-daemonsets-utilization", "scaleDown: ignoreDaemonSets: true"},
		{counting, "--ignore-daemonsets-utilization --scale-down-unready-time=1m", "scaleDown: unreadyAfter: 1m"},
		{plain, "--max-node-provision-time=20m", "SLUICE_PROVISION_TIMEOUT=20m"},
		{plain, "--token=secret --v=4", "kube-system/ca. not carried over: --token magnum/a"},
	} {
		if got := written(t,
			findings{groups: []provider.Listed{c.group}, autoscaler: runningWith(c.line)}); !strings.Contains(got, c.want) {
			t.Errorf("%s: want %s in\n%s", c.line, c.want, got)
		}
	}
}

func TestTheHighestMatchingPriorityWinsAndNoMatchComesLast(t *testing.T) {
	priorities, err := parsePriorities("0: ['^a', '^b']\n50: ['^b-1a2b$']")
	if err != nil {
		t.Fatal(err)
	}
	for id, want := range map[string]int32{"a-1a2b": 0, "b-1a2b": 50, "c": -1} {
		if got := (&autoscaler{priorities: priorities}).priorityOf(id); got != want {
			t.Errorf("%s: got %d, want %d", id, got, want)
		}
	}
	if _, err := parsePriorities("1: ['(']"); err == nil {
		t.Error("a bad pattern was accepted")
	}
}

func TestNamesAreValidAndNoExistingPoolIsOverwritten(t *testing.T) {
	got := written(t, findings{
		groups: []provider.Listed{
			group("GPU_big", 1, nil), group("gpu.big", 1, nil), group("old", 1, nil), group("\n---\n", 1, nil),
		},
		pools: []*api.Pool{
			{ObjectMeta: metav1.ObjectMeta{Name: "gpu-big"}, Spec: api.PoolSpec{Provider: group("old", 1, nil).Ref}},
		},
	})
	for _, want := range []string{
		"name: gpu-big-2 ", "name: gpu-big-3 ", "name: pool ", "magnum/old is left out", `magnum/ --- has size`,
	} {
		if !strings.Contains(got, want) || strings.Contains(got, "nodeGroup: old") {
			t.Errorf("want %s, and no Pool for old, in\n%s", want, got)
		}
	}
}
