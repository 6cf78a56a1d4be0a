package ovhsim_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"sluice.dev/sluice/internal/sandbox/controlplane"
	"sluice.dev/sluice/internal/sandbox/memcluster"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

func TestMachinesJoinAndLeaveAnAPIServer(t *testing.T) {
	t.Run("in memory", func(t *testing.T) {
		c, err := memcluster.Start(memcluster.Options{})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(c.Close)
		joinAndLeave(t, c.Config())
	})
	t.Run("real", func(t *testing.T) {
		joinAndLeave(t, controlplane.ForTest(t, controlplane.Options{NoScheduler: true, NoControllerManager: true}).Config())
	})
}

func joinAndLeave(t *testing.T, config *rest.Config) {
	ctx, client := t.Context(), kubernetes.NewForConfigOrDie(config)
	nodes, pods := client.CoreV1().Nodes(), client.CoreV1().Pods("default")
	w := newWorld(t, ovhsim.Config{Kubernetes: ovhsim.NewKubernetes(client)}, ovhsim.PoolSpec{Desired: 2, Flavor: "t1-45"})
	target, survivor := w.first[0], w.first[1]

	for name, node := range map[string]string{"web": target.Name, "guarded": target.Name, "elsewhere": survivor.Name} {
		pod, err := pods.Create(ctx, &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"app": name}},
			Spec:       corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{Name: "main", Image: "pause"}}},
		}, metav1.CreateOptions{})
		w.must(err)
		pod.Status.Phase = corev1.PodRunning
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
		_, err = pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{})
		w.must(err)
	}
	_, err := client.PolicyV1().PodDisruptionBudgets("default").Create(ctx, &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Name: "guarded"},
		Spec: policyv1.PodDisruptionBudgetSpec{
			MinAvailable: new(intstr.FromInt32(1)),
			Selector:     &metav1.LabelSelector{MatchLabels: map[string]string{"app": "guarded"}},
		},
	}, metav1.CreateOptions{})
	w.must(err)

	w.must(w.put(1, target.ID))
	equalLists(t, "pods on record", w.Removals()[0].Pods, []string{"default/guarded", "default/web"})
	w.after(0)
	node, err := nodes.Get(ctx, target.Name, metav1.GetOptions{})
	w.must(err)
	equal(t, "cordoned", node.Spec.Unschedulable, true)
	equal(t, "CPU", node.Status.Allocatable.Cpu().String(), "7810m")
	for name, evicted := range map[string]bool{"web": true, "guarded": false} {
		pod, err := pods.Get(ctx, name, metav1.GetOptions{})
		w.must(err)
		equal(t, name+" evicted", pod.DeletionTimestamp != nil, evicted)
	}

	w.after(10 * time.Minute)
	podsLeft, err := pods.List(ctx, metav1.ListOptions{})
	w.must(err)
	equal(t, "pods left", len(podsLeft.Items), 1)

	w.must(nodes.Delete(ctx, survivor.Name, metav1.DeleteOptions{}))
	w.after(0)
	w.after(0)
	nodesLeft, err := nodes.List(ctx, metav1.ListOptions{})
	w.must(err)
	if len(nodesLeft.Items) != 1 || nodesLeft.Items[0].Spec.ProviderID != survivor.ProviderID() {
		t.Errorf("got Nodes %+v, want only the survivor, back after its deletion", nodesLeft.Items)
	}
}
