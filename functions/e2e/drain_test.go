package e2e

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/sandbox/kubelet"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

// drainApp starts a StatefulSet of small pods on one node, under maxUnavailable: 1.
// Their replacements may run anywhere, and come only when the old pod is gone.
func (w *world) drainApp(app, node string, replicas int) {
	w.t.Helper()
	like := deployment(app, int32(replicas), podSpec("100m")).Spec
	like.Template.Spec.NodeName = node
	sets := w.core.AppsV1().StatefulSets(namespace)
	_, err := sets.Create(w.t.Context(),
		&appsv1.StatefulSet{ObjectMeta: metav1.ObjectMeta{Name: app}, Spec: appsv1.StatefulSetSpec{
			Replicas: like.Replicas, Selector: like.Selector, Template: like.Template,
			PodManagementPolicy: appsv1.ParallelPodManagement,
			UpdateStrategy:      appsv1.StatefulSetUpdateStrategy{Type: appsv1.OnDeleteStatefulSetStrategyType},
		}}, metav1.CreateOptions{})
	w.check(err)
	w.await("all pods of "+app+" run", func() bool { return len(w.running(app)) == replicas })
	_, err = sets.Patch(w.t.Context(), app, types.MergePatchType,
		[]byte(`{"spec":{"template":{"spec":{"nodeName":null}}}}`), metav1.PatchOptions{})
	w.check(err)
	w.addDisruptionBudget(app, 1)
}

// drainPods returns the pods on a node, those that are terminating apart.
func (w *world) drainPods(node string) (running, terminating []string) {
	w.t.Helper()
	list, err := w.core.CoreV1().Pods(namespace).List(w.t.Context(), metav1.ListOptions{FieldSelector: "spec.nodeName=" + node})
	w.check(err)
	for _, pod := range list.Items {
		if pod.DeletionTimestamp == nil {
			running = append(running, pod.Name)
		} else {
			terminating = append(terminating, pod.Name)
		}
	}
	return running, terminating
}

// drainStopAfter sets how long pods take to stop.
func (w *world) drainStopAfter(after string, pods ...string) {
	w.t.Helper()
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, kubelet.StopAfterAnnotation, after)
	for _, pod := range pods {
		_, err := w.core.CoreV1().Pods(namespace).Patch(w.t.Context(), pod, types.MergePatchType, patch, metav1.PatchOptions{})
		w.check(err)
	}
}

// drainPatch applies a merge patch to a Node.
func (w *world) drainPatch(node, patch string) events.Ref {
	w.t.Helper()
	n, err := w.core.CoreV1().Nodes().Patch(w.t.Context(), node, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	w.check(err)
	return events.Ref{Name: node, ResourceVersion: n.ResourceVersion}
}

func (w *world) drainProtect(node string, on bool) {
	w.t.Helper()
	w.drainPatch(node,
		fmt.Sprintf(`{"metadata":{"annotations":{"cluster-autoscaler.kubernetes.io/scale-down-disabled":"%t"}}}`, on))
}

func (w *world) drainTainted(node, key string) bool {
	w.t.Helper()
	leftovers, _ := w.ourTaintsAndBudgets()
	return slices.Contains(leftovers, node+" "+key)
}

// drainBudgets returns the temporary budgets.
func (w *world) drainBudgets() []policyv1.PodDisruptionBudget {
	w.t.Helper()
	list, err := w.core.PolicyV1().PodDisruptionBudgets("").List(w.t.Context(),
		metav1.ListOptions{LabelSelector: api.TemporaryLabel})
	w.check(err)
	return list.Items
}

// drainUntilKilled lets a replica drain a node, and kills it as soon as a write
// that shows the drain as reached is stored, before it hears so.
func (w *world) drainUntilKilled(node string, reached func(*api.NodeRemoval) bool) {
	w.t.Helper()
	var doomed atomic.Pointer[process]
	doomed.Store(w.serve(w.proxy("doomed", func(_ context.Context, lw ledgerWrite, store func() int) {
		if store() == http.StatusOK && slices.ContainsFunc(lw.next.Spec.Groups, func(g api.Group) bool {
			return g.Removal(node) != nil && reached(g.Removal(node))
		}) {
			doomed.Load().Kill()
		}
	})))
	w.drainProtect(node, false)
	w.tickUntil(doomed.Load(), "the replica is killed", doomed.Load().Gone)
}

func TestAReplicaKilledAtAnyPhaseOfADrainLeavesNothingBehind(t *testing.T) {
	const replicas = 2
	crashes := []struct {
		phase api.Phase
		// left is how many pods are still on the node.
		left int
		// protected says that the node is protected before the successor starts.
		protected bool
	}{
		{api.PhaseChosen, replicas, false},
		{api.PhaseTainted, replicas, true},
		{api.PhaseTainted, replicas, false},
		{api.PhaseEvicting, 1, true},
		{api.PhaseEvicting, 1, false},
		{api.PhaseDrained, 0, true},
		{api.PhaseDrained, 0, false},
		{api.PhaseSent, 0, false},
	}
	// A successor has to sit out the dead replica's send permit.
	w := newWorld(t, setup{pools: generalPool(7), env: []string{"SLUICE_ATTEMPT_LIFETIME=4s"}})
	for _, node := range w.nodes(general) {
		w.drainProtect(node, true)
	}
	// The cloud would choose the newest node by itself.
	cordoned := w.oldestFirst(general)[6]
	w.drainPatch(cordoned, `{"spec":{"unschedulable":true}}`)
	w.addPool(general, api.PoolSpec{ScaleDown: api.ScaleDown{After: "0s"}})

	for i, crash := range crashes {
		if t.Failed() {
			return
		}
		outcome := map[bool]string{false: "the node goes", true: "the node returns to service"}[crash.protected]
		w.step(fmt.Sprintf("%s and %s", crash.phase, outcome), func(w *world) {
			app, node, size, want := fmt.Sprintf("app-%d", i), w.oldestFirst(general)[0], len(w.nodes(general)), w.resizes()
			w.drainApp(app, node, replicas)
			judge := w.watchDisruptions()

			w.drainUntilKilled(node, func(v *api.NodeRemoval) bool {
				return v.Phase == crash.phase && (v.Phase != api.PhaseEvicting || v.Pods < replicas)
			})
			running, _ := w.drainPods(node)
			if tainted := w.drainTainted(node, api.DrainTaint); len(running) != crash.left ||
				tainted == (crash.phase == api.PhaseChosen) {
				w.t.Fatalf("the dead replica left the pods %q, and tainted is %t", running, tainted)
			}
			w.wantResizes(want...)

			if crash.protected {
				w.drainProtect(node, true)
			} else {
				want = append(want, resize(general, size, size-1, node))
				size--
			}
			w.install()
			w.awaitSettled(general, size)
			w.awaitCleanedUp(cordoned)
			w.wantResizes(want...)
			if still, _ := w.drainPods(node); crash.protected &&
				slices.ContainsFunc(running, func(pod string) bool { return !slices.Contains(still, pod) }) {
				w.t.Errorf("the protected node had the pods %q, and now has %q", running, still)
			}
			if !crash.protected || crash.left < replicas {
				judge.wantWithin(app, 1)
			}
			w.check(w.core.AppsV1().StatefulSets(namespace).Delete(w.t.Context(), app, metav1.DeleteOptions{}))
			w.await("the pods of "+app+" are gone", func() bool {
				list, err := w.core.CoreV1().Pods(namespace).List(w.t.Context(), metav1.ListOptions{})
				return err == nil && len(list.Items) == 0
			})
		})
	}
}

// drainTimeout is short enough to sit out.
const drainTimeout = 6 * time.Second

// newDrainWorld returns a world of two nodes, and the one of them that runs both pods of db.
func newDrainWorld(t *testing.T) (w *world, node string) {
	w = newWorld(t, setup{
		pools: generalPool(2), env: []string{"SLUICE_GATHER=1s", "SLUICE_DRAIN_TIMEOUT=" + drainTimeout.String()},
	})
	nodes := w.oldestFirst(general)
	w.drainProtect(nodes[1], true)
	w.drainApp("db", nodes[0], 2)
	w.addPool(general, api.PoolSpec{ScaleDown: api.ScaleDown{After: "0s"}})
	return w, nodes[0]
}

// awaitDrainStopping returns the one pod that is terminating on a node, once so many others are left running.
func (w *world) awaitDrainStopping(node string, others int) string {
	w.t.Helper()
	var running, terminating []string
	w.await("a pod is terminating", func() bool {
		running, terminating = w.drainPods(node)
		return len(terminating) > 0 && len(running) <= others
	})
	if len(terminating) != 1 || len(running) != others {
		w.t.Fatalf("%q are terminating and %q are running, want 1 and %d", terminating, running, others)
	}
	return terminating[0]
}

func TestSlowPodsLeaveOneAfterTheOtherAndThenTheNodeGoes(t *testing.T) {
	w, node := newDrainWorld(t)
	w.drainStopAfter(kubelet.Never, "db-0", "db-1")
	judge := w.watchDisruptions()
	server, _ := w.install()
	w.install()

	first := w.awaitDrainStopping(node, 1)
	overdue := time.Now().Add(drainTimeout)
	w.await("the pod has outlasted the drain's time-out", func() bool { return time.Now().After(overdue) })
	w.deliver(server, tickEvent())
	w.awaitDrainStopping(node, 1)
	if v := w.group(general).Removal(node); v == nil || v.Phase != api.PhaseEvicting {
		t.Fatalf("the drain is %+v, want it to wait for a pod within its grace period", v)
	}
	w.drainStopAfter("0s", first)

	second := w.awaitDrainStopping(node, 0)
	w.deliver(server, tickEvent())
	w.wantResizes()
	w.drainStopAfter("0s", second)

	w.awaitSettled(general, 1)
	w.wantResizes(resize(general, 2, 1, node))
	judge.wantWithin("db", 1)
	w.awaitCleanedUp()
}

func TestADrainThatStopsProgressingIsCalledOff(t *testing.T) {
	w, node := newDrainWorld(t)
	// The replacement is never scheduled, so the budget never opens again.
	gate := []byte(`{"spec":{"template":{"spec":{"schedulingGates":[{"name":"example.com/held"}]}}}}`)
	_, err := w.core.AppsV1().StatefulSets(namespace).Patch(t.Context(), "db", types.MergePatchType, gate, metav1.PatchOptions{})
	w.check(err)
	server, _ := w.install()
	w.install()

	w.await("the drain has begun", func() bool { return w.drainTainted(node, api.DrainTaint) })
	w.await("the drain is called off", func() bool { return w.group(general).Removal(node) == nil })
	w.awaitCleanedUp()
	if running, terminating := w.drainPods(node); len(running) != 1 || len(terminating) != 0 {
		t.Errorf("the node runs %q while %q terminate, want the one pod that the budget protects", running, terminating)
	}
	w.await("the plan blames the stalled drain", func() bool {
		return slices.ContainsFunc(w.decodePlan(w.get(server, "/v1/plan").body).Kept, func(k events.Kept) bool {
			return k.Node == node && k.Reasons[0].Code == events.CodeDrainStalled
		})
	})
	w.occupy(node)
	w.wantResizes()
	if g := w.group(general); g.Target != 2 || len(g.Removals) > 0 {
		t.Errorf("the target is %d with the removals %+v, want 2 and none", g.Target, g.Removals)
	}
}

func TestARetiringPoolLendsABudgetToAWorkloadWithoutOne(t *testing.T) {
	const old, next, replicas = "old", "next", 3
	w := newWorld(t, setup{pools: []ovhsim.PoolSpec{{Name: old, Desired: 1}, {Name: next}}})
	node := w.nodes(old)[0]
	w.addDeployment("web", replicas, podSpec("1"))
	w.await("all pods run", func() bool { return len(w.running("web")) == replicas })
	judge := w.watchDisruptions()
	w.addPool(next, api.PoolSpec{})
	w.addPool(old, api.PoolSpec{MinNodes: 1})
	w.install()
	w.install()
	w.awaitSettled(old, 1)

	// With no capacity added yet, Sluice evicts nothing, and the budget can be tried out.
	tried := make(chan struct{})
	w.cloud.SetHooks(func(ovhsim.Write) {
		select {
		case <-tried:
		case <-t.Context().Done():
		}
	}, nil)
	w.patch(kube.Pools, old, `{"spec":{"retire":true}}`)
	w.await("the node is closed, and the disruption controller has counted a temporary budget", func() bool {
		budgets := w.drainBudgets()
		return len(budgets) == 1 && budgets[0].Status.ExpectedPods == replicas && budgets[0].Status.DisruptionsAllowed == 1 &&
			w.drainTainted(node, api.RetireTaint)
	})
	if evicted := w.evicted(); len(evicted) > 0 {
		t.Errorf("%q were evicted before there was capacity for them", evicted)
	}
	pods := slices.Collect(maps.Keys(w.running("web")))
	evict := func(pod string) error {
		return w.core.CoreV1().Pods(namespace).EvictV1(t.Context(), &policyv1.Eviction{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: pod},
		})
	}
	w.check(evict(pods[0]))
	if err := evict(pods[1]); !apierrors.IsTooManyRequests(err) || !strings.Contains(err.Error(), "disruption budget") {
		t.Errorf("a second eviction got %v, want the budget's refusal", err)
	}
	close(tried)

	w.awaitSettled(old, 0)
	w.awaitSettled(next, 1)
	w.wantResizes(resize(next, 0, 1), resize(old, 1, 0, node))
	judge.wantWithin("web", 1)
	w.awaitCleanedUp()
}

func TestOneEventAboutARelabelledWorkerCorrectsBothPoolGroups(t *testing.T) {
	w := newWorld(t, setup{pools: []ovhsim.PoolSpec{
		{Name: general, Desired: 3, Template: ovhsim.Template{Labels: map[string]string{"role": "worker"}}},
	}})
	w.addPool(general, api.PoolSpec{MinNodes: 3})
	for _, role := range []string{"worker", "infra"} {
		w.check(w.custom.Create(t.Context(), kube.PoolGroups, &api.PoolGroup{
			ObjectMeta: metav1.ObjectMeta{Name: role},
			Spec:       api.PoolGroupSpec{Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"role": role}}},
		}, &api.PoolGroup{}))
	}
	counts := func(role string, want int32) bool {
		var g api.PoolGroup
		w.check(w.custom.Get(t.Context(), kube.PoolGroups, "", role, &g))
		return g.Status.ObservedGeneration == g.Generation && g.Status.Nodes == want && g.Status.ReadyNodes == want
	}
	// There is no source, so nothing but the test's own events starts a pass.
	server, other := w.serve(), w.serve()
	w.tickUntil(server, "the groups count three workers", func() bool {
		return counts("worker", 3) && counts("infra", 0) && w.settled(general, 3)
	})

	relabelled := w.drainPatch(w.nodes(general)[0], `{"metadata":{"labels":{"role":"infra"}}}`)
	r := w.post(other, eventAbout(events.TypeNode, relabelled))
	if worker, infra := counts("worker", 2), counts("infra", 1); !worker || !infra {
		t.Errorf("after the reply %s, worker counts 2: %t, and infra counts 1: %t", r, worker, infra)
	}
	w.wantResizes()
}
