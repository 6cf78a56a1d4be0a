package handover_test

import (
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/handover"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

var tainted = ovhsim.Template{Taints: []corev1.Taint{{Key: "dedicated", Effect: corev1.TaintEffectNoSchedule}}}

// addGroup makes a node pool with its Pool.
func (r *rig) addGroup(spec ovhsim.PoolSpec) {
	_, err := r.sim.AddPool(spec)
	r.must(err)
	r.addPool(spec.Name)
	r.pass(time.Minute)
}

// runOnOld starts one pod on each node of the pool old.
func (r *rig) runOnOld(spec corev1.PodSpec, cpu string) {
	spec.Containers = []corev1.Container{{Name: "main", Image: "web", Resources: corev1.ResourceRequirements{
		Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu)},
	}}}
	owner := metav1.NewControllerRef(&metav1.ObjectMeta{Name: "web", UID: "web"}, appsv1.SchemeGroupVersion.WithKind("StatefulSet"))
	for i, name := range []string{"web-0", "web-1", "web-2"} {
		spec.NodeName = r.node("old", i)
		r.must(r.client.Create(r.ctx, kube.Pods, &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name, OwnerReferences: []metav1.OwnerReference{*owner}},
			Spec:       spec,
		}, &corev1.Pod{}))
	}
}

func TestARetirementThatWouldStrandPodsIsRefused(t *testing.T) {
	toOther := handover.Request{Pools: []string{"other"}, Retire: []string{"old"}}
	for name, tc := range map[string]struct {
		prepare func(*rig) handover.Request
		// want is part of the refusal, or empty if there is none.
		want string
	}{
		"the only other pool is tainted": {want: "any new pod: on a new node of pool other", prepare: func(r *rig) handover.Request {
			r.addGroup(ovhsim.PoolSpec{Name: "other", Desired: 1, Template: tainted})
			return toOther
		}},
		"it is empty and has GPUs": {want: "pool other has accelerators", prepare: func(r *rig) handover.Request {
			r.addGroup(ovhsim.PoolSpec{Name: "other", Flavor: "t1-45"})
			return toOther
		}},
		"pods select the retiring pool": {want: "default/web-0, default/web-1", prepare: func(r *rig) handover.Request {
			r.runOnOld(corev1.PodSpec{NodeSelector: map[string]string{"nodepool": "old"}}, "100m")
			return retireOld
		}},
		"the other's nodes are too small": {want: "default/web-0", prepare: func(r *rig) handover.Request {
			r.addGroup(ovhsim.PoolSpec{Name: "other", Flavor: "b2-7"})
			r.runOnOld(corev1.PodSpec{}, "3900m")
			return toOther
		}},
		"the other's maximum is too low": {want: "maximum of 1", prepare: func(r *rig) handover.Request {
			r.patch(kube.Pools, "", "new", `{"spec":{"maxNodes":1}}`)
			r.runOnOld(corev1.PodSpec{}, "3")
			return retireOld
		}},
		"the other must grow": {prepare: func(r *rig) handover.Request {
			r.runOnOld(corev1.PodSpec{}, "3")
			return retireOld
		}},
		"both pools are tainted": {prepare: func(r *rig) handover.Request {
			r.addGroup(ovhsim.PoolSpec{Name: "other", Template: tainted})
			r.addGroup(ovhsim.PoolSpec{Name: "dedicated", Desired: 1, Template: tainted})
			return handover.Request{Pools: []string{"other"}, Retire: []string{"dedicated"}}
		}},
		"it resumes a takeover": {prepare: func(r *rig) handover.Request {
			r.begin(retireOld)
			r.runOnOld(corev1.PodSpec{NodeSelector: map[string]string{"nodepool": "old"}}, "100m")
			return retireOld
		}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			err := r.beginWith(r.driver, tc.prepare(r))
			if tc.want == "" {
				r.must(err)
				return
			}
			fails(t, err, tc.want)
			t.Log(err)
			is(t, "record", r.record(), nil)
		})
	}
}
