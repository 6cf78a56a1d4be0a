package e2e

import (
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/sandbox/chart"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

// ownPods returns the running pods that the real controllers have made from the chart.
func (w *world) ownPods(components string) []corev1.Pod {
	pods, err := w.core.CoreV1().Pods(chart.Namespace).List(w.t.Context(), metav1.ListOptions{
		LabelSelector: chart.ComponentLabel + " in (" + components + ")",
	})
	w.check(err)
	return slices.DeleteFunc(pods.Items, func(p corev1.Pod) bool {
		return p.Status.Phase != corev1.PodRunning || p.DeletionTimestamp != nil
	})
}

// helmUninstall plays the hook's pod once Helm has made it.
func (w *world) helmUninstall(helm chart.Helm) {
	done := make(chan error, 1)
	go func() { done <- helm.Uninstall(w.plane.Kubeconfig) }()
	w.await("the hook's pod runs", func() bool { return len(w.ownPods(chart.Uninstall)) == 1 })
	w.authenticate("sluice-uninstall")
	hook, err := w.startPod(chart.Uninstall, nil)
	w.check(err)
	w.check(hook.wait())
	w.t.Log(hook.Output())
	pod := w.ownPods(chart.Uninstall)[0]
	pod.Status.Phase = corev1.PodSucceeded
	_, err = w.core.CoreV1().Pods(chart.Namespace).UpdateStatus(w.t.Context(), &pod, metav1.UpdateOptions{})
	w.check(err)
	w.check(<-done)
}

func TestHelmUninstallLeavesNothingAndAReinstallMovesItsOwnPods(t *testing.T) {
	const old, next = "old", "next"
	w := newWorld(t, setup{
		pools: []ovhsim.PoolSpec{{Name: old, Desired: 1, Autoscale: true}, {Name: next, Desired: 1}},
		env:   []string{"SLUICE_GATHER=0s", "SLUICE_ATTEMPT_LIFETIME=4s"},
	})
	helm, node, spare := chart.ForTest(t), w.nodes(old)[0], w.nodes(next)[0]
	install := func() {
		w.patch(kube.Nodes, spare, `{"spec":{"unschedulable":true}}`)
		w.check(helm.Install(w.plane.Kubeconfig, baseValues...))
		w.authenticate("sluice", "sluice-source")
		w.await("the chart's pods and the shop run on the old node", func() bool {
			return len(w.ownPods("server,source")) == 3 && len(w.running("web")) == 2
		})
		w.patch(kube.Nodes, spare, `{"spec":{"unschedulable":false}}`)
	}
	w.patch(kube.Nodes, spare, `{"spec":{"unschedulable":true}}`)
	w.addDeployment("web", 2, podSpec("100m"))
	install()

	// A budget of no nodes holds the retirement at its taint and temporary budget.
	w.addPool(next, api.PoolSpec{Mode: api.ModeObserve, MinNodes: 1})
	w.addPool(old, api.PoolSpec{Mode: api.ModeObserve})
	w.patch(kube.Pools, old, `{"spec":{"scaleDown":{"budgets":[{"nodes":0}]}}}`)
	w.succeed("takeover", "--retire", old, "--yes")
	server, source := w.install()
	w.await("the node is closed, and the shop has a temporary budget", func() bool {
		return w.drainTainted(node, api.RetireTaint) &&
			slices.ContainsFunc(w.drainBudgets(), func(b policyv1.PodDisruptionBudget) bool { return b.Namespace == namespace })
	})

	// The replica runs on through the uninstall, and then loses its permissions.
	w.helmUninstall(helm)
	server.Kill()
	source.Kill()
	server.revoked, source.revoked = true, true
	if leftovers := w.leftBehind(); len(leftovers) > 0 {
		t.Errorf("the uninstall left %q", leftovers)
	}
	for _, name := range []string{old, next} {
		if spec := w.pool(name).Spec; spec.Mode != api.ModeObserve || spec.Retire {
			t.Errorf("pool %s is left as %+v", name, spec)
		}
	}
	if slices.ContainsFunc(w.cloud.Pools(), func(p ovhsim.Pool) bool { return p.Autoscale }) ||
		w.handoverPhase() != api.HandoverDone {
		t.Errorf("the takeover was undone: its phase is %q, and the pools are %+v", w.handoverPhase(), w.cloud.Pools())
	}
	roles, err := w.core.RbacV1().ClusterRoleBindings().List(t.Context(), metav1.ListOptions{})
	w.check(err)
	for _, role := range roles.Items {
		if strings.HasPrefix(role.Name, "sluice") {
			t.Errorf("the uninstall left the ClusterRoleBinding %s", role.Name)
		}
	}

	w.await("the chart's pods are gone", func() bool { return len(w.ownPods("server,source")) == 0 })
	install()
	w.install()
	w.patch(kube.Pools, next, `{"spec":{"mode":"Active"}}`)
	w.patch(kube.Pools, old, `{"spec":{"mode":"Active","retire":true,"scaleDown":null}}`)
	w.awaitSettled(old, 0)
	w.await("the chart's pods run on the other node", func() bool { return len(w.ownPods("server,source")) == 3 })
}
