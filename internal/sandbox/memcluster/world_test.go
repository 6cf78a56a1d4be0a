package memcluster_test

import (
	"context"
	"os"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/kubernetes"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"sluice.dev/sluice/internal/sandbox/controlplane"
	"sluice.dev/sluice/internal/sandbox/kubelet"
	"sluice.dev/sluice/internal/sandbox/memcluster"
)

var (
	create metav1.CreateOptions
	get    metav1.GetOptions
	update metav1.UpdateOptions
	patch  metav1.PatchOptions
)

func startMemory(t *testing.T, opts memcluster.Options) *memcluster.Cluster {
	t.Helper()
	cluster, err := memcluster.Start(opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(cluster.Close)
	return cluster
}

func startReal(t *testing.T) *rest.Config {
	t.Helper()
	plane := controlplane.ForTest(t, controlplane.Options{})
	if err := plane.InstallCRDs(t.Context(), os.DirFS("testdata")); err != nil {
		t.Fatal(err)
	}
	return plane.Config()
}

func runKubelet(t *testing.T, config *rest.Config) {
	t.Helper()
	k, err := kubelet.New(config, kubelet.Options{})
	if err != nil {
		t.Fatal(err)
	}
	done := make(chan error)
	go func() { done <- k.Run(t.Context()) }()
	t.Cleanup(func() {
		if err := <-done; err != nil {
			t.Error(err)
		}
	})
}

// world is one test's share of a cluster: a namespace, and Nodes labelled with its name.
type world struct {
	*testing.T
	kubernetes.Interface
	ctx    context.Context
	config *rest.Config
	ns     string
	pods   corev1client.PodInterface
}

func newWorld(t *testing.T, config *rest.Config) *world {
	t.Helper()
	w := &world{T: t, Interface: kubernetes.NewForConfigOrDie(config), ctx: t.Context(), config: config}
	w.ns = must(w.CoreV1().Namespaces().Create(w.ctx,
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}, create))(w).Name
	w.pods = w.CoreV1().Pods(w.ns)
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "default"}}
	if _, err := w.CoreV1().ServiceAccounts(w.ns).Create(w.ctx, account, create); !apierrors.IsAlreadyExists(err) {
		w.ok(err)
	}
	return w
}

func must[T any](value T, err error) func(*world) T {
	return func(w *world) T {
		w.Helper()
		w.ok(err)
		return value
	}
}

func errOf[T any](_ T, err error) error { return err }

func (w *world) ok(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) refused(what string, is func(error) bool, err error) {
	w.Helper()
	if !is(err) {
		w.Fatalf("%s: got reason %q, error %v", what, apierrors.ReasonForError(err), err)
	}
}

func equal[T comparable](w *world, what string, got, want T) {
	w.Helper()
	if got != want {
		w.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func (w *world) eventually(what string, done func() bool) {
	w.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			w.Fatalf("gave up waiting until %s", what)
		}
	}
}

func cpus(amount string) corev1.ResourceRequirements {
	return corev1.ResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(amount)}}
}

// node registers a Ready Node with 4 CPUs.
func (w *world) node(name string, edits ...func(*corev1.Node)) *corev1.Node {
	w.Helper()
	size := corev1.ResourceList{
		"cpu": resource.MustParse("4"), "memory": resource.MustParse("8Gi"), "pods": resource.MustParse("110"),
	}
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: w.ns + "-" + name, Labels: map[string]string{"world": w.ns}},
		Status: corev1.NodeStatus{
			Capacity: size, Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}},
		},
	}
	for _, edit := range edits {
		edit(node)
	}
	return must(w.CoreV1().Nodes().Create(w.ctx, node, create))(w)
}

// template is a pod of 1 CPU that stays Terminating once deleted.
func (w *world) template() corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{
			Labels:      map[string]string{"app": "web"},
			Annotations: map[string]string{kubelet.StopAfterAnnotation: kubelet.Never},
		},
		Spec: corev1.PodSpec{
			NodeSelector: map[string]string{"world": w.ns},
			Containers:   []corev1.Container{{Name: "app", Image: "app", Resources: cpus("1")}},
		},
	}
}

func (w *world) pod(name string, edits ...func(*corev1.Pod)) *corev1.Pod {
	w.Helper()
	pod := &corev1.Pod{ObjectMeta: w.template().ObjectMeta, Spec: w.template().Spec}
	pod.Name = name
	for _, edit := range edits {
		edit(pod)
	}
	return must(w.pods.Create(w.ctx, pod, create))(w)
}

func (w *world) deployment(replicas int32) *appsv1.Deployment {
	w.Helper()
	return must(w.AppsV1().Deployments(w.ns).Create(w.ctx, &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: "web"},
		Spec: appsv1.DeploymentSpec{
			Replicas: &replicas, Selector: metav1.SetAsLabelSelector(w.template().Labels), Template: w.template(),
		},
	}, create))(w)
}

func (w *world) budget(name string, minAvailable, maxUnavailable *intstr.IntOrString) {
	w.Helper()
	must(w.PolicyV1().PodDisruptionBudgets(w.ns).Create(w.ctx, &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: policyv1.PodDisruptionBudgetSpec{
			Selector: metav1.SetAsLabelSelector(w.template().Labels), MinAvailable: minAvailable, MaxUnavailable: maxUnavailable,
		},
	}, create))(w)
}

func (w *world) awaitBudget(name string, healthy, allowed int32) {
	w.Helper()
	w.eventually("the budget has its status", func() bool {
		status := must(w.PolicyV1().PodDisruptionBudgets(w.ns).Get(w.ctx, name, get))(w).Status
		return status.ObservedGeneration == 1 && status.CurrentHealthy == healthy && status.DisruptionsAllowed == allowed
	})
}

func (w *world) awaitPod(name, state string, is func(*corev1.Pod) bool) (pod *corev1.Pod) {
	w.Helper()
	w.eventually(name+" is "+state, func() bool {
		pod = must(w.pods.Get(w.ctx, name, get))(w)
		return is(pod)
	})
	return pod
}

func (w *world) awaitGone(name string) {
	w.Helper()
	w.eventually(name+" is gone", func() bool { return apierrors.IsNotFound(errOf(w.pods.Get(w.ctx, name, get))) })
}

func (w *world) evict(name string, uid types.UID) error {
	return w.pods.EvictV1(w.ctx, &policyv1.Eviction{
		ObjectMeta:    metav1.ObjectMeta{Namespace: w.ns, Name: name},
		DeleteOptions: metav1.NewPreconditionDeleteOptions(string(uid)),
	})
}

func isRunning(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodRunning }

func isUnschedulable(pod *corev1.Pod) bool {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled {
			return c.Status == corev1.ConditionFalse && c.Reason == corev1.PodReasonUnschedulable
		}
	}
	return false
}
