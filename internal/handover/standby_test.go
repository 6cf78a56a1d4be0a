package handover_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/cli/doctor"
	"sluice.dev/sluice/internal/engine"
	"sluice.dev/sluice/internal/handover"
	"sluice.dev/sluice/internal/kube"
)

// countedLock gives up after a number of tries.
type countedLock struct {
	resourcelock.Interface
	tries  int
	giveUp func()
}

func (l *countedLock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	l.tries--
	if l.tries < 0 {
		l.giveUp()
	}
	return l.Interface.Get(ctx)
}

// autoscalerLeads runs the election that the Cluster Autoscaler runs, for longer than its own lease lasts.
func (r *rig) autoscalerLeads() bool {
	r.t.Helper()
	ctx, cancel := context.WithCancel(r.ctx)
	defer cancel()
	const identity = "cluster-autoscaler-returned"
	lease := &resourcelock.LeaseLock{
		LeaseMeta: metav1.ObjectMeta{Namespace: system, Name: autoscaler},
		Client:    r.typed.CoordinationV1(), LockConfig: resourcelock.ResourceLockConfig{Identity: identity},
	}
	leaderelection.RunOrDie(ctx, leaderelection.LeaderElectionConfig{
		Lock:          &countedLock{Interface: lease, tries: 15, giveUp: cancel},
		LeaseDuration: time.Second, RenewDeadline: 500 * time.Millisecond, RetryPeriod: 100 * time.Millisecond,
		Callbacks: leaderelection.LeaderCallbacks{OnStartedLeading: func(context.Context) {
			cancel()
		}, OnStoppedLeading: func() {}},
	})
	record, _, err := lease.Get(r.ctx)
	r.must(err)
	return record.HolderIdentity == identity
}

// tick runs one pass in a new replica, and returns the codes and messages of the pool new.
func (r *rig) tick() string {
	r.t.Helper()
	ctx, stop := context.WithCancel(r.ctx)
	defer stop()
	result, err := engine.Start(ctx, r.config(nil)).Pass(ctx, engine.Trigger{Tick: true})
	r.must(err)
	return fmt.Sprint(result.Plan.Pools[0].Reasons)
}

// syncAfterTakeover brings the autoscaler back, and gives the pool new a reason to grow.
func syncAfterTakeover(t *testing.T, elects bool) *rig {
	r := newRig(t)
	if elects {
		r.renewLease(r.pods(autoscaler)[0].Name)
	}
	r.takeOver(handover.Request{})
	r.scale(2)
	r.patch(kube.Pools, "", "new", `{"spec":{"mode":"Observe","minNodes":2}}`)
	r.pass(time.Hour)
	return r
}

func (r *rig) grew() bool { return strings.Contains(r.bodies(), `new{"desiredNodes":2}`) }

func TestAnAutoscalerThatASyncBringsBackWaitsUntilTheRelease(t *testing.T) {
	t.Parallel()
	r := syncAfterTakeover(t, true)
	is(t, "the autoscaler leads", r.autoscalerLeads(), false)
	r.tick()
	is(t, "Sluice has grown the pool", r.grew(), true)

	// The Lease is renewed in time for as long as the autoscaler waits.
	e := engine.Start(r.ctx, r.config(nil))
	end := r.clock.Now().Add(10 * time.Minute)
	r.serve(e, func() bool {
		lease, err := r.typed.CoordinationV1().Leases(system).Get(r.ctx, autoscaler, metav1.GetOptions{})
		r.must(err)
		expiry := lease.Spec.RenewTime.Add(time.Duration(*lease.Spec.LeaseDurationSeconds) * time.Second)
		is(t, "the Lease outlasts the next wake-up", expiry.After(r.ledger().Spec.WakeAt.Time), true)
		return r.clock.Now().After(end)
	})

	r.release()
	is(t, "the autoscaler leads after the release", r.autoscalerLeads(), true)
}

func TestSluiceResizesNothingBesideAnAutoscalerThatMayAct(t *testing.T) {
	for name, prepare := range map[string]func(*testing.T) *rig{
		"it elects no leader": func(t *testing.T) *rig { return syncAfterTakeover(t, false) },
		"it has won the Lease": func(t *testing.T) *rig {
			r := syncAfterTakeover(t, true)
			r.renewLease(r.pods(autoscaler)[0].Name)
			return r
		},
		"its flags have changed": func(t *testing.T) *rig {
			r := syncAfterTakeover(t, true)
			container := `{"name":"main","image":"example.invalid/cluster-autoscaler","args":["--leader-elect=false"]}`
			r.patch(kube.Deployments, system, autoscaler, `{"spec":{"template":{"spec":{"containers":[%s]}}}}`, container)
			return r
		},
		"there was no takeover": func(t *testing.T) *rig {
			r := newRig(t)
			r.must(r.sim.SetAutoscale("new", false))
			r.patch(kube.Pools, "", "new", `{"spec":{"mode":"GrowOnly","minNodes":2}}`)
			r.pass(time.Hour)
			return r
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := prepare(t)
			contains(t, r.tick(), "RivalAutoscaler")
			is(t, "grown beside it", r.grew(), false)
			r.scale(0)
			r.pass(0)
			r.pass(time.Minute)
			r.tick()
			is(t, "grown once it is gone", r.grew(), true)
		})
	}
}

func TestASyncDuringAReleaseNeitherHaltsNorUndoesIt(t *testing.T) {
	r := newRig(t)
	r.takeOver(handover.Request{})
	r.beginRelease()
	r.run(api.HandoverFencing)
	r.patch(kube.Pools, "", "new", `{"spec":{"mode":"Active","minNodes":2}}`)
	r.run(api.HandoverEnabling)
	contains(t, r.tick(), "Overridden")
	is(t, "grown", r.grew(), false)
	is(t, "the record at the end", r.run(), nil)
	contains(t, r.state(), "replicas=2")
}

func TestAnUpgradeLeavesAPoolInObserveThatWasTakenOverBefore(t *testing.T) {
	r := newRig(t)
	r.takeOver(handover.Request{})
	h := r.record()
	h.Spec.Schema, h.Spec.Intact = 1, false
	for i := range h.Spec.Pools {
		h.Spec.Pools[i].TakenAt = metav1.MicroTime{}
	}
	r.must(r.client.Update(r.ctx, kube.Handovers, h, h))
	r.patch(kube.Pools, "", "new", `{"spec":{"mode":"Observe","minNodes":2}}`)
	r.pass(time.Hour)
	r.tick()
	is(t, "grown", r.grew(), false)
}

func TestAnInterruptedTakeoverIsToldOnEveryPoolAndByDoctor(t *testing.T) {
	r := newRig(t)
	r.begin(handover.Request{})
	r.run(api.HandoverSettling)
	r.tick()
	for _, name := range []string{"new", "old"} {
		p := &api.Pool{}
		r.must(r.client.Get(r.ctx, kube.Pools, "", name, p))
		contains(t, fmt.Sprint(p.Status.Conditions), "Degraded True", "may have no autoscaler", "sluice takeover")
	}
	contains(t, fmt.Sprint(doctor.Run(r.ctx, doctor.Config{Client: r.client, Now: r.clock.Now()})), "handover fail")
}
