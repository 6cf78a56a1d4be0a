package engine_test

import (
	"net/http"
	"testing"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/handover"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

func (r *rig) pause() handover.Paused {
	r.t.Helper()
	paused, err := handover.Pause(r.ctx, r.client, r.now())
	r.must(err)
	return paused
}

func TestPauseCallsOffDrainsWithNoServerAndMayBeRepeated(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	node := r.busyPool().Spec.NodeName
	r.drained(node)
	equal(t, "called off", r.pause().CalledOff, []string{node})
	equal(t, "tainted", r.tainted(), nil)
	version := r.ledger().ResourceVersion
	equal(t, "called off again", r.pause().CalledOff, nil)
	is(t, "the Ledger's version", r.ledger().ResourceVersion, version)

	r.run(time.Hour)
	is(t, "Ready", r.condition("a", api.ConditionReady), events.CodePaused)
	equal(t, "evictions", r.evictions(), nil)
	r.wantWrites()
	r.must(handover.Resume(r.ctx, r.client, r.clock.Now()))
	r.rest()
	r.wantRemoved(node)
}

func TestPauseThatWasInterruptedLiftsItsTaintsWhenRepeated(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	r.drained(r.steady("a", 2)[0])
	command := r.addReplica()
	command.once(http.MethodPatch, nodePath, dropRequest)
	if _, err := handover.Pause(r.ctx, command.Client, r.now()); err == nil {
		t.Fatal("the failed lift was not reported")
	}
	r.pause()
	equal(t, "tainted", r.tainted(), nil)
}

func TestPauseFencesAReplicaThatHasAlreadyPlanned(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	r.steady("a", 1)
	r.demand("a", 2)
	p := r.replicas[0]
	p.once(http.MethodPut, ledgerPath, before(func() {
		p.freeze()
		r.pause()
	}))
	p.fail(r.event(), "namespaces is behind")
	p.thaw()
	r.rest()
	r.wantWrites()
}

func TestPauseThatFindsNoLedgerStillFencesTheReplicaThatMakesOne(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	r.pool(ovhsim.PoolSpec{Name: "a", Desired: 1})
	r.demand("a", 2)
	first, second, event := r.replicas[0], r.addReplica(), r.event()
	_, err := second.Preview(r.ctx) // fills its caches
	r.must(err)
	first.once(http.MethodPost, ledgerPath, before(func() {
		first.freeze()
		second.freeze()
		r.pause()
	}))
	first.fail(event, "namespaces is behind")
	second.fail(event, "behind")
	r.wantWrites()
}

func TestAnnotationAlonePausesAtTheNextBareTick(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	r.drained(r.steady("a", 2)[0])
	p := r.replicas[0]
	p.freeze()
	r.patch(kube.Namespaces, "kube-system", `{"metadata":{"annotations":{"sluice.dev/paused":"true"}}}`)
	p.fail(tick, "namespaces is behind")
	p.thaw()
	is(t, "called off", len(p.pass(tick).Plan.CalledOff), 1)
	equal(t, "tainted", r.tainted(), nil)
	r.wantWrites()
}

func TestPauseSurvivesTheLossOfTheLedger(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	r.steady("a", 1)
	r.pause()
	r.deleteOwn(kube.Ledgers, api.LedgerName)
	r.restart()
	r.demand("a", 2)
	r.run(time.Hour)
	r.wantWrites()
	r.must(handover.Resume(r.ctx, r.client, r.clock.Now()))
	r.rest()
	r.wantWrites("a=2")
}

func TestPauseKeepsTheTaintOfANodeThatMayHaveBeenSent(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	nodes := r.steady("a", 2)
	r.sim.Inject(ovhsim.Fault{Method: http.MethodPut, ApplyAfter: 50 * time.Second})
	r.remove(nodes[0])
	r.awaitWrites(1)
	is(t, "phase", r.pause().Ledger.Groups[0].Removals[0].Phase, api.PhaseSent)
	r.deleteOwn(kube.Ledgers, api.LedgerName)
	equal(t, "doubtful", r.pause().Doubtful, nodes[:1])
	equal(t, "tainted", r.tainted(), nodes[:1])
}

func TestLostRequestIsNotRepeatedOnceResizesHaveHalted(t *testing.T) {
	for name, halt := range map[string]func(*rig){
		"paused":               func(r *rig) { r.pause() },
		"a Cluster Autoscaler": func(r *rig) { r.deploy("cluster-autoscaler", 1, podSpec("", "100m")) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, ovhsim.Behaviour{})
			nodes := r.steady("a", 3)
			r.sim.Inject(ovhsim.Fault{Method: http.MethodPut, Status: 504})
			r.remove(nodes[0])
			r.awaitWrites(1)
			halt(r)
			r.rest()
			r.wantWrites("a=2")
			r.wantRemoved()
		})
	}
}

func TestObserveStoresNoGrowthThatFiresLater(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	observe := func(s *api.PoolSpec) { s.Mode = api.ModeObserve }
	r.pool(ovhsim.PoolSpec{Name: "a", Desired: 1, Autoscale: true}, observe)
	nodes := r.pool(fourCPU("b", 2), observe, retire)
	r.deploy("web", 2, podSpec("b", "1"))
	r.remove(nodes[0])
	r.demand("a", 3)
	r.run(time.Hour)
	is(t, "the grow is reported", r.hasEvent("(dry run: mode Observe) resizing from 1 to 3"), true)
	for _, g := range r.ledger().Spec.Groups {
		if g.Target != g.Size || len(g.Removals) > 0 || g.Operation != nil {
			t.Errorf("growth is stored: %+v", g)
		}
	}
	equal(t, "retiring", r.taintedWith(api.RetireTaint), nil)
	is(t, "budgets", len(r.budgets()), 0)

	r.demand("a", 1)
	r.withdraw(nodes[0])
	r.must(r.sim.SetAutoscale("a", false))
	for _, pool := range []string{"a", "b"} {
		r.editPool(pool, func(s *api.PoolSpec) { s.Mode, s.Retire = api.ModeActive, false })
	}
	r.rest()
	r.wantWrites()
	equal(t, "evictions", r.evictions(), nil)
}
