package courier

import (
	"errors"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"
	clocktest "k8s.io/utils/clock/testing"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/ledger"
	"sluice.dev/sluice/internal/ledger/store"
	"sluice.dev/sluice/internal/publish/metrics"
	"sluice.dev/sluice/internal/publish/sink"
	"sluice.dev/sluice/internal/sandbox/memcluster"
)

// answer is a sink's. Status 0 breaks the connection, and -1 never comes.
type answer struct {
	status     int
	retryAfter string
}

// office is a Ledger, and a sink that answers each ID as it is told to, and then with 202.
type office struct {
	t      *testing.T
	clock  *clocktest.FakePassiveClock
	store  store.Store
	called chan struct{}
	// sink is the office itself, unless a test stands in front of it.
	sink http.RoundTripper
	// failNext breaks the next request to the API server.
	failNext atomic.Bool

	mu      sync.Mutex
	answers map[string][]answer
	got     []string
}

// newOffice fills the outbox. The first letter of an ID is its subject.
func newOffice(t *testing.T, answers map[string][]answer, ids ...string) *office {
	o := &office{t: t, clock: clocktest.NewFakePassiveClock(time.Unix(1e9, 0)), answers: answers, called: make(chan struct{}, 100)}
	o.sink = o
	cluster, err := memcluster.Start(memcluster.Options{Manual: true})
	o.must(err)
	t.Cleanup(cluster.Close)
	config := cluster.DirectConfig()
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return flakyAPI{next, &o.failNext} })
	o.store.Client, err = kube.NewClient(config)
	o.must(err)
	l := ledger.New(time.Time{})
	for _, id := range ids {
		e := api.OutgoingEvent{ID: id, Type: events.TypePaused, Subject: id[:1], Time: api.At(o.clock.Now()), Data: "{}"}
		l.Spec.Outbox.Events = append(l.Spec.Outbox.Events, e)
	}
	_, err = o.store.Create(t.Context(), l, o.clock.Now())
	o.must(err)
	return o
}

type flakyAPI struct {
	http.RoundTripper
	failNext *atomic.Bool
}

func (f flakyAPI) RoundTrip(r *http.Request) (*http.Response, error) {
	if f.failNext.Swap(false) {
		return nil, errors.New("the connection broke")
	}
	return f.RoundTripper.RoundTrip(r)
}

func (o *office) must(err error) {
	o.t.Helper()
	if err != nil {
		o.t.Fatal(err)
	}
}

func (o *office) RoundTrip(r *http.Request) (*http.Response, error) {
	id, next := r.Header.Get("Ce-Id"), answer{status: http.StatusAccepted}
	o.mu.Lock()
	o.got = append(o.got, id)
	if left := o.answers[id]; len(left) > 0 {
		next, o.answers[id] = left[0], left[1:]
	}
	o.mu.Unlock()
	o.called <- struct{}{}
	switch next.status {
	case 0:
		return nil, errors.New("connection refused")
	case -1:
		<-r.Context().Done()
		return nil, r.Context().Err()
	}
	header := http.Header{"Retry-After": {next.retryAfter}}
	return &http.Response{StatusCode: next.status, Header: header, Body: io.NopCloser(strings.NewReader(""))}, nil
}

// replica starts a Courier, which is given the outbox if that is due.
func (o *office) replica() *Courier {
	to, err := sink.New(sink.Config{URL: "http://127.0.0.1:1", Transport: o.sink})
	o.must(err)
	c := Start(Config{Sink: to, Client: o.store.Client, Clock: o.clock, Log: slog.New(slog.DiscardHandler), Metrics: metrics.New()})
	var claimed bool
	l, err := o.store.Update(o.t.Context(), recordTries, o.clock.Now(), func(spec *api.LedgerSpec) (bool, error) {
		claimed = ledger.ClaimOutbox(spec, o.clock.Now())
		return claimed, nil
	})
	o.must(err)
	if claimed {
		c.Deliver(l.Spec.Outbox)
	}
	return c
}

// after lets time pass, and checks what a new replica then sends.
func (o *office) after(d time.Duration, want ...string) {
	o.t.Helper()
	o.clock.SetTime(o.clock.Now().Add(d))
	o.replica().Close(time.Minute)
	o.sent(want...)
}

func (o *office) sent(want ...string) {
	o.t.Helper()
	if !slices.Equal(o.got, want) {
		o.t.Fatalf("sent %q, want %q", o.got, want)
	}
	o.got = nil
}

func TestOneFailingEventHoldsUpOnlyItsSubject(t *testing.T) {
	o := newOffice(t, map[string][]answer{"a1": {{status: 409}, {status: 500}}, "c1": {{status: 400}}}, "a1", "b1", "a2", "c1", "c2")
	o.after(0, "a1", "b1", "c1", "c2")
	o.after(999 * time.Millisecond)
	o.after(time.Millisecond, "a1")
	o.after(time.Second)
	o.after(time.Second, "a1", "a2")
	o.after(time.Hour)
}

func TestASinkThatIsDownGetsOneTryAtATime(t *testing.T) {
	o := newOffice(t, map[string][]answer{"a1": {{}, {status: 503}}}, "a1", "b1")
	o.after(0, "a1")
	o.after(time.Second, "a1")
	o.after(time.Second)
	o.after(time.Second, "a1", "b1")
}

func TestRetryAfterIsObeyedInBothForms(t *testing.T) {
	date := time.Unix(1e9, 0).Add(20 * time.Minute).UTC().Format(http.TimeFormat)
	o := newOffice(t, map[string][]answer{"a1": {{429, "600"}, {500, date}}}, "a1", "b1")
	o.after(0, "a1")
	o.after(599 * time.Second)
	o.after(time.Second, "a1")
	o.after(599 * time.Second)
	o.after(time.Second, "a1", "b1")
}

func TestAReplicaThatStopsLeavesItsEventsToTheNext(t *testing.T) {
	o := newOffice(t, map[string][]answer{"b1": {{status: -1}}}, "a1", "b1", "c1")
	c := o.replica()
	<-o.called
	<-o.called
	c.Close(0)
	o.sent("a1", "b1")
	o.after(0, "b1", "c1")
}

func decision(id string) event.Event {
	e := event.New()
	e.SetID(id)
	e.SetSource(events.Source)
	e.SetType(events.TypeDecision)
	return e
}

func TestDecisionsKeepTheirOrderAndHeedRetryAfter(t *testing.T) {
	o := newOffice(t, map[string][]answer{"1": {{status: 409}}, "2": {{status: 400}}, "3": {{429, "60"}}})
	c := o.replica()
	for _, id := range []string{"1", "2", "3", "4"} {
		c.SendDecision(decision(id))
	}
	c.Close(time.Minute)
	o.sent("1", "1", "2", "3")
	l, err := o.store.Read(t.Context())
	o.must(err)
	if !ledger.SinkAskedForPause(&l.Spec.Outbox, o.clock.Now().Add(59*time.Second)) {
		t.Error("the other replicas are not told of the pause")
	}
}

// meanwhile is a sink that has something else happen before its first answer.
type meanwhile struct {
	*office
	happen func()
}

func (m meanwhile) RoundTrip(r *http.Request) (*http.Response, error) {
	m.happen()
	return m.office.RoundTrip(r)
}

func (o *office) beforeFirstAnswer(happen func()) { o.sink = meanwhile{o, sync.OnceFunc(happen)} }

// pauseElsewhere plays another replica, which stores a Retry-After of a minute. A second then passes.
func (o *office) pauseElsewhere() {
	now := o.clock.Now()
	_, err := o.store.Update(o.t.Context(), recordTries, now, func(spec *api.LedgerSpec) (bool, error) {
		ledger.RecordDelivery(spec, ledger.Delivery{Outage: errors.New("status 429"), RetryAt: now.Add(time.Minute)}, now)
		return true, nil
	})
	if err != nil {
		o.t.Error(err)
	}
	o.clock.SetTime(now.Add(time.Second))
}

func TestARetryAfterIsStoredThoughARequestToTheAPIServerFails(t *testing.T) {
	o := newOffice(t, map[string][]answer{"a1": {{429, "600"}}}, "a1")
	o.beforeFirstAnswer(func() { o.failNext.Store(true) })
	o.after(0, "a1")
	o.after(599 * time.Second)
	o.after(time.Second, "a1")
}

func TestAReplicaThatIsSendingHeedsTheRetryAfterThatAnotherGot(t *testing.T) {
	t.Run("events", func(t *testing.T) {
		o := newOffice(t, nil, "a1", "b1")
		o.beforeFirstAnswer(o.pauseElsewhere)
		o.after(0, "a1")
		o.after(58 * time.Second)
		o.after(time.Second, "b1")
	})
	t.Run("decisions", func(t *testing.T) {
		o := newOffice(t, map[string][]answer{"1": {{status: 500}}})
		o.beforeFirstAnswer(o.pauseElsewhere)
		c := o.replica()
		c.SendDecision(decision("1"))
		c.SendDecision(decision("2"))
		c.Close(time.Minute)
		o.sent("1")
	})
}

func TestASinkThatHangsHoldsUpNoDecision(t *testing.T) {
	o := newOffice(t, map[string][]answer{"1": {{status: -1}}})
	c := o.replica()
	c.SendDecision(decision("1"))
	<-o.called
	for range 2 * maxDecisions {
		c.SendDecision(decision("2"))
	}
	if waiting := len(c.decisions); waiting != maxDecisions {
		t.Errorf("%d decisions wait", waiting)
	}
	c.Close(0)
}
