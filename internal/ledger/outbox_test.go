package ledger_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/ledger"
)

var outboxEpoch = time.Date(2026, 1, 5, 9, 0, 0, 0, time.UTC)

func removals(n int, at time.Time) (news ledger.News) {
	for i := range n {
		node := fmt.Sprintf("general-node-%06d", i)
		data, _ := json.Marshal(events.NodeRemoved{
			Node: node, Pool: "general", Machine: strings.Repeat("0", 36), Reasons: []events.Reason{{Code: "Empty", Message: "it is empty"}},
		})
		news.Events = append(news.Events, api.OutgoingEvent{
			ID: fmt.Sprintf("%032d", i), Type: events.TypeNodeRemoved, Subject: "node/" + node, Time: api.At(at), Pool: "general",
			Reason: events.CodeEmpty, Cause: api.Cause{Event: strings.Repeat("0", 36), TraceParent: strings.Repeat("0", 55)}, Data: string(data),
		})
	}
	return news
}

func TestTheOutboxDropsItsOldestEventsAtItsBounds(t *testing.T) {
	spec := &api.LedgerSpec{}
	dropped := ledger.Announce(spec, removals(1000, outboxEpoch), outboxEpoch)
	stored, err := json.Marshal(spec.Outbox)
	check(t, err)
	kept := len(spec.Outbox.Events)
	if kept < 700 || len(stored) > 384<<10 || kept+len(dropped) != 1000 || dropped[0].Subject != "node/general-node-000000" {
		t.Errorf("kept %d events in %d bytes, and dropped %d", kept, len(stored), len(dropped))
	}
	if dropped := ledger.Announce(spec, ledger.News{}, outboxEpoch.Add(24*time.Hour)); len(dropped) > 0 {
		t.Errorf("dropped %d within a day", len(dropped))
	}
	if dropped := ledger.Announce(spec, ledger.News{}, outboxEpoch.Add(25*time.Hour)); len(dropped) != kept {
		t.Errorf("dropped %d of %d after a day", len(dropped), kept)
	}
}

func TestAnotherReplicaTakesTheOutboxOnceAClaimHasEnded(t *testing.T) {
	spec := &api.LedgerSpec{}
	ledger.Announce(spec, removals(1, outboxEpoch), outboxEpoch)
	if !ledger.ClaimOutbox(spec, outboxEpoch) {
		t.Fatal("a new event is not due")
	}
	first := spec.Outbox.ClaimedUntil.Time
	if !ledger.NextPass(spec).Equal(first) || ledger.ClaimOutbox(spec, first.Add(-time.Second)) || !ledger.ClaimOutbox(spec, first) {
		t.Fatalf("the claim until %s, with a wake-up at %s, is not kept to", first, ledger.NextPass(spec))
	}
	ledger.RecordDelivery(spec, ledger.Delivery{Claim: first}, first)
	if ledger.ClaimOutbox(spec, first) {
		t.Error("a late report has ended its successor's claim")
	}
}

func TestALongerRetryAfterOutlastsOtherAnswers(t *testing.T) {
	spec, now, busy := &api.LedgerSpec{}, outboxEpoch, errors.New("status 429")
	ledger.Announce(spec, removals(2, now), now)
	ledger.RecordDelivery(spec, ledger.Delivery{Outage: busy, RetryAt: now.Add(time.Hour)}, now)
	for _, d := range []ledger.Delivery{{Outage: busy}, {Outage: busy, RetryAt: now.Add(time.Minute)}, {Done: []string{spec.Outbox.Events[0].ID}}} {
		ledger.RecordDelivery(spec, d, now)
		if due := ledger.OutboxDue(&spec.Outbox); !due.Equal(now.Add(time.Hour)) || !ledger.SinkAskedForPause(&spec.Outbox, now) {
			t.Errorf("after %+v, the outbox is due at %s", d, due)
		}
	}
}
