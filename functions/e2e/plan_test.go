package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"sluice.dev/sluice/internal/api"
)

func (w *world) wantResize(from, text, want string) {
	w.t.Helper()
	resizes := w.decodePlan(text).Resizes
	if len(resizes) != 1 || payload(resizes[0].Pool, resizes[0].From, resizes[0].To, resizes[0].Remove...) != want {
		w.t.Errorf("%s has the resizes %+v, want %s", from, resizes, want)
	}
}

func TestALivePlanShowsWhatAPassWouldDoAndChangesNothing(t *testing.T) {
	w := newWorld(t, setup{pools: generalPool(1)})
	w.addPool(general, api.PoolSpec{})
	w.occupy(w.nodes(general)...)
	manifest, err := yaml.Marshal(deployment("batch", 3, podSpec(wholeNode)))
	w.check(err)
	file := filepath.Join(w.dir, "batch.yaml")
	w.check(os.WriteFile(file, manifest, 0o600))
	plan := func(args ...string) string {
		t.Helper()
		p := w.run(nil, append([]string{"plan"}, args...)...)
		w.check(p.wait())
		return p.stdout.String()
	}

	// Before the first pass there is no Ledger, and a plan must not create it.
	w.wantNoChange(func() { w.wantResize("the plan with a file", plan("-f", file, "-o", "json"), payload(general, 1, 4)) })

	w.tickUntilSettled(w.serve(), general, 1)
	pending := w.addPendingPod("web")
	server := w.serve() // it starts with the pod in its caches
	w.wantNoChange(func() {
		w.wantResize("the plan", plan("-o", "json"), payload(general, 1, 2))
		w.wantResize("the plan with a file", plan("-f", file, "-o", "json"), payload(general, 1, 5))
		w.wantResize("the served plan", w.get(server, "/v1/plan").body, payload(general, 1, 2))
		if text := plan(); !strings.Contains(text, general) || !strings.Contains(text, "web") {
			t.Errorf("the plan as text names not both the pool and the pod:\n%s", text)
		}
	})

	w.wantResize("the decision", w.deliver(server, pending).body, payload(general, 1, 2))
	w.wantPayloads(payload(general, 1, 2))
}
