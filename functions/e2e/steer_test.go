package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
	"sluice.dev/sluice/internal/sandbox/workload"
)

func (w *world) addDaemonSet(name, cpu string, tolerations ...corev1.Toleration) {
	w.t.Helper()
	d := deployment(name, 0, podSpec(cpu))
	d.Spec.Template.Spec.Tolerations = tolerations
	_, err := w.core.AppsV1().DaemonSets(namespace).Create(w.t.Context(), &appsv1.DaemonSet{
		ObjectMeta: d.ObjectMeta, Spec: appsv1.DaemonSetSpec{Selector: d.Spec.Selector, Template: d.Spec.Template},
	}, metav1.CreateOptions{})
	w.check(err)
}

// addPriorityClass adds the one that urgent shapes name.
func (w *world) addPriorityClass() {
	w.t.Helper()
	class := &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: workload.UrgentClass}, Value: 1000}
	_, err := w.core.SchedulingV1().PriorityClasses().Create(w.t.Context(), class, metav1.CreateOptions{})
	w.check(err)
}

// awaitWaitingPods ends when count pods are without a node, besides the DaemonSet's, and all of them are as wanted.
func (w *world) awaitWaitingPods(what string, count int, wanted func(corev1.Pod) bool) {
	w.t.Helper()
	w.await(fmt.Sprintf("%d pods wait, and %s", count, what), func() bool {
		list, err := w.core.CoreV1().Pods(namespace).List(w.t.Context(),
			metav1.ListOptions{LabelSelector: "app!=agent", FieldSelector: "spec.nodeName="})
		w.check(err)
		return len(list.Items) == count && len(slices.DeleteFunc(list.Items, wanted)) == 0
	})
}

// Three nodes hold these pods only if each takes one of each size. Left alone, the scheduler fills the first with the small ones.
func TestSteeredPodsGoWhereTheyWerePlanned(t *testing.T) {
	w := newWorld(t, setup{values: []string{"steer=true"}, env: []string{"SLUICE_STEER=true"}, pools: []ovhsim.PoolSpec{{
		Name: general, ShapeNode: func(n *corev1.Node) {
			n.Spec.Taints = append(n.Spec.Taints, corev1.Taint{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoSchedule})
		},
	}}})
	w.addPool(general, api.PoolSpec{})
	w.addDaemonSet("agent", "300m")
	shapes := []workload.Shape{{Size: workload.Size{Milli: 1000, Mebi: 64}}, {Size: workload.Size{Milli: 2500, Mebi: 64}, Apart: true}}
	w.create(shapes, []int{0, 0, 0, 1, 1, 1}, false)
	w.awaitCensus("", "every pod is unschedulable", func(c census) bool { return c.unschedulable == 6 })
	w.plane.StopScheduler()
	w.install()
	w.await("three nodes have registered", func() bool { return len(w.nodes(general)) == 3 })

	// A running scheduler may learn of an open node before the nominations, or clear them just then. A new one knows of both.
	for opened, node := range w.nodes(general) {
		w.awaitWaitingPods("are nominated", 6-2*opened, func(p corev1.Pod) bool { return p.Status.NominatedNodeName != "" })
		w.patch(kube.Nodes, node, `{"spec":{"taints":null}}`)
		w.check(w.plane.StartScheduler(t.Context()))
		if closed := 2 - opened; closed > 0 {
			// The scheduler clears the nomination of each pod that it turns down, so Sluice has to write it again.
			w.awaitWaitingPods("are turned down", 2*closed, func(p corev1.Pod) bool {
				return strings.Contains(p.Status.Conditions[0].Message, fmt.Sprintf("%d node(s) had untolerated", closed))
			})
			w.plane.StopScheduler()
		}
	}
	w.awaitCensus("", "every pod is bound, with the DaemonSet's", func(c census) bool { return c.bound == 9 })
	if pool, _ := w.cloud.Pool(general); pool.Desired != 3 {
		t.Errorf("the pool has %d nodes, want 3", pool.Desired)
	}
}
