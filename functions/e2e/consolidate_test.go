package e2e

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
)

// disruptions judges workloads from every change to their pods, in order. It
// trusts neither Sluice nor the status of a budget.
type disruptions struct {
	w *world

	mu   sync.Mutex
	pods map[types.UID]*corev1.Pod
	// original holds the pods that were there at the start, and stopped all that have been told to stop since.
	original, stopped map[types.UID]bool
	// replicas is how many pods each app began with, and worst how many of them it has lacked at once.
	replicas, worst map[string]int
}

// watchDisruptions must be called while all pods run.
func (w *world) watchDisruptions() *disruptions {
	w.t.Helper()
	pods := w.core.CoreV1().Pods(namespace)
	list, err := pods.List(w.t.Context(), metav1.ListOptions{})
	w.check(err)
	d := &disruptions{
		w: w, pods: map[types.UID]*corev1.Pod{}, original: map[types.UID]bool{}, stopped: map[types.UID]bool{},
		replicas: map[string]int{}, worst: map[string]int{},
	}
	for i, pod := range list.Items {
		d.pods[pod.UID], d.original[pod.UID] = &list.Items[i], true
		d.replicas[pod.Labels["app"]]++
	}
	// An informer would paper over a gap in the history.
	changes, err := watchtools.NewRetryWatcherWithContext(w.t.Context(),
		list.ResourceVersion, &cache.ListWatch{WatchFuncWithContext: pods.Watch})
	w.check(err)
	w.background(func(context.Context) {
		for change := range changes.ResultChan() {
			if pod, ok := change.Object.(*corev1.Pod); ok {
				d.note(pod, change.Type == watch.Deleted)
			} else {
				w.t.Errorf("the watch on pods broke: %v", change.Object)
			}
		}
	})
	return d
}

func (d *disruptions) note(pod *corev1.Pod, deleted bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.pods[pod.UID] = pod
	if deleted {
		delete(d.pods, pod.UID)
	}
	if deleted || pod.DeletionTimestamp != nil {
		d.stopped[pod.UID] = true
	}
	app := pod.Labels["app"]
	d.worst[app] = max(d.worst[app], d.replicas[app]-d.available(app))
}

func (d *disruptions) available(app string) (n int) {
	for _, pod := range d.pods {
		if pod.Labels["app"] == app && pod.DeletionTimestamp == nil &&
			slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
				return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
			}) {
			n++
		}
	}
	return n
}

// wantWithin waits until an app is whole again, and checks that it was disrupted, but never beyond its budget.
func (d *disruptions) wantWithin(app string, maxUnavailable int) {
	d.w.t.Helper()
	var worst int
	d.w.await("the watch shows all pods of "+app+" bound and Ready", func() bool {
		live := d.w.running(app)
		d.mu.Lock()
		defer d.mu.Unlock()
		for _, pod := range d.pods {
			if pod.Labels["app"] == app && live[pod.Name] == "" {
				return false
			}
		}
		worst = d.worst[app]
		return d.available(app) == d.replicas[app]
	})
	if worst < 1 || worst > maxUnavailable {
		d.w.t.Errorf("%s lacked %d pods at once, want 1 to %d", app, worst, maxUnavailable)
	}
}

// moves counts the pods that were stopped, and those of them that were themselves replacements.
func (d *disruptions) moves() (all, again int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for uid := range d.stopped {
		if !d.original[uid] {
			again++
		}
	}
	return len(d.stopped), again
}

// addDisruptionBudget returns once the disruption controller has counted the app's running pods.
func (w *world) addDisruptionBudget(app string, maxUnavailable int) {
	w.t.Helper()
	budgets := w.core.PolicyV1().PodDisruptionBudgets(namespace)
	_, err := budgets.Create(w.t.Context(), &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Name: app},
		Spec: policyv1.PodDisruptionBudgetSpec{
			Selector:       &metav1.LabelSelector{MatchLabels: map[string]string{"app": app}},
			MaxUnavailable: new(intstr.FromInt(maxUnavailable)),
		},
	}, metav1.CreateOptions{})
	w.check(err)
	w.await("the budget of "+app+" is open", func() bool {
		budget, err := budgets.Get(w.t.Context(), app, metav1.GetOptions{})
		w.check(err)
		return int(budget.Status.DisruptionsAllowed) == maxUnavailable
	})
}

// ourTaintsAndBudgets lists Sluice's taints and temporary budgets, and all cordons.
func (w *world) ourTaintsAndBudgets() (leftovers, cordoned []string) {
	w.t.Helper()
	nodes, err := w.core.CoreV1().Nodes().List(w.t.Context(), metav1.ListOptions{})
	w.check(err)
	for _, n := range nodes.Items {
		for _, taint := range n.Spec.Taints {
			if strings.HasPrefix(taint.Key, "sluice.dev/") {
				leftovers = append(leftovers, n.Name+" "+taint.Key)
			}
		}
		if n.Spec.Unschedulable {
			cordoned = append(cordoned, n.Name)
		}
	}
	for _, budget := range w.drainBudgets() {
		leftovers = append(leftovers, "budget "+budget.Name)
	}
	return leftovers, cordoned
}

// awaitCleanedUp also checks that these nodes, and no others, are cordoned.
func (w *world) awaitCleanedUp(wantCordoned ...string) {
	w.t.Helper()
	var leftovers, cordoned []string
	if poll(w.t.Context(), func() bool { leftovers, cordoned = w.ourTaintsAndBudgets(); return len(leftovers) == 0 }) != nil {
		w.t.Fatalf("these taints or budgets were left behind: %q", leftovers)
	}
	if !slices.Equal(cordoned, wantCordoned) {
		w.t.Errorf("the cordoned nodes are %q, want %q", cordoned, wantCordoned)
	}
}

// consolidationApp is a Deployment with a budget.
type consolidationApp struct {
	name                               string
	milliCPU, replicas, maxUnavailable int
}

// consolidationApps ask for 57.4 CPU, which is 30% of 50 nodes. Each budget is about a tenth.
var consolidationApps = []consolidationApp{
	{"search", 750, 16, 2}, {"shop", 500, 40, 4}, {"api", 250, 68, 7}, {"cache", 100, 84, 8},
}

// consolidationGrain divides every request, so no node can be filled more finely.
const consolidationGrain = 50

// waitsForPods reports whether a node is kept only until evicted pods are back.
func waitsForPods(k events.Kept) bool {
	return k.Reasons[0].Code == events.CodePodDisruptionBudget || k.Reasons[0].Code == events.CodeWorkloadShort
}

func TestFiftyNodesAtThirtyPercentShrinkToWithinATenthOfTheFewest(t *testing.T) {
	const size = 50
	w := newWorld(t, setup{pools: generalPool(size), env: []string{"SLUICE_GATHER=1s"}})
	first, err := w.core.CoreV1().Nodes().Get(t.Context(), w.nodes(general)[0], metav1.GetOptions{})
	w.check(err)
	allocatable := int(first.Status.Allocatable.Cpu().MilliValue())

	pods, requested, load := 0, 0, map[string]int{}
	for _, app := range consolidationApps {
		w.addDeployment(app.name, int32(app.replicas), podSpec(fmt.Sprintf("%dm", app.milliCPU)))
		w.await("all pods of "+app.name+" run", func() bool { return len(w.running(app.name)) == app.replicas })
		w.addDisruptionBudget(app.name, app.maxUnavailable)
		for _, node := range w.running(app.name) {
			load[node] += app.milliCPU
		}
		pods, requested = pods+app.replicas, requested+app.replicas*app.milliCPU
	}
	threshold := api.DefaultUtilization * float64(allocatable)
	for _, node := range w.nodes(general) {
		if load[node] == 0 || float64(load[node]) > threshold {
			t.Fatalf("the scheduler put %dm on %s, want every node in use and under the threshold", load[node], node)
		}
	}
	// Every node may go, so the threshold allows any set that holds the pods, and
	// no smaller one than this can. A looser reading stops at half-full nodes.
	fewest := int(math.Ceil(float64(requested) / float64(allocatable-allocatable%consolidationGrain)))
	halfFull := int(math.Ceil(float64(requested) / threshold))

	judge := w.watchDisruptions()
	w.addPool(general, api.PoolSpec{ScaleDown: api.ScaleDown{After: "1s"}})
	// Each replica has a source of its own, so they race on every event.
	server, _ := w.install()
	w.install()
	left, done := size, false
	for !done {
		// Patience is for each resize request, not for all of them.
		sent := len(w.resizes())
		w.await("another resize request is sent, or nothing is left to remove", func() bool {
			left = len(w.cloud.Machines(general))
			if left < size && w.settled(general, left) {
				plan := w.decodePlan(w.get(server, "/v1/plan").body)
				kept := slices.DeleteFunc(plan.Kept, waitsForPods)
				done = len(kept) == left && len(plan.Resizes) == 0 && w.settled(general, left)
			}
			return done || len(w.resizes()) > sent
		})
		for _, write := range w.cloud.Writes() {
			if write.Desired == nil || *write.Desired >= write.Before {
				t.Fatalf("the cloud received %s, want only shrinks", describe(write))
			}
		}
	}

	for _, app := range consolidationApps {
		judge.wantWithin(app.name, app.maxUnavailable)
	}
	for _, violation := range w.cloud.Violations() {
		t.Error(violation)
	}
	w.awaitCleanedUp()
	moves, again := judge.moves()
	t.Logf("%d nodes are left: %d is the fewest, and %d would be half full. %d evictions for %d pods, "+
		"%d of a pod that had already moved; %d eviction requests; %d resize requests",
		left, fewest, halfFull, moves, pods, again, len(w.evicted()), len(w.resizes()))
	if 10*left > 11*fewest {
		t.Errorf("%d nodes are left, want at most a tenth more than %d", left, fewest)
	}
}
