package e2e

import (
	"bytes"
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
)

const bodyLimit = 4 << 20

// recorded returns the requests of a real Knative ApiServerSource, by name.
func (w *world) recorded() map[string]event {
	w.t.Helper()
	paths, err := filepath.Glob("../testdata/*.json")
	w.check(err)
	all := map[string]event{}
	for _, path := range paths {
		data, err := os.ReadFile(path)
		w.check(err)
		var request struct {
			Headers map[string]string
			Body    json.RawMessage
		}
		w.check(json.Unmarshal(data, &request))
		e := event{header: http.Header{}, body: request.Body}
		for name, value := range request.Headers {
			e.header.Set(name, value)
		}
		all[strings.TrimSuffix(filepath.Base(path), ".json")] = e
	}
	if len(all) < 10 {
		w.t.Fatalf("found %d recorded requests, want at least 10", len(all))
	}
	return all
}

func (w *world) wantAcknowledged(name string, r reply, outcomes ...events.Outcome) {
	w.t.Helper()
	for _, outcome := range outcomes {
		if r.status == http.StatusAccepted && r.body == "" && r.outcome() == outcome {
			return
		}
	}
	w.t.Errorf("%s got %s, want an empty 202 with one of %q", name, r, outcomes)
}

func TestEventsChangeNothingInASettledCluster(t *testing.T) {
	w := newWorld(t, setup{pools: generalPool(2)})
	w.addPool(general, api.PoolSpec{MinNodes: 2})
	server := w.serve()
	w.tickUntilSettled(server, general, 2)
	for _, step := range []struct {
		name string
		run  func(*world, *process)
	}{
		{"recorded requests are handled", sendRecorded},
		{"an object that does not exist is looked for", sendAboutNothing},
		{"bad input is refused with its cause", sendBadInput},
		{"a tick makes no cloud call", sendTicks},
		{"an ignored event makes no API request", sendIgnored},
	} {
		w.step(step.name, func(w *world) { w.wantNoChange(func() { step.run(w, server) }) })
	}
}

func sendRecorded(w *world, server *process) {
	for name, e := range w.recorded() {
		if name == "pod-add" || name == "pod-update-scheduled" {
			w.wantAcknowledged(name, w.deliver(server, e), events.OutcomeIrrelevant)
		} else {
			w.wantAcknowledged(name, w.deliver(server, e), events.OutcomeNoChange, events.OutcomeAlreadySeen)
		}
	}
}

func sendAboutNothing(w *world, server *process) {
	for _, eventType := range []string{events.TypeNode, events.TypePodPending, events.TypeDeploymentChange} {
		w.wantAcknowledged(eventType, w.deliver(server, eventAbout(eventType, events.Ref{Name: "ghost"})), events.OutcomeNoChange)
		future := eventAbout(eventType, events.Ref{Name: "ghost", ResourceVersion: "999999999"})
		w.wantAcknowledged(eventType+" from the future", w.deliver(server, future),
			events.OutcomeNoChange, events.OutcomeAlreadySeen)
		sample := event{http.Header{"Content-Type": {"application/cloudevents+json"}}, events.Sample(eventType)}
		w.wantAcknowledged("the sample of "+eventType, w.deliver(server, sample),
			events.OutcomeNoChange, events.OutcomeAlreadySeen)
	}
}

// padded is a valid event of exactly this many bytes.
func padded(size int) event {
	data := []byte(`{"name":"ghost"}`)
	return binaryEvent(events.TypeNode, append(data, bytes.Repeat([]byte(" "), size-len(data))...))
}

func sendBadInput(w *world, server *process) {
	without := func(attribute string) event {
		e := tickEvent()
		e.header.Del("Ce-" + attribute)
		return e
	}
	structured := func(body string) event {
		return event{http.Header{"Content-Type": {"application/cloudevents+json"}}, []byte(body)}
	}
	deep := `{"name":"ghost","x":` + strings.Repeat("[", 100_000) + strings.Repeat("]", 100_000) + "}"
	for _, c := range []struct {
		name   string
		event  event
		status int
		cause  string
	}{
		{"malformed data", binaryEvent(events.TypePodPending, []byte(`{"name":`)), 400, "JSON"},
		{"a malformed resource", binaryEvent(events.KnativeResourcePrefix+"update", []byte(`{"kind":"Pod",]`)), 400, "JSON"},
		{"a malformed envelope", structured(`{"specversion":"1.0",`), 400, "JSON"},
		{"no id", without("Id"), 400, "id:"},
		{"no source", without("Source"), 400, "source"},
		{"no type", without("Type"), 400, "type"},
		{"no specversion", without("Specversion"), 400, "specversion"},
		{"an envelope without a source", structured(`{"specversion":"1.0","id":"1","type":"dev.sluice.tick.v1"}`), 400, "source"},
		{"no name", binaryEvent(events.TypeNode, []byte(`{}`)), 400, "name"},
		{"deep data", binaryEvent(events.TypeNode, []byte(deep)), 400, "nest"},
		{
			"a deep envelope",
			structured(`{"specversion":"1.0","id":"1","source":"e2e","type":"dev.sluice.node.v1","data":` + deep + "}"),
			400, "nest",
		},
	} {
		if r := w.post(server, c.event); r.status != c.status ||
			r.outcome() != events.OutcomeInvalid || !strings.Contains(r.body, c.cause) {
			w.t.Errorf("%s got %s, want %d naming %q", c.name, r, c.status, c.cause)
		}
	}
	// A server that hangs up on an unread body loses its reply only now and then.
	for i := range 50 {
		if r := w.post(server, padded(bodyLimit+1)); r.status != http.StatusRequestEntityTooLarge ||
			!strings.Contains(r.body, "4 MiB") {
			w.t.Errorf("try %d of one byte over the limit got %s, want 413 naming the limit", i+1, r)
			break
		}
	}
	w.wantAcknowledged("a body at the limit", w.deliver(server, padded(bodyLimit)), events.OutcomeNoChange)
}

func sendTicks(w *world, server *process) {
	calls := w.cloud.Calls()
	for range 3 {
		w.wantAcknowledged("a tick", w.deliver(server, tickEvent()), events.OutcomeNoChange)
		w.wantAcknowledged("a ping", w.deliver(server, binaryEvent(events.TypeKnativePing, nil)), events.OutcomeNoChange)
	}
	w.wantAcknowledged("a new replica's tick", w.deliver(w.serve(), tickEvent()), events.OutcomeNoChange)
	if made := w.cloud.Calls() - calls; made != 0 {
		w.t.Errorf("the cloud received %d calls", made)
	}
}

func sendIgnored(w *world, server *process) {
	requests, calls, recorded := len(w.requests()), w.cloud.Calls(), w.recorded()
	for name, e := range map[string]event{
		"a new pod":   recorded["pod-add"],
		"a bound pod": recorded["pod-update-scheduled"],
		"a ConfigMap": binaryEvent(events.KnativeRefPrefix+"update",
			[]byte(`{"apiVersion":"v1","kind":"ConfigMap","name":"x"}`)),
		"a returned decision": binaryEvent(events.TypeDecision, []byte(`{}`)),
	} {
		w.wantAcknowledged(name, w.post(server, e), events.OutcomeIrrelevant)
	}
	w.wantAcknowledged("an unknown type",
		w.post(server, binaryEvent("com.example.order.v1", []byte(`{}`))), events.OutcomeUnknownType)
	made := slices.DeleteFunc(w.requests()[requests:], isBookkeeping)
	if len(made) > 0 || w.cloud.Calls() != calls {
		w.t.Errorf("the API server received %+v, and the cloud %d calls", made, w.cloud.Calls()-calls)
	}
	// The audit log would have shown a request.
	w.deliver(server, tickEvent())
	if len(w.requests()) == requests {
		w.t.Error("the audit log does not show a tick's requests")
	}
}

func TestAnUnreachableAPIServerGives503UntilItIsBack(t *testing.T) {
	// With authentication, a token that is not remembered would get 503 for any event.
	w := newWorld(t, setup{pools: generalPool(1), values: []string{"auth.enabled=false"}})
	w.addPool(general, api.PoolSpec{MinNodes: 1})
	server, source := w.install()
	w.awaitSettled(general, 1)

	w.plane.StopAPIServer()
	latecomer, err := w.startListening("serve")
	w.check(err)
	for _, p := range []*process{server, latecomer} {
		for _, e := range []event{tickEvent(), eventAbout(events.TypePodPending, events.Ref{Name: "web"})} {
			if r := w.post(p, e); r.status != http.StatusServiceUnavailable ||
				r.outcome() != events.OutcomeUnavailable || r.body == "" {
				t.Errorf("%s answered %s, want 503 with the cause", p.Name, r)
			}
		}
	}
	w.wantAcknowledged("an irrelevant event", w.post(server, w.recorded()["pod-add"]), events.OutcomeIrrelevant)
	all := []*process{server, latecomer, source}
	for _, p := range all {
		w.await(p.Name+" is not ready", func() bool { return w.get(p, "/readyz").status == http.StatusServiceUnavailable })
		if r := w.get(p, "/healthz"); r.status != http.StatusOK {
			t.Errorf("the liveness of %s is %s, want 200: a restart would not help", p.Name, r)
		}
	}
	w.wantResizes()

	w.check(w.plane.StartAPIServer(t.Context()))
	for _, p := range all {
		w.await(p.Name+" is ready again", func() bool { return w.get(p, "/readyz").status == http.StatusOK })
	}
	w.wantAcknowledged("a tick", w.deliver(latecomer, tickEvent()), events.OutcomeNoChange)
	for _, p := range all {
		p.excused = len(p.Log()) // an API server that is starting forbids everything until it has read its roles
	}
	w.setMinNodes(general, 2)
	w.awaitSettled(general, 2)
	w.wantResizes(resize(general, 1, 2))
}
