package engine_test

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
	"sluice.dev/sluice/internal/snapshot"
)

func TestAPodThatHasLostItsControllerIsEvictedOnlyIfItIsWaived(t *testing.T) {
	for name, waive := range map[string]func(*rig, *corev1.Pod){
		"not waived": nil,
		"annotated":  func(_ *rig, p *corev1.Pod) { p.Annotations = map[string]string{snapshot.SafeToEvictAnnotation: "true"} },
		"expendable": func(_ *rig, p *corev1.Pod) { p.Spec.Priority = new(int32(-11)) },
		"by its Pool": func(r *rig, p *corev1.Pod) {
			r.editPool("a", func(s *api.PoolSpec) { s.SafeToEvict = []api.Waiver{{Namespaces: []string{p.Namespace}}} })
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, ovhsim.Behaviour{})
			node := r.steady("a", 2)[0]
			owner := metav1.OwnerReference{APIVersion: "batch/v1", Kind: "Job", Name: "gone", UID: "gone", Controller: new(true)}
			pod := &corev1.Pod{
				ObjectMeta: metav1.ObjectMeta{
					Namespace: metav1.NamespaceDefault, Name: "orphan", OwnerReferences: []metav1.OwnerReference{owner},
				},
				Spec: podSpec("", "1"),
			}
			pod.Spec.NodeName = node
			if waive != nil {
				waive(r, pod)
			}
			r.must(r.client.Create(r.ctx, kube.Pods, pod, &corev1.Pod{}))
			r.remove(node)
			r.run(3 * time.Minute)
			is(t, "the node stays", r.hasNode(node), waive == nil)
		})
	}
}
