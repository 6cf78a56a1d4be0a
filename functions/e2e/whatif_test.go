package e2e

import (
	"encoding/json"
	"math"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"sluice.dev/sluice/internal/advise"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/cli/render"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
	"sluice.dev/sluice/internal/whatif"
)

func TestAForecastIsWhatTheRealControllersThenDo(t *testing.T) {
	w := newWorld(t, setup{pools: generalPool(2)})
	w.addPool(general, api.PoolSpec{MaxNodes: new(int32(4))})
	// The API server fills in much of a probe and a port.
	spec := func(cpu string) corev1.PodSpec {
		spec := podSpec(cpu)
		spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: 80}}
		spec.Containers[0].LivenessProbe = &corev1.Probe{
			ProbeHandler: corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Port: intstr.FromInt32(80)}},
		}
		return spec
	}
	forecast := func(cpu string) *whatif.Forecast {
		manifest := deployment("web", 0, spec(cpu))
		manifest.Spec.Replicas = nil
		var answer render.PlanWhatIf
		w.check(json.Unmarshal([]byte(w.whatIf(manifest)), &answer))
		return answer.Forecast
	}
	w.addDeployment("web", 6, spec("1"))
	w.awaitDeployment("web", "its pods are available", func(s appsv1.DeploymentStatus) bool { return s.AvailableReplicas == 6 })
	if f := forecast("1"); len(f.Rollouts) > 0 || f.Peak.Nodes != 2 || f.After.Nodes != 2 {
		t.Errorf("the manifest that is applied already comes to %+v", f)
	}

	scalers := w.core.AutoscalingV2().HorizontalPodAutoscalers(namespace)
	_, err := scalers.Create(t.Context(), &autoscalingv2.HorizontalPodAutoscaler{
		ObjectMeta: metav1.ObjectMeta{Name: "web"},
		Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
			ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "Deployment", Name: "web"},
			MaxReplicas:    9,
		},
	}, metav1.CreateOptions{})
	w.check(err)
	f := forecast("3")
	if len(f.Rollouts) != 1 || f.NewlyStuck == 0 || len(f.Notes) != 1 {
		t.Fatalf("got %+v, want one rollout that stalls, and a note of its HPA", f)
	}
	w.check(scalers.Delete(t.Context(), "web", metav1.DeleteOptions{}))

	w.install()
	w.patchDeployment("web", `{"spec":{"template":{"spec":{"containers":[{"name":"`+spec("3").Containers[0].Name+
		`","resources":{"requests":{"cpu":"3"}}}]}}}}`)
	w.awaitSettled(general, f.After.Nodes)
	w.awaitDeployment("web", "the rollout stalls where the forecast said", func(s appsv1.DeploymentStatus) bool {
		return int(s.UpdatedReplicas) == f.Rollouts[0].Done+f.NewlyStuck && int(s.Replicas-s.AvailableReplicas) == f.NewlyStuck
	})
}

func TestFollowingTheAdviceSavesWhatItPromised(t *testing.T) {
	w := newWorld(t, setup{
		pools: []ovhsim.PoolSpec{{Name: general, Flavor: "b3-32", Desired: 1}},
		env:   []string{"SLUICE_OVH_SUBSIDIARY=FR", "SLUICE_GATHER=0s"},
	})
	w.addPool(general, api.PoolSpec{ScaleDown: api.ScaleDown{After: "0s", AfterGrow: "0s"}})
	w.addDeployment("web", 2, podSpec("1500m"))
	w.awaitDeployment("web", "its pods are available", func(s appsv1.DeploymentStatus) bool { return s.AvailableReplicas == 2 })
	var advice advise.Advice
	w.wantNoChange(func() { w.check(json.Unmarshal([]byte(w.operate(nil, "advise -o json", 0)), &advice)) })
	if len(advice.Create) != 1 || advice.Create[0].Flavor != "c3-8" || advice.Currency != "EUR" {
		t.Fatalf("got %+v, want the flavor with least memory", advice)
	}
	before := *advice.Forecast.Before.PerHour

	group := advice.Create[0]
	_, err := w.cloud.AddPool(ovhsim.PoolSpec{Name: group.Pool, Flavor: group.Flavor})
	w.check(err)
	w.check(w.custom.Create(t.Context(), kube.Pools, advice.Manifests[0], &api.Pool{}))
	retiring, err := json.Marshal(advice.Manifests[1])
	w.check(err)
	w.patch(kube.Pools, general, string(retiring))
	w.install()
	w.awaitSettled(general, 0)
	w.awaitSettled(group.Pool, 1)
	w.await("the promised bill", func() bool {
		now := w.cost().PerHour
		return now != nil && math.Abs(before-*now-*advice.SavingPerHour) < 1e-6 && len(w.running("web")) == 2
	})
}
