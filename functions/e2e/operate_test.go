package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"

	"sluice.dev/sluice/internal/cluster"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/sandbox/controlplane"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

// withoutCloud is the environment of an operator who has only a kubeconfig.
var withoutCloud = []string{
	"SLUICE_OVH_PROJECT=", "SLUICE_OVH_CLUSTER=", "OVH_ENDPOINT=",
	"OVH_APPLICATION_KEY=", "OVH_APPLICATION_SECRET=", "OVH_CONSUMER_KEY=",
}

// operate runs a command as the administrator, and returns its output.
func (w *world) operate(env []string, line string, exit int, wants ...string) string {
	w.t.Helper()
	p := w.run(append([]string{"KUBECONFIG=" + w.plane.Kubeconfig, "SLUICE_LOG_LEVEL=info"}, env...), strings.Fields(line)...)
	text := p.Output() + p.Log()
	if got := p.State().ExitCode(); got != exit {
		w.t.Errorf("sluice %s ended with %d, want %d:\n%s", line, got, exit, text)
	}
	for _, want := range wants {
		if !strings.Contains(strings.Join(strings.Fields(text), " "), want) {
			w.t.Errorf("sluice %s: want %q in\n%s", line, want, text)
		}
	}
	return p.Output()
}

// kubectlWithPlugin runs kubectl as the administrator, with the binary installed as its plugin.
func (w *world) kubectlWithPlugin(args ...string) string {
	w.t.Helper()
	tools, err := controlplane.Locate()
	w.check(err)
	plugins := w.t.TempDir()
	w.check(os.Symlink(binary, filepath.Join(plugins, "kubectl-sluice")))
	w.check(os.Symlink(binary, filepath.Join(plugins, "kubectl_complete-sluice")))
	cmd := exec.CommandContext(w.t.Context(), filepath.Join(tools, "kubectl"), args...)
	cmd.Env = []string{"HOME=" + w.dir, "PATH=" + plugins, "KUBECONFIG=" + w.plane.Kubeconfig}
	out, err := cmd.CombinedOutput()
	if err != nil {
		w.t.Fatalf("kubectl %s: %v: %s", args, err, out)
	}
	return string(out)
}

func TestAnOperatorDiscoversChecksAndAsksWhy(t *testing.T) {
	w := newWorld(t, setup{
		pools: []ovhsim.PoolSpec{{Name: general, Desired: 2, Min: 1, Max: 7}}, env: []string{"SLUICE_GATHER=0s"},
	})
	w.step("discover", operatorDiscovers)
	w.step("before any server", func(w *world) {
		w.operate(nil, "doctor", 1, "FAIL ticks", "no replica has read general",
			"OK credentials ovh: the credentials here", "OK identity")
		w.operate(nil, "status", 0, "no pass has run", "general Observe 1 5 2/2 2 2")
		watch, err := w.start([]string{"KUBECONFIG=" + w.plane.Kubeconfig}, "status", "--watch", "-o", "yaml")
		w.check(err)
		w.await("the first status", func() bool { return strings.Contains(watch.Output(), "size: 2") })
		w.operate(nil, "pause", 0)
		w.await("the watch shows the pause", func() bool { return strings.Contains(watch.Output(), "paused: true") })
		watch.terminate()
		w.check(watch.wait())
		if text := watch.Output(); strings.Count(text, "size: 2") != 2 || strings.Count(text, "---") != 1 {
			w.t.Errorf("want the cloud's size in two statuses, and no other:\n%s", text)
		}
		w.operate(nil, "resume", 0)
	})
	nodes := w.oldestFirst(general)
	w.occupy(nodes[0])
	w.step("a node goes", func(w *world) {
		w.install()
		w.await("a replica has read the group", func() bool { return w.pool(general).Status.Size == 2 })
		watch, err := w.start(append([]string{"KUBECONFIG=" + w.plane.Kubeconfig}, withoutCloud...),
			"status", "--watch", "-o", "yaml")
		w.check(err)
		w.await("the first status", func() bool { return strings.Contains(watch.Output(), "size: 2") })
		w.patch(kube.Pools, general, `{"spec":{"mode":"Active","pricePerHour":"0.25"}}`)
		w.askToRemove(nodes[1])
		w.awaitSettled(general, 1)
		w.await("the watch shows it", func() bool { return strings.Contains(watch.Output(), "size: 1") })
		watch.terminate()
		w.check(watch.wait())
		w.await("the History has it", func() bool {
			return strings.Contains(w.operate(withoutCloud, "explain node/"+nodes[1], 0), "Removed at")
		})
	})
	w.step("with no server and no cloud", func(w *world) {
		w.addPod("huge", podSpec("64"))
		w.await("the pod is turned down", func() bool { return len(w.pod("huge").Status.Conditions) > 0 })
		w.operate(withoutCloud, "status", 0, "general Active 1 5 1/1 1 1 0.25", "Stuck pods: 1")
		w.operate(withoutCloud, "explain pod/default/huge -o json", 0, `"state": "Stuck"`, "InsufficientResources")
		w.operate(withoutCloud, "explain node/"+nodes[1], 0,
			"was removed from pool general", "RemoveRequested", "Operation", "Request ID")
		w.operate(withoutCloud, "doctor", 0, "OK crds", "OK rbac ServiceAccount sluice/sluice",
			"OK credentials ovh: the replicas'", "OK identity", "OK rivals", "OK ticks", "OK events")
		w.operate([]string{"KUBECONFIG=" + w.credentials["sluice"].Kubeconfig}, "doctor", 0, // as in a replica's pod
			"OK crds", "OK rbac the caller", "OK pools",
			"OK credentials ovh: the credentials here", "OK rivals", "OK ticks", "OK events")
		if got := w.kubectlWithPlugin("sluice", "explain", "node", nodes[0]); !strings.Contains(got, "stays") {
			w.t.Errorf("the plugin says %s", got)
		}
		if got := w.kubectlWithPlugin("__complete", "sluice", "explain", "node/"); !strings.Contains(got, "node/"+nodes[1]) {
			w.t.Errorf("kubectl completes %s", got)
		}
	})
	w.step("doctor finds faults", operatorFindsFaults)
}

func operatorDiscovers(w *world) {
	ctx, spec := w.t.Context(), podSpec("1m")
	spec.Containers[0].Args = []string{
		"--nodes=0:5:general", "--expander=priority", "--namespace=default", "--max-nodes-total=9", "--balancing-label=x",
	}
	w.addDeployment("cluster-autoscaler", 0, spec)
	_, err := w.core.CoreV1().ConfigMaps(namespace).Create(ctx, &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: "cluster-autoscaler-priority-expander"},
		Data:       map[string]string{"priorities": "20: ['gen.*']"},
	}, metav1.CreateOptions{})
	w.check(err)
	file := filepath.Join(w.t.TempDir(), "pools.yaml")
	w.check(os.WriteFile(file, []byte(w.operate(nil, "discover", 0,
		"maxNodes: 5 minNodes: 1 mode: Observe priority: 20", `after: 10m unreadyAfter: 20m utilization: "0.5"`,
		"maxNodes: 9", "# not carried over: --balancing-label")), 0o600))
	w.operate(nil, "plan -f "+file, 0, "Pools (1)", "PoolGroups (1)")
	w.kubectlWithPlugin("apply", "--validate=strict", "-f", file)
	w.operate(nil, "discover -o json", 0, `"items": []`, "it has Pool general")
	w.operate([]string{"SLUICE_OVH_CLUSTER=another"}, "discover", 1, "cluster identity not proven")
}

func operatorFindsFaults(w *world) {
	ctx := w.t.Context()
	w.operate([]string{"OVH_APPLICATION_SECRET=wrong"}, "doctor", 1, "FAIL credentials ovh:", "fix: check OVH_ENDPOINT")
	w.operate([]string{"SLUICE_STEER=true"}, "doctor", 1, "FAIL steering", "fix: upgrade the chart with steer=true")
	w.operate([]string{"OVH_APPLICATION_SECRET="}, "doctor", 1, "FAIL credentials", "fix: correct that setting")
	w.operate([]string{"SLUICE_OVH_CLUSTER=another"}, "doctor", 1, "FAIL identity", "fix: check SLUICE_OVH_PROJECT")

	// An account with the chart's labels, which may only read.
	meta := metav1.ObjectMeta{
		Name: "reader", Labels: map[string]string{"app.kubernetes.io/name": "sluice", "app.kubernetes.io/component": "server"},
	}
	_, err := w.core.CoreV1().ServiceAccounts(namespace).Create(ctx,
		&corev1.ServiceAccount{ObjectMeta: meta}, metav1.CreateOptions{})
	w.check(err)
	role := &rbacv1.ClusterRole{ObjectMeta: meta}
	for _, kind := range append([]*kube.Kind{kube.Ledgers, kube.Leases}, cluster.Kinds...) {
		role.Rules = append(role.Rules, rbacv1.PolicyRule{
			APIGroups: []string{kind.GroupVersion.Group},
			Resources: []string{kind.Resource}, Verbs: []string{"get", "list", "watch"},
		})
	}
	_, err = w.core.RbacV1().ClusterRoles().Create(ctx, role, metav1.CreateOptions{})
	w.check(err)
	_, err = w.core.RbacV1().ClusterRoleBindings().Create(ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: meta, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: meta.Name},
		Subjects: []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: namespace, Name: meta.Name}},
	}, metav1.CreateOptions{})
	w.check(err)
	w.operate(nil, "doctor", 1, "FAIL rbac ServiceAccount default/reader may not", "create pods/eviction")

	config, err := clientcmd.LoadFromFile(w.plane.Kubeconfig)
	w.check(err)
	other := []string{"KUBECONFIG=" + filepath.Join(w.t.TempDir(), "kubeconfig")}
	save := func() { w.check(clientcmd.WriteToFile(*config, strings.TrimPrefix(other[0], "KUBECONFIG="))) }
	token := strings.TrimSpace(w.kubectlWithPlugin("create", "token", meta.Name, "-n", namespace))
	for _, user := range config.AuthInfos {
		user.Token = token
	}
	save()
	w.operate(other, "doctor", 1, "OK crds", "FAIL rbac the caller may not", "OK identity", "OK rivals", "WARN ticks not checked")
	for _, user := range config.AuthInfos {
		user.Token = "expired"
	}
	save()
	w.operate(other, "doctor", 1, "FAIL cluster")

	w.kubectlWithPlugin("delete", "crd", "histories.sluice.dev")
	w.kubectlWithPlugin("patch", "crd", "ledgers.sluice.dev", "--type=json",
		`-p=[{"op":"remove","path":"/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/wave"}]`)
	w.await("both CRDs are found wanting", func() bool {
		text := w.operate(withoutCloud, "doctor", 1)
		return strings.Contains(text, "not installed: History") &&
			strings.Contains(text, "the Ledger CRD is older than this binary: it lacks .spec.wave")
	})
}
