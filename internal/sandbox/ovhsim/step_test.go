package ovhsim_test

import (
	"context"
	"encoding/json"
	"errors"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

var minutes = ovhsim.Timings{ToInstance: time.Minute, ToNode: time.Minute, ToReady: time.Minute, ToDelete: time.Minute}

func TestMachineComesUpInStages(t *testing.T) {
	w := newWorld(t, ovhsim.Config{Timings: minutes}, ovhsim.PoolSpec{})
	w.must(w.put(1))
	type stage struct {
		status, pool, size string
		instance           bool
		nodes              int
	}
	for _, want := range []stage{
		{"INSTALLING", "UPSCALING", "UNDER_CAPACITY", false, 0},
		{"INSTALLING", "UPSCALING", "UNDER_CAPACITY", true, 0},
		{"INSTALLING", "UPSCALING", "UNDER_CAPACITY", true, 1},
		{"READY", "READY", "CAPACITY_OK", true, 1},
	} {
		w.after(time.Minute - time.Second)
		n, p := w.nodes("")[0], w.pool()
		equal(t, "stage", stage{n.Status, p.Status, p.SizeStatus, n.InstanceID != nil, len(w.kube.nodes)}, want)
		w.after(time.Second)
	}
}

func TestReadyMayComeBeforeTheNodeAndTheNodeMayLinger(t *testing.T) {
	w := newWorld(t, ovhsim.Config{
		Timings: minutes, Behaviour: ovhsim.Behaviour{ReadyBeforeNode: true, NodeLinger: time.Minute},
	}, ovhsim.PoolSpec{})
	w.must(w.put(1))
	w.after(time.Minute)
	equal(t, "status", w.nodes("")[0].Status, "READY")
	equal(t, "Nodes when READY", len(w.kube.nodes), 0)
	w.after(time.Minute)
	w.must(w.put(0, w.nodes("")[0].ID))
	w.after(time.Minute)
	equal(t, "machines", len(w.nodes("")), 0)
	equal(t, "lingering Nodes", len(w.kube.nodes), 1)
	w.after(time.Minute)
	equal(t, "Nodes at the end", len(w.kube.nodes), 0)
}

func TestDrainHonoursBudgetsForTenMinutes(t *testing.T) {
	w := newWorld(t, ovhsim.Config{Timings: minutes}, ovhsim.PoolSpec{Desired: 2})
	target := w.first[0]
	w.kube.run("web", target.Name)
	w.kube.run("guarded", target.Name)
	w.kube.run("done", target.Name).Status.Phase = corev1.PodSucceeded
	w.kube.run("logs", target.Name).OwnerReferences = []metav1.OwnerReference{{Kind: "DaemonSet", Controller: new(true)}}
	w.kube.run("elsewhere", w.first[1].Name)

	w.must(w.put(1, target.ID))
	equalLists(t, "violations", w.Violations(), []string{
		"node " + target.Name + " was removed while running shop/guarded, shop/web",
	})
	w.after(10*time.Minute - time.Second)
	equal(t, "machine", w.nodes("")[0].Status, "DELETING")
	equal(t, "pool", w.pool().Status+" "+w.pool().SizeStatus, "DOWNSCALING OVER_CAPACITY")
	equal(t, "cordoned", w.kube.node(target.Name).Spec.Unschedulable, true)
	equal(t, "pods during the drain", len(w.kube.pods), 4)

	w.after(time.Second)
	equal(t, "Nodes", len(w.kube.nodes), 1)
	equal(t, "pods", len(w.kube.pods), 1)
	equal(t, "forced", w.Removals()[0].Forced, true)
	equal(t, "machines", len(w.nodes("")), 1)
	if gone := w.nodes("?history=true"); len(gone) != 1 || gone[0].ID != target.ID ||
		gone[0].Status != "DELETED" || gone[0].DeletedAt == nil {
		t.Errorf("history: %+v", gone)
	}
}

func TestLastNodeGetsNoGracefulDrain(t *testing.T) {
	w := newWorld(t, ovhsim.Config{}, ovhsim.PoolSpec{Desired: 1})
	w.kube.run("guarded", w.first[0].Name)
	w.must(w.put(0, w.first[0].ID))
	w.after(0)
	equal(t, "Nodes and pods", len(w.kube.nodes)+len(w.kube.pods), 0)
}

func TestRemovalWaitsUntilItsPodsAreOnRecord(t *testing.T) {
	w := newWorld(t, ovhsim.Config{}, ovhsim.PoolSpec{Desired: 1})
	w.kube.run("web", w.first[0].Name)
	w.kube.err = errors.New("API server is down")
	w.must(w.put(0, w.first[0].ID))
	if err := w.Step(t.Context()); !errors.Is(err, w.kube.err) {
		t.Errorf("Step: %v", err)
	}
	w.kube.err = nil
	w.after(0)
	equalLists(t, "pods", w.Removals()[0].Pods, []string{"shop/web"})
}

func TestNodeLooksLikeOVHclouds(t *testing.T) {
	w := newWorld(t, ovhsim.Config{}, ovhsim.PoolSpec{
		Desired: 1, Flavor: "b2-7", Zone: "eu-west-par-a",
		Template: ovhsim.Template{
			Labels: map[string]string{"team": "shop"}, Taints: []corev1.Taint{{Key: "ci", Effect: "NoSchedule"}},
		},
		ShapeNode: func(n *corev1.Node) { n.Labels["shaped"] = "yes" },
	})
	node := w.kube.node(w.first[0].Name)
	equal(t, "providerID", node.Spec.ProviderID, "openstack:///"+*w.nodes("")[0].InstanceID)
	for key, want := range map[string]string{
		"nodepool": "general", "team": "shop", "shaped": "yes", "node.k8s.ovh/type": "standard",
		corev1.LabelTopologyZone: "eu-west-par-a", corev1.LabelTopologyRegion: "GRA7", corev1.LabelInstanceTypeStable: "b2-7",
	} {
		equal(t, key, node.Labels[key], want)
	}
	equal(t, "taints", len(node.Spec.Taints), 1)
	equal(t, "CPU", node.Status.Allocatable.Cpu().String(), "1840m")
	equal(t, "memory", node.Status.Allocatable.Memory().String(), "5410M")
	equal(t, "pods", node.Status.Allocatable.Pods().Value(), 110)
}

func TestCustomFlavorFollowsTheMemorySwitches(t *testing.T) {
	w := newWorld(t, ovhsim.Config{
		Flavors:   []ovhsim.Flavor{{Name: "big", VCPUs: 8, GPUs: 2, RAMGB: 20}},
		Behaviour: ovhsim.Behaviour{RAMInGiB: true, ProportionalReserve: true},
	}, ovhsim.PoolSpec{Desired: 1, Flavor: "big"})
	node := w.kube.nodes[0]
	equal(t, "memory", node.Status.Allocatable.Memory().Value(), 20<<30-2648_000_000)
	equal(t, "GPUs", node.Status.Allocatable.Name("nvidia.com/gpu", "").Value(), 2)
	equal(t, "type", node.Labels["node.k8s.ovh/type"], "gpu")
}

func TestTemplateChangeReachesExistingNodes(t *testing.T) {
	w := newWorld(t, ovhsim.Config{}, ovhsim.PoolSpec{
		Desired: 1, Template: ovhsim.Template{Labels: map[string]string{"old": "1"}},
	})
	w.kube.nodes[0].Spec.Taints = []corev1.Taint{{Key: "theirs", Effect: "NoSchedule"}}
	w.must(w.api.Put(w.poolPath, json.RawMessage(`{"template":{"metadata":{"labels":{"new":"2"},"annotations":{},"finalizers":[]},
		"spec":{"unschedulable":true,"taints":[{"key":"ci","value":"","effect":"NoExecute"}]}}}`), nil))
	w.after(0)
	node := w.kube.nodes[0]
	equal(t, "labels", node.Labels["old"]+node.Labels["new"], "2")
	equal(t, "taints", len(node.Spec.Taints), 2)
	equal(t, "unschedulable", node.Spec.Unschedulable, true)
}

func TestNodeDeletedThroughKubernetesComesBack(t *testing.T) {
	w := newWorld(t, ovhsim.Config{Timings: minutes}, ovhsim.PoolSpec{Desired: 1})
	w.kube.nodes = nil
	w.after(0)
	equal(t, "status", w.nodes("")[0].Status, "REDEPLOYING")
	w.after(2 * time.Minute)
	equal(t, "status", w.nodes("")[0].Status, "READY")
	equal(t, "back", w.kube.node(w.first[0].Name) != nil, true)
}

func TestNotReadyNodeIsHealedAfterTenMinutes(t *testing.T) {
	for plan, sameMachine := range map[ovhsim.Plan]bool{ovhsim.PlanFree: true, ovhsim.PlanStandard: false} {
		t.Run(string(plan), func(t *testing.T) {
			w := newWorld(t, ovhsim.Config{Plan: plan}, ovhsim.PoolSpec{Desired: 1})
			w.kube.nodes[0].Status.Conditions[0].Status = corev1.ConditionUnknown
			w.after(0)
			w.after(10*time.Minute - time.Second)
			w.after(0)
			equal(t, "available before", w.pool().AvailableNodes, 0)
			w.after(time.Second)
			w.after(0)
			equal(t, "available after", w.pool().AvailableNodes, 1)
			equal(t, "Nodes", len(w.kube.nodes), 1)
			equal(t, "condition", w.kube.nodes[0].Status.Conditions[0].Status, corev1.ConditionTrue)
			equal(t, "same machine", w.nodes("")[0].ID == w.first[0].ID, sameMachine)
			equalLists(t, "violations", w.Violations(), nil)
		})
	}
}

func TestIdleStepCostsOneCall(t *testing.T) {
	w := newWorld(t, ovhsim.Config{}, ovhsim.PoolSpec{Desired: 30})
	before := w.kube.calls
	w.after(time.Hour)
	equal(t, "calls", w.kube.calls-before, 1)
}

func TestSeedAndClusterFixTheIDs(t *testing.T) {
	machine := func(cluster string) ovhsim.Machine {
		sim := ovhsim.New(ovhsim.Config{ClusterID: cluster, Seed: 7})
		if _, err := sim.AddPool(ovhsim.PoolSpec{Name: "general"}); err != nil {
			t.Fatal(err)
		}
		if err := errors.Join(sim.SetDesired("general", 1), sim.Step(t.Context())); err != nil {
			t.Fatal(err)
		}
		m := sim.Machines("")[0]
		m.CreatedAt = time.Time{}
		return m
	}
	a, sibling := machine("a"), machine("b")
	equal(t, "status without Kubernetes", a.Status, "READY")
	equal(t, "second run", machine("a"), a)
	if sibling.Name == a.Name || sibling.InstanceID == a.InstanceID {
		t.Errorf("sibling clusters share %+v", a)
	}
}

func TestRunKeepsUpWithConcurrentWriters(t *testing.T) {
	w := newWorld(t, ovhsim.Config{
		Behaviour: ovhsim.Behaviour{ReadLag: time.Second, ReadLagJitter: true},
	}, ovhsim.PoolSpec{Desired: 20})
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	var runner, writers sync.WaitGroup
	runner.Go(func() { w.Run(ctx, time.Millisecond) })
	for _, m := range w.first[:15] {
		api := w.client(w.Credentials())
		writers.Go(func() {
			if err := errors.Join(api.Delete(clusterPath+"/node/"+m.ID, nil), api.Get(w.poolPath, nil)); err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	for len(w.Machines("")) > 5 && ctx.Err() == nil {
		time.Sleep(time.Millisecond)
	}
	cancel()
	runner.Wait()
	equal(t, "Nodes", len(w.kube.nodes), 5)
	equalLists(t, "violations", w.Violations(), nil)
}
