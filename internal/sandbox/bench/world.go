package bench

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"

	"sluice.dev/sluice/deploy"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/sandbox/controlplane"
	"sluice.dev/sluice/internal/sandbox/kubelet"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

const (
	// general is the pool of every layout but the market. Its nodes offer 3830m of CPU.
	general = "general"
	// residents is the namespace of the pods that fill a layout, and work that of a turn's.
	residents, work = "residents", metav1.NamespaceDefault
	writers         = 16
)

// layout describes a cluster.
type layout struct {
	// full nodes have no capacity for another pod, and empty ones hold none.
	full, empty int
	// dense fills a node with 30 pods, and not 10.
	dense bool
	// market has the empty pools of the mixed workload instead.
	market bool
	// kubelets report bound pods Running.
	kubelets bool
	// stockRate leaves the controller manager at its default of 20 requests a second.
	stockRate bool
}

func (l layout) pools() []ovhsim.PoolSpec {
	if l.market {
		return marketPools()
	}
	return []ovhsim.PoolSpec{{Name: general, Desired: l.full + l.empty, Max: l.full + 500}}
}

// world is a cluster in which contenders take turns.
type world struct {
	layout layout
	plane  *controlplane.Plane
	core   kubernetes.Interface
	custom *kube.Client
	// founders are the Nodes of the layout.
	founders map[string]bool
	stop     func()
}

func newWorld(ctx context.Context, l layout) (*world, error) {
	var options controlplane.Options
	if l.stockRate {
		options.ControllerManagerFlags = []string{"--kube-api-qps=20", "--kube-api-burst=30"}
	}
	plane, err := controlplane.Start(ctx, options)
	if err != nil {
		return nil, err
	}
	w := &world{layout: l, plane: plane, stop: func() {}}
	if err := w.build(ctx); err != nil {
		w.close()
		return nil, err
	}
	return w, nil
}

func (w *world) close() {
	if w != nil {
		w.stop()
		_ = w.plane.Stop() // at worst a temporary directory stays
	}
}

func (w *world) build(ctx context.Context) (err error) {
	config := w.plane.Config()
	w.custom, err = kube.NewClient(config)
	if err != nil {
		return err
	}
	config.ContentType = runtime.ContentTypeProtobuf
	w.core, err = kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: residents}}
	if _, err := w.core.CoreV1().Namespaces().Create(ctx, namespace, metav1.CreateOptions{}); err != nil {
		return err
	}
	if err := w.plane.InstallCRDs(ctx, deploy.CRDs()); err != nil {
		return err
	}
	door := &door{Kubernetes: ovhsim.NewKubernetes(w.core), hold: true}
	cloud, err := w.newCloud(ctx, door, ovhsim.Timings{}, false)
	if err != nil {
		return err
	}
	if err := door.admit(ctx); err != nil {
		return err
	}
	machines := cloud.Machines("")
	w.founders = map[string]bool{}
	for _, m := range machines {
		w.founders[m.Name] = true
	}
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "default"}}
	_, err = w.core.CoreV1().ServiceAccounts(residents).Create(ctx, account, metav1.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return err
	}
	if w.layout.kubelets {
		kubelets, err := kubelet.New(config, kubelet.Options{})
		if err != nil {
			return err
		}
		w.stop = background(ctx, func(ctx context.Context) { _ = kubelets.Run(ctx) }) // without them, a row times out
	}
	podsPerNode, cpu, memory := 10, "380m", "1Gi"
	if w.layout.dense {
		podsPerNode, cpu, memory = 30, "127m", "340Mi"
	}
	return inParallel(w.layout.full*podsPerNode, func(i int) error {
		pod := newPod(fmt.Sprint("resident-", i), cpu, memory)
		pod.Labels["app"], pod.Spec.NodeName = fmt.Sprint("resident-", i%97), machines[i/podsPerNode].Name
		_, err := w.core.CoreV1().Pods(residents).Create(ctx, pod, metav1.CreateOptions{})
		return err
	})
}

// newCloud returns the layout's cloud. Its seed is fixed, so each has the same machines.
func (w *world) newCloud(ctx context.Context, d *door, timings ovhsim.Timings, autoscale bool) (*ovhsim.Sim, error) {
	cloud := ovhsim.New(ovhsim.Config{
		Kubernetes: d, Timings: timings, Flavors: marketFlavors(),
		// The peer reads the pool from the reply, and counts a flavor's RAM in GiB.
		Behaviour: ovhsim.Behaviour{PutReply: ovhsim.ReplyPool, RAMInGiB: w.layout.market},
	})
	for _, spec := range w.layout.pools() {
		spec.Autoscale = autoscale
		if _, err := cloud.AddPool(spec); err != nil {
			return nil, err
		}
	}
	return cloud, cloud.Step(ctx)
}

// reset removes all that a turn has added.
func (w *world) reset(ctx context.Context) error {
	errs := []error{
		w.core.CoreV1().Pods(work).DeleteCollection(ctx, *metav1.NewDeleteOptions(0), metav1.ListOptions{}),
		w.forgetPeer(ctx),
	}
	for _, kind := range []*kube.Kind{kube.Nodes, kube.Pools, kube.Ledgers, kube.Histories} {
		_, err := w.custom.ListAll(ctx, kind, func(o kube.Object) {
			if kind != kube.Nodes || !w.founders[o.GetName()] {
				errs = append(errs, w.custom.Delete(ctx, kind, "", o.GetName(), o.GetUID()))
			}
		})
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// forgetPeer removes its status and its lease, for which the next one would wait.
func (w *world) forgetPeer(ctx context.Context) error {
	return errors.Join(slices.DeleteFunc([]error{
		w.core.CoreV1().ConfigMaps(metav1.NamespaceSystem).Delete(ctx, "cluster-autoscaler-status", metav1.DeleteOptions{}),
		w.core.CoordinationV1().Leases(metav1.NamespaceSystem).Delete(ctx, "cluster-autoscaler", metav1.DeleteOptions{}),
	}, apierrors.IsNotFound)...)
}

// settled reports that Sluice knows every pool, and has no operation open.
func (w *world) settled(ctx context.Context) bool {
	var l api.Ledger
	return w.custom.Get(ctx, kube.Ledgers, "", api.LedgerName, &l) == nil && len(l.Spec.Groups) > 0 &&
		!slices.ContainsFunc(l.Spec.Groups, func(g api.Group) bool { return !g.Known() || g.Operation != nil })
}

// door stands between the cloud and the cluster. Only the cloud's steps use it, one at a time.
type door struct {
	ovhsim.Kubernetes
	// inside are the Nodes that exist already.
	inside map[string]bool
	// hold keeps new Nodes waiting until admit.
	hold    bool
	waiting []corev1.Node
}

func (d *door) CreateNode(ctx context.Context, node *corev1.Node) error {
	switch {
	case d.inside[node.Name]:
	case d.hold:
		d.waiting = append(d.waiting, *node)
	default:
		return d.Kubernetes.CreateNode(ctx, node)
	}
	return nil
}

func (d *door) ListNodes(ctx context.Context) ([]corev1.Node, error) {
	nodes, err := d.Kubernetes.ListNodes(ctx)
	return append(nodes, d.waiting...), err
}

func (d *door) admit(ctx context.Context) error {
	nodes := d.waiting
	d.waiting = nil
	return inParallel(len(nodes), func(i int) error { return d.Kubernetes.CreateNode(ctx, &nodes[i]) })
}

func newPod(name, cpu, memory string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"app": "work"}},
		Spec: corev1.PodSpec{TerminationGracePeriodSeconds: new(int64(0)), Containers: []corev1.Container{{
			Name: "app", Image: "example.invalid/app",
			Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{
				corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse(memory),
			}},
		}}},
	}
}

func unschedulable(pod *corev1.Pod) bool {
	return pod.Spec.NodeName == "" &&
		slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Reason == corev1.PodReasonUnschedulable
		})
}

// justRefused takes nil for a pod that was not known.
func justRefused(old, pod *corev1.Pod) bool {
	return unschedulable(pod) && (old == nil || !unschedulable(old))
}

func bound(pod *corev1.Pod) bool { return pod.Spec.NodeName != "" }

func inParallel(n int, f func(i int) error) error {
	g, failed := errgroup.WithContext(context.Background())
	g.SetLimit(writers)
	for i := 0; i < n && failed.Err() == nil; i++ {
		g.Go(func() error { return f(i) })
	}
	return g.Wait()
}

// background runs f until stop, which waits for it.
func background(ctx context.Context, f func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() { f(ctx) })
	return func() {
		cancel()
		running.Wait()
	}
}
