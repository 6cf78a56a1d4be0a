package engine_test

import (
	"net/http"
	"testing"
	"time"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/sandbox/magnumsim"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

func TestGrowThatKeystoneKeptFromBeingSentGoesElsewhereAtOnce(t *testing.T) {
	r := newMagnumRig(t, magnumsim.Heat, 20*time.Second)
	r.nodeGroup(magnumsim.GroupSpec{Name: "a", Count: 1}, func(s *api.PoolSpec) { s.Priority = 1 })
	r.steady("b", 1)
	r.magnum.loginsToFail.Store(1000)
	r.deploy("web", 4, podSpec("", "3"))
	r.quiesce()
	equal(t, "resizes", r.resizes(), nil)
	r.wantWrites("b=2")
}

func TestNodeWhoseShrinkWasNeverSentIsNotCondemned(t *testing.T) {
	r := newMagnumRig(t, magnumsim.Heat, 20*time.Second)
	node := r.nodeGroup(magnumsim.GroupSpec{Name: "a", Count: 2})[0].Name
	r.magnum.loginsToFail.Store(1000)
	r.remove(node)
	r.await("the login fails", time.Minute, func() bool { return r.magnum.loginsToFail.Load() < 1000 })
	r.withdraw(node)
	r.quiesce()
	is(t, "in service", r.inService(node), true)
	equal(t, "resizes", r.resizes(), nil)
}

func TestGroupThatCanBeReadButNotSentToBacksOff(t *testing.T) {
	r := newMagnumRig(t, magnumsim.Heat, 20*time.Second)
	r.nodeGroup(magnumsim.GroupSpec{Name: "a", Count: 1})
	r.demand("a", 2)
	// A resize logs in afresh, and so does the read after one that failed to.
	for range 4 {
		r.magnum.loginsToFail.Store(0)
		r.replicas[0].once(http.MethodPut, ledgerPath, before(func() { r.magnum.loginsToFail.Store(1) }))
		r.quiesce()
		r.skip(r.settings.Poll)
	}
	r.run(r.settings.Backoff - time.Minute)
	equal(t, "resizes", r.resizes(), nil)
	is(t, "reported", r.condition("a", api.ConditionDegraded), "ProviderUnavailable")
	r.await("the pod is served", 3*time.Minute, r.allBound)
}

func TestRateLimitUsesUpNoAttemptUntilItHasLastedLong(t *testing.T) {
	for name, tc := range map[string]struct{ limited, failures int }{"a while": {8, 0}, "long": {34, 1}} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, ovhsim.Behaviour{})
			r.steady("a", 1)
			r.sim.Inject(ovhsim.Fault{Method: http.MethodPut, Status: 429, RetryAfter: time.Second, Count: tc.limited})
			r.demand("a", 2)
			r.await("the pod is served", 10*time.Minute, r.allBound)
			is(t, "requests", len(r.writes()), tc.limited+1)
			is(t, "failures", len(r.eventsOf("FailedToScaleUpGroup")), tc.failures)
		})
	}
}
