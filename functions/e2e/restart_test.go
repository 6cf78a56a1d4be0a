package e2e

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/sandbox/kubelet"
)

func isServing(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

func TestALoneReplicaServesThroughoutTheRemovalOfItsNode(t *testing.T) {
	w := newWorld(t, setup{pools: generalPool(2), env: []string{"SLUICE_GATHER=0s"}})
	web := deployment("web", 1, podSpec("100m"))
	web.Spec.Template.Annotations = map[string]string{kubelet.StartAfterAnnotation: "1s"}
	_, err := w.core.AppsV1().Deployments(namespace).Create(t.Context(), web, metav1.CreateOptions{})
	w.check(err)
	w.addPool(general, api.PoolSpec{})
	var pods *corev1.PodList
	w.await("the pod serves", func() bool {
		pods, err = w.core.CoreV1().Pods(namespace).List(t.Context(), metav1.ListOptions{})
		return err == nil && len(pods.Items) == 1 && isServing(&pods.Items[0])
	})
	old := pods.Items[0]

	w.install()
	w.install()
	w.askToRemove(old.Spec.NodeName)
	w.awaitSettled(general, 1)
	w.wantResizes(resize(general, 2, 1, old.Spec.NodeName))
	if evicted := w.evicted(); len(evicted) > 0 {
		t.Errorf("%q were evicted", evicted)
	}
	web, err = w.core.AppsV1().Deployments(namespace).Get(t.Context(), "web", metav1.GetOptions{})
	w.check(err)
	ours := func(m metav1.ManagedFieldsEntry) bool { return m.Manager == api.FieldManager }
	if web.Generation != 2 || !slices.ContainsFunc(web.ManagedFields, ours) {
		t.Errorf("the Deployment has generation %d and the managers %+v, want one restart by Sluice", web.Generation, web.ManagedFields)
	}

	// The watch replays every change to the pods since before the drain.
	changes, err := w.core.CoreV1().Pods(namespace).Watch(t.Context(),
		metav1.ListOptions{ResourceVersion: pods.ResourceVersion, TimeoutSeconds: new(int64(10))})
	w.check(err)
	defer changes.Stop()
	successorServes := false
	for change := range changes.ResultChan() {
		pod, ok := change.Object.(*corev1.Pod)
		switch {
		case !ok:
			t.Fatalf("the watch failed: %v", change.Object)
		case pod.UID != old.UID:
			successorServes = isServing(pod)
		case !isServing(pod) && !successorServes:
			t.Fatal("the pod stopped before its successor served")
		case change.Type == watch.Deleted:
			w.wantRestartsChecked()
			return
		}
	}
	t.Error("the old pod never went")
}

// wantRestartsChecked has doctor find the policy, and miss it once it holds no more.
func (w *world) wantRestartsChecked() {
	w.t.Helper()
	w.operate(nil, "doctor", 0, "OK restarts ServiceAccount sluice/sluice")
	w.operate([]string{"KUBECONFIG=" + w.credentials["sluice"].Kubeconfig}, "doctor", 0, "OK restarts the caller")
	const name = "sluice-restart"
	admission := w.core.AdmissionregistrationV1()
	w.check(admission.ValidatingAdmissionPolicyBindings().Delete(w.t.Context(), name, metav1.DeleteOptions{}))
	w.operate(nil, "doctor", 1, "FAIL restarts", "no binding")
	w.check(admission.ValidatingAdmissionPolicies().Delete(w.t.Context(), name, metav1.DeleteOptions{}))
	w.operate(nil, "doctor", 1, "FAIL restarts", "there is no ValidatingAdmissionPolicy")
	w.check(w.core.RbacV1().ClusterRoleBindings().Delete(w.t.Context(), name, metav1.DeleteOptions{}))
	w.operate(nil, "doctor", 0, "WARN restarts", "may not restart")
}
