package memcluster_test

import (
	"path/filepath"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"
	clocktesting "k8s.io/utils/clock/testing"

	"sluice.dev/sluice/internal/sandbox/memcluster"
)

func (w *world) podsPerNode() map[string]int {
	counts := map[string]int{}
	for _, pod := range must(w.pods.List(w.ctx, metav1.ListOptions{}))(w).Items {
		counts[pod.Spec.NodeName]++
	}
	return counts
}

func TestPausedSchedulerWaitsThenSpreadsOverReadyNodes(t *testing.T) {
	cluster := startMemory(t, memcluster.Options{Paused: []memcluster.Controller{memcluster.Scheduler}})
	w := newWorld(t, cluster.Config())
	a, b := w.node("a"), w.node("b")
	w.node("broken", func(node *corev1.Node) { node.Status.Conditions[0].Status = corev1.ConditionFalse })
	w.deployment(4)
	w.ok(cluster.Settle(w.ctx))
	equal(w, "unbound pods", w.podsPerNode()[""], 4)
	cluster.Resume()
	w.ok(cluster.Settle(w.ctx))
	equal(w, "pods on a and b", [2]int{w.podsPerNode()[a.Name], w.podsPerNode()[b.Name]}, [2]int{2, 2})
}

func TestSettledClusterWritesNothingAsTimePasses(t *testing.T) {
	clock := clocktesting.NewFakeClock(time.Date(2026, 1, 5, 9, 0, 0, 0, time.UTC))
	cluster := startMemory(t, memcluster.Options{Clock: clock, Manual: true})
	w := newWorld(t, cluster.Config())
	equal(w, "created at", w.deployment(1200).CreationTimestamp.UTC(), clock.Now())
	equal(w, "pods before Settle", w.podsPerNode()[""], 0)
	w.ok(cluster.Settle(w.ctx))
	before, requests := must(w.pods.List(w.ctx, metav1.ListOptions{}))(w), cluster.Requests()
	equal(w, "pods", len(before.Items), 1200)
	equal(w, "marked", isUnschedulable(&before.Items[0]), true)
	clock.Step(time.Hour)
	w.ok(cluster.Settle(w.ctx))
	equal(w, "version", must(w.pods.List(w.ctx, metav1.ListOptions{Limit: 1}))(w).ResourceVersion, before.ResourceVersion)
	equal(w, "requests since", cluster.Requests()-requests, 1)
}

func TestChangedTemplateReplacesThePods(t *testing.T) {
	cluster := startMemory(t, memcluster.Options{Manual: true})
	w := newWorld(t, cluster.Config())
	deployment := w.deployment(1)
	w.ok(cluster.Settle(w.ctx))
	deployment.ResourceVersion, deployment.Spec.Template.Spec.Containers[0].Image = "", "newer"
	must(w.AppsV1().Deployments(w.ns).Update(w.ctx, deployment, update))(w)
	w.ok(cluster.Settle(w.ctx))
	pods := must(w.pods.List(w.ctx, metav1.ListOptions{}))(w).Items
	equal(w, "pods", len(pods), 1)
	equal(w, "image", pods[0].Spec.Containers[0].Image, "newer")
}

func TestCompactedHistoryExpiresAWatch(t *testing.T) {
	cluster := startMemory(t, memcluster.Options{})
	w := newWorld(t, cluster.Config())
	a := w.node("a")
	w.node("b")
	cluster.Compact()
	watcher := must(w.CoreV1().Nodes().Watch(w.ctx, metav1.ListOptions{ResourceVersion: a.ResourceVersion}))(w)
	defer watcher.Stop()
	w.refused("old version", apierrors.IsResourceExpired, apierrors.FromObject((<-watcher.ResultChan()).Object))
}

func TestStockInformerFollowsThroughAKubeconfig(t *testing.T) {
	cluster := startMemory(t, memcluster.Options{})
	path := filepath.Join(t.TempDir(), "kubeconfig")
	if err := cluster.WriteKubeconfig(path); err != nil {
		t.Fatal(err)
	}
	config, err := clientcmd.BuildConfigFromFlags("", path)
	if err != nil {
		t.Fatal(err)
	}
	w := newWorld(t, config)
	w.node("listed")
	informer := cache.NewSharedInformer(cache.NewListWatchFromClient(w.CoreV1().RESTClient(),
		"nodes", "", fields.Everything()), &corev1.Node{}, 0)
	go informer.RunWithContext(w.ctx)
	w.eventually("the informer has listed", informer.HasSynced)
	w.node("watched")
	w.eventually("it has both nodes", func() bool { return len(informer.GetStore().List()) == 2 })

	groups, _, err := w.Discovery().ServerGroupsAndResources()
	w.ok(err)
	equal(w, "last group discovered", groups[len(groups)-1].Name, "sluice.dev")
}

func TestDryRunIsNeverPerformed(t *testing.T) {
	w := newWorld(t, startMemory(t, memcluster.Options{}).Config())
	node := w.node("a")
	dryRun := []string{metav1.DryRunAll}
	_, err := w.CoreV1().Nodes().Update(w.ctx, node, metav1.UpdateOptions{DryRun: dryRun})
	w.refused("dry run of an update", apierrors.IsBadRequest, err)
	w.ok(w.CoreV1().Nodes().Delete(w.ctx, node.Name, metav1.DeleteOptions{DryRun: dryRun}))
	must(w.CoreV1().Nodes().Get(w.ctx, node.Name, get))(w)
}
