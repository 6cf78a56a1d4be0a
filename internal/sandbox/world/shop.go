package world

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

// What a world starts with.
const (
	// Namespace holds both Deployments.
	Namespace = "shop"
	// General is a pool of 4-CPU nodes. It starts at its minimum of one.
	General = "general"
	// Web is a Deployment that runs in General, two pods to a node.
	Web = "web"
	// WebReplicas is its first size.
	WebReplicas = 6
	// Batch names a tainted pool of 8-CPU nodes, and the Deployment that runs
	// there, two pods to a node. Both start at zero.
	Batch = "batch"
)

var reservedForBatch = ovhsim.Template{Taints: []corev1.Taint{{Key: Batch, Effect: corev1.TaintEffectNoSchedule}}}

func (w *World) addPools(ctx context.Context) error {
	if w.opts.Bare {
		return w.addBarePools()
	}
	for _, p := range []struct {
		cloud    ovhsim.PoolSpec
		maxNodes int32
	}{
		{ovhsim.PoolSpec{Name: General, Flavor: "b3-16", Desired: 1}, 12},
		{ovhsim.PoolSpec{Name: Batch, Flavor: "b3-32", Template: reservedForBatch}, 3},
	} {
		if _, err := w.Cloud.AddPool(p.cloud); err != nil {
			return fmt.Errorf("add node pool %s: %w", p.cloud.Name, err)
		}
		pool := &api.Pool{ObjectMeta: metav1.ObjectMeta{Name: p.cloud.Name}, Spec: api.PoolSpec{
			Provider: api.ProviderRef{OVH: &api.OVHRef{NodePool: p.cloud.Name}},
			MinNodes: int32(p.cloud.Desired), MaxNodes: &p.maxNodes,
			// The default budget would take these small pools down a node at a time.
			ScaleDown: api.ScaleDown{Budgets: []api.Budget{{Nodes: intstr.FromString("100%")}}},
		}}
		if after := w.opts.ScaleDownAfter; after > 0 {
			pool.Spec.ScaleDown.After = api.Duration(after.String())
		}
		if err := w.custom.Create(ctx, kube.Pools, pool, &api.Pool{}); err != nil {
			return fmt.Errorf("create Pool %s: %w", pool.Name, err)
		}
	}
	return nil
}

// openShop returns once the scheduler has had its say on every pod.
func (w *World) openShop(ctx context.Context) error {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: Namespace}}
	if _, err := w.cluster.CoreV1().Namespaces().Create(ctx, namespace, metav1.CreateOptions{}); err != nil {
		return fmt.Errorf("create namespace %s: %w", Namespace, err)
	}
	batch := deployment(Batch, 0, "3", Batch)
	batch.Spec.Template.Spec.Tolerations = []corev1.Toleration{{Key: Batch, Operator: corev1.TolerationOpExists}}
	for _, d := range []*appsv1.Deployment{deployment(Web, WebReplicas, "1500m", General), batch} {
		if _, err := w.cluster.AppsV1().Deployments(Namespace).Create(ctx, d, metav1.CreateOptions{}); err != nil {
			return fmt.Errorf("create Deployment %s: %w", d.Name, err)
		}
	}
	_, err := w.Await(ctx, "the first pods to be running or unschedulable", func(s State) bool {
		return s.Running() > 0 && s.Running()+len(s.Unschedulable) == WebReplicas
	})
	return err
}

func deployment(name string, replicas int32, cpu, pool string) *appsv1.Deployment {
	labels := map[string]string{"app": name}
	requests := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse("1Gi")}
	return &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: appsv1.DeploymentSpec{
		Replicas: &replicas,
		Selector: &metav1.LabelSelector{MatchLabels: labels},
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: corev1.PodSpec{
			NodeSelector: map[string]string{poolLabel: pool},
			Containers: []corev1.Container{
				{Name: name, Image: "example.com/" + name + ":1", Resources: corev1.ResourceRequirements{Requests: requests}},
			},
		}},
	}}
}

// Scale sets the replicas of one of the shop's Deployments. It sends no event.
func (w *World) Scale(ctx context.Context, name string, replicas int) error {
	patch := fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, replicas)
	deployments := w.cluster.AppsV1().Deployments(Namespace)
	if _, err := deployments.Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
		return fmt.Errorf("scale: %w", err)
	}
	return nil
}

// RequestRemoval annotates a Node as an operator would. It sends no event.
func (w *World) RequestRemoval(ctx context.Context, node string) error {
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:"true"}}}`, api.RemoveAnnotation)
	if _, err := w.cluster.CoreV1().Nodes().Patch(ctx, node, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
		return fmt.Errorf("annotate: %w", err)
	}
	return nil
}
