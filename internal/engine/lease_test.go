package engine_test

import (
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/sandbox/magnumsim"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

// autoscalerLease renews, once, the Lease of a Cluster Autoscaler that runs outside the cluster.
func (r *rig) autoscalerLease(lasts time.Duration) {
	r.t.Helper()
	r.must(r.client.Create(r.ctx, kube.Leases, &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "cluster-autoscaler"},
		Spec:       coordinationv1.LeaseSpec{LeaseDurationSeconds: new(int32(lasts.Seconds())), RenewTime: new(api.At(r.now()))},
	}, &coordinationv1.Lease{}))
}

func TestNoNodeGoesWhileAClusterAutoscalerElsewhereHoldsItsLease(t *testing.T) {
	r := newMagnumRig(t, magnumsim.Heat, 20*time.Second)
	servers := r.nodeGroup(magnumsim.GroupSpec{Name: "a", Count: 2})
	r.autoscalerLease(2 * time.Minute)
	r.remove(servers[1].Name)
	r.run(2 * time.Minute)
	equal(t, "tainted", r.tainted(), nil)
	equal(t, "resizes", r.resizes(), nil)
	is(t, "reported", r.hasEvent("Lease kube-system/cluster-autoscaler"), true)
	r.await("the node goes once the Lease has lapsed", 10*time.Minute, func() bool { return len(r.resizes()) > 0 })
	equal(t, "resizes", r.resizes(), []string{"a=1"})
}

func TestOVHcloudsOwnAutoscalerLeaseHoldsNoDrain(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	nodes := r.pool(ovhsim.PoolSpec{Name: "a", Desired: 2})
	r.autoscalerLease(time.Hour)
	r.remove(nodes[1])
	r.quiesce()
	equal(t, "tainted", r.tainted(), nodes[1:])
}
