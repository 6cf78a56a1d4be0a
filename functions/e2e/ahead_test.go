package e2e

import (
	"fmt"
	"sync/atomic"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/sandbox/kubelet"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

func (w *world) patchDeployment(name, patch string) {
	w.t.Helper()
	_, err := w.core.AppsV1().Deployments(namespace).Patch(w.t.Context(), name,
		types.StrategicMergePatchType, []byte(patch), metav1.PatchOptions{})
	w.check(err)
}

func (w *world) scale(name string, replicas int) {
	w.t.Helper()
	w.patchDeployment(name, fmt.Sprintf(`{"spec":{"replicas":%d}}`, replicas))
}

// awaitDeployment waits for a status that is about the present spec.
func (w *world) awaitDeployment(name, what string, cond func(appsv1.DeploymentStatus) bool) {
	w.t.Helper()
	w.await(what, func() bool {
		d, err := w.core.AppsV1().Deployments(namespace).Get(w.t.Context(), name, metav1.GetOptions{})
		w.check(err)
		return d.Status.ObservedGeneration == d.Generation && cond(d.Status)
	})
}

// lookAt returns once a pass has seen a Deployment as it is now.
func (w *world) lookAt(server *process, name string) {
	w.t.Helper()
	w.deliverAbout(server, events.TypeDeploymentChange, name)
}

func TestAThousandReplicasAreOneResizeSentAheadOfThePods(t *testing.T) {
	// 20 a second, with a burst of 30, is the controller manager's default.
	rates := []int{100}
	if full {
		rates = append(rates, 20)
	}
	t.Parallel()
	for _, rate := range rates {
		t.Run(fmt.Sprintf("%d pods a second", rate), func(t *testing.T) {
			// A node holds 38 of these pods.
			const replicas, cpu, nodes = 1000, "100m", 27
			w := newWorld(t, setup{
				pools: generalPool(0), controllerFlags: []string{fmt.Sprint("--kube-api-qps=", rate), "--kube-api-burst=30"},
			})
			w.addPool(general, api.PoolSpec{})
			w.addDeployment("web", 0, podSpec(cpu))
			server, _ := w.install()
			w.awaitSettled(general, 0)

			var existing atomic.Int64
			w.cloud.SetHooks(func(ovhsim.Write) { existing.Store(int64(w.count("web").all)) }, nil)
			w.scale("web", replicas)
			w.awaitDeployment("web", "every replica runs", func(s appsv1.DeploymentStatus) bool {
				return s.ReadyReplicas == replicas
			})
			w.lookAt(server, "web")
			w.wantResizes(resize(general, 0, nodes))
			if empty := w.awaitDelivery(general); len(empty) > 0 {
				t.Errorf("these nodes hold no pod: %q", empty)
			}
			// The controllers hear of the change when Sluice does, so a few pods may be quicker.
			t.Logf("%d of %d pods existed when the resize arrived", existing.Load(), replicas)
			if existing.Load() > replicas/4 {
				t.Error("the resize was not ahead of the pods")
			}
		})
	}
}

func TestOnlyReplicasThatWillExistGetNodes(t *testing.T) {
	w := newWorld(t, setup{pools: generalPool(3)})
	w.addPool(general, api.PoolSpec{MinNodes: 3})
	server, _ := w.install()
	w.awaitSettled(general, 3)

	w.step("a quota admits 10 of 100", func(w *world) {
		quotas := w.core.CoreV1().ResourceQuotas(namespace)
		_, err := quotas.Create(w.t.Context(), &corev1.ResourceQuota{
			ObjectMeta: metav1.ObjectMeta{Name: "ten"},
			Spec:       corev1.ResourceQuotaSpec{Hard: corev1.ResourceList{corev1.ResourcePods: resource.MustParse("10")}},
		}, metav1.CreateOptions{})
		w.check(err)
		w.await("the quota is in force", func() bool {
			q, err := quotas.Get(w.t.Context(), "ten", metav1.GetOptions{})
			return err == nil && len(q.Status.Used) > 0
		})
		w.addDeployment("capped", 2, podSpec("900m"))
		w.awaitDeployment("capped", "2 replicas run", func(s appsv1.DeploymentStatus) bool { return s.ReadyReplicas == 2 })

		w.scale("capped", 100)
		w.lookAt(server, "capped")
		w.await("10 replicas run", func() bool { return len(w.running("capped")) == 10 })
		w.lookAt(server, "capped")
		w.wantResizes()
		if ahead := w.decodePlan(w.plan("-o", "json")).Ahead; len(ahead) != 1 ||
			ahead[0].Lacking != 90 || ahead[0].Counted != 0 || len(ahead[0].Reasons) == 0 {
			w.t.Errorf("the plan expects %+v, want 90 replicas lacking, none counted, and a reason", ahead)
		}

		w.check(w.core.AppsV1().Deployments(namespace).Delete(w.t.Context(), "capped", metav1.DeleteOptions{}))
		w.await("its pods are gone", func() bool { return w.count("").all == 0 })
		w.check(quotas.Delete(w.t.Context(), "ten", metav1.DeleteOptions{}))
	})

	w.step("a rolling update gets nodes for its surge", func(w *world) {
		// As in a real rollout, a new pod is made while the one that it replaces is still ending.
		web := deployment("web", 8, podSpec(wholeNode))
		web.Spec.Template.Annotations = map[string]string{kubelet.StopAfterAnnotation: "1s"}
		_, err := w.core.AppsV1().Deployments(namespace).Create(w.t.Context(), web, metav1.CreateOptions{})
		w.check(err)
		w.awaitDeployment("web", "8 replicas run", func(s appsv1.DeploymentStatus) bool { return s.ReadyReplicas == 8 })
		w.wantResizes(resize(general, 3, 8))

		w.patchDeployment("web", `{"spec":{"strategy":{"rollingUpdate":{"maxSurge":2,"maxUnavailable":0}},
			"template":{"spec":{"containers":[{"name":"app","image":"example.invalid/app:2"}]}}}}`)
		w.awaitDeployment("web", "the rollout has ended", func(s appsv1.DeploymentStatus) bool {
			return s.Replicas == 8 && s.UpdatedReplicas == 8 && s.ReadyReplicas == 8
		})
		w.lookAt(server, "web")
		w.wantResizes(resize(general, 3, 8), resize(general, 8, 10))
	})
}
