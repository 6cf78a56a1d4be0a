package kubelet

import (
	"context"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
)

const (
	workers = 4
	byNode  = "node"
	// Delayed pods are polled in real time. A timer on an injected clock would
	// be missed if the clock jumped while the timer was being set.
	delayedPoll = 20 * time.Millisecond
)

var boundPods = fields.OneTermNotEqualSelector("spec.nodeName", "")

// listThenWatch skips streaming lists, which neither sandbox cluster serves.
type listThenWatch struct{ *cache.ListWatch }

func (listThenWatch) IsWatchListSemanticsUnSupported() bool { return true }

// watcher is the state of one Run.
type watcher struct {
	*Kubelet
	pods, nodes cache.SharedIndexInformer
	queue       workqueue.TypedRateLimitingInterface[string]
}

// Run watches pods and Nodes until ctx ends, and then returns nil. It rides out
// an API server that is away.
func (k *Kubelet) Run(ctx context.Context) error {
	source := func(resource string, selector fields.Selector) cache.ListerWatcher {
		return listThenWatch{cache.NewListWatchFromClient(k.client.RESTClient(), resource, "", selector)}
	}
	w := watcher{
		Kubelet: k,
		pods: cache.NewSharedIndexInformer(source("pods", boundPods), &corev1.Pod{}, 0, cache.Indexers{
			byNode: func(pod any) ([]string, error) { return []string{pod.(*corev1.Pod).Spec.NodeName}, nil },
		}),
		nodes: cache.NewSharedIndexInformer(source("nodes", fields.Everything()), &corev1.Node{}, 0, nil),
		queue: workqueue.NewTypedRateLimitingQueue(
			workqueue.NewTypedItemExponentialFailureRateLimiter[string](5*time.Millisecond, time.Second)),
	}
	var wg sync.WaitGroup
	defer wg.Wait()
	defer w.queue.ShutDown()

	if _, err := w.pods.AddEventHandler(onChange(w.queue.Add)); err != nil {
		return fmt.Errorf("watch pods: %w", err)
	}
	if _, err := w.nodes.AddEventHandler(onChange(w.nodeChanged)); err != nil {
		return fmt.Errorf("watch nodes: %w", err)
	}
	wg.Go(func() { w.pods.RunWithContext(ctx) })
	wg.Go(func() { w.nodes.RunWithContext(ctx) })
	for range workers {
		wg.Go(func() { w.work(ctx) })
	}
	<-ctx.Done()
	return nil
}

func onChange(changed func(key string)) cache.ResourceEventHandler {
	notify := func(object any) {
		if key, err := cache.DeletionHandlingMetaNamespaceKeyFunc(object); err == nil {
			changed(key)
		}
	}
	return cache.ResourceEventHandlerFuncs{
		AddFunc:    notify,
		UpdateFunc: func(_, object any) { notify(object) },
		DeleteFunc: notify,
	}
}

func (w watcher) nodeChanged(name string) {
	w.noteNode(name)
	keys, _ := w.pods.GetIndexer().IndexKeys(byNode, name) // fails only for an unknown index
	for _, key := range keys {
		w.queue.Add(key)
	}
}

func (w watcher) work(ctx context.Context) {
	for {
		key, shutDown := w.queue.Get()
		if shutDown || ctx.Err() != nil {
			return
		}
		result, err := w.syncKey(ctx, key)
		switch {
		case err != nil:
			if !apierrors.IsConflict(err) && ctx.Err() == nil {
				w.log.Warn("sync pod", "pod", key, "error", err)
			}
			w.queue.AddRateLimited(key)
		case result == delayed:
			w.queue.AddAfter(key, delayedPoll)
		default:
			w.queue.Forget(key)
		}
		w.queue.Done(key)
	}
}

func (w watcher) syncKey(ctx context.Context, key string) (outcome, error) {
	cached, exists, err := w.pods.GetStore().GetByKey(key)
	if err != nil || !exists {
		return untouched, err
	}
	pod := cached.(*corev1.Pod)
	cached, _, err = w.nodes.GetStore().GetByKey(pod.Spec.NodeName)
	if err != nil {
		return untouched, err
	}
	node, _ := cached.(*corev1.Node)
	return w.syncPod(ctx, pod, node)
}
