package engine_test

import (
	"testing"
	"time"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

func TestAScheduleWakesASilentClusterAndAFreshReplica(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	r.pool(fourCPU("a", 0), usualDelay, func(s *api.PoolSpec) {
		s.Schedules = []api.Schedule{
			{Window: api.Window{Cron: "0 7 * * 1-5", Duration: "10h", TimeZone: "America/New_York"}, MinNodes: 3},
		}
	})
	seven := time.Date(2026, 1, 5, 12, 0, 0, 0, time.UTC)
	is(t, "wakeAt", r.quiesce().UTC(), seven)
	r.restart()
	r.stride = time.Hour
	r.awaitWithin(1, 3*time.Hour)
	is(t, "time of the scale-up", r.sim.Writes()[0].Time.UTC(), seven)
	r.awaitWithin(2, 11*time.Hour)
	if after := r.sim.Writes()[1].Time.Sub(seven); after < 10*time.Hour+10*time.Minute || after > 10*time.Hour+11*time.Minute {
		t.Errorf("the pool shrank %s after it grew", after)
	}
	r.wantWrites("a=3", "a=0")
}

func (r *rig) awaitWithin(writes int, limit time.Duration) {
	r.t.Helper()
	r.await("a write", limit, func() bool { return len(r.sim.Writes()) >= writes })
}

func TestADearNodeIsEvictedOnlyOnceItsSuccessorHasCome(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	big := r.pool(ovhsim.PoolSpec{Name: "large", Flavor: "b3-32", Desired: 1}, usualDelay, func(s *api.PoolSpec) {
		s.ScaleDown.Replace = true
	})[0]
	r.pool(ovhsim.PoolSpec{Name: "small", Flavor: "b3-8"})
	r.must(r.sim.Fail("small", ovhsim.NeverRegister))
	r.deploy("web", 1, podSpec("", "1"), recreates)
	r.await("the swap is called off", time.Hour, func() bool { return r.ledger().Spec.ReplaceBackoff != nil })
	equal(t, "evictions", r.evictions(), nil)
	equal(t, "tainted", r.tainted(), nil)

	r.must(r.sim.Fail("small", ovhsim.NoFailure))
	r.await("the large node goes", 2*time.Hour, func() bool { return len(r.machines("large")) == 0 })
	r.rest()
	r.wantWrites("small=1", "small=0", "small=1", "large=0")
	is(t, "evictions", len(r.evictions()), 1)
	is(t, "the last to go", r.history()[len(r.history())-1].Node, big)
}
