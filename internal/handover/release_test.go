package handover_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/engine"
	"sluice.dev/sluice/internal/handover"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

func (r *rig) addBudget(name string, labels map[string]string) {
	b := &policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name, Labels: labels}}
	r.must(r.client.Create(r.ctx, kube.PDBs, b, b))
}

func (r *rig) budgets() string {
	var names []string
	_, err := r.client.ListAll(r.ctx, kube.PDBs, func(b kube.Object) { names = append(names, b.GetName()) })
	r.must(err)
	return strings.Join(names, " ")
}

// litter leaves all of Sluice's taints beside some of the operator's, and returns the check that only those are left.
func (r *rig) litter() (swept func()) {
	node := r.node("old", 0)
	r.taint(node, true, api.DrainTaint, "team", api.RetireTaint, api.UnneededTaint)
	r.patch(kube.Nodes, "", node, `{"metadata":{"annotations":{%q:"true"}}}`, api.RemoveAnnotation)
	r.addBudget("ours", map[string]string{api.TemporaryLabel: "true"})
	r.addBudget("theirs", nil)
	return func() {
		r.t.Helper()
		is(r.t, "taints", r.taints(node), "cordon team")
		is(r.t, "budgets", r.budgets(), "theirs")
		n := &corev1.Node{}
		r.must(r.client.Get(r.ctx, kube.Nodes, "", node, n))
		is(r.t, "annotation", n.Annotations[api.RemoveAnnotation], "true")
	}
}

func TestAReleaseKilledAtAnyWriteIsFinishedByAnother(t *testing.T) {
	for _, lands := range []bool{false, true} {
		t.Run(fmt.Sprint("the write lands: ", lands), func(t *testing.T) {
			t.Parallel()
			for n := int32(1); ; n++ {
				r, dead := newRig(t), &atomic.Bool{}
				r.takeOver(retireOld)
				swept := r.litter()
				killed := engine.Handover(r.config(killAt(n, lands, dead)))
				if _, err := killed.BeginRelease(r.ctx, timeout); err == nil {
					_, _ = r.drive(killed) // it fails unless it outlives all its writes
				}
				if state := r.state(); strings.HasPrefix(state, "replicas=2") || strings.Contains(state, "autoscale=true") {
					swept() // before anything is restored
				}
				r.release()
				is(t, fmt.Sprint("state after a kill at write ", n), r.state(), before)
				is(t, "writes", r.bodies(), disabling+` old{"minNodes":2} new{"autoscale":true} old{"autoscale":true}`)
				swept()
				if !dead.Load() {
					is(t, "more than one write for each phase", n > 14, true)
					return
				}
			}
		})
	}
}

func TestADeletedHandoverIsNotTakenForAFinishedRelease(t *testing.T) {
	for _, deleted := range []bool{false, true} {
		r := newRig(t)
		r.takeOver(retireOld)
		r.beginRelease()
		last := r.run(api.HandoverEnabling)
		if deleted {
			r.must(r.client.Delete(r.ctx, kube.Handovers, "", api.HandoverName, last.UID))
		}
		r.run()
		left, err := r.driver.LeftUndone(r.ctx, &last.Spec)
		r.must(err)
		is(t, "something is left", left != "", deleted)
		if deleted {
			contains(t, left, "Scale Deployment kube-system/cluster-autoscaler from 0 to 2")
		}
	}
}

func TestReleaseNeedsNoHandover(t *testing.T) {
	r := newRig(t)
	r.scale(0)
	r.patch(kube.Pools, "", "new", `{"spec":{"mode":"Active"}}`)
	swept := r.litter()
	plan, err := r.driver.DescribeRelease(r.ctx)
	r.must(err)
	contains(t, plan, "pool new from Active to Observe", "default/ours", r.node("old", 0),
		"No takeover is recorded", "stays at 0")
	began := r.clock.Now()
	r.release()
	swept()
	is(t, "state", r.state(), strings.Replace(before, "replicas=2", "replicas=0", 1))
	is(t, "a lost Ledger is waited out", r.clock.Since(began) >= 75*time.Second, true)
}

func TestAnExerciseDoesNotPassForTheModeActive(t *testing.T) {
	r := newRig(t)
	pool := &api.Pool{}
	r.must(r.client.Get(r.ctx, kube.Pools, "", "new", pool))
	exercise := &api.Exercise{
		Since: api.At(r.clock.Now()), Until: api.At(r.clock.Now().Add(time.Hour)), PoolUID: pool.UID, PoolGeneration: pool.Generation,
	}
	l := &api.Ledger{Spec: api.LedgerSpec{Groups: []api.Group{{Key: pool.Spec.Provider.Key(), Pool: "new", Exercise: exercise}}}}
	l.Name = api.LedgerName
	r.must(r.client.Create(r.ctx, kube.Ledgers, l, &api.Ledger{}))
	plan, err := r.driver.DescribeRelease(r.ctx)
	r.must(err)
	is(t, "the release would change its mode", strings.Contains(plan, "Set pool new"), false)
}

func TestReleaseWaitsForAShrinkThatIsStillOnItsWay(t *testing.T) {
	r := newRig(t)
	r.takeOver(retireOld)
	r.patch(kube.Pools, "", "old", `{"spec":{"scaleDown":{"budgets":[{"nodes":2}]}}}`)
	r.sim.Inject(ovhsim.Fault{Method: http.MethodPut, Status: http.StatusGatewayTimeout, ApplyAfter: stride})
	r.serve(engine.Start(r.ctx, r.config(nil)), func() bool { return r.ledger().Status.Operations > 0 })

	plan, err := r.driver.DescribeRelease(r.ctx)
	r.must(err)
	contains(t, plan, "resize of pool old from 3 to 1", "stop retiring it",
		"Scale Deployment kube-system/cluster-autoscaler from 0 to 2")
	r.release() // with no replica running
	is(t, "state", r.state(), before)
	contains(t, r.bodies(), `old{"minNodes":2,"desiredNodes":2} new{"autoscale":true}`)
	is(t, "open operations", r.ledger().Status.Operations, 0)
	for _, m := range r.sim.Machines("old") {
		if m.Registered {
			is(t, "taints on "+m.Status+" machine "+m.Name, strings.Contains(r.taints(m.Name), "sluice.dev"),
				m.Status == ovhsim.StatusDeleting)
		}
	}
}

func TestTheFenceStopsAReplicaThatHasAlreadyPlanned(t *testing.T) {
	r := newRig(t)
	r.takeOver(handover.Request{})
	r.pass(time.Minute)
	var armed atomic.Bool
	e := engine.Start(r.ctx, r.config(func(req *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
		if strings.Contains(req.URL.Path, "/ledgers/") && armed.Swap(false) {
			r.beginRelease()
			r.run(api.HandoverClosing)
		}
		return send()
	}))
	r.serve(e, func() bool { return true })
	r.patch(kube.Pools, "", "new", `{"spec":{"minNodes":5}}`)
	armed.Store(true)
	r.serve(e, func() bool { return r.record() == nil })
	is(t, "the attempt was met", armed.Load(), false)
	is(t, "a resize was sent", strings.Contains(r.bodies(), "desiredNodes"), false)
}

func TestReleaseRestoresNothingWhileAResizeCannotBeConfirmed(t *testing.T) {
	r := newRig(t)
	r.takeOver(handover.Request{})
	r.patch(kube.Pools, "", "new", `{"spec":{"minNodes":2}}`)
	r.serve(engine.Start(r.ctx, r.config(nil)), func() bool { return r.ledger().Status.Operations > 0 })
	r.sim.Inject(ovhsim.Fault{Path: "/nodepool/*", Status: http.StatusBadGateway, Count: ovhsim.Forever})
	r.beginRelease()
	r.wantHalt(api.HandoverClosing, "timed out", "pool new from 1 to 2", "502")
	contains(t, r.state(), "replicas=0")
	fails(t, r.beginWith(r.driver, retireOld), "a release is under way")
	r.sim.ClearFaults()
	r.release()
	is(t, "state", r.state(), before)
}

func TestANewActivePoolHaltsTheRelease(t *testing.T) {
	r := newRig(t)
	r.takeOver(retireOld)
	r.beginRelease()
	r.run(api.HandoverEnabling)
	r.addPool("later")
	r.patch(kube.Pools, "", "later", `{"spec":{"mode":"Active"}}`)
	r.wantHalt(api.HandoverEnabling, "pool later")
	contains(t, r.state(), "replicas=0 new{Observe retire=false autoscale=false")
}
