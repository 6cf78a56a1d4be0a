package engine_test

import (
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/sandbox/kubelet"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

// fourCPU is a pool of workers whose nodes have exactly 4 CPU allocatable.
func fourCPU(name string, size int) ovhsim.PoolSpec {
	return ovhsim.PoolSpec{
		Name: name, Desired: size, Template: ovhsim.Template{Labels: map[string]string{"role": "worker"}},
		ShapeNode: func(n *corev1.Node) { n.Status.Allocatable[corev1.ResourceCPU] = resource.MustParse("4") },
	}
}

func usualDelay(s *api.PoolSpec) { s.ScaleDown.After = "" }

func retire(s *api.PoolSpec) { s.Retire = true }

// stopsAfter makes a Deployment's pods take that long to end.
func stopsAfter(d string) func(*appsv1.Deployment) {
	return func(deployment *appsv1.Deployment) {
		deployment.Spec.Template.Annotations = map[string]string{kubelet.StopAfterAnnotation: d}
		deployment.Spec.Template.Spec.TerminationGracePeriodSeconds = new(int64(660))
	}
}

// recreates makes a Deployment accept downtime, so that its lone replica is evicted.
func recreates(d *appsv1.Deployment) { d.Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType }

func toleratesAll(d *appsv1.Deployment) {
	d.Spec.Template.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
}

// place makes a Deployment whose pods start on one node, and may move to any.
func (r *rig) place(node, name string, replicas int, cpu string, edits ...func(*appsv1.Deployment)) {
	r.t.Helper()
	cordonOthers := func(is bool) {
		for _, other := range r.nodes() {
			r.editNode(other.Name, func(n *corev1.Node) { n.Spec.Unschedulable = is && n.Name != node })
		}
	}
	cordonOthers(true)
	r.deploy(name, replicas, podSpec("", cpu), edits...)
	r.stepWorld()
	cordonOthers(false)
}

// daemon binds a DaemonSet's pod, which takes for ever to end.
func (r *rig) daemon(node string) {
	r.t.Helper()
	pod := &corev1.Pod{Spec: podSpec("", "10m"), ObjectMeta: metav1.ObjectMeta{
		Namespace: metav1.NamespaceDefault, Name: "daemon-" + node, Annotations: map[string]string{
			kubelet.StopAfterAnnotation: kubelet.Never,
		},
		OwnerReferences: []metav1.OwnerReference{
			{APIVersion: "apps/v1", Kind: "DaemonSet", Name: "daemon", UID: "daemon", Controller: new(true)},
		},
	}}
	pod.Spec.NodeName = node
	r.must(r.client.Create(r.ctx, kube.Pods, pod, &corev1.Pod{}))
}

func (r *rig) oneAtATime(app string) {
	r.t.Helper()
	r.must(r.client.Create(r.ctx, kube.PDBs, &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: app},
		Spec: policyv1.PodDisruptionBudgetSpec{
			MaxUnavailable: new(intstr.FromInt32(1)), Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}},
		},
	}, &policyv1.PodDisruptionBudget{}))
}

func (r *rig) budgets() []policyv1.PodDisruptionBudget {
	r.t.Helper()
	list := &policyv1.PodDisruptionBudgetList{}
	r.must(r.client.List(r.ctx, kube.PDBs, metav1.ListOptions{}, list))
	return list.Items
}

// available counts an app's pods that are bound and not terminating.
func (r *rig) available(app string) int {
	return len(slices.DeleteFunc(r.pods(), func(p corev1.Pod) bool {
		return p.Labels["app"] != app || p.Spec.NodeName == "" || p.DeletionTimestamp != nil
	}))
}

// evictions lists the pods that the replicas have asked to evict since the last call.
func (r *rig) evictions() (pods []string) {
	for _, p := range r.replicas {
		for _, request := range p.takeRequests() {
			if pod, ok := strings.CutSuffix(request, evictionPath); ok {
				pods = append(pods, pod[strings.LastIndex(pod, "/")+1:])
			}
		}
	}
	return pods
}

// hasEvent reports whether a Kubernetes Event holds text.
func (r *rig) hasEvent(text string) bool {
	r.t.Helper()
	list := &corev1.EventList{}
	r.must(r.client.List(r.ctx, kube.Events, metav1.ListOptions{}, list))
	return slices.ContainsFunc(list.Items, func(e corev1.Event) bool { return strings.Contains(e.Message, text) })
}

// createGroup makes a PoolGroup of the nodes with a role.
func (r *rig) createGroup(role string, edits ...func(*api.PoolGroupSpec)) {
	r.t.Helper()
	g := &api.PoolGroup{ObjectMeta: metav1.ObjectMeta{Name: role}}
	g.Spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"role": role}}
	for _, edit := range edits {
		edit(&g.Spec)
	}
	r.must(r.client.Create(r.ctx, kube.PoolGroups, g, &api.PoolGroup{}))
}

func (r *rig) getGroup(name string) *api.PoolGroup {
	r.t.Helper()
	g := &api.PoolGroup{}
	r.must(r.client.Get(r.ctx, kube.PoolGroups, "", name, g))
	return g
}

func (r *rig) patch(kind *kube.Kind, name, patch string) {
	r.t.Helper()
	r.must(r.client.Patch(r.ctx, kind, metav1.NamespaceDefault, name, []byte(patch), kind.New()))
}
