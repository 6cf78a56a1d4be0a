package engine_test

import (
	"context"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

// lastRead keeps what the rig has read of one kind. It looks at each step of the clock, and most steps change nothing.
type lastRead[T runtime.Object] struct {
	mu      sync.Mutex
	version int64
	value   T
	err     error
}

// get returns a copy, and reads only if the kind has changed.
func (l *lastRead[T]) get(r *rig, kind *kube.Kind, read func() (T, error)) (T, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if version := r.cluster.ChangedAt(kind.Resource); version == 0 || version != l.version {
		l.version = version
		l.value, l.err = read()
	}
	if l.err != nil {
		return l.value, l.err
	}
	return l.value.DeepCopyObject().(T), nil
}

func (r *rig) allNodes() (*corev1.NodeList, error) {
	return r.lastNodes.get(r, kube.Nodes, func() (*corev1.NodeList, error) {
		return r.typed.CoreV1().Nodes().List(r.ctx, metav1.ListOptions{})
	})
}

// rigNodes gives the cloud the Nodes that the rig has read.
type rigNodes struct {
	ovhsim.Kubernetes
	rig *rig
}

func (n rigNodes) ListNodes(context.Context) ([]corev1.Node, error) {
	list, err := n.rig.allNodes()
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

// runKubelets returns how many pods they have changed.
func (r *rig) runKubelets() int {
	r.t.Helper()
	pods, err := r.lastBound.get(r, kube.Pods, func() (*corev1.PodList, error) {
		return r.typed.CoreV1().Pods("").List(r.ctx, metav1.ListOptions{FieldSelector: "spec.nodeName!="})
	})
	r.must(err)
	nodes, err := r.allNodes()
	r.must(err)
	bound, byName := make([]*corev1.Pod, len(pods.Items)), map[string]*corev1.Node{}
	for i := range pods.Items {
		bound[i] = &pods.Items[i]
	}
	for i, n := range nodes.Items {
		byName[n.Name] = &nodes.Items[i]
	}
	changed, err := r.kubelet.SyncKnown(r.ctx, bound, byName)
	r.must(err)
	return changed
}
