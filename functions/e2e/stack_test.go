package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"sluice.dev/sluice/internal/api"
)

const stackNodes, stackPods = 7, 33

// commonStack is like the add-ons of a small cluster: 32 workloads that request 2.75 CPU, all but one of them
// lone replicas. The first 8 have an emptyDir, and prefer a node each, so that all the nodes have one.
func commonStack(nodes []string) (stack []*appsv1.Deployment) {
	for i := range 32 {
		spec, replicas := podSpec("80m"), int32(1)
		if i < 8 {
			spec.Volumes = []corev1.Volume{{Name: "tmp", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
			spec.Affinity = preferNode(nodes[i%len(nodes)])
		}
		if i == 31 {
			spec, replicas = podSpec("135m"), 2
		}
		d := deployment(fmt.Sprintf("app%02d", i), replicas, spec)
		switch i % 8 {
		case 1:
			d.Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType
		case 2:
			d.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxUnavailable: new(intstr.FromInt32(1))}
		}
		stack = append(stack, d)
	}
	return stack
}

func preferNode(name string) *corev1.Affinity {
	named := corev1.NodeSelectorRequirement{Key: corev1.LabelHostname, Operator: corev1.NodeSelectorOpIn, Values: []string{name}}
	return &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
		PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{
			{Weight: 100, Preference: corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{named}}},
		},
	}}
}

func (w *world) awaitServing(count int) {
	w.t.Helper()
	w.await(fmt.Sprint(count, " pods serve"), func() bool {
		pods, err := w.core.CoreV1().Pods(namespace).List(w.t.Context(), metav1.ListOptions{})
		w.check(err)
		return len(pods.Items) == count && !slices.ContainsFunc(pods.Items, func(p corev1.Pod) bool { return !isServing(&p) })
	})
}

func TestACommonStackShrinksOnceItsEmptyDirsAreWaived(t *testing.T) {
	w := newWorld(t, setup{pools: generalPool(stackNodes), env: []string{"SLUICE_GATHER=1s"}})
	w.await("the nodes take pods", func() bool {
		nodes, err := w.core.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{})
		w.check(err)
		tainted := func(n corev1.Node) bool { return len(n.Spec.Taints) > 0 }
		return len(nodes.Items) == stackNodes && !slices.ContainsFunc(nodes.Items, tainted)
	})
	stack := commonStack(w.nodes(general))
	for _, d := range stack {
		_, err := w.core.AppsV1().Deployments(namespace).Create(t.Context(), d, metav1.CreateOptions{})
		w.check(err)
	}
	w.awaitServing(stackPods)
	seen := w.watchDisruptions()
	allAtOnce := []api.Budget{{Nodes: intstr.FromString("100%")}}
	w.addPool(general, api.PoolSpec{ScaleDown: api.ScaleDown{After: "0s", Budgets: allAtOnce}})
	w.install()
	w.awaitSettled(general, stackNodes)
	w.operate(nil, "plan", 0, "LocalStorage", "eviction.emptyDir: Evict")
	proposal := w.operate(nil, "discover", 0, "would free 6 nodes", "Fix 1, safe")
	if moved, _ := seen.moves(); moved > 0 || len(w.cloud.Writes()) > 0 {
		t.Fatalf("before the waiver, %d pods were moved and the cloud got %v", moved, w.cloud.Writes())
	}

	commented := regexp.MustCompile(`(?s)\n# ---\n.*`).FindString(proposal)
	file := filepath.Join(t.TempDir(), "waivers.yaml")
	w.check(os.WriteFile(file, regexp.MustCompile(`(?m)^# `).ReplaceAll([]byte(commented), nil), 0o600))
	w.kubectlWithPlugin("apply", "--validate=strict", "-f", file)
	w.await("at most two nodes are left", func() bool { return len(w.cloud.Machines(general)) <= 2 })
	w.awaitServing(stackPods)

	seen.mu.Lock()
	defer seen.mu.Unlock()
	for _, d := range stack {
		allowed := 0
		if *d.Spec.Replicas > 1 || d.Spec.Strategy != (appsv1.DeploymentStrategy{}) {
			allowed = 1
		}
		if worst := seen.worst[d.Name]; worst > allowed {
			t.Errorf("%s lacked %d pods at once, and its rollout allows %d", d.Name, worst, allowed)
		}
	}
}
