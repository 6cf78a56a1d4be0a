package discover

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/cluster"
	"sluice.dev/sluice/internal/engine"
	"sluice.dev/sluice/internal/snapshot"
)

func TestOnlyFixesThatFreeNodesAreProposed(t *testing.T) {
	store := cluster.NewStore()
	for i := range 6 {
		store.Put(&corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("n", i), Labels: map[string]string{"nodepool": "general"}},
			Status: corev1.NodeStatus{
				Allocatable: corev1.ResourceList{
					"cpu": resource.MustParse("4"), "memory": resource.MustParse("16Gi"), "pods": resource.MustParse("110"),
				},
				Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
			},
		})
	}
	run := func(node, namespace, app string, edit func(*corev1.Pod)) {
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: namespace, Name: app + "-" + node, Labels: map[string]string{"app": app},
				OwnerReferences: []metav1.OwnerReference{{Kind: "ReplicaSet", Name: app, Controller: new(true)}},
			},
			Spec: corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{Name: "app"}}},
		}
		edit(pod)
		store.Put(pod)
	}
	cache := func(p *corev1.Pod) {
		p.Spec.Volumes = []corev1.Volume{{Name: "cache", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
	}
	run("n0", "argocd", "server", cache)
	run("n0", "argocd", "plain", func(*corev1.Pod) {})
	run("n1", "argocd", "redis", cache)
	run("n2", "argocd", "redis", cache)
	run("n2", "tools", "shell", func(p *corev1.Pod) { p.OwnerReferences, p.Labels = nil, nil })
	// n4 goes anyway.
	run("n3", "monitoring", "grafana", cache)
	run("n3", "shop", "db", func(p *corev1.Pod) { p.Annotations = map[string]string{snapshot.SafeToEvictAnnotation: "false"} })
	run("n5", "shop", "web", func(p *corev1.Pod) {
		p.Spec.Containers[0].Resources.Requests = corev1.ResourceList{"cpu": resource.MustParse("3")}
	})

	pool := &api.Pool{ObjectMeta: metav1.ObjectMeta{Name: "general"}, Spec: api.PoolSpec{
		Provider: api.ProviderRef{OVH: &api.OVHRef{NodePool: "general"}}, MaxNodes: new(int32(9)),
		ScaleDown: api.ScaleDown{After: "0s"},
	}}
	found, err := findPinned(store.Snapshot(), []Noted{{Object: pool}}, engine.Settings{})
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, fix := range found.Fixes {
		got = append(got, fmt.Sprint(fix.Safe, fix.Frees, fix.Observed))
	}
	slices.Sort(got)
	if want := []string{"false [n2] []", "false [n3] []", "true [n0] []", "true [n1] []"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}

	pool.Spec.MinNodes = 5
	found, err = findPinned(store.Snapshot(), []Noted{{Object: pool}}, engine.Settings{})
	if err != nil || len(found.Fixes) > 0 {
		t.Errorf("at the minimum, got %+v and %v", found, err)
	}
}
