package engine_test

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

func (r *rig) gapBetweenWrites(i, j int) time.Duration {
	writes := r.sim.Writes()
	return writes[j].Time.Sub(writes[i].Time)
}

func (r *rig) warning(pool string) events.Code {
	if w := r.group(pool).Warning; w != nil {
		return w.Code
	}
	return ""
}

func TestAttemptWhoseWriteFailsSendsNothing(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	r.steady("a", 1)
	r.demand("a", 2)
	r.replicas[0].once(http.MethodPut, ledgerPath, dropRequest)
	r.replicas[0].fail(r.event(), "write the Ledger")
	r.wantWrites()
}

func TestAttemptWhoseReplyIsLostSendsNothingAndIsTakenOver(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	r.steady("a", 1)
	r.demand("a", 2)
	r.replicas[0].once(http.MethodPut, ledgerPath, loseReply)
	r.replicas[0].fail(r.event(), "write the Ledger")
	r.replicas = nil
	r.addReplica()
	r.run(lifetime - time.Second)
	r.wantWrites()
	r.run(time.Second)
	r.wantWrites("a=2")
	r.rest()
	r.wantWrites("a=2")
}

func TestNothingIsSentAfterTheExpiry(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	stalled, other := r.replicas[0], r.addReplica()
	r.steady("a", 1)
	r.demand("a", 2)
	stalled.once(http.MethodPut, ledgerPath, after(func() {
		r.skip(lifetime)
		other.pass(tick)
	}))
	stalled.pass(r.event())
	r.rest()
	r.wantWrites("a=2")
}

func TestLapsedPermitIsNotBlamedOnTheProvider(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	r.steady("a", 1)
	r.demand("a", 2)
	r.replicas[0].once(http.MethodPut, ledgerPath, after(func() { r.skip(lifetime) }))
	resizes := r.replicas[0].pass(r.event()).Plan.Resizes
	is(t, "Ready", r.condition("a", api.ConditionReady), events.Code(api.ModeActive))
	r.wantWrites("a=2")
	is(t, "resizes in the reply", len(resizes), 1)
}

func TestGrowthGathersBehindAnOpenOperation(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	r.steady("a", 1)
	r.sim.Inject(ovhsim.Fault{Method: http.MethodPut, ApplyAfter: 40 * time.Second, ApplyAfterNextWrite: true})
	for _, nodes := range []int{2, 3, 5} {
		r.demand("a", nodes)
		r.run(10 * time.Second)
		r.wantWrites("a=2")
		is(t, "target", r.group("a").Target, nodes)
	}
	r.rest()
	r.wantWrites("a=2", "a=5")
	r.wantRemoved()
}

func TestStaleReadThatMatchesAGrowConfirmsNothing(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	nodes := r.steady("a", 3)
	r.drained(nodes[0])
	rewind := r.remember("a")
	r.awaitWrites(1)
	is(t, "size after the shrink", r.group("a").Size, 2)

	// The grow back to 3 is slow, and reads go back to before the shrink.
	r.sim.Inject(ovhsim.Fault{Method: http.MethodPut, ApplyAfter: 25 * time.Second, ApplyAfterNextWrite: true})
	r.sim.SetHooks(func(ovhsim.Write) { rewind() }, nil)
	r.demand("a", 3)
	r.quiesce()
	r.wantWrites("a=2", "a=3")
	r.demand("a", 5)
	r.run(settle - time.Second)
	r.wantWrites("a=2", "a=3")
	r.rest()
	r.wantWrites("a=2", "a=3", "a=5")
	r.wantRemoved(nodes[0])
}

func TestStaleReadThatMatchesAShrinkConfirmsNothing(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	r.steady("a", 2)
	rewind := r.remember("a")
	r.demand("a", 3)
	r.await("the node", time.Minute, func() bool { return len(r.nodes()) == 3 })
	r.demand("a", 0)
	young := r.machines("a")[2]

	// Reads go back to before the removed machine was built: size 2, and no sign of it.
	r.sim.Inject(ovhsim.Fault{Method: http.MethodPut, ApplyAfter: 10 * time.Second})
	r.sim.SetHooks(func(ovhsim.Write) { rewind() }, nil)
	r.remove(young)
	r.awaitWrites(2)
	r.run(5 * time.Second)
	is(t, "size", r.group("a").Size, 3)
	r.rest()
	r.wantWrites("a=3", "a=2")
	r.wantRemoved(young)
}

func TestReadsThatGoBackInTimeCauseNoExtraResize(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{ReadLag: 50 * time.Second, ReadLagJitter: true})
	r.addReplica()
	r.steady("a", 2, func(s *api.PoolSpec) { s.ScaleDown.After, s.MinNodes = "0", 2 })
	for _, nodes := range []int{4, 2, 4, 2} {
		r.demand("a", nodes)
		r.await("the size", 10*time.Minute, func() bool { return len(r.nodes()) == nodes })
	}
	r.rest()
	r.wantWrites("a=4", "a=2", "a=4", "a=2")
	is(t, "warning", r.warning("a"), "")
}

func TestTakeoverRepeatsTheIdenticalRequestAndThenKeepsQuiet(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	nodes := r.steady("a", 4)
	r.steady("b", 1)
	r.sim.Inject(ovhsim.Fault{Method: http.MethodPut, Status: 504})
	r.remove(nodes[0])
	r.awaitWrites(1)
	r.replicas = nil
	r.addReplica()
	r.remove(nodes[1])
	r.awaitWrites(2)
	is(t, "second request", r.sim.Writes()[1].Body, r.sim.Writes()[0].Body)

	r.demand("b", 2)
	r.quiesce()
	r.wantWrites("a=3", "a=3", "b=2")
	r.rest()
	r.wantWrites("a=3", "a=3", "b=2", "a=2")
	is(t, "quiet time", r.gapBetweenWrites(1, 3), lifetime+settle)
	r.wantRemoved(nodes[:2]...)
}

func TestNodesOfAnUnconfirmedShrinkStayTaintedUntilItHasSettled(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	nodes := r.steady("a", 3)
	r.sim.Inject(ovhsim.Fault{Method: http.MethodPut, Status: 504, Count: 4})
	r.remove(nodes[0])
	r.awaitWrites(4)
	r.withdraw(nodes[0])
	r.demand("a", 4)
	r.run(settle - time.Second)
	equal(t, "tainted", r.tainted(), nodes[:1])
	r.wantWrites("a=2", "a=2", "a=2", "a=2")
	r.rest()
	r.wantWrites("a=2", "a=2", "a=2", "a=2", "a=4")
	r.wantRemoved()
}

func TestRequestDelayedWithinSettleNeverLandsAfterALaterOne(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	r.steady("a", 1)
	r.sim.Inject(ovhsim.Fault{Method: http.MethodPut, Status: 504, ApplyAfter: settle - 5*time.Second})
	r.demand("a", 2)
	r.awaitWrites(2)
	r.demand("a", 4)
	r.rest()
	r.wantWrites("a=2", "a=2", "a=4")
	r.wantRemoved()
}

func TestRequestDelayedBeyondSettleIsWarnedAbout(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	r.harmExpected = true
	r.steady("a", 1)
	r.sim.Inject(ovhsim.Fault{Method: http.MethodPut, Status: 504, ApplyAfter: 5 * time.Minute})
	r.demand("a", 2)
	r.awaitWrites(2)
	r.demand("a", 4)
	r.run(10 * time.Minute)
	r.rest()
	is(t, "warning", r.warning("a"), events.CodeLateRequest)
	is(t, "all bound", r.allBound(), true)
}

func TestDriftStopsSendsAndIsThenAdopted(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	r.steady("a", 2)
	r.must(r.sim.SetDesired("a", 4))
	r.demand("a", 5)
	r.run(settle - time.Second)
	r.wantWrites()
	is(t, "Degraded", r.condition("a", api.ConditionDegraded), events.CodeDrift)
	r.rest()
	r.wantWrites("a=5")
	is(t, "Degraded", r.condition("a", api.ConditionDegraded), events.CodeSizeAdopted)
}

func TestOutsideWriterAfterTheCheckIsDetectedAfterwards(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	r.harmExpected = true
	nodes := r.steady("a", 3)
	r.drained(nodes[0])
	r.replicas[0].once(http.MethodPut, ledgerPath, before(func() { r.must(r.sim.SetDesired("a", 5)) }))
	r.rest()
	is(t, "harm done", slices.ContainsFunc(r.sim.Removals(), ovhsim.Removal.Harmful), true)
	is(t, "warning", r.warning("a"), events.CodeUnnamedRemoval)
}

func TestRetryAfterIsHonouredByEveryReplica(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	r.steady("a", 1)
	r.sim.Inject(ovhsim.Fault{Method: http.MethodPut, Status: 429, RetryAfter: 40 * time.Second})
	r.demand("a", 2)
	r.awaitWrites(1)
	calls := r.sim.Calls()
	r.addReplica()
	r.demand("a", 3)
	r.run(39 * time.Second)
	is(t, "cloud calls", r.sim.Calls(), calls)
	is(t, "Ready", r.condition("a", api.ConditionReady), events.CodeRateLimited)
	r.rest()
	r.wantWrites("a=2", "a=2", "a=3")
	is(t, "pause", r.gapBetweenWrites(0, 1), 40*time.Second)
}

func TestRefusedGrowIsNotRepeatedAndGoesElsewhere(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	r.steady("a", 1, func(s *api.PoolSpec) { s.Priority = 1 })
	r.steady("b", 1)
	r.must(r.sim.Fail("a", ovhsim.QuotaRefused))
	r.deploy("web", 3, podSpec("", "3"))
	r.quiesce()
	r.wantWrites("a=2", "b=2")
	r.rest()
	r.wantWrites("a=2", "b=2")
}

func TestRefusedGrowIsTriedAgainAfterTheBackoff(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	r.steady("a", 1)
	r.sim.Inject(ovhsim.Fault{Method: http.MethodPut, Status: 400})
	r.demand("a", 2)
	r.rest()
	r.wantWrites("a=2", "a=2")
	is(t, "pause", r.gapBetweenWrites(0, 1), r.settings.Backoff)
}

func TestRepeatRefusedBecauseTheFirstRequestLandedCausesNoBackoff(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{ReadLag: 20 * time.Second, BadRemovalStatus: 409})
	nodes := r.steady("a", 3)
	r.sim.Inject(ovhsim.Fault{Method: http.MethodPut, LoseReply: true})
	r.remove(nodes[0])
	r.awaitWrites(2)
	r.remove(nodes[1])
	r.run(2 * settle)
	r.wantRemoved(nodes[:2]...)
}
