package announce

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/ledger"
	"sluice.dev/sluice/internal/plan"
	"sluice.dev/sluice/internal/pool"
)

// story is a Ledger that round after round is committed to.
type story struct {
	t      *testing.T
	ledger *api.Ledger
	rounds int
	// sinkIsDown leaves the events in the outbox.
	sinkIsDown bool
}

func newStory(t *testing.T) *story { return &story{t: t, ledger: ledger.New(time.Time{})} }

func (s *story) commit(out plan.Output) []api.OutgoingEvent {
	s.rounds++
	now := time.Unix(int64(s.rounds), 0)
	next := s.ledger.DeepCopy()
	next.ResourceVersion = fmt.Sprint(s.rounds)
	if out.Ledger != nil {
		next.Spec.Groups = out.Ledger.Groups
	}
	out.Ledger = &next.Spec
	news := Find(Input{Before: s.ledger, Decision: &out, Cause: api.Cause{Event: fmt.Sprint("event-", s.rounds)}, Now: now})
	ledger.Announce(&next.Spec, news, now)
	if !s.sinkIsDown {
		next.Spec.Outbox.Events = nil
	}
	s.ledger = next
	return news.Events
}

// tells commits a plan and checks its events, as "type subject pool reason". The same plan again must tell nothing.
func (s *story) tells(out plan.Output, want ...string) []api.OutgoingEvent {
	s.t.Helper()
	told := s.commit(out)
	var got []string
	for _, e := range told {
		name := strings.TrimSuffix(strings.TrimPrefix(e.Type, "dev.sluice."), ".v1")
		got = append(got, strings.Join(strings.Fields(fmt.Sprintln(name, e.Subject, e.Pool, e.Reason)), " "))
	}
	if !slices.Equal(got, want) {
		s.t.Fatalf("told %q, want %q", got, want)
	}
	if again := s.commit(out); len(again) > 0 {
		s.t.Fatalf("nothing changed, and it told %+v", again)
	}
	return told
}

func dataIn[T any](t *testing.T, e api.OutgoingEvent) (data T) {
	t.Helper()
	if err := json.Unmarshal([]byte(e.Data), &data); err != nil {
		t.Fatal(err)
	}
	return data
}

// stuck takes entries such as "shop/web-0 general:Taint gpu:AtMaxNodes".
func stuck(entries ...string) (out plan.Output) {
	for _, entry := range slices.Sorted(slices.Values(entries)) {
		fields := strings.Fields(entry)
		pod := events.Stuck{Pod: fields[0]}
		for _, why := range fields[1:] {
			name, code, _ := strings.Cut(why, ":")
			pod.Reasons = append(pod.Reasons, events.Reason{Code: events.Code(code), Object: "pool/" + name, Message: entry})
		}
		out.Plan.Stuck = append(out.Plan.Stuck, pod)
	}
	return out
}

func TestPodsThatAreAlikeShareOneEventAndOneEnd(t *testing.T) {
	s := newStory(t)
	var pods []string
	for i := range 14 {
		pods = append(pods, fmt.Sprintf("shop/train-%02d general:Taint gpu:AtMaxNodes", i))
	}
	told := s.tells(stuck(pods...), "pod.stuck pod/shop/train-00 gpu AtMaxNodes")
	if data := dataIn[events.PodsStuck](t, told[0]); data.Count != 14 || len(data.Pods) != 5 || data.Reasons[0].Object != "pool/gpu" {
		t.Errorf("got %+v", data)
	}
	s.tells(stuck(pods[7:]...))
	s.tells(stuck(append(pods[7:], "lab/train-00 general:Taint gpu:AtMaxNodes")...), "pod.stuck pod/lab/train-00 gpu AtMaxNodes")
	s.tells(stuck(), "pod.unstuck pod/shop/train-00 gpu AtMaxNodes", "pod.unstuck pod/lab/train-00 gpu AtMaxNodes")
}

func TestPodsThatAreStuckForAnotherReasonAreNotUnstuck(t *testing.T) {
	s := newStory(t)
	s.tells(stuck("shop/a gpu:AtMaxNodes"), "pod.stuck pod/shop/a gpu AtMaxNodes")
	s.tells(stuck("shop/b gpu:AtMaxNodes"))
	s.tells(stuck("shop/b gpu:QuotaExceeded"), "pod.stuck pod/shop/a gpu QuotaExceeded")
	s.tells(stuck("shop/b gpu:QuotaExceeded", "shop/c gpu:Taint"), "pod.stuck pod/shop/c gpu Taint")
	s.tells(stuck("shop/b gpu:Paused", "shop/c gpu:Paused"), "pod.stuck pod/shop/a gpu Paused")
	s.tells(stuck("shop/b gpu:QuotaExceeded", "shop/c gpu:Taint"), "pod.stuck pod/shop/a gpu QuotaExceeded", "pod.stuck pod/shop/c gpu Taint")
	s.tells(stuck("shop/c gpu:Taint"), "pod.unstuck pod/shop/a gpu QuotaExceeded")
}

func TestTwoSetsNeverShareASubject(t *testing.T) {
	s := newStory(t)
	s.tells(stuck("shop/a gpu:AtMaxNodes", "shop/b gpu:AtMaxNodes"), "pod.stuck pod/shop/a gpu AtMaxNodes")
	s.tells(stuck("shop/a gpu:Volume", "shop/b gpu:AtMaxNodes"), "pod.stuck pod/shop/a#2 gpu Volume")
}

func TestAPodThatFitsNoneOfSeveralPoolsNamesNone(t *testing.T) {
	newStory(t).tells(stuck("shop/a general:Taint gpu:NodeSelector"), "pod.stuck pod/shop/a Taint")
}

func TestAPlanThatOnlyGrowsEndsNothing(t *testing.T) {
	s := newStory(t)
	s.tells(stuck("shop/a gpu:AtMaxNodes"), "pod.stuck pod/shop/a gpu AtMaxNodes")
	s.tells(plan.Output{Partial: true})
	s.tells(stuck("shop/a gpu:AtMaxNodes"))
}

func TestSetsBeyondTheLimitAreToldOfAsOthersEnd(t *testing.T) {
	s := newStory(t)
	var pods []string
	for i := range maxAnnounced + 1 {
		pods = append(pods, fmt.Sprintf("team-%03d/a gpu:AtMaxNodes", i))
	}
	if told := s.commit(stuck(pods...)); len(told) != maxAnnounced {
		t.Fatalf("told of %d sets", len(told))
	}
	s.tells(stuck(pods[1:]...), "pod.unstuck pod/team-000/a gpu AtMaxNodes", "pod.stuck pod/team-100/a gpu AtMaxNodes")
}

func TestPodsThatComeAndGoDoNotCrowdOutAPause(t *testing.T) {
	s := newStory(t)
	s.sinkIsDown = true
	s.tells(plan.Output{Paused: true}, "paused cluster")
	for range 1000 {
		s.commit(plan.Output{Paused: true, Plan: stuck("shop/a gpu:Paused").Plan})
		s.commit(plan.Output{Paused: true})
	}
	if first := s.ledger.Spec.Outbox.Events[0]; first.Type != events.TypePaused {
		t.Fatalf("the oldest event is now %+v", first)
	}
	s.sinkIsDown = false
	s.commit(plan.Output{Paused: true})
	s.commit(plan.Output{Paused: true})
	s.tells(stuck("shop/b gpu:AtMaxNodes"), "resumed cluster", "pod.stuck pod/shop/b gpu AtMaxNodes")
}

func TestADryRunIsToldWhenItChanges(t *testing.T) {
	would := func(to int) (out plan.Output) {
		out.Plan.Resizes = []events.Resize{{Pool: "a", From: 1, To: to, DryRun: true}, {Pool: "real", From: 1, To: 9}}
		out.Plan.Drains = []events.Drain{{Node: "n1", Pool: "b", DryRun: true}, {Node: "n2", Pool: "real"}}
		return out
	}
	s := newStory(t)
	for _, e := range s.tells(would(3), "pool.resized pool/a a", "node.removed node/n1 b") {
		if !e.DryRun || !strings.Contains(e.Data, `"dryRun":true`) {
			t.Errorf("%+v passes for real", e)
		}
	}
	first := s.tells(would(4), "pool.resized pool/a a")
	s.tells(plan.Output{})
	if second := s.tells(would(4), "pool.resized pool/a a", "node.removed node/n1 b"); second[0].ID == first[0].ID {
		t.Error("two transitions have one ID")
	}
}

func TestABlockedNodeIsNoNewsAfterAPause(t *testing.T) {
	blocked := func(code events.Code) plan.Output {
		return plan.Output{Blocked: []events.NodeBlocked{{Node: "n1", Pool: "a", Reasons: []events.Reason{{Code: code}}}}}
	}
	kept := func(code events.Code) (out plan.Output) {
		out.Plan.Kept = []events.Kept{{Node: "n1", Reasons: []events.Reason{{Code: code}}}}
		return out
	}
	s := newStory(t)
	s.tells(blocked(events.CodeLocalStorage), "node.blocked node/n1 a LocalStorage")
	s.tells(kept(events.CodePaused))
	s.tells(blocked(events.CodeLocalStorage))
	s.tells(blocked(events.CodeNotReplicated), "node.blocked node/n1 a NotReplicated")
	s.tells(kept(events.CodeInUse))
	s.tells(blocked(events.CodeNotReplicated), "node.blocked node/n1 a NotReplicated")
}

func TestEachFailureOfAPoolIsTold(t *testing.T) {
	failed := func(count int) plan.Output {
		p := &pool.Pool{Pool: &api.Pool{}}
		p.Name = "gpu"
		failure := plan.PoolFailure{Reason: api.Reason{Code: events.CodeOutOfStock}, Count: count}
		return plan.Output{Pools: []plan.PoolState{{Pool: p, Failures: []plan.PoolFailure{failure, failure}}}}
	}
	s := newStory(t)
	s.tells(failed(1), "pool.failed pool/gpu gpu OutOfStock")
	s.tells(failed(2), "pool.failed pool/gpu gpu OutOfStock")
}

func TestAResizeNamesTheEventThatOpenedIt(t *testing.T) {
	group := func(size int, op *api.Operation) plan.Output {
		g := api.Group{Key: "ovh/a", Pool: "a", Size: size, Operation: op, Reading: api.Reading{At: api.At(time.Unix(1, 0))}}
		return plan.Output{Ledger: &api.LedgerSpec{Groups: []api.Group{g}}}
	}
	s := newStory(t)
	s.tells(group(1, nil))
	opening := group(1, &api.Operation{Key: "k", From: 1, To: 3})
	opening.Plan.Resizes = []events.Resize{{Pool: "a", From: 1, To: 3, Reasons: []events.Reason{{Code: events.CodePendingPods}}}}
	s.tells(opening)
	if e := s.tells(group(3, nil), "pool.resized pool/a a PendingPods")[0]; e.Cause.Event != "event-3" {
		t.Errorf("the cause is %+v", e.Cause)
	}
	s.tells(group(2, nil), "pool.resized pool/a a SizeAdopted")
	if left := s.ledger.Spec.Outbox.Resizes; len(left) > 0 {
		t.Errorf("the Ledger still holds %+v", left)
	}
}
