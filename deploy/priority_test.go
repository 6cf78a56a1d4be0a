package deploy_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"

	"sluice.dev/sluice/internal/sandbox/chart"
	"sluice.dev/sluice/internal/sandbox/controlplane"
)

func TestNoWaitingPodPreemptsSluice(t *testing.T) {
	plane := controlplane.ForTest(t, controlplane.Options{NoControllerManager: true})
	core := must(kubernetes.NewForConfig(plane.Config()))(t)
	apply := func(t *testing.T, manifests ...string) {
		for _, text := range manifests {
			if err := plane.Apply(t.Context(), object(t, text)); err != nil {
				t.Fatal(err)
			}
		}
	}
	apply(t, `{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: highest}, value: 1000000000}`)

	// plain-bare has no priority class, and shows that the scheduler does preempt.
	for variant, want := range map[string]bool{"plain": false, "knative": false, "plain-bare": true} {
		for component, template := range must(render(t, variant).Pods())(t) {
			t.Run(variant+"/"+component, func(t *testing.T) {
				if got := preempted(t, core, variant+"-"+component, template.Spec); got != want {
					t.Errorf("preempted: %t, want %t", got, want)
				}
			})
		}
	}

	t.Run("an install on Knative names the flag that it needs", func(t *testing.T) {
		const configMap = `{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: knative-serving}, data: {%s}}`
		const flag = "kubernetes.podspec-priorityclassname"
		apply(t, `{apiVersion: v1, kind: Namespace, metadata: {name: knative-serving}}`,
			fmt.Sprintf(configMap, "config-autoscaler", ""), fmt.Sprintf(configMap, "config-features", ""))
		check := func(when, want string, values ...string) {
			err := chart.ForTest(t).Check(plane.Kubeconfig, append(values, "shape=knative")...)
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %v, want %q", when, err, want)
			}
		}
		// This cluster lacks Knative's CRDs, which Helm finds once the chart's own checks have passed.
		const passed = "no matches for kind"
		check("with the flag off", flag)
		check("with the class waived", passed, "priorityClassName=")
		apply(t, fmt.Sprintf(configMap, "config-features", flag+": enabled"))
		check("with the flag on", passed)
	})
}

// preempted runs a pod on a node of its own, and reports whether one of the highest user priority displaces it.
func preempted(t *testing.T, core kubernetes.Interface, name string, spec corev1.PodSpec) (displaced bool) {
	ctx, pods := t.Context(), core.CoreV1().Pods(metav1.NamespaceDefault)
	own := map[string]string{"node": name}
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: own}}
	node.Status.Allocatable = corev1.ResourceList{
		"cpu": resource.MustParse("1"), "memory": resource.MustParse("1Gi"), "pods": resource.MustParse("1"),
	}
	must(core.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{}))(t)
	spec.NodeSelector = own
	must(pods.Create(ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec}, metav1.CreateOptions{}))(t)
	await := func(pod string, done func(*corev1.Pod) bool) {
		err := wait.PollUntilContextTimeout(ctx, 20*time.Millisecond,
			90*time.Second, true, func(ctx context.Context) (bool, error) {
				current, err := pods.Get(ctx, pod, metav1.GetOptions{})
				return err == nil && done(current), err
			})
		if err != nil {
			t.Fatalf("wait for the scheduler's verdict on %s: %v", pod, err)
		}
	}
	await(name, func(p *corev1.Pod) bool { return p.Spec.NodeName != "" })

	waiting := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name + "-waiting"}, Spec: corev1.PodSpec{
		NodeSelector: own, PriorityClassName: "highest", Containers: []corev1.Container{{Name: "app", Image: "app"}},
	}}
	must(pods.Create(ctx, waiting, metav1.CreateOptions{}))(t)
	await(waiting.Name, func(p *corev1.Pod) bool {
		displaced = p.Status.NominatedNodeName != "" || p.Spec.NodeName != ""
		return displaced || len(p.Status.Conditions) > 0
	})
	return displaced
}
