package ovhsim

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/kubernetes"
)

// Kubernetes is the cluster that machines join. Errors are the API server's.
type Kubernetes interface {
	ListNodes(ctx context.Context) ([]corev1.Node, error)
	CreateNode(ctx context.Context, node *corev1.Node) error
	UpdateNode(ctx context.Context, node *corev1.Node) error
	DeleteNode(ctx context.Context, name string) error
	ListPods(ctx context.Context, nodeName string) ([]corev1.Pod, error)
	// EvictPod honours disruption budgets.
	EvictPod(ctx context.Context, pod *corev1.Pod) error
	// DeletePod gives no grace period.
	DeletePod(ctx context.Context, pod *corev1.Pod) error
}

// NewKubernetes returns the Kubernetes side for a client. Raise the client's
// rate limit: at the default of five requests a second, Steps are slow.
func NewKubernetes(client kubernetes.Interface) Kubernetes { return clientset{client} }

type clientset struct{ client kubernetes.Interface }

func (c clientset) ListNodes(ctx context.Context) ([]corev1.Node, error) {
	list, err := c.client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

func (c clientset) CreateNode(ctx context.Context, node *corev1.Node) error {
	_, err := c.client.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{})
	return err
}

func (c clientset) UpdateNode(ctx context.Context, node *corev1.Node) error {
	_, err := c.client.CoreV1().Nodes().Update(ctx, node, metav1.UpdateOptions{})
	return err
}

func (c clientset) DeleteNode(ctx context.Context, name string) error {
	return c.client.CoreV1().Nodes().Delete(ctx, name, metav1.DeleteOptions{})
}

func (c clientset) ListPods(ctx context.Context, nodeName string) ([]corev1.Pod, error) {
	onNode := fields.OneTermEqualSelector("spec.nodeName", nodeName).String()
	list, err := c.client.CoreV1().Pods(metav1.NamespaceAll).List(ctx, metav1.ListOptions{FieldSelector: onNode})
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

func (c clientset) EvictPod(ctx context.Context, pod *corev1.Pod) error {
	// The typed call would sleep through a Retry-After, and stall the Step.
	return c.client.CoreV1().RESTClient().Post().
		Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("eviction").MaxRetries(0).
		Body(&policyv1.Eviction{
			ObjectMeta:    metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name},
			DeleteOptions: &metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(pod.UID))},
		}).Do(ctx).Error()
}

func (c clientset) DeletePod(ctx context.Context, pod *corev1.Pod) error {
	return c.client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{
		GracePeriodSeconds: new(int64(0)),
		Preconditions:      metav1.NewUIDPreconditions(string(pod.UID)),
	})
}

// isWorkload reports whether a drain must move the pod.
func isWorkload(pod *corev1.Pod) bool {
	if pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
		return false
	}
	if _, mirror := pod.Annotations[corev1.MirrorPodAnnotationKey]; mirror {
		return false
	}
	owner := metav1.GetControllerOf(pod)
	return owner == nil || owner.Kind != "DaemonSet"
}
