package engine_test

import (
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/provider"
	"sluice.dev/sluice/internal/provider/clusterapi"
	"sluice.dev/sluice/internal/sandbox/capisim"
	"sluice.dev/sluice/internal/sandbox/controlplane"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

type capiCloud struct {
	*capisim.Sim
	management *rest.Config
	namespace  string
	// kind is that of the group "a".
	kind string
}

// The management cluster is a real API server, at v1beta1, where capisim plays every controller.
func TestWithClusterAPI(t *testing.T) {
	t.Parallel()
	plane := controlplane.ForTest(t, controlplane.Options{NoScheduler: true, NoControllerManager: true})
	if err := capisim.InstallCRDs(t.Context(), plane, capisim.V1Beta1); err != nil {
		t.Fatal(err)
	}
	if err := capisim.InstallMachinePools(t.Context(), plane, capisim.V1Beta1); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		name     string
		before19 bool
		run      func(*rig)
	}{
		{"OldReleaseOnlyGrows", true, oldReleaseOnlyGrows},
		{"GroupAboveItsMaximumComesDown", false, groupAboveItsMaximumComesDown},
		{"MachineWhoseNodeLacksItsIDStays", false, machineWhoseNodeLacksItsIDStays},
		{"MachineStillProvisioningIsWaitedFor", false, machineStillProvisioningIsWaitedFor},
		{"MachineWithAComplaintIsNotWaitedFor", false, machineWithAComplaintIsNotWaitedFor},
		{"MachinePoolGrowsAndKeepsItsNodes", false, machinePoolGrowsAndKeepsItsNodes},
		{"InstanceThatNeverRegistersIsMadeUpFor", false, instanceThatNeverRegistersIsMadeUpFor},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := newRig(t, ovhsim.Behaviour{})
			r.clock.SetTime(time.Now()) // by which the API server stamps Machines
			r.stride = 10 * time.Minute
			r.settings.PassTimeout, r.settings.AttemptLifetime = time.Minute, time.Minute
			r.capi = &capiCloud{management: plane.Config(), namespace: strings.ToLower(c.name)}
			var err error
			r.capi.Sim, err = capisim.New(r.ctx, capisim.Config{
				Management: plane.Config(), Version: capisim.V1Beta1, Before19: c.before19,
				Namespace: r.capi.namespace, Workload: r.cluster.Config(),
			})
			r.must(err)
			r.restart()
			c.run(r)
		})
	}
}

func (r *rig) connectClusterAPI() provider.Provider {
	return clusterapi.New(clusterapi.Config{
		Management: r.capi.management, Settle: settle, Timeout: time.Minute, MarkDelay: time.Millisecond, Clock: r.clock,
	})
}

func (r *rig) stepClusterAPI() {
	r.t.Helper()
	_, err := r.capi.Step(r.ctx)
	r.must(err)
}

// machineDeployment makes the group and Pool "a".
func (r *rig) machineDeployment(size int, edits ...func(*api.PoolSpec)) {
	r.t.Helper()
	r.clusterAPIGroup(capisim.MachineDeployment, size, edits...)
}

func (r *rig) clusterAPIGroup(kind string, size int, edits ...func(*api.PoolSpec)) {
	r.t.Helper()
	r.capi.kind = kind
	r.must(r.capi.AddGroup(r.ctx, kind, "a", size))
	r.must(r.capi.Settle(r.ctx))
	r.createPool("a", append(edits, func(s *api.PoolSpec) {
		s.Provider = api.ProviderRef{ClusterAPI: &api.ClusterAPIRef{Namespace: r.capi.namespace, Kind: kind, Name: "a"}}
	})...)
}

func (r *rig) replicasOfA() int {
	r.t.Helper()
	size, err := r.capi.Size(r.ctx, r.capi.kind, "a")
	r.must(err)
	return size
}

func oldReleaseOnlyGrows(r *rig) {
	r.machineDeployment(2)
	r.remove(r.nodes()[0].Name)
	r.run(5 * time.Minute)
	is(r.t, "replicas", r.replicasOfA(), 2)
	equal(r.t, "tainted", r.tainted(), nil)
	is(r.t, "reported", r.condition("a", api.ConditionDegraded), "VictimsIgnored")
	r.demand("a", 3)
	r.await("the pods are served", 5*time.Minute, r.allBound)
}

func groupAboveItsMaximumComesDown(r *rig) {
	r.machineDeployment(5, func(s *api.PoolSpec) { s.ScaleDown.Budgets = nil })
	r.must(r.capi.Patch(r.ctx, capisim.MachineDeployment, "a",
		`{metadata: {annotations: {cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size: "2"}}}`))
	r.await("the maximum", 30*time.Minute, func() bool { return len(r.nodes()) == 2 })
	r.rest()
	is(r.t, "replicas", r.replicasOfA(), 2)
	for _, server := range r.capi.Removals() {
		is(r.t, server.Name+" was annotated", server.Annotation != "", true)
	}
}

func machineWhoseNodeLacksItsIDStays(r *rig) {
	r.machineDeployment(1)
	r.capi.OmitProviderIDs(true)
	r.skip(10 * time.Minute) // the Node must not seem older than its Machine, however slowly this runs
	r.demand("a", 2)
	r.run(30 * time.Minute)
	is(r.t, "Machines removed", len(r.capi.Removals()), 0)
	is(r.t, "all bound", r.allBound(), true)
	is(r.t, "reported", r.condition("a", api.ConditionDegraded), "UnmatchedNode")
}

func machineStillProvisioningIsWaitedFor(r *rig) {
	r.machineDeployment(1)
	r.capi.HoldBuilds(true)
	r.demand("a", 2)
	r.run(30 * time.Minute)
	is(r.t, "Machines removed", len(r.capi.Removals()), 0)
	is(r.t, "reported", r.condition("a", api.ConditionDegraded), "SlowBuild")
	r.capi.HoldBuilds(false)
	r.await("the pod is served", time.Minute, r.allBound)
	is(r.t, "replicas", r.replicasOfA(), 2)
}

func machineWithAComplaintIsNotWaitedFor(r *rig) {
	r.machineDeployment(1)
	r.capi.SpoilNext(1)
	r.demand("a", 2)
	r.await("the pod is served", 30*time.Minute, r.allBound)
	is(r.t, "Machines removed", len(r.capi.Removals()), 1)
}

func machinePoolGrowsAndKeepsItsNodes(r *rig) {
	r.clusterAPIGroup(capisim.MachinePool, 2)
	r.remove(r.nodes()[0].Name)
	r.run(30 * time.Minute)
	is(r.t, "replicas", r.replicasOfA(), 2)
	equal(r.t, "tainted", r.tainted(), nil)
	is(r.t, "reported", r.condition("a", api.ConditionDegraded), "VictimsIgnored")
	r.demand("a", 3)
	r.await("the pods are served", 5*time.Minute, r.allBound)
	is(r.t, "replicas", r.replicasOfA(), 3)
}

func instanceThatNeverRegistersIsMadeUpFor(r *rig) {
	r.clusterAPIGroup(capisim.MachinePool, 1)
	r.capi.SpoilNext(1)
	r.demand("a", 2)
	r.await("the pod is served", time.Hour, r.allBound)
	r.run(time.Hour)
	is(r.t, "replicas", r.replicasOfA(), 3)
}
