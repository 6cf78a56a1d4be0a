package e2e

import (
	"errors"
	"io"
	"maps"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

const general = "general"

func generalPool(size int) []ovhsim.PoolSpec {
	return []ovhsim.PoolSpec{{Name: general, Desired: size}}
}

// growAndShrink takes a pool of one node up and down again, with a real source
// feeding sink. The node that falls empty is the older one, which the cloud would
// not choose by itself.
func growAndShrink(w *world, sink string) {
	old := w.nodes(general)[0]
	w.occupy(old)
	w.addPool(general, api.PoolSpec{MinNodes: 1, ScaleDown: api.ScaleDown{After: "1s"}})
	w.source(sink)
	w.awaitSettled(general, 1)
	w.wantResizes()

	w.addPod("web", podSpec(wholeNode))
	added := w.awaitRunning("web")
	w.awaitSettled(general, 2)
	w.wantResizes(resize(general, 1, 2))

	w.deletePod("on-" + old)
	w.awaitSettled(general, 1)
	w.wantResizes(resize(general, 1, 2), resize(general, 2, 1, old))

	// Now only the minimum keeps the last node.
	w.deletePod("web")
	w.await("the last node is kept for the minimum", func() bool {
		kept := w.decodePlan(w.plan("-o", "json")).Kept
		return len(kept) == 1 && kept[0].Reasons[0].Code == events.CodeAtMinNodes
	})
	// Naming the pod makes the pass see that it is gone.
	w.await("a pass has seen the empty node", func() bool {
		gone := eventAbout(events.TypePodPending, events.Ref{Namespace: namespace, Name: "web"})
		return w.request(http.MethodPost, sink, gone.from(w.sourceToken)).outcome() == events.OutcomeNoChange
	})
	w.awaitSettled(general, 1)
	w.wantResizes(resize(general, 1, 2), resize(general, 2, 1, old))
	if left := w.nodes(general); !slices.Equal(left, []string{added}) {
		w.t.Errorf("the nodes left are %q, want %s", left, added)
	}
}

func TestPendingPodIsBoundAfterOneResizeAndThePoolReturnsToItsMinimum(t *testing.T) {
	w := newWorld(t, setup{pools: generalPool(1)})
	server := w.serve()
	growAndShrink(w, server.url)
	if !slices.ContainsFunc(server.logged("event handled"), func(l logLine) bool { return l.Type == events.TypePodPending }) {
		t.Error("the source never told of the pending pod")
	}
}

func TestANewProcessForEveryEventGivesTheSameResult(t *testing.T) {
	w := newWorld(t, setup{pools: generalPool(1)})
	var started atomic.Int32
	// Like Knative scaling from zero, this hands over the event as soon as the
	// port is open. Nothing may be left to do after the reply.
	activator := w.listen(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		body, readErr := io.ReadAll(r.Body)
		p, startErr := w.startListening("serve")
		if err := errors.Join(readErr, startErr); err != nil {
			http.Error(rw, err.Error(), http.StatusServiceUnavailable)
			return
		}
		started.Add(1)
		answer := w.post(p, event{r.Header, body})
		p.Kill()
		if answer.err != nil {
			http.Error(rw, answer.err.Error(), http.StatusServiceUnavailable)
			return
		}
		maps.Copy(rw.Header(), answer.header)
		rw.WriteHeader(answer.status)
		_, _ = io.WriteString(rw, answer.body) // the source may have ended
	}))
	growAndShrink(w, activator)
	t.Logf("%d processes took one event each", started.Load())
}

func TestSIGTERMLetsThePassInFlightFinish(t *testing.T) {
	w := newWorld(t, setup{pools: generalPool(1)})
	w.addPool(general, api.PoolSpec{MinNodes: 2})
	server := w.serve()
	w.cloud.SetHooks(func(ovhsim.Write) {
		server.terminate()
		if poll(t.Context(), func() bool { return w.get(server, "/healthz").err != nil }) != nil {
			t.Error("the server still takes requests after SIGTERM")
		}
	}, nil)

	r := w.deliver(server, tickEvent())
	if r.status != http.StatusOK || r.header.Get("Ce-Type") != events.TypeDecision {
		t.Fatalf("the event in flight got %s, want a decision", r)
	}
	if resizes := w.decodePlan(r.body).Resizes; len(resizes) != 1 || resizes[0].To != 2 || resizes[0].Key == "" {
		t.Errorf("the decision has the resizes %+v, want one to 2 with its key", resizes)
	}
	w.check(server.wait())
	w.wantResizes(resize(general, 1, 2))
	if g := w.group(general); g.Size != 2 || g.Operation != nil {
		t.Errorf("the pass ended before it had confirmed its resize: size %d, operation %+v", g.Size, g.Operation)
	}

	server, source := w.install()
	w.awaitSettled(general, 2)
	for _, p := range []*process{source, server} {
		p.terminate()
		w.check(p.wait())
	}
}
