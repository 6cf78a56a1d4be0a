package handover_test

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/engine"
	"sluice.dev/sluice/internal/handover"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/sandbox/kubelet"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

const disabling = `new{"autoscale":false} old{"autoscale":false} old{"minNodes":0}`

func TestTakeoverLiftsOnlyTheLeftoversOfMachinesThatStay(t *testing.T) {
	r := newRig(t)
	abandoned, cordoned, doomed := r.node("old", 0), r.node("old", 1), r.node("old", 2)
	r.taint(abandoned, true, toBeDeleted, "team")
	r.taint(cordoned, true, candidate)
	r.taint(doomed, true, toBeDeleted)
	r.begin(retireOld)
	r.run(api.HandoverSettling)
	r.must(r.sim.SetDesired("old", 2)) // its last request lands late, and reads lag
	r.run()
	is(t, "state", r.state(), after)
	is(t, "writes", r.bodies(), disabling)
	is(t, "abandoned drain", r.taints(abandoned), "team")
	is(t, "an operator's cordon", r.taints(cordoned), "cordon")
	is(t, "machine being deleted", r.taints(doomed), "cordon "+toBeDeleted)
}

func TestATakeoverKilledAtAnyWriteIsFinishedByAnotherOrUndone(t *testing.T) {
	for _, how := range []struct{ lands, undo bool }{{false, false}, {true, false}, {true, true}} {
		t.Run(fmt.Sprintf("%+v", how), func(t *testing.T) {
			t.Parallel()
			for n := int32(1); ; n++ {
				r, dead := newRig(t), &atomic.Bool{}
				r.taint(r.node("old", 0), true, toBeDeleted)
				killed := engine.Handover(r.config(killAt(n, how.lands, dead)))
				if r.beginWith(killed, retireOld) == nil {
					_, _ = r.drive(killed) // it fails unless it outlives all its writes
				}
				if !dead.Load() {
					is(t, "more than one write for each phase", n > 12, true)
					return
				}
				if how.undo {
					r.release()
					is(t, fmt.Sprint("state after a kill at write ", n), r.state(), before)
					continue
				}
				if r.record() == nil {
					r.begin(retireOld)
				}
				r.run()
				is(t, fmt.Sprint("state after a kill at write ", n), r.state(), after)
				is(t, "taints", r.taints(r.node("old", 0)), "")
				is(t, "writes", r.bodies(), disabling)
				r.release()
				is(t, "state after the release", r.state(), before)
			}
		})
	}
}

func TestRunningItAgainResumesAndKeepsThePriorState(t *testing.T) {
	r := newRig(t)
	r.begin(retireOld)
	for _, phase := range []api.HandoverPhase{api.HandoverWaiting, api.HandoverDisabling,
		api.HandoverSettling, api.HandoverClearing, api.HandoverActivating} {
		r.run(phase)
		r.begin(handover.Request{})
		is(t, "phase", r.record().Spec.Phase, phase)
	}
	r.run()
	r.takeOver(handover.Request{})
	is(t, "state", r.state(), after)
	r.release()
	is(t, "state", r.state(), before)
}

func TestARetirementThatIsWithdrawnDuringATakeoverStaysWithdrawn(t *testing.T) {
	for _, again := range []bool{false, true} {
		r := newRig(t)
		r.patch(kube.Pools, "", "old", `{"spec":{"retire":true}}`)
		r.begin(handover.Request{})
		r.patch(kube.Pools, "", "old", `{"spec":{"retire":false}}`)
		if again {
			r.begin(handover.Request{})
		}
		r.run()
		is(t, "active, and not retiring", strings.Contains(r.state(), "old{Active retire=false"), true)
	}
}

func TestASecondTakeoverStillAnswersForTheRetirementOfTheFirst(t *testing.T) {
	r := newRig(t)
	r.takeOver(retireOld)
	r.takeOver(handover.Request{})
	for _, p := range r.record().Spec.Pools {
		is(t, "the takeover retires "+p.Name, p.SetsRetire(), p.Name == "old")
	}
}

func TestATerminatingPodHoldsTheTakeoverUntilItTimesOut(t *testing.T) {
	r := newRig(t)
	stuck := r.pods(autoscaler)[0].Name
	r.patch(kube.Pods, system, stuck, `{"metadata":{"annotations":{%q:%q}}}`, kubelet.StopAfterAnnotation, kubelet.Never)
	r.begin(retireOld)
	r.wantHalt(api.HandoverWaiting, "timed out after 5m0s", stuck)
	is(t, "writes", r.bodies(), "")

	// A pod that has finished is as good as gone, but only a person ends a halt.
	pod := r.pods(autoscaler)[0]
	pod.Status.Phase = corev1.PodFailed
	_, err := r.typed.CoreV1().Pods(system).UpdateStatus(r.ctx, &pod, metav1.UpdateOptions{})
	r.must(err)
	h, err := r.driver.Step(r.ctx)
	r.must(err)
	is(t, "halted", h.Spec.Halted, true)
	r.begin(handover.Request{})
	for range 2 {
		h, err = r.driver.Step(r.ctx)
		r.must(err)
	}
	is(t, "phase", h.Spec.Phase, api.HandoverDisabling)
	is(t, "finished pods", len(r.pods(autoscaler)), 1)
}

func TestThePodsOfADeletedDeploymentAreStillWaitedFor(t *testing.T) {
	r := newRig(t)
	r.addDeployment(system, "a-bystander", "web", 1)
	r.begin(retireOld)
	r.run(api.HandoverWaiting)
	r.must(r.typed.AppsV1().Deployments(system).Delete(r.ctx, autoscaler, metav1.DeleteOptions{}))
	r.pass(0)
	h, err := r.driver.Step(r.ctx)
	r.must(err)
	contains(t, h.Spec.Message, "waiting for pod kube-system/cluster-autoscaler-")
	r.pass(time.Minute)
	h, err = r.driver.Step(r.ctx)
	r.must(err)
	is(t, "phase", h.Spec.Phase, api.HandoverDisabling)
}

func TestAnAutoscalerThatComesBackHaltsTheTakeover(t *testing.T) {
	for _, phase := range []api.HandoverPhase{api.HandoverWaiting, api.HandoverSettling, api.HandoverActivating} {
		r := newRig(t)
		r.begin(retireOld)
		r.run(phase)
		r.scale(2)
		r.wantHalt(phase, "scaled up again", "Flux")
		is(t, "some Pool is Active", strings.Contains(r.state(), "Active"), false)
		r.takeOver(handover.Request{})
		is(t, "state", r.state(), after)
	}
	r := newRig(t)
	r.begin(retireOld)
	r.run(api.HandoverSettling)
	r.must(r.sim.SetAutoscale("old", true))
	r.wantHalt(api.HandoverSettling, "autoscale off for ovh/old", "Terraform")
}

func TestSeveralCandidatesNeedAChoice(t *testing.T) {
	r := newRig(t)
	r.addDeployment("default", "for-edge", "cluster-autoscaler:v1", 0)
	fails(t, r.beginWith(r.driver, retireOld), "--autoscaler", "default/for-edge (replicas: 0",
		"kube-system/cluster-autoscaler (replicas: 2")

	r.patch(kube.Deployments, "default", "for-edge", `{"spec":{"replicas":1}}`)
	r.takeOver(handover.Request{Autoscalers: []string{"kube-system/cluster-autoscaler"}})
	is(t, "pods of the other", len(r.pods("for-edge")), 1)
	r.release()

	r.patch(kube.Deployments, "default", "for-edge", `{"metadata":{"annotations":{%q:"true"}}}`, api.IgnoreAnnotation)
	r.begin(retireOld)
	is(t, "chosen", fmt.Sprint(r.record().Spec.Autoscalers), fmt.Sprint([]api.Autoscaler{
		{Namespace: system, Name: autoscaler, Replicas: 2},
	}))
}

func TestALeaseMustBeStoppableAndMustLapse(t *testing.T) {
	r := newRig(t)
	r.renewLease("some-laptop")
	fails(t, r.beginWith(r.driver, retireOld), "some-laptop", api.IgnoreAnnotation)

	holder := r.pods(autoscaler)[0].Name
	r.renewLease(holder)
	r.begin(retireOld)
	r.run(api.HandoverWaiting)
	for range timeout/stride + 1 {
		r.renewLease("standby-elsewhere")
		_, err := r.driver.Step(r.ctx)
		r.must(err)
		r.pass(stride)
	}
	r.wantHalt(api.HandoverWaiting, "Lease kube-system/cluster-autoscaler", "standby-elsewhere")

	r.renewLease(holder) // by a pod that has just gone
	r.takeOver(handover.Request{})
	is(t, "state", r.state(), after)
}

func TestPreflightRefusesWhatCannotWork(t *testing.T) {
	for want, prepare := range map[string]func(*rig) handover.Request{
		"no Pool \"odl\"; the Pools are new, old": func(*rig) handover.Request {
			return handover.Request{Retire: []string{"odl"}}
		},
		"nowhere to go": func(*rig) handover.Request { return handover.Request{Retire: []string{"old", "new"}} },
		"at least one other": func(*rig) handover.Request {
			return handover.Request{Pools: []string{"old"}, Retire: []string{"old"}}
		},
		"NAMESPACE/NAME":          func(*rig) handover.Request { return handover.Request{Autoscalers: []string{"../x"}} },
		"no Deployment default/x": func(*rig) handover.Request { return handover.Request{Autoscalers: []string{"default/x"}} },
		"no group ovh/ghost":      func(r *rig) handover.Request { r.addPool("ghost"); return retireOld },
		"not configured":          func(r *rig) handover.Request { r.driver.Providers = nil; return retireOld },
		"spec.minNodes": func(r *rig) handover.Request {
			r.patch(kube.Pools, "", "new", `{"spec":{"minNodes":10}}`)
			return retireOld
		},
		"sluice resume": func(r *rig) handover.Request {
			r.patch(kube.Namespaces, "", system, `{"metadata":{"annotations":{%q:"true"}}}`, api.PauseAnnotation)
			return retireOld
		},
		"cluster identity not proven": func(r *rig) handover.Request {
			for _, m := range r.sim.Machines("") {
				r.must(r.typed.CoreV1().Nodes().Delete(r.ctx, m.Name, metav1.DeleteOptions{}))
			}
			return retireOld
		},
	} {
		r := newRig(t)
		fails(t, r.beginWith(r.driver, prepare(r)), want)
		is(t, "record", r.record(), nil)
	}
}

func TestThePlanNamesEvictionsAndBlockersAndWritesNothing(t *testing.T) {
	r := newRig(t)
	for i, name := range []string{"web", "bare"} {
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name},
			Spec:       corev1.PodSpec{NodeName: r.node("old", i), Containers: []corev1.Container{{Name: "main", Image: "web"}}},
		}
		if name == "web" {
			pod.Annotations = map[string]string{"cluster-autoscaler.kubernetes.io/safe-to-evict": "true"}
		}
		r.must(r.client.Create(r.ctx, kube.Pods, pod, pod))
	}
	r.taint(r.node("old", 0), true, toBeDeleted)
	r.pass(0)
	config := r.config(func(req *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
		t.Errorf("%s %s", req.Method, req.URL)
		return send()
	})
	d := engine.Handover(config)
	proposal, err := d.ProposeTakeover(r.ctx, retireOld)
	r.must(err)
	config.Providers = proposal.Providers
	then, err := engine.WhatIf(r.ctx, config, slices.Values(proposal.Overlay), time.Time{})
	r.must(err)
	contains(t, proposal.Describe(then), "from 2 to 0", "autoscale off for ovh/old",
		"minimum of 0 for ovh/old", "taints from "+r.node("old", 0),
		"evicted\n  "+r.node("old", 0)+": default/web\n\n", r.node("old", 1)+": pod/default/bare, NotReplicated")
	if len(then.Drains) == 0 || then.Drains[0].DryRun {
		t.Errorf("the plan does not start the retirement: %+v", then)
	}
	_, err = d.DescribeRelease(r.ctx)
	r.must(err)
	is(t, "writes", r.bodies(), "")
}

func TestALaterTakeoverLeavesEarlierPoolsAlone(t *testing.T) {
	r := newRig(t)
	r.taint(r.node("old", 0), false, candidate)
	r.takeOver(handover.Request{Pools: []string{"new"}})
	is(t, "a node that the provider still autoscales", r.taints(r.node("old", 0)), candidate)
	r.patch(kube.Pools, "", "new", `{"spec":{"mode":"GrowOnly"}}`)
	r.takeOver(handover.Request{Pools: []string{"old"}, Retire: []string{"old"}})
	is(t, "state", r.state(), strings.Replace(after, "Active", "GrowOnly", 1))
	r.release()
	is(t, "state", r.state(), before)
}

func TestACloudRequestThatIsLostIsRepeatedOnlyOnceSettled(t *testing.T) {
	r := newRig(t)
	r.sim.Inject(ovhsim.Fault{Method: http.MethodPut, Status: http.StatusBadGateway})
	r.begin(retireOld)
	_, err := r.drive(r.driver)
	fails(t, err, "502")
	r.run()
	is(t, "state", r.state(), after)
	writes := r.sim.Writes()
	is(t, "a settle time between the two", writes[1].Time.Sub(writes[0].Time) >= time.Minute, true)
}

func TestANewerRecordIsRefused(t *testing.T) {
	r := newRig(t)
	r.begin(retireOld)
	r.patch(kube.Handovers, "", api.HandoverName, `{"spec":{"schema":%d}}`, api.HandoverSchema+1)
	_, err := r.driver.Step(r.ctx)
	fails(t, err, "upgrade Sluice")
	is(t, "state", r.state(), before)
}

// serve gives a replica a pass at each wakeAt and at no other time, until done.
func (r *rig) serve(e *engine.Engine, done func() bool) {
	r.t.Helper()
	for range 200 {
		hint := engine.Hint{Kind: kube.Handovers, Name: api.HandoverName}
		_, err := e.Pass(r.ctx, engine.Trigger{
			Tick: true, Hints: []engine.Hint{hint, {Kind: kube.Pools, Name: "new"}, {Kind: kube.Pools, Name: "old"}},
		})
		r.must(err)
		if done() {
			return
		}
		wakeAt := r.ledger().Spec.WakeAt
		if wakeAt.IsZero() {
			r.t.Fatalf("nothing will wake the replica: %+v", r.record())
		}
		r.pass(max(0, wakeAt.Sub(r.clock.Now())))
	}
	r.t.Fatalf("the replica comes to no end: %+v", r.record())
}

func TestAReplicaFinishesWhatACommandBegan(t *testing.T) {
	r := newRig(t)
	e := engine.Start(r.ctx, r.config(nil))
	r.begin(handover.Request{})
	r.serve(e, func() bool { return r.record().Spec.Phase == api.HandoverDone })
	contains(t, r.state(), "replicas=0 new{Active", "old{Active")
	r.beginRelease()
	r.serve(e, func() bool { return r.record() == nil })
	is(t, "state", r.state(), before)
}

func TestAReplicaWithoutTheRightGoesOnAndLeavesTheStepToTheCommand(t *testing.T) {
	r := newRig(t)
	var refused atomic.Int32
	config := r.config(func(req *http.Request, send func() (*http.Response, error)) (*http.Response, error) {
		if !strings.Contains(req.URL.Path, "/deployments/") {
			return send()
		}
		refused.Add(1)
		return &http.Response{StatusCode: http.StatusForbidden, Body: io.NopCloser(strings.NewReader(""))}, nil
	})
	r.begin(retireOld)
	r.serve(engine.Start(r.ctx, config), func() bool { return refused.Load() >= 3 })
	_, err := engine.Handover(config).Step(r.ctx)
	is(t, "denied", handover.Denied(err), true)
	r.run()
	is(t, "state", r.state(), after)
}
