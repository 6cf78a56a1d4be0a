package snapshot

import (
	"math/rand/v2"
	"reflect"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

func TestAShapeDoesNotDependOnThePodBefore(t *testing.T) {
	specs := []corev1.PodSpec{
		{},
		{NodeSelector: map[string]string{"disk": "ssd"}},
		{NodeSelector: map[string]string{"disk": "hdd"}},
		{Tolerations: []corev1.Toleration{{Key: "gpu"}}},
		{Containers: []corev1.Container{
			{Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{"cpu": resource.MustParse("1")}}},
		}},
		{TopologySpreadConstraints: []corev1.TopologySpreadConstraint{
			{TopologyKey: "zone", MaxSkew: 1, WhenUnsatisfiable: corev1.DoNotSchedule},
		}},
	}
	for i, before := range specs {
		for j, spec := range specs {
			var in, fresh Interner
			first := in.PodOf(&corev1.Pod{Spec: before}).Shape
			got, want := in.PodOf(&corev1.Pod{Spec: spec}).Shape, fresh.PodOf(&corev1.Pod{Spec: spec}).Shape
			if !reflect.DeepEqual(got, want) || (got == first) != (i == j) {
				t.Errorf("spec %d after %d: got %+v, want %+v, shared only with its like", j, i, got, want)
			}
		}
	}
}

func TestTheShortWayToResourcesAgreesWithTheSchedulers(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	list := func() (l corev1.ResourceList) {
		for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, "nvidia.com/gpu"} {
			if random.IntN(2) == 0 {
				amount := []string{"0", "1", "1500m", "0.1Gi"}[random.IntN(4)]
				l = withDefaults(l, corev1.ResourceList{name: resource.MustParse(amount)})
			}
		}
		return l
	}
	short := 0
	for range 5000 {
		c := corev1.Container{Name: "app", Resources: corev1.ResourceRequirements{Requests: list(), Limits: list()}}
		reported := func() corev1.ResourceList {
			return []corev1.ResourceList{nil, c.Resources.Requests, list()}[random.IntN(3)]
		}
		actual := func() *corev1.ResourceRequirements {
			return []*corev1.ResourceRequirements{nil, {Requests: reported(), Limits: list()}}[random.IntN(2)]
		}
		p := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{c}}, Status: corev1.PodStatus{
			AllocatedResources: reported(), Resources: actual(),
			ContainerStatuses: []corev1.ContainerStatus{{Name: "app", AllocatedResources: reported(), Resources: actual()}},
		}}
		if random.IntN(4) == 0 {
			p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodResizePending, Reason: corev1.PodReasonInfeasible}}
		}
		var got, want Shape
		got.setResources(p)
		want.sumResources(p)
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("for %v:\n got %+v\nwant %+v", p, got, want)
		}
		if hasSimpleResources(p) {
			short++
		}
	}
	if short < 500 {
		t.Errorf("only %d pods took the short way", short)
	}
}
