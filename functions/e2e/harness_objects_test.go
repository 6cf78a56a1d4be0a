package e2e

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
)

const (
	namespace = metav1.NamespaceDefault
	// wholeNode is a CPU request of which a node holds only one.
	wholeNode = "3"
)

// addPool creates the Pool for the cloud's pool of that name.
func (w *world) addPool(name string, spec api.PoolSpec) {
	w.t.Helper()
	spec.Provider = api.ProviderRef{OVH: &api.OVHRef{NodePool: name}}
	if spec.MaxNodes == nil {
		spec.MaxNodes = new(int32(50))
	}
	w.check(w.custom.Create(w.t.Context(), kube.Pools,
		&api.Pool{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec}, &api.Pool{}))
}

func (w *world) pool(name string) *api.Pool {
	w.t.Helper()
	pool := &api.Pool{}
	w.check(w.custom.Get(w.t.Context(), kube.Pools, "", name, pool))
	return pool
}

// patch applies a JSON merge patch to an object that has no namespace.
func (w *world) patch(kind *kube.Kind, name, patch string) {
	w.t.Helper()
	w.check(w.custom.Patch(w.t.Context(), kind, "", name, []byte(patch), kind.New()))
}

func (w *world) setMinNodes(pool string, n int) {
	w.t.Helper()
	w.patch(kube.Pools, pool, fmt.Sprintf(`{"spec":{"minNodes":%d}}`, n))
}

// heldBy reports whether a Pool's status says that it is not Ready, for this reason.
func (w *world) heldBy(pool string, code events.Code) bool {
	w.t.Helper()
	ready := w.condition(pool, api.ConditionReady)
	return ready.Status == metav1.ConditionFalse && ready.Reason == string(code)
}

// condition is zero if the Pool has none of that type.
func (w *world) condition(pool, conditionType string) metav1.Condition {
	w.t.Helper()
	if c := meta.FindStatusCondition(w.pool(pool).Status.Conditions, conditionType); c != nil {
		return *c
	}
	return metav1.Condition{}
}

// ledger is nil if there is none.
func (w *world) ledger() *api.Ledger {
	w.t.Helper()
	l := &api.Ledger{}
	err := w.custom.Get(w.t.Context(), kube.Ledgers, "", api.LedgerName, l)
	if apierrors.IsNotFound(err) {
		return nil
	}
	w.check(err)
	return l
}

// group is the Ledger's record of a pool, or an empty one.
func (w *world) group(pool string) *api.Group {
	w.t.Helper()
	if l := w.ledger(); l != nil {
		if i := slices.IndexFunc(l.Spec.Groups, func(g api.Group) bool { return g.Pool == pool }); i >= 0 {
			return &l.Spec.Groups[i]
		}
	}
	return &api.Group{}
}

// nodes returns the sorted names of a pool's Nodes.
func (w *world) nodes(pool string) []string {
	w.t.Helper()
	list, err := w.core.CoreV1().Nodes().List(w.t.Context(), metav1.ListOptions{LabelSelector: "nodepool=" + pool})
	w.check(err)
	var names []string
	for _, n := range list.Items {
		names = append(names, n.Name)
	}
	slices.Sort(names)
	return names
}

// oldestFirst returns the names of a pool's machines, which are also their
// Nodes'. Left to choose, the cloud removes from the end.
func (w *world) oldestFirst(pool string) []string {
	var names []string
	for _, m := range w.cloud.Machines(pool) {
		names = append(names, m.Name)
	}
	return names
}

// askToRemove annotates a Node, and returns a reference to the result.
func (w *world) askToRemove(node string) events.Ref {
	w.t.Helper()
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:"true"}}}`, api.RemoveAnnotation)
	n, err := w.core.CoreV1().Nodes().Patch(w.t.Context(), node, types.MergePatchType, patch, metav1.PatchOptions{})
	w.check(err)
	return events.Ref{Name: node, ResourceVersion: n.ResourceVersion}
}

func podSpec(cpu string) corev1.PodSpec {
	return corev1.PodSpec{Containers: []corev1.Container{{
		Name: "app", Image: "example.invalid/app",
		Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu)}},
	}}}
}

func (w *world) addPod(name string, spec corev1.PodSpec) {
	w.t.Helper()
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec}
	_, err := w.core.CoreV1().Pods(namespace).Create(w.t.Context(), pod, metav1.CreateOptions{})
	w.check(err)
}

// occupy fills each of these nodes with one pod.
func (w *world) occupy(nodes ...string) {
	w.t.Helper()
	for _, node := range nodes {
		spec := podSpec(wholeNode)
		spec.NodeSelector = map[string]string{corev1.LabelHostname: node}
		w.addPod("on-"+node, spec)
		w.awaitRunning("on-" + node)
	}
}

// addPendingPod returns the event about a pod that needs a whole node, once the
// scheduler has found none.
func (w *world) addPendingPod(name string) event {
	w.t.Helper()
	w.addPod(name, podSpec(wholeNode))
	w.await("pod "+name+" is unschedulable", func() bool {
		return slices.ContainsFunc(w.pod(name).Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonUnschedulable
		})
	})
	return eventAbout(events.TypePodPending, events.Ref{Namespace: namespace, Name: name})
}

func (w *world) pod(name string) *corev1.Pod {
	w.t.Helper()
	pod, err := w.core.CoreV1().Pods(namespace).Get(w.t.Context(), name, metav1.GetOptions{})
	w.check(err)
	return pod
}

// awaitRunning returns the pod's node.
func (w *world) awaitRunning(name string) string {
	w.t.Helper()
	w.await("pod "+name+" runs", func() bool { return w.pod(name).Status.Phase == corev1.PodRunning })
	return w.pod(name).Spec.NodeName
}

func (w *world) deletePod(name string) {
	w.t.Helper()
	w.check(w.core.CoreV1().Pods(namespace).Delete(w.t.Context(), name, metav1.DeleteOptions{}))
}

func deployment(name string, replicas int32, spec corev1.PodSpec) *appsv1.Deployment {
	labels := map[string]string{"app": name}
	return &appsv1.Deployment{
		TypeMeta:   metav1.TypeMeta{APIVersion: "apps/v1", Kind: "Deployment"},
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec: appsv1.DeploymentSpec{
			Replicas: &replicas, Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: spec},
		},
	}
}

func (w *world) addDeployment(name string, replicas int32, spec corev1.PodSpec) {
	w.t.Helper()
	_, err := w.core.AppsV1().Deployments(namespace).Create(w.t.Context(),
		deployment(name, replicas, spec), metav1.CreateOptions{})
	w.check(err)
}

// running returns the node of each running pod of a Deployment, by the pod's name.
func (w *world) running(app string) map[string]string {
	w.t.Helper()
	list, err := w.core.CoreV1().Pods(namespace).List(w.t.Context(), metav1.ListOptions{LabelSelector: "app=" + app})
	w.check(err)
	nodes := map[string]string{}
	for _, p := range list.Items {
		if p.Status.Phase == corev1.PodRunning && p.DeletionTimestamp == nil {
			nodes[p.Name] = p.Spec.NodeName
		}
	}
	return nodes
}
