package e2e

import (
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
)

func TestByDefaultOnlyTheChartsSenderIsAdmittedAndADeadSinkHoldsUpNothing(t *testing.T) {
	w := newWorld(t, setup{pools: generalPool(1)})
	w.occupy(w.nodes(general)...)
	w.addPool(general, api.PoolSpec{})

	var alive atomic.Bool
	var hung atomic.Int32
	var decisions syncBuffer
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

	pending := w.addPendingPod("web")
	for _, c := range []struct {
		name, token string
		want        int
	}{
		{"no token", "", http.StatusUnauthorized},
		{"a token for the API server", w.token("sluice-source", ""), http.StatusUnauthorized},
		{"another audience", w.token("sluice-source", "other"), http.StatusUnauthorized},
		{"another subject", w.token("sluice", "sluice"), http.StatusForbidden},
	} {
		posted := w.request(http.MethodPost, server.url, pending.from(c.token))
		for _, r := range []reply{posted, w.getAs(c.token, server, "/v1/plan")} {
			if r.status != c.want || r.outcome() != events.OutcomeDenied {
				t.Errorf("%s: got %s, want %d", c.name, r, c.want)
			}
		}
	}
	w.wantResizes()
	for path, want := range map[string]int{
		"/healthz": http.StatusOK, "/readyz": http.StatusOK, "/metrics": http.StatusUnauthorized,
	} {
		if r := w.getAs("", server, path); r.status != want {
			t.Errorf("%s without a token: got %s, want %d", path, r, want)
		}
	}
	if r := w.get(server, "/v1/plan"); r.status != http.StatusOK {
		t.Errorf("the plan with the source's token: got %s", r)
	}
	const listed = "SLUICE_AUTH_SUBJECTS=system:serviceaccount:sluice:*"
	if r := w.getAs(w.token("sluice", "sluice"), w.serve(listed), "/v1/plan"); r.status != http.StatusOK {
		t.Errorf("the plan for a listed subject: got %s", r)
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
	w.wantResizes(resize(general, 1, 2), resize(general, 2, 3))
}
