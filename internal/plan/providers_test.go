package plan_test

import (
	"testing"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
)

func TestProvidersOwnMarksSortNodesIntoPools(t *testing.T) {
	magnum := api.ProviderRef{Magnum: &api.MagnumRef{NodeGroup: "My_Workers"}}
	deployment := api.ProviderRef{ClusterAPI: &api.ClusterAPIRef{Name: "md-0"}}
	set := api.ProviderRef{ClusterAPI: &api.ClusterAPIRef{Kind: api.MachineSet, Name: "md-0"}}
	machinePool := api.ProviderRef{ClusterAPI: &api.ClusterAPIRef{Kind: api.MachinePool, Name: "md-0"}}
	for name, tc := range map[string]struct {
		ref                          api.ProviderRef
		label, value, namespace, set string
		ofPool, selected             bool
	}{
		"Heat":                       {ref: magnum, label: "magnum.openstack.org/nodegroup", value: "My_Workers", selected: true},
		"magnum-cluster-api":         {ref: magnum, label: "node.cluster.x-k8s.io/nodegroup", value: "My_Workers", selected: true},
		"magnum-capi-helm":           {ref: magnum, label: "capi.stackhpc.com/node-group", value: "my-workers", selected: true},
		"another node group":         {ref: magnum, label: "magnum.openstack.org/nodegroup", value: "masters"},
		"a MachineDeployment's set":  {ref: deployment, namespace: "default", set: "md-0-x7k2p", selected: true},
		"one with a longer name":     {ref: deployment, namespace: "default", set: "md-0-gpu-x7k2p"},
		"one of another namespace":   {ref: deployment, namespace: "other", set: "md-0-x7k2p"},
		"a standalone set":           {ref: set, namespace: "default", set: "md-0", selected: true},
		"a set that is not that one": {ref: set, namespace: "default", set: "md-0-x7k2p"},
		"a MachinePool":              {ref: machinePool, namespace: "default", set: "md-0", ofPool: true, selected: true},
		"another MachinePool":        {ref: machinePool, namespace: "default", set: "md-0-x7k2p", ofPool: true},
		"a set of the pool's name":   {ref: machinePool, namespace: "default", set: "md-0"},
		"a pool named like a set":    {ref: deployment, namespace: "default", set: "md-0-x7k2p", ofPool: true},
	} {
		w := newWorld(t)
		pool, node := w.pool("general"), w.node("general", "n1")
		pool.Spec.Provider, w.ledger.Groups[0].Key = tc.ref, tc.ref.Key()
		node.Labels[tc.label] = tc.value
		node.Annotations = map[string]string{
			"cluster.x-k8s.io/owner-kind": "MachineSet", "cluster.x-k8s.io/owner-name": tc.set, "cluster.x-k8s.io/cluster-namespace": tc.namespace,
		}
		if tc.ofPool {
			node.Annotations["cluster.x-k8s.io/owner-kind"] = "MachinePool"
		}
		if got := w.plan().Plan.Pools[0].Nodes == 1; got != tc.selected {
			t.Errorf("%s: selected is %t", name, got)
		}
	}
}

func TestRolloutShrinksNothingAndItsOldNodesAreNoTemplate(t *testing.T) {
	w := newWorld(t)
	w.pool("general").Spec.ScaleDown.After = "0s"
	for _, name := range []string{"new", "old1", "old2"} {
		w.node("general", name)
	}
	surge := w.register("general", "old3", w.now.Add(-timing.ProvisionTimeout))
	surge.Status.Allocatable = resources("2/8Gi pods=110")
	g := w.group("general")
	g.Reading.GrowOnly, g.Reading.Outdated, g.Reading.Surge = &api.Reason{Code: events.CodeRollout}, []string{"old1", "old2", "old3"}, 1
	w.plan().drains().resizes().keeps("old1", events.CodeRollout)

	w.pendingMany("web", 4, "3")
	w.plan().resizes("general 3>4")
	w.confirm()
	w.plan().resizes().stuck()
}

func TestNamelessMissingMachineIsReplacedOnlySoOften(t *testing.T) {
	w := newWorld(t)
	w.pool("general").Spec.MinNodes = 3
	w.node("general", "n1")
	w.node("general", "n2")
	for owed, want := range [][]string{nil, {"general 3>4"}, {"general 4>5"}, nil} {
		g := w.group("general")
		g.Size, g.Reading.Unfilled = max(3, 2+owed), owed
		w.plan().resizes(want...).drains()
	}
}

func TestALastingDoubtHoldsNoRoomInAnotherPool(t *testing.T) {
	w := newWorld(t)
	w.pool("general")
	w.node("general", "n1").Annotations[api.RemoveAnnotation] = "true"
	w.running("n1", "web-0", "1")
	w.pool("other").Spec.ScaleDown.After = "0s"
	w.node("other", "empty")
	reading := &w.group("general").Reading
	reading.GrowOnly, reading.ChangedAt = &api.Reason{Code: events.CodeMembersInDoubt}, api.At(w.now)
	w.plan().drains().keeps("n1", events.CodeMembersInDoubt).keeps("empty", events.CodeNeededForPod)
	w.after(timing.ProvisionTimeout).plan().drains("empty Empty").keeps("n1", events.CodeMembersInDoubt)
}

func TestARetiringMachinePoolIsNotTaintedBeforeItIsRead(t *testing.T) {
	w := newWorld(t)
	pool, node, g := w.pool("general"), w.node("general", "n1"), w.group("general")
	ref := api.ProviderRef{ClusterAPI: &api.ClusterAPIRef{Kind: api.MachinePool, Name: "mp-0"}}
	pool.Spec.Retire, pool.Spec.Provider = true, ref
	g.Key, g.Provider, g.Reading = ref.Key(), ref, api.Reading{}
	node.Annotations = map[string]string{
		"cluster.x-k8s.io/owner-kind": "MachinePool", "cluster.x-k8s.io/owner-name": "mp-0", "cluster.x-k8s.io/cluster-namespace": "default",
	}
	if changes := w.plan().drains().Taints; len(changes) > 0 {
		t.Errorf("taints change: %+v", changes)
	}
}
