// Package kubelet stands in for every kubelet of a cluster that has none. It
// runs no containers: it reports bound pods Running and Ready, finishes pods
// that are terminating, and removes the pods of deleted Nodes. It needs only
// the Kubernetes API, so it serves the real and the in-memory cluster alike.
package kubelet

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
)

const (
	// StopAfterAnnotation holds a pod in Terminating for a duration such as
	// "90s", counted from when the kubelet first sees it terminating. A value
	// that cannot be read is logged, and holds the pod like [Never].
	StopAfterAnnotation = "sandbox.sluice.dev/stop-after"
	// StartAfterAnnotation does the same for a bound pod that is Pending.
	StartAfterAnnotation = "sandbox.sluice.dev/start-after"
	// Never holds a pod until the annotation changes or its Node is deleted.
	Never = "never"
)

// Options are all optional.
type Options struct {
	// Clock times the annotations above and stamps pod conditions.
	Clock clock.PassiveClock
	// Logger hears of failed writes. By default nothing is logged.
	Logger *slog.Logger
	// Probed picks the pods that start unready, because the caller runs their probes.
	Probed func(*corev1.Pod) bool
}

// Kubelet acts for all Nodes at once.
type Kubelet struct {
	client corev1client.CoreV1Interface
	clock  clock.PassiveClock
	log    *slog.Logger
	probed func(*corev1.Pod) bool

	mu        sync.Mutex
	seenNodes map[string]bool
	// waiting holds when each pod was first seen to wait for one of the annotations.
	waiting map[wait]time.Time
}

type wait struct {
	pod        types.UID
	annotation string
}

// New returns a kubelet that does nothing until [Kubelet.Run] or [Kubelet.Sync].
func New(config *rest.Config, opts Options) (*Kubelet, error) {
	client, err := corev1client.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("create the kubelet's client: %w", err)
	}
	if opts.Clock == nil {
		opts.Clock = clock.RealClock{}
	}
	if opts.Logger == nil {
		opts.Logger = slog.New(slog.DiscardHandler)
	}
	return &Kubelet{
		client: client, clock: opts.Clock, log: opts.Logger, probed: opts.Probed,
		seenNodes: map[string]bool{}, waiting: map[wait]time.Time{},
	}, nil
}

// Sync does all that is due now from a live read, and returns how many pods it
// changed. It is for callers that advance a cluster step by step, and may be
// used with or without Run.
func (k *Kubelet) Sync(ctx context.Context) (changed int, err error) {
	pods, err := k.client.Pods("").List(ctx, metav1.ListOptions{FieldSelector: boundPods.String()})
	if err != nil {
		return 0, fmt.Errorf("list pods: %w", err)
	}
	nodeList, err := k.client.Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return 0, fmt.Errorf("list nodes: %w", err)
	}
	nodes := map[string]*corev1.Node{}
	for i, node := range nodeList.Items {
		nodes[node.Name] = &nodeList.Items[i]
	}
	bound := make([]*corev1.Pod, len(pods.Items))
	for i := range pods.Items {
		bound[i] = &pods.Items[i]
	}
	return k.SyncKnown(ctx, bound, nodes)
}

// SyncKnown is Sync for a caller that has the bound pods, and the Nodes by name, at hand.
func (k *Kubelet) SyncKnown(ctx context.Context, bound []*corev1.Pod, nodes map[string]*corev1.Node) (changed int, err error) {
	for name := range nodes {
		k.noteNode(name)
	}
	for _, pod := range bound {
		result, err := k.syncPod(ctx, pod, nodes[pod.Spec.NodeName])
		// On a conflict someone else changed the pod, so it needs another look too.
		if err != nil && !apierrors.IsConflict(err) {
			return changed, fmt.Errorf("sync pod %s/%s: %w", pod.Namespace, pod.Name, err)
		}
		if result == written {
			changed++
		}
	}
	return changed, nil
}

type outcome int

const (
	untouched outcome = iota
	written
	// delayed pods need another look when the clock has moved.
	delayed
)

// syncPod takes the next step for a bound pod. node is nil if it is not known.
func (k *Kubelet) syncPod(ctx context.Context, pod *corev1.Pod, node *corev1.Node) (outcome, error) {
	switch {
	case node == nil:
		return k.collectOrphan(ctx, pod)
	case pod.DeletionTimestamp != nil:
		return k.finish(ctx, pod)
	case pod.Status.Phase == corev1.PodPending && isReady(node):
		if result, held := k.delay(pod, StartAfterAnnotation); held {
			return result, nil
		}
		// Only Pending pods start, so a test can make a pod unready or failed.
		started := running(pod, metav1.NewTime(k.clock.Now()))
		if k.probed != nil && k.probed(pod) {
			started.Status.Conditions = slices.DeleteFunc(started.Status.Conditions,
				func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady })
		}
		_, err := k.client.Pods(pod.Namespace).UpdateStatus(ctx, started, metav1.UpdateOptions{})
		return written, ignoreNotFound(err)
	}
	return untouched, nil
}

func (k *Kubelet) collectOrphan(ctx context.Context, pod *corev1.Pod) (outcome, error) {
	k.mu.Lock()
	seen := k.seenNodes[pod.Spec.NodeName]
	k.mu.Unlock()
	if !seen && pod.Status.Phase == corev1.PodPending && pod.DeletionTimestamp == nil {
		return untouched, nil // its Node may be about to register
	}
	// The Node may only be missing from a cache.
	if _, err := k.client.Nodes().Get(ctx, pod.Spec.NodeName, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		return untouched, err
	}
	return k.remove(ctx, pod)
}

func (k *Kubelet) finish(ctx context.Context, pod *corev1.Pod) (outcome, error) {
	if result, held := k.delay(pod, StopAfterAnnotation); held {
		return result, nil
	}
	return k.remove(ctx, pod)
}

// delay reports whether one of a pod's annotations holds it where it is.
func (k *Kubelet) delay(pod *corev1.Pod, annotation string) (result outcome, held bool) {
	value, set := pod.Annotations[annotation]
	if !set || value == Never {
		return untouched, set
	}
	span, err := time.ParseDuration(value)
	if err != nil {
		k.log.Warn("pod is held: the annotation is neither a duration nor \"never\"",
			"pod", pod.Namespace+"/"+pod.Name, "annotation", annotation, "error", err)
		return untouched, true
	}
	return delayed, k.waitedFor(wait{pod.UID, annotation}) < span
}

func (k *Kubelet) remove(ctx context.Context, pod *corev1.Pod) (outcome, error) {
	if grace := pod.DeletionGracePeriodSeconds; grace != nil && *grace == 0 && len(pod.Finalizers) > 0 {
		return untouched, nil // only its finalizers keep it now
	}
	options := metav1.NewDeleteOptions(0)
	options.Preconditions = metav1.NewUIDPreconditions(string(pod.UID))
	err := ignoreNotFound(k.client.Pods(pod.Namespace).Delete(ctx, pod.Name, *options))
	if err == nil {
		k.forgetPod(pod.UID)
	}
	return written, err
}

func (k *Kubelet) noteNode(name string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.seenNodes[name] = true
}

func (k *Kubelet) waitedFor(w wait) time.Duration {
	k.mu.Lock()
	defer k.mu.Unlock()
	if _, ok := k.waiting[w]; !ok {
		k.waiting[w] = k.clock.Now()
	}
	return k.clock.Since(k.waiting[w])
}

func (k *Kubelet) forgetPod(pod types.UID) {
	k.mu.Lock()
	defer k.mu.Unlock()
	delete(k.waiting, wait{pod, StartAfterAnnotation})
	delete(k.waiting, wait{pod, StopAfterAnnotation})
}

func running(pod *corev1.Pod, now metav1.Time) *corev1.Pod {
	pod = pod.DeepCopy()
	pod.Status.Phase, pod.Status.StartTime = corev1.PodRunning, &now
	for _, kind := range []corev1.PodConditionType{
		corev1.PodScheduled, corev1.PodInitialized, corev1.ContainersReady, corev1.PodReady,
	} {
		condition := corev1.PodCondition{Type: kind, Status: corev1.ConditionTrue, LastTransitionTime: now}
		switch i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind }); {
		case i < 0:
			pod.Status.Conditions = append(pod.Status.Conditions, condition)
		case pod.Status.Conditions[i].Status != corev1.ConditionTrue:
			pod.Status.Conditions[i] = condition
		}
	}
	pod.Status.ContainerStatuses = nil
	for _, container := range pod.Spec.Containers {
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, corev1.ContainerStatus{
			Name: container.Name, Image: container.Image, Ready: true, Started: new(true),
			State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: now}},
		})
	}
	return pod
}

func isReady(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}

func ignoreNotFound(err error) error {
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}
