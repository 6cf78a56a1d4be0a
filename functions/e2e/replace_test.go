package e2e

import (
	"slices"
	"testing"
	"time"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/sandbox/workload"
)

func TestWithReplacementTheMixedWorkloadSettlesCheaplyAndStaysStill(t *testing.T) {
	type row struct {
		name, budget string
		trial
	}
	rows := []row{{"smallest first", "50%", trial{order: workload.SmallestFirst}}}
	if full {
		rows = append(rows,
			row{"largest first", "50%", trial{order: workload.LargestFirst}},
			row{"shuffled", "50%", trial{order: workload.Shuffled(1)}},
			row{"the default budget", api.DefaultBudget, trial{order: workload.SmallestFirst}},
			row{"already running", "50%", trial{order: workload.SmallestFirst, running: true}},
			row{"nodes 300 ms apart", "50%", trial{order: workload.SmallestFirst, gap: 300 * time.Millisecond}},
		)
	}
	t.Parallel()
	for _, r := range rows {
		t.Run(r.name, func(t *testing.T) {
			r.deployments, r.env = true, []string{"SLUICE_BACKOFF=2s"} // bare pods keep their nodes
			w, added := scaleUpIn(t, workload.Mixed, r.trial)
			var pools []string
			for _, o := range workload.Mixed.Offers {
				pools = append(pools, o.Name())
				patch := `{"spec":{"scaleDown":{"replace":true,"after":"0s","budgets":[{"nodes":"` + r.budget + `"}]}}}`
				w.check(w.custom.Patch(t.Context(), kube.Pools, "", o.Name(), []byte(patch), &api.Pool{}))
			}
			before, server := len(w.resizes()), w.serve()
			// With no delay to wait out, a pass that leaves no wake-up has found nothing more to do.
			still := func() bool {
				if w.ledger().Spec.Replacement != nil {
					return false
				}
				w.post(server, tickEvent())
				l := w.ledger().Spec
				return l.Replacement == nil && !l.ReplaceBackoff.Active(time.Now()) &&
					w.count("").bound == 300 && !slices.ContainsFunc(l.Groups, func(g api.Group) bool {
					return g.Operation != nil || len(g.Removals) > 0 || len(w.nodes(g.Pool)) != g.Target
				})
			}
			for done := false; !done; {
				sent := len(w.resizes())
				w.await("a step is taken, or none is left", func() bool {
					time.Sleep(time.Second)
					// One pass may end a swap, and only the next propose another.
					done = still() && still() //nolint:staticcheck // each call sends a tick
					return done || len(w.resizes()) > sent
				})
				if sent-before > 100 {
					t.Fatalf("it does not settle: %q", w.resizes())
				}
			}
			var cost float64
			calledOff := 0
			for _, p := range w.processes {
				for _, line := range p.logged("replacement called off") {
					calledOff++
					t.Log("called off:", line.Message)
				}
				for _, line := range p.logged("drain called off") {
					t.Log("drain called off:", line.Message)
				}
			}
			for _, o := range workload.Mixed.Offers {
				cost += o.Price() * float64(len(w.nodes(o.Name())))
			}
			t.Logf("from %.3f to %.3f in %d resize requests and %d evictions, with %d swaps called off",
				added.total, cost, len(w.resizes())-before, len(w.evicted()), calledOff)
			if cost > 9.3 {
				t.Errorf("it settled at %.3f, over 9.3", cost)
			}
			fresh := w.serve()
			w.wantNoChange(func() { w.post(fresh, tickEvent()) })
			if empty := w.awaitDelivery(pools...); len(empty)+len(w.cloud.Violations()) > 0 {
				t.Errorf("empty nodes: %q; violations: %q", empty, w.cloud.Violations())
			}
		})
	}
}
