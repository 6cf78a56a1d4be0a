package memcluster_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/intstr"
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

func TestARolloutKeepsToItsStrategy(t *testing.T) {
	rolling := func(surge, unavailable int32) appsv1.DeploymentStrategy {
		return appsv1.DeploymentStrategy{RollingUpdate: &appsv1.RollingUpdateDeployment{
			MaxSurge: new(intstr.FromInt32(surge)), MaxUnavailable: new(intstr.FromInt32(unavailable)),
		}}
	}
	for name, c := range map[string]struct {
		replicas int32
		strategy appsv1.DeploymentStrategy
		// steps are the numbers of old and new pods, each time that the last have become Ready.
		steps string
	}{
		"one replica":     {1, appsv1.DeploymentStrategy{}, "1+1 0+1"},
		"four replicas":   {4, appsv1.DeploymentStrategy{}, "3+2 1+4 0+4"},
		"no surge":        {2, rolling(0, 1), "1+1 0+2"},
		"none to spare":   {2, rolling(1, 0), "2+1 1+2 0+2"},
		"all at one time": {2, appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType}, "0+2"},
	} {
		t.Run(name, func(t *testing.T) {
			cluster := startMemory(t, memcluster.Options{Manual: true})
			w := newWorld(t, cluster.Config())
			step := func() string {
				w.ok(cluster.Settle(w.ctx))
				pods, updated := must(w.pods.List(w.ctx, metav1.ListOptions{}))(w).Items, 0
				for _, pod := range pods {
					if pod.Spec.Containers[0].Image == "newer" {
						updated++
					}
					pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionTrue})
					must(w.pods.UpdateStatus(w.ctx, &pod, update))(w)
				}
				return fmt.Sprintf("%d+%d", len(pods)-updated, updated)
			}
			deployment := w.deployment(c.replicas)
			step()
			w.ok(cluster.Settle(w.ctx))
			deployment.ResourceVersion, deployment.Spec.Template.Spec.Containers[0].Image = "", "newer"
			deployment.Spec.Strategy = c.strategy
			must(w.AppsV1().Deployments(w.ns).Update(w.ctx, deployment, update))(w)
			for want := range strings.FieldsSeq(c.steps) {
				equal(w, "old and new pods", step(), want)
			}
		})
	}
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
