package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

// runOn starts a Deployment's two pods on the only node that is not cordoned meanwhile. Nothing binds them to it afterwards.
func (w *world) runOn(node, namespace, app string, spec corev1.PodSpec) {
	w.t.Helper()
	ctx := w.t.Context()
	w.cordon(false, node)
	d := deployment(app, 2, spec)
	d.Namespace = namespace
	_, err := w.core.AppsV1().Deployments(namespace).Create(ctx, d, metav1.CreateOptions{})
	w.check(err)
	w.await(app+" is ready", func() bool {
		d, err := w.core.AppsV1().Deployments(namespace).Get(ctx, app, metav1.GetOptions{})
		return err == nil && d.Status.ReadyReplicas == 2
	})
	w.cordon(true, node)
}

func (w *world) cordon(on bool, nodes ...string) {
	w.t.Helper()
	for _, node := range nodes {
		patch := fmt.Appendf(nil, `{"spec":{"unschedulable":%t}}`, on)
		_, err := w.core.CoreV1().Nodes().Patch(w.t.Context(), node, types.MergePatchType, patch, metav1.PatchOptions{})
		w.check(err)
	}
}

// pinEstate puts one kind of blocker on each node but the first, which is in use.
func pinEstate(w *world, nodes []string) {
	w.cordon(true, nodes...)
	w.runOn(nodes[0], namespace, "shop", podSpec("1"))
	nginx := podSpec("100m")
	nginx.Volumes = []corev1.Volume{{Name: "cache", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
	w.runOn(nodes[1], namespace, "nginx", nginx)
	w.runOn(nodes[2], metav1.NamespaceSystem, "coredns", podSpec("100m"))
	w.runOn(nodes[3], namespace, "api", podSpec("100m"))
	bare := podSpec("100m")
	bare.NodeName = nodes[4]
	w.addPod("debug", bare)
	w.awaitRunning("debug")
	w.cordon(false, nodes...)

	pdbs := w.core.PolicyV1().PodDisruptionBudgets(namespace)
	_, err := pdbs.Create(w.t.Context(), &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Name: "api", Labels: map[string]string{"team": "shop"}},
		Spec: policyv1.PodDisruptionBudgetSpec{
			MinAvailable: new(intstr.FromString("100%")), Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "api"}},
		},
	}, metav1.CreateOptions{})
	w.check(err)
	w.await("the budget has counted its pods", func() bool {
		pdb, err := pdbs.Get(w.t.Context(), "api", metav1.GetOptions{})
		return err == nil && pdb.Status.CurrentHealthy == 2
	})
}

func TestApplyingWhatStatusPrintsLowersTheBillByWhatItPromised(t *testing.T) {
	const frozen = "frozen"
	batch := ovhsim.Template{Taints: []corev1.Taint{{Key: "batch", Effect: corev1.TaintEffectNoSchedule}}}
	w := newWorld(t, setup{
		pools: []ovhsim.PoolSpec{{Name: general, Desired: 5}, {Name: frozen, Desired: 1, Template: batch}},
		env:   []string{"SLUICE_GATHER=0s"}, values: []string{"monitoring.podMonitor=true", "networkPolicy.enabled=false"},
	})
	nodes := w.oldestFirst(general)
	pinEstate(w, nodes)
	atOnce := func(nodes string) api.ScaleDown {
		return api.ScaleDown{After: "0s", Budgets: []api.Budget{{Nodes: intstr.Parse(nodes)}}}
	}
	w.addPool(general, api.PoolSpec{PricePerHour: "0.1", ScaleDown: atOnce("100%")})
	w.addPool(frozen, api.PoolSpec{PricePerHour: "0.25", ScaleDown: atOnce("0")})
	server, _ := w.install()
	w.await("both Pools say that they are pinned", func() bool {
		return strings.HasPrefix(w.condition(general, api.ConditionPinned).Message, "4 nodes pinned, of which 4 could go (292.00") &&
			w.condition(frozen, api.ConditionPinned).Reason == "BudgetExhausted"
	})
	w.await("the node says so", func() bool {
		list, err := w.core.CoreV1().Events(namespace).List(w.t.Context(),
			metav1.ListOptions{FieldSelector: "reason=Pinned,involvedObject.name=" + nodes[1]})
		return err == nil && len(list.Items) > 0 && strings.Count(list.Items[0].Message, "in volume cache") == 2
	})
	metrics := w.getAs(w.scrapeToken(), server, "/metrics").body
	if !strings.Contains(metrics, `sluice_pool_pinned_cost_per_hour{pool="general"} 0.4`) {
		t.Errorf("the metrics lack the pinned nodes' cost:\n%s", metrics)
	}

	// The cloud's own count of machines is the bill.
	bill := func() float64 {
		return 73*float64(len(w.cloud.Machines(general))) + 182.5*float64(len(w.cloud.Machines(frozen)))
	}
	before := bill()
	status := w.operate(withoutCloud, "status", 0, "Pinned nodes (5)", "Freezes (1)", "Nothing would start it again")
	keeps := func(promise string) {
		t.Helper()
		sum := regexp.MustCompile(promise + ` \d+ nodes, ([0-9.]+)`).FindStringSubmatch(status)
		if fall := fmt.Sprintf("%.2f", before-bill()); sum == nil || sum[1] != fall {
			t.Errorf("the bill fell by %s after\n%s", fall, status)
		}
	}
	apply := func(manifests string) {
		file := filepath.Join(t.TempDir(), "fixes.yaml")
		w.check(os.WriteFile(file, []byte(manifests), 0o600))
		w.kubectlWithPlugin("apply", "--validate=strict", "-f", file)
	}
	fixes := w.kubectlWithPlugin("sluice", "status", "--fixes")
	apply(fixes)
	w.awaitSettled(general, 2)
	keeps("The safe fixes free")
	if left := w.nodes(general); !slices.Contains(left, nodes[4]) || w.pod("debug").DeletionTimestamp != nil {
		t.Errorf("the bare pod has lost its node: %v are left", left)
	}
	if got := w.kubectlWithPlugin("get", "pdb", "api", "-o", "jsonpath={.metadata.labels.team} {.spec.maxUnavailable}"); got != "shop 1" {
		t.Errorf("the budget has become %q", got)
	}
	w.operate(withoutCloud, "nodes -l nodepool="+general, 0, "Pinned NotReplicated", "Kept InUse")
	w.await("the History has the removals", func() bool {
		return strings.Count(w.operate(withoutCloud, "history --pool "+general, 0), "Removed") == 3
	})

	// The operator decides for the rest.
	_, decisions, _ := strings.Cut(fixes, "\n# ---")
	apply(strings.ReplaceAll(decisions, "\n# ", "\n"))
	w.kubectlWithPlugin(strings.Fields(regexp.MustCompile(`\$ kubectl (.*)`).FindStringSubmatch(status)[1])...)
	w.awaitSettled(frozen, 0)
	w.awaitSettled(general, 1)
	keeps("All fixes together free")
	w.operate(withoutCloud, "status", 0, "No node is pinned")
	w.operate(withoutCloud, "explain deployment/kube-system/coredns", 0, "has 2 pods")
	if c := w.condition(general, api.ConditionPinned); c.Type != "" {
		t.Errorf("the Pool still says %s", c.Message)
	}
}
