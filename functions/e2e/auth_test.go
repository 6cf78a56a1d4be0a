package e2e

import (
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/sandbox/chart"
)

func TestOnlyTheChartsSenderIsAdmittedAndADeadSinkHoldsUpNothing(t *testing.T) {
	w := newWorld(t, setup{pools: generalPool(1), values: []string{"auth.enabled=true"}})
	w.occupy(w.nodes(general)...)
	w.addPool(general, api.PoolSpec{})

	var alive atomic.Bool
	var hung atomic.Int32
	var decisions output
	server := w.serve("K_SINK=" + w.listen(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // half a decision matches nothing below
		w.show(string(body))
		if !alive.Load() {
			hung.Add(1)
			<-r.Context().Done()
		} else if r.Header.Get("Ce-Type") == events.TypeDecision {
			_, _ = decisions.Write(append([]byte(strings.TrimSpace(string(body))), '\n'))
		}
	})))

	bearer := func(account, audience string) string {
		token, err := w.plane.Token(t.Context(), chart.Namespace, account, audience)
		w.check(err)
		w.keepSecret(token)
		return "Bearer " + token
	}
	pending := w.addPendingPod("web")
	for _, c := range []struct {
		name, authorization string
		want                int
	}{
		{"no token", "", http.StatusUnauthorized},
		{"a token for the API server", bearer("sluice-source", ""), http.StatusUnauthorized},
		{"another audience", bearer("sluice-source", "other"), http.StatusUnauthorized},
		{"another subject", bearer("sluice", "sluice"), http.StatusForbidden},
	} {
		pending.header.Set("Authorization", c.authorization)
		for _, r := range []reply{w.post(server, pending), w.request(http.MethodGet, server.url+"/v1/plan", event{header: pending.header})} {
			if r.status != c.want || r.outcome() != events.OutcomeDenied {
				t.Errorf("%s: got %s, want %d", c.name, r, c.want)
			}
		}
	}
	w.wantPayloads()
	for _, path := range []string{"/healthz", "/readyz", "/metrics"} {
		if r := w.get(server, path); r.status != http.StatusOK {
			t.Errorf("%s without a token: got %s", path, r)
		}
	}
	allowed := event{header: http.Header{"Authorization": {bearer("sluice-source", "sluice")}}}
	if r := w.request(http.MethodGet, server.url+"/v1/plan", allowed); r.status != http.StatusOK {
		t.Errorf("the plan with the source's token: got %s", r)
	}

	w.source(server.url)
	w.awaitRunning("web")
	w.awaitSettled(general, 2)
	w.await("the sink hangs on a decision", func() bool { return hung.Load() > 0 })

	alive.Store(true)
	w.addPod("more", podSpec(wholeNode))
	w.await("the sink has the second decision", func() bool {
		for line := range strings.Lines(decisions.String()) {
			if resizes := w.decodePlan(line).Resizes; len(resizes) == 1 && resizes[0].To == 3 {
				return true
			}
		}
		return false
	})
	w.awaitSettled(general, 3)
	w.wantPayloads(payload(general, 1, 2), payload(general, 2, 3))
}
