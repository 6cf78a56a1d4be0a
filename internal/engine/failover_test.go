package engine_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/engine"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

// eventsOf returns the Kubernetes Events with that reason.
func (r *rig) eventsOf(reason string) []corev1.Event {
	r.t.Helper()
	list, err := r.typed.CoreV1().Events("").List(r.ctx, metav1.ListOptions{})
	r.must(err)
	var found []corev1.Event
	for _, e := range list.Items {
		if e.Reason == reason {
			found = append(found, e)
		}
	}
	return found
}

func TestFailedPoolIsPassedOverWithinSecondsAndReturnsToItsSize(t *testing.T) {
	for name, tc := range map[string]struct {
		failure ovhsim.Failure
		code    events.Code
	}{
		"quota":   {ovhsim.QuotaOnMachines, events.CodeQuotaExceeded},
		"stock":   {ovhsim.OutOfStock, events.CodeOutOfStock},
		"refusal": {ovhsim.QuotaRefused, events.CodeUnauthorized},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, ovhsim.Behaviour{})
			r.steady("first", 1, func(s *api.PoolSpec) { s.Priority = 1 })
			r.steady("second", 0)
			r.must(r.sim.Fail("first", tc.failure))
			r.deploy("web", 2, podSpec("", "3"))
			r.await("the second pool grows", 20*time.Second, func() bool { p, _ := r.sim.Pool("second"); return p.Desired == 1 })
			degraded := meta.FindStatusCondition(r.getPool("first").Status.Conditions, api.ConditionDegraded)
			if degraded.Reason != string(tc.code) || !strings.Contains(degraded.Message, "backing off") {
				t.Errorf("the pool does not show the provider's error: %+v", degraded)
			}
			r.rest()
			first, _ := r.sim.Pool("first")
			second, _ := r.sim.Pool("second")
			equal(t, "sizes", []int{first.Desired, second.Desired}, []int{1, 1})
			is(t, "all bound", r.allBound(), true)
		})
	}
}

func TestMissingMachineOfAPoolAtItsMinimumIsReplaced(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	healthy := r.steady("a", 2)
	r.must(r.sim.Fail("a", ovhsim.NeverRegister))
	r.editPool("a", func(s *api.PoolSpec) { s.MinNodes = 3 })
	r.run(time.Minute)
	r.must(r.sim.Fail("a", ovhsim.NoFailure))
	missing := r.machines("a")[2]
	r.run(r.settings.ProvisionTimeout + time.Minute)
	r.rest()
	r.wantWrites("a=3", "a=4", "a=3")
	r.wantRemoved(missing)
	equal(t, "healthy machines", r.machines("a")[:2], healthy)
	is(t, "nodes", len(r.nodes()), 3)
	is(t, "warnings", len(r.eventsOf("ScaleUpTimedOut")), 1)
}

func TestCloudCallsFollowThePoolsChangedAndObeyRetryAfter(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	for i := range 50 {
		_, err := r.sim.AddPool(ovhsim.PoolSpec{Name: fmt.Sprint("p", i), Desired: 4})
		r.must(err)
		r.createPool(fmt.Sprint("p", i))
	}
	r.rest()
	r.skip(time.Second) // or the nodes that exist would pass for those of the scale-up
	const pause = 7 * time.Second
	r.sim.Inject(ovhsim.Fault{Method: http.MethodPut, Status: http.StatusTooManyRequests, RetryAfter: pause, Count: 3})
	for i := range 10 {
		r.demand(fmt.Sprint("p", i), 5)
	}
	began, calls := r.now(), r.sim.Calls()
	r.quiesce()
	r.sim.ClearFaults() // the first refusal may have held back the requests that the others were for
	throttled := r.sim.Calls()
	for range 1000 {
		r.replicas[0].pass(engine.Trigger{Hints: []engine.Hint{{Kind: kube.Pods, Namespace: "default", Name: "any", Version: 1}}})
	}
	r.replicas[0].pass(engine.Trigger{Tick: true})
	r.run(pause - time.Second)
	is(t, "calls during the pause", r.sim.Calls()-throttled, 0)
	r.run(time.Second)
	for i := range 10 {
		if p, _ := r.sim.Pool(fmt.Sprint("p", i)); p.Desired != 5 {
			t.Errorf("pool %s has size %d, %s after the demand", p.Name, p.Desired, r.now().Sub(began))
		}
	}
	// Each pool is checked, sent to and read back, at most twice over.
	if got := r.sim.Calls() - calls; got > 10*10 {
		t.Errorf("%d calls for 10 pools", got)
	}
}

func TestStuckPodIsToldOnceAPeriodWhateverTheReplica(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	r.addReplica()
	r.steady("full", 1, func(s *api.PoolSpec) { s.MaxNodes = new(int32(1)) })
	r.steady("other", 0)
	r.skip(r.now().Truncate(time.Hour).Add(time.Hour).Sub(r.now()))
	r.demand("full", 2)
	for range 5 {
		r.run(time.Minute)
		r.must(r.deliver(engine.Trigger{Tick: true}))
	}
	told := r.eventsOf("NotTriggerScaleUp")
	if len(told) != 1 {
		t.Fatalf("%d Events, want 1", len(told))
	}
	for _, want := range []string{"pool full is at its maximum of 1; raise spec.maxNodes",
		"pool other, the node lacks the label nodepool=full"} {
		if !strings.Contains(told[0].Message, want) {
			t.Errorf("%q lacks %q", told[0].Message, want)
		}
	}
	r.skip(10 * time.Minute)
	r.must(r.deliver(engine.Trigger{Tick: true}))
	is(t, "Events in the next period", len(r.eventsOf("NotTriggerScaleUp")), 2)

	r.editPool("full", func(s *api.PoolSpec) { s.MaxNodes = new(int32(2)) })
	r.rest()
	is(t, "TriggeredScaleUp Events", len(r.eventsOf("TriggeredScaleUp")), 1)
}

// The first request is still on its way when the repeats fail.
func TestGrowThatMayStillLandIsNotRequestedElsewhere(t *testing.T) {
	for name, repeats := range map[string]ovhsim.Fault{
		"refused":  {Method: http.MethodPut, Status: http.StatusBadRequest},
		"all fail": {Method: http.MethodPut, Status: http.StatusInternalServerError, Count: 3},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, ovhsim.Behaviour{})
			r.steady("a", 1, func(s *api.PoolSpec) { s.Priority = 1 })
			r.steady("b", 1)
			r.sim.Inject(ovhsim.Fault{
				Method: http.MethodPut, Status: http.StatusGatewayTimeout, ApplyAfter: settle - 10*time.Second,
			})
			r.sim.Inject(repeats)
			r.deploy("web", 3, podSpec("", "3"))
			r.rest()
			equal(t, "sizes", []int{len(r.machines("a")), len(r.machines("b"))}, []int{2, 1})
		})
	}
}
