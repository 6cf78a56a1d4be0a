package ledger_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/ledger"
	"sluice.dev/sluice/internal/provider"
	"sluice.dev/sluice/internal/snapshot"
)

var rules = ledger.Rules{
	Settle: time.Minute, Lifetime: 15 * time.Second, Poll: 5 * time.Second, Refresh: 10 * time.Minute,
	ProvisionTimeout: 15 * time.Minute, Backoff: 5 * time.Minute,
}

// record is one group's entry, with the Nodes of its Pool and a clock.
type record struct {
	*api.Group
	t    *testing.T
	now  time.Time
	side ledger.Cluster
}

// wantMore plays a plan that adds some nodes.
func (r *record) wantMore(nodes int) { r.Target = r.RequestedSize() - r.Leaving() + nodes }

// newRecord has read a group of a and b, which have Nodes, and of any others, which have none.
func newRecord(t *testing.T, others ...provider.Member) *record {
	r := &record{Group: &api.Group{Key: "ovh/p"}, t: t, now: time.Date(2026, 1, 5, 9, 0, 0, 0, time.UTC)}
	r.setNodes("a", "b")
	r.read(2+len(others), append(running("a", "b"), others...)...)
	return r
}

func (r *record) setNodes(names ...string) {
	r.side = ledger.Cluster{Snapshot: &snapshot.Snapshot{}}
	for _, name := range names {
		r.side.Nodes = append(r.side.Nodes, &snapshot.Node{Name: name, UID: types.UID(name)})
	}
	r.side.Snapshot.Nodes = r.side.Nodes
}

func machine(name string, state provider.State) provider.Member {
	return provider.Member{ID: name, Name: name, State: state, Created: time.Date(2026, 1, 5, 8, 40, 0, 0, time.UTC)}
}

func running(names ...string) []provider.Member {
	var members []provider.Member
	for _, name := range names {
		members = append(members, machine(name, provider.Running))
	}
	return members
}

func (r *record) wait(d time.Duration) { r.now = r.now.Add(d) }

func (r *record) check(size int, members ...provider.Member) ledger.Observation {
	return ledger.Observation{Opened: r.now, At: r.now, Group: provider.Group{Size: size, Max: 10, Members: members}}
}

func (r *record) observe(obs ledger.Observation) { rules.Observe(r.Group, obs, r.side, r.now) }

func (r *record) read(size int, members ...provider.Member) { r.observe(r.check(size, members...)) }

func (r *record) drained(name string) {
	v := api.NodeRemoval{Node: name, Machine: name, Phase: api.PhaseDrained}
	if n := r.side.Snapshot.Node(name); n != nil {
		v.UID = n.UID
	}
	r.Removals = append(r.Removals, v)
	r.wantMore(0)
}

func (r *record) open(check ledger.Observation, nodes ...string) ledger.Attempt {
	r.t.Helper()
	if err := rules.Open(r.Group, check, nodes, r.now); err != nil {
		r.t.Fatal(err)
	}
	return ledger.LastAttempt(r.Operation)
}

func (r *record) growToThree() ledger.Attempt {
	r.t.Helper()
	r.wantMore(1)
	return r.open(r.check(2, running("a", "b")...))
}

func TestKeyDependsOnGroupSequenceAndRequest(t *testing.T) {
	keys := []string{
		ledger.Key("g", 1, 3, 2, []string{"a"}), ledger.Key("h", 1, 3, 2, []string{"a"}), ledger.Key("g", 2, 3, 2, []string{"a"}),
		ledger.Key("g", 1, 4, 2, []string{"a"}), ledger.Key("g", 1, 3, 1, []string{"a"}), ledger.Key("g", 1, 3, 2, []string{"b"}),
	}
	if distinct := slices.Compact(slices.Sorted(slices.Values(keys))); len(distinct) != len(keys) {
		t.Errorf("keys repeat: %q", keys)
	}
}

func TestShrinkIsOpenedOnlyAfterACheckThatAgrees(t *testing.T) {
	for name, spoil := range map[string]func(*record, *ledger.Observation){
		"the read failed":           func(_ *record, c *ledger.Observation) { c.Err = errors.New("down") },
		"the size differs":          func(_ *record, c *ledger.Observation) { c.Group.Size++ },
		"the node is no member":     func(_ *record, c *ledger.Observation) { c.Group.Members = running("b", "c") },
		"the node is going":         func(_ *record, c *ledger.Observation) { c.Group.Members[0].State = provider.Deleting },
		"the minimum forbids it":    func(_ *record, c *ledger.Observation) { c.Group.Min = 2 },
		"the check outlived itself": func(r *record, _ *ledger.Observation) { r.wait(rules.Lifetime) },
		"the node is not drained":   func(r *record, _ *ledger.Observation) { r.Removals[0].Phase = api.PhaseEvicting },
		"the size is in doubt":      func(r *record, _ *ledger.Observation) { r.Drift = &api.Drift{Size: 3} },
		"the group must keep quiet": func(r *record, _ *ledger.Observation) { r.QuietUntil = api.At(r.now.Add(1e9)) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRecord(t)
			r.drained("a")
			check := r.check(2, running("a", "b")...)
			spoil(r, &check)
			if err := rules.Open(r.Group, check, []string{"a"}, r.now); err == nil || r.Operation != nil {
				t.Errorf("opened %+v", r.Operation)
			}
		})
	}
}

func TestStaleListDoesNotBringARemovedMachineBack(t *testing.T) {
	for name, removed := range map[string]provider.Member{
		"one that never registered": machine("c", provider.Creating),
		"one whose Node has gone":   machine("c", provider.Running),
	} {
		t.Run(name, func(t *testing.T) {
			r := newRecord(t, machine("c", provider.Creating))
			r.drained("c")
			before := append(running("a", "b"), removed)
			r.open(r.check(3, before...), "c")
			r.read(2, running("a", "b")...)
			r.GrowBackoff = nil

			// The size is current, and the members are not.
			r.read(2, before...)
			r.wait(rules.Settle - time.Second)
			r.read(2, before...)
			if r.Size != 2 || r.Lost() != 0 || r.GrowBackoff != nil {
				t.Errorf("size %d, lost %d, back-off %v; want 2, 0 and none", r.Size, r.Lost(), r.GrowBackoff)
			}
			r.wait(time.Second)
			r.read(2, before...)
			if r.Lost() != 1 {
				t.Errorf("once reads can be trusted, %d machines are lost; want 1", r.Lost())
			}
		})
	}
}

func TestAListFromBeforeAGrowDoesNotCountACondemnedMachineAgain(t *testing.T) {
	r := newRecord(t)
	read := func(size int, names ...string) ledger.Observation {
		check := r.check(size, running(names...)...)
		check.Group.RemembersRemovals = true
		r.observe(check)
		return check
	}
	r.Size, r.Target = 1, 1
	r.Removals = []api.NodeRemoval{{Node: "b", UID: "b", Machine: "b", Phase: api.PhaseRemoved, Condemned: true, Since: api.At(r.now)}}
	check := read(1, "a", "b")
	r.wantMore(2)
	r.open(check)
	r.wait(time.Second)
	read(3, "a", "b")
	if r.Size != 3 || r.Target != 3 {
		t.Fatalf("%d of %d machines count as capacity, want 3 of 3", r.Target, r.Size)
	}
	r.wait(rules.Settle)
	read(3, "a", "b", "c")
	if r.Target != 2 {
		t.Errorf("%d count as capacity, though the grow has taken the condemned machine for one of its own; want 2", r.Target)
	}
}

func TestRemovedNodeIsNotRevivedByAReadThatBeganWithinSettle(t *testing.T) {
	r := newRecord(t)
	r.drained("a")
	r.open(r.check(2, running("a", "b")...), "a")
	r.read(1, running("b")...)
	r.wait(rules.Settle - time.Second)
	slow := r.check(1, running("a", "b")...)
	r.wait(5 * time.Second)
	r.observe(slow)
	if r.Removal("a") == nil {
		t.Error("the node is back in service")
	}
}

func TestGrowBackToASizeThatAnOutsiderLeftIsNotConfirmedAtOnce(t *testing.T) {
	r := newRecord(t, running("c")...)
	r.read(2, running("a", "b")...)
	r.wait(rules.Settle)
	r.read(2, running("a", "b")...)
	r.growToThree()
	r.read(3, running("a", "b", "c")...)
	if r.Operation == nil {
		t.Error("a read that may be stale confirmed the grow")
	}
}

func TestEndOfABlockDoesNotShortenTheQuietTime(t *testing.T) {
	r := newRecord(t)
	r.growToThree()
	r.wait(rules.Lifetime)
	repeated := rules.Repeat(r.Group, r.check(2, running("a", "b")...), r.now)
	if !repeated {
		t.Fatal("the expired operation was not taken over")
	}
	repeat := ledger.LastAttempt(r.Operation)
	blocked := r.check(3, running("a", "b")...)
	blocked.Group.Blocked = &api.Reason{Code: events.CodeProviderBusy}
	r.observe(blocked)
	r.read(3, running("a", "b")...)
	if settled := repeat.Expiry.Add(rules.Settle); ledger.MayOpen(r.Group, settled.Add(-time.Second)) ||
		!ledger.MayOpen(r.Group, settled) {
		t.Errorf("quiet until %s, want %s", r.QuietUntil, settled)
	}
}

func TestAcceptedRequestIsNotRepeatedBeforeItHasSettled(t *testing.T) {
	r := newRecord(t)
	attempt := r.growToThree()
	rules.Record(r.Group, ledger.Sent{Attempt: attempt, At: r.now}, r.now)
	if settled := attempt.Expiry.Add(rules.Settle); rules.MayRepeat(r.Group, settled.Add(-time.Second)) ||
		!rules.MayRepeat(r.Group, settled) {
		t.Errorf("want a repeat from %s on", settled)
	}
}

func TestAnotherFailureDoesNotShortenARetryAfter(t *testing.T) {
	r := newRecord(t)
	for _, err := range []error{&provider.ThrottledError{RetryAfter: time.Minute}, errors.New("down")} {
		r.observe(ledger.Observation{At: r.now, Err: err})
	}
	if at, _ := rules.NextRead(r.Group, r.side, false); !at.Equal(r.now.Add(time.Minute)) {
		t.Errorf("next read after %s, want a minute", at.Sub(r.now))
	}
}

func TestOverlappingReadsThatFailLengthenThePauseOnce(t *testing.T) {
	r := newRecord(t)
	began := r.now
	r.wait(10 * time.Second)
	for i := range 4 {
		r.observe(ledger.Observation{At: began.Add(time.Duration(i) * time.Second), Err: errors.New("down")})
	}
	if pause := r.Outage.Until.Sub(r.now); pause != rules.Poll {
		t.Errorf("paused for %s, want %s", pause, rules.Poll)
	}
	r.wait(rules.Poll)
	r.observe(ledger.Observation{At: r.now, Err: errors.New("down")})
	if r.Outage.Until.Sub(r.now) != 2*rules.Poll {
		t.Errorf("after a later failure, paused for %s, want %s", r.Outage.Until.Sub(r.now), 2*rules.Poll)
	}
}

func TestDriftLastsASettleTimeEvenIfAReadAgrees(t *testing.T) {
	r := newRecord(t)
	r.read(3, running("a", "b")...)
	r.wait(rules.Settle - time.Second)
	r.read(2, running("a", "b")...)
	if ledger.MayOpen(r.Group, r.now) {
		t.Error("a read that may be the stale one ended the doubt")
	}
	r.wait(time.Second)
	r.read(2, running("a", "b")...)
	if !ledger.MayOpen(r.Group, r.now) || r.Size != 2 {
		t.Errorf("still in doubt, or at size %d", r.Size)
	}
}

func TestShrinkThatTookOtherMachinesIsWarnedAbout(t *testing.T) {
	r := newRecord(t)
	r.drained("a")
	r.open(r.check(2, running("a", "b")...), "a")
	r.wait(rules.Lifetime + rules.Settle)
	r.read(1, running("a")...)
	if r.Warning == nil || r.Warning.Code != events.CodeUnnamedRemoval || r.Size != 1 ||
		len(r.Removals) != 0 || !r.ShrinkBackoff.Active(r.now) {
		t.Errorf("got %+v", r.Group)
	}
}

func TestCheckDoesNotOutliveAnAttempt(t *testing.T) {
	r := newRecord(t)
	then := r.DeepCopy()
	r.wantMore(1)
	if !ledger.StillChecks(then, r.Group) {
		t.Error("a new target voided the check")
	}
	r.growToThree()
	if ledger.StillChecks(then, r.Group) {
		t.Error("the check stands after an attempt")
	}
}

func TestStaleListsRaiseNoAlarmAboutBystanders(t *testing.T) {
	young := provider.Member{ID: "young", Created: newRecord(t).now}
	for name, c := range map[string]struct {
		checked, confirmed []provider.Member
		alarm              bool
	}{
		"a bystander is gone":             {running("a", "b"), running("a"), true},
		"the check saw a removed machine": {running("a", "b", "old"), running("a", "b"), false},
		"a removed machine reappears": {running("a", "b"),
			append(running("a", "b"), machine("old", provider.Deleting)), false},
		"a young machine is not there yet": {append(running("a"), young), running("a"), false},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRecord(t)
			r.ShrankAt = api.At(r.now)
			r.wantMore(1)
			r.open(r.check(2, c.checked...))
			r.wait(rules.Settle)
			r.read(3, c.confirmed...)
			if r.Operation != nil || (r.Warning != nil) != c.alarm {
				t.Errorf("operation %v, warning %v", r.Operation, r.Warning)
			}
		})
	}
}

func TestAGrowGetsItsOwnTimeWhileTheCloudIsStuckOnAnEarlierOne(t *testing.T) {
	r := newRecord(t)
	stuckAt := func(size int) ledger.Observation {
		c := r.check(size, running("a", "b")...)
		c.Group.Busy = true
		return c
	}
	r.growToThree()
	r.observe(stuckAt(3))
	r.wait(rules.ProvisionTimeout)
	r.observe(stuckAt(3))
	if r.Size != 3 || r.Reading.Unfilled != 1 {
		t.Fatalf("size %d with %d unfilled, want 3 with 1", r.Size, r.Reading.Unfilled)
	}
	r.wantMore(1)
	r.open(stuckAt(3))
	r.wait(time.Second)
	r.observe(stuckAt(4))
	if r.Size != 4 || r.Reading.Unfilled > 1 {
		t.Errorf("size %d with %d unfilled, want 4 with the new machine still to come", r.Size, r.Reading.Unfilled)
	}
}

func TestAnOldFailedBuildDoesNotWriteOffTheNextMachine(t *testing.T) {
	r := newRecord(t)
	failed := func(size, builds int) ledger.Observation {
		c := r.check(size, running("a", "b")...)
		c.Group.Failure, c.Group.FailedBuilds = &api.Reason{Code: events.CodeOutOfStock}, builds
		return c
	}
	want := func(when string, unfilled int, backingOff bool) {
		t.Helper()
		if got := r.GrowBackoff.Active(r.now); r.Reading.Unfilled != unfilled || got != backingOff {
			t.Fatalf("%s: %d unfilled and backing off %t, want %d and %t", when, r.Reading.Unfilled, got, unfilled, backingOff)
		}
	}
	r.growToThree()
	r.observe(failed(3, 1))
	want("after the first failure", 1, true)

	r.wait(rules.Backoff + time.Second)
	r.wantMore(1)
	r.open(failed(3, 1))
	r.wait(time.Second)
	r.observe(failed(4, 1))
	want("while the next is built", 1, false)

	r.wait(time.Second)
	r.observe(failed(4, 2))
	want("once that has failed too", 2, true)
}
