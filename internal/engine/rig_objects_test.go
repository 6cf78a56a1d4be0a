package engine_test

import (
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

// pool makes a cloud pool and its Pool, and returns its nodes, oldest first.
// Unless edited, the Pool may grow to 20, keeps its empty nodes for a year, and
// has no disruption budget to speak of.
func (r *rig) pool(spec ovhsim.PoolSpec, edits ...func(*api.PoolSpec)) []string {
	r.t.Helper()
	_, err := r.sim.AddPool(spec)
	r.must(err)
	r.stepWorld()
	r.skip(time.Hour) // its machines are not new
	r.createPool(spec.Name, edits...)
	return r.machines(spec.Name)
}

func (r *rig) createPool(name string, edits ...func(*api.PoolSpec)) {
	r.t.Helper()
	pool := &api.Pool{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: api.PoolSpec{
		Provider: api.ProviderRef{OVH: &api.OVHRef{NodePool: name}}, MaxNodes: new(int32(20)),
		ScaleDown: api.ScaleDown{After: "8760h", Budgets: []api.Budget{{Nodes: intstr.FromString("100%")}}},
	}}
	for _, edit := range edits {
		edit(&pool.Spec)
	}
	r.must(r.client.Create(r.ctx, kube.Pools, pool, &api.Pool{}))
}

// steady is pool, with the first passes behind it.
func (r *rig) steady(name string, size int, edits ...func(*api.PoolSpec)) []string {
	r.t.Helper()
	nodes := r.pool(ovhsim.PoolSpec{Name: name, Desired: size}, edits...)
	r.rest()
	return nodes
}

func (r *rig) machines(pool string) []string {
	var names []string
	for _, m := range r.sim.Machines(pool) {
		names = append(names, m.Name)
	}
	return names
}

func (r *rig) getPool(name string) *api.Pool {
	r.t.Helper()
	pool := &api.Pool{}
	r.must(r.client.Get(r.ctx, kube.Pools, "", name, pool))
	return pool
}

func (r *rig) editPool(name string, edit func(*api.PoolSpec)) {
	r.t.Helper()
	pool := r.getPool(name)
	edit(&pool.Spec)
	r.must(r.client.Update(r.ctx, kube.Pools, pool, &api.Pool{}))
}

func (r *rig) editLedger(edit func(*api.LedgerSpec)) {
	r.t.Helper()
	l := r.ledger()
	edit(&l.Spec)
	r.must(r.client.Update(r.ctx, kube.Ledgers, l, &api.Ledger{}))
}

// deleteOwn deletes a Pool or the Ledger.
func (r *rig) deleteOwn(kind *kube.Kind, name string) {
	r.t.Helper()
	r.must(r.typed.CoreV1().RESTClient().Delete().AbsPath("/apis", api.GroupVersion.String(),
		kind.Resource, name).Do(r.ctx).Error())
}

// condition returns the reason of one of a Pool's conditions.
func (r *rig) condition(pool, kind string) events.Code {
	r.t.Helper()
	if c := meta.FindStatusCondition(r.getPool(pool).Status.Conditions, kind); c != nil {
		return events.Code(c.Reason)
	}
	return ""
}

// podSpec asks for cpu in a pool, or in any for "". A node has capacity for one pod of "3".
func podSpec(pool, cpu string) corev1.PodSpec {
	spec := corev1.PodSpec{Containers: []corev1.Container{{
		Name: "main", Image: "pause",
		Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu)}},
	}}}
	if pool != "" {
		spec.NodeSelector = map[string]string{"nodepool": pool}
	}
	return spec
}

// deploy creates or scales a Deployment, whose pods are labelled app=name.
func (r *rig) deploy(name string, replicas int, spec corev1.PodSpec, edits ...func(*appsv1.Deployment)) {
	r.t.Helper()
	client, labels := r.typed.AppsV1().Deployments(metav1.NamespaceDefault), map[string]string{"app": name}
	d, err := client.Get(r.ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		d = &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: appsv1.DeploymentSpec{
			Replicas: new(int32(replicas)), Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: spec},
		}}
		for _, edit := range edits {
			edit(d)
		}
		_, err = client.Create(r.ctx, d, metav1.CreateOptions{})
	} else if err == nil {
		d.Spec.Replicas = new(int32(replicas))
		_, err = client.Update(r.ctx, d, metav1.UpdateOptions{})
	}
	r.must(err)
}

// demand sets how many whole nodes of a pool are needed.
func (r *rig) demand(pool string, nodes int) {
	r.t.Helper()
	r.deploy("in-"+pool, nodes, podSpec(pool, "3"))
}

// barePod binds a pod that no controller would replace.
func (r *rig) barePod(name, node string) {
	r.t.Helper()
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name}, Spec: podSpec("", "100m")}
	pod.Spec.NodeName = node
	r.must(r.client.Create(r.ctx, kube.Pods, pod, &corev1.Pod{}))
}

func (r *rig) pods() []corev1.Pod {
	r.t.Helper()
	list := &corev1.PodList{}
	r.must(r.client.List(r.ctx, kube.Pods, metav1.ListOptions{}, list))
	return list.Items
}

func (r *rig) allBound() bool {
	return !slices.ContainsFunc(r.pods(), func(p corev1.Pod) bool { return p.Spec.NodeName == "" })
}

func (r *rig) nodes() []corev1.Node {
	r.t.Helper()
	list := &corev1.NodeList{}
	r.must(r.client.List(r.ctx, kube.Nodes, metav1.ListOptions{}, list))
	return list.Items
}

func (r *rig) editNode(name string, edit func(*corev1.Node)) {
	r.t.Helper()
	n := &corev1.Node{}
	r.must(r.client.Get(r.ctx, kube.Nodes, "", name, n))
	edit(n)
	r.must(r.client.Update(r.ctx, kube.Nodes, n, &corev1.Node{}))
}

// remove asks for the removal of nodes, and withdraw takes that back.
func (r *rig) remove(nodes ...string) {
	r.t.Helper()
	for _, name := range nodes {
		r.editNode(name, func(n *corev1.Node) { metav1.SetMetaDataAnnotation(&n.ObjectMeta, api.RemoveAnnotation, "true") })
	}
}

func (r *rig) withdraw(name string) {
	r.t.Helper()
	r.editNode(name, func(n *corev1.Node) { delete(n.Annotations, api.RemoveAnnotation) })
}

// tainted lists the nodes that carry a drain's taint.
func (r *rig) tainted() []string {
	r.t.Helper()
	return r.taintedWith(api.DrainTaint)
}

func (r *rig) taintedWith(key string) []string {
	r.t.Helper()
	var names []string
	for _, n := range r.nodes() {
		if slices.ContainsFunc(n.Spec.Taints, func(t corev1.Taint) bool { return t.Key == key }) {
			names = append(names, n.Name)
		}
	}
	return names
}

// awaitWrites runs until the cloud has received n writes.
func (r *rig) awaitWrites(n int) {
	r.t.Helper()
	r.await("a write", time.Hour, func() bool { return len(r.sim.Writes()) >= n })
}

// drained annotates a node, and stops the clock at the moment its request is due.
func (r *rig) drained(node string) {
	r.t.Helper()
	r.remove(node)
	r.quiesce()
	equal(r.t, "tainted", r.tainted(), []string{node})
	r.skip(r.settings.TaintDelay)
}
