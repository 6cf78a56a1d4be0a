package engine_test

import (
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/engine"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/ledger"
	"sluice.dev/sluice/internal/publish"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

func TestPoolFollowsDemandUpAndBackToItsMinimum(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	r.addReplica()
	r.addReplica()
	r.steady("a", 1, func(s *api.PoolSpec) { s.MinNodes, s.ScaleDown.After = 1, "10m" })
	r.demand("a", 4)
	r.rest()
	is(t, "all bound", r.allBound(), true)
	r.wantWrites("a=4")

	r.demand("a", 0)
	r.run(9 * time.Minute)
	r.wantWrites("a=4")
	r.rest()
	r.wantWrites("a=4", "a=1")
	equal(t, "violations", r.sim.Violations(), nil)
}

func TestPassThatChangesNothingWritesOnlyItsHeartbeatAndCallsNoCloud(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	r.steady("a", 3)
	fresh, calls := r.addReplica(), r.sim.Calls()
	r.skip(time.Minute)
	for _, p := range []*replica{r.replicas[0], fresh} {
		p.takeRequests()
		is(t, "outcome", p.pass(tick).Outcome, events.OutcomeNoChange)
		writes := slices.DeleteFunc(p.takeRequests(), func(request string) bool {
			return strings.HasPrefix(request, http.MethodGet)
		})
		equal(t, "writes", writes, []string{"POST /api/v1/namespaces/default/events"})
	}
	is(t, "heartbeats", len(r.eventsOf(string(publish.HeartbeatTick))), 1)
	is(t, "cloud calls", r.sim.Calls(), calls)
}

func TestLoserOfAConflictPlansAgain(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	loser, winner := r.replicas[0], r.addReplica()
	r.steady("a", 1)
	r.steady("b", 1)
	r.deploy("web", 3, podSpec("", "3"))
	event := r.event()
	loser.once(http.MethodPut, ledgerPath, before(func() {
		is(t, "the winner's outcome", winner.pass(event).Outcome, events.OutcomeDecided)
	}))
	is(t, "the loser's outcome", loser.pass(event).Outcome, events.OutcomeNoChange)
	r.rest()
	r.wantWrites("a=2")
}

func TestLoserOfAConflictStillDoesWhatIsLeft(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	r.steady("a", 1)
	r.demand("a", 2)
	for i := range 5 {
		r.replicas[0].once(http.MethodPut, ledgerPath, before(func() {
			r.editLedger(func(l *api.LedgerSpec) { l.WakeAt = api.At(r.now().Add(time.Duration(i+1) * time.Hour)) })
		}))
	}
	r.replicas[0].pass(r.event())
	r.wantWrites("a=2")
}

func TestWriteOfMereTimersYields(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	r.demand("a", 1)
	r.steady("a", 1)
	r.demand("a", 0)
	p := r.replicas[0]
	for i := range 10 {
		p.once(http.MethodPut, ledgerPath, before(func() {
			r.editLedger(func(l *api.LedgerSpec) { l.WakeAt = api.At(r.now().Add(time.Duration(i+1) * time.Hour)) })
		}))
	}
	event := r.event()
	p.pass(event)
	is(t, "conflicts not fought", p.clearTraps(), 7)
	p.pass(event)
	is(t, "timers after a repeat of the event", len(r.group("a").Unneeded), 1)
}

func TestEventThatAFinishedPassHasSeenNeedsNoOther(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	r.steady("a", 1)
	p := r.replicas[0]
	r.demand("a", 2)
	event := r.event()
	is(t, "first delivery", p.pass(event).Outcome, events.OutcomeDecided)
	p.takeRequests()
	is(t, "second delivery", p.pass(event).Outcome, events.OutcomeAlreadySeen)
	equal(t, "requests", p.takeRequests(), nil)

	bare := engine.Trigger{Hints: []engine.Hint{event.Hints[0]}}
	bare.Hints[0].Version = 0
	is(t, "without a version", p.pass(bare).Outcome, events.OutcomeNoChange)
	r.clock.SetTime(r.ledger().Spec.WakeAt.Time)
	is(t, "once a timer is due", p.pass(event).Outcome, events.OutcomeNoChange)
}

func TestStaleReplicaCatchesUpWithTheLedgerOrGivesUp(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	current, stale := r.replicas[0], r.addReplica()
	node := r.steady("a", 1)[0]
	stale.freeze()
	r.demand("a", 3)
	current.pass(r.event())

	// The event is about something that the stale replica does have.
	old := engine.Trigger{Hints: []engine.Hint{{Kind: kube.Nodes, Name: node}}}
	stale.fail(old, "behind")
	stale.once(http.MethodGet, ledgerPath, after(stale.thaw))
	is(t, "outcome once caught up", stale.pass(old).Outcome, events.OutcomeNoChange)
	r.rest()
	r.wantWrites("a=3")
}

func TestStaleReplicaWaitsForADeletionThatTheLastWriterLearntByListing(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	nodes := r.steady("a", 1)
	r.barePod("gone", nodes[0])
	r.quiesce()
	stale := r.replicas[0]
	stale.freeze()
	r.must(r.typed.CoreV1().Pods("default").Delete(r.ctx, "gone", metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}))
	r.skip(r.settings.Refresh) // so that the next pass writes
	r.addReplica().pass(tick)
	stale.fail(tick, "cache of pods is behind")
	stale.thaw()
	stale.pass(tick)
}

func TestReplicaOlderThanItsEventGivesUp(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	r.steady("a", 1)
	p := r.replicas[0]
	p.freeze()
	r.demand("a", 2)
	event := r.event()
	p.fail(event, "behind")
	p.thaw()
	p.pass(event)
	r.wantWrites("a=2")
}

func TestVersionsFromTheFutureHoldNothingUp(t *testing.T) {
	const future = kube.Version(1 << 40)
	r := newRig(t, ovhsim.Behaviour{})
	r.steady("a", 1)
	r.editLedger(func(l *api.LedgerSpec) { l.Seen["Pod"] = future.String() })
	r.demand("a", 2)
	event := r.event()
	event.Hints[0].Version = future
	r.replicas[0].pass(event)
	r.wantWrites("a=2")
	if seen := kube.ParseVersion(r.ledger().Spec.Seen["Pod"]); seen == 0 || seen >= future {
		t.Errorf("the Ledger has seen pods at version %d", seen)
	}
}

func TestNewerSchemaIsRefused(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	r.steady("a", 1)
	r.editLedger(func(l *api.LedgerSpec) { l.Schema++ })
	r.demand("a", 2)
	r.replicas[0].fail(r.event(), "upgrade Sluice")
	r.wantWrites()
}

func TestFirstInstallNeedNotWait(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	r.replicas[0].pass(tick)
	is(t, "Ledger without a Pool", r.ledger().Name, "")
	r.pool(ovhsim.PoolSpec{Name: "a", Desired: 1})
	r.demand("a", 2)
	r.sim.SetHooks(func(ovhsim.Write) {
		if r.getPool("a").Status.Ledger == "" {
			t.Error("a resize was sent before the Pool showed that a Ledger exists")
		}
	}, nil)
	r.replicas[0].pass(r.event())
	r.wantWrites("a=2")
}

func TestLostLedgerIsWaitedOut(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	r.steady("a", 1)
	r.sim.Inject(ovhsim.Fault{Method: http.MethodPut, ApplyAfter: 50 * time.Second})
	r.demand("a", 2)
	r.awaitWrites(1)
	r.deleteOwn(kube.Ledgers, api.LedgerName)
	r.demand("a", 4)
	r.run(lifetime + settle - time.Second)
	r.wantWrites("a=2")
	is(t, "Ready", r.condition("a", api.ConditionReady), events.CodeLedgerLost)
	r.rest()
	r.wantWrites("a=2", "a=4")
	r.wantRemoved()
}

// A replica took the cluster for a first install, and its request to make a Ledger outlasted the real one.
func TestLateCreationDoesNotHideALostLedger(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	r.steady("a", 1)
	r.sim.Inject(ovhsim.Fault{Method: http.MethodPut, ApplyAfter: 50 * time.Second})
	r.demand("a", 5)
	r.awaitWrites(1)
	r.deleteOwn(kube.Ledgers, api.LedgerName)
	r.must(r.client.Create(t.Context(), kube.Ledgers, ledger.New(time.Time{}), &api.Ledger{}))
	r.demand("a", 3)
	r.run(lifetime + settle - time.Second)
	r.wantWrites("a=5")
	is(t, "Ready", r.condition("a", api.ConditionReady), events.CodeLedgerLost)
}

func TestLedgerLostInAShrinkKeepsTheNodeTainted(t *testing.T) {
	for name, outage := range map[string]bool{"provider up": false, "provider down": true} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, ovhsim.Behaviour{NodeLinger: 5 * time.Minute})
			nodes := r.steady("a", 3)
			r.sim.Inject(ovhsim.Fault{Method: http.MethodPut, ApplyAfter: 50 * time.Second})
			r.remove(nodes[0])
			r.awaitWrites(1)
			r.deleteOwn(kube.Ledgers, api.LedgerName)
			if outage {
				r.sim.Inject(ovhsim.Fault{Method: http.MethodGet, Status: 500, Count: ovhsim.Forever})
			}
			r.replicas[0].pass(tick)
			r.run(lifetime + settle - time.Second)
			equal(t, "tainted during the hold", r.tainted(), nodes[:1])
			r.run(time.Second)
			if outage {
				equal(t, "tainted until the provider answers", r.tainted(), nodes[:1])
			}
			r.sim.ClearFaults()
			r.rest()
			r.wantWrites("a=2")
			r.wantRemoved(nodes[0])
		})
	}
}

// On a real clock, time passes between any two looks at it.
func TestHoldThatEndsDuringAPassStillGetsItsWakeUp(t *testing.T) {
	for offset := range 12 {
		t.Run(time.Duration(offset*1000).String(), func(t *testing.T) {
			r := newRig(t, ovhsim.Behaviour{})
			r.steady("a", 1)
			r.deleteOwn(kube.Ledgers, api.LedgerName)
			r.demand("a", 2)
			r.quiesce()
			r.clock.SetTime(r.ledger().Spec.HoldUntil.Add(-time.Duration(offset) * time.Microsecond))
			r.replicas[0].Clock = creeping{r}
			r.replicas[0].pass(tick)
			r.awaitWrites(1)
		})
	}
}

type creeping struct{ r *rig }

func (c creeping) Now() time.Time { c.r.skip(time.Microsecond); return c.r.now() }

func (c creeping) Since(t time.Time) time.Duration { return c.Now().Sub(t) }
