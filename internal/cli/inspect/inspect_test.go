package inspect_test

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/cli/inspect"
	"sluice.dev/sluice/internal/cli/render"
	planner "sluice.dev/sluice/internal/plan"
	"sluice.dev/sluice/internal/snapshot"
)

var now = time.Date(2026, 1, 5, 9, 0, 0, 0, time.UTC)

func busy() inspect.View {
	plan, empty := events.NewPlan(now), api.Reason{Code: events.CodeEmpty, Message: "idle"}
	plan.Pools = []events.Pool{
		{Name: "a", Mode: "Active", Nodes: 3, ReadyNodes: 2, MaxNodes: 9, Size: 3, Target: 8, PricePerHour: new(0.1)},
		{Name: "b", Nodes: 1, Size: 1},
	}
	plan.Resizes = []events.Resize{{Pool: "b", From: 1, To: 2, DryRun: true}}
	plan.Drains = []events.Drain{{Node: "due", Pool: "a"}, {Node: "dry", Pool: "b", DryRun: true}}
	plan.Unneeded = []events.Unneeded{{Node: "idle", Pool: "a", RemovableAt: now.Add(time.Minute)}}
	plan.Kept = []events.Kept{
		{Node: "kept", Reasons: []events.Reason{{Code: events.CodeLocalStorage, Object: "pod/x/db", Message: "data\x1b[2J"}}},
	}
	plan.Stuck = []events.Stuck{{Pod: "x/stuck", Reasons: []events.Reason{{Code: events.CodeAtMaxNodes}}}}
	plan.Waiting = []events.Stuck{{Pod: "x/waiting"}}
	return inspect.View{Output: planner.Output{Plan: plan}, Ledger: api.LedgerSpec{Schema: 1, Groups: []api.Group{{
		Pool: "a", Size: 3, Target: 4, Reading: api.Reading{At: api.At(now)},
		Operation: &api.Operation{Key: "k1", From: 3, To: 5, Attempt: 1, Accepted: true},
		Removals:  []api.NodeRemoval{{Node: "leaving", Phase: api.PhaseEvicting, Pods: 2, Since: api.At(now), Reason: empty}},
		GrowBackoff: &api.Backoff{
			Until: api.At(now.Add(time.Minute)), Failures: 2, Reason: api.Reason{Code: events.CodeOutOfStock},
		},
		ShrinkBackoff: &api.Backoff{Until: api.At(now)},
	}}}}
}

func wantAll(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(strings.Join(strings.Fields(text), " "), want) {
			t.Errorf("want %q in\n%s", want, text)
		}
	}
}

func TestStatusShowsWhatWasRequestedAndNotWhatIsPlanned(t *testing.T) {
	var out strings.Builder
	if err := render.Status(&out, busy().Status(true)); err != nil {
		t.Fatal(err)
	}
	wantAll(t, out.String(), "PAUSED", "a Active 0 9 2/3 3 4 0.30 ",
		"a 3 -> 5 accepted 1 k1", "Drains (1)", "leaving a Evicting 2",
		"Back-offs (1)", "(in 1m0s) 2 OutOfStock",
		"Cost per hour: 0.30, without the nodes that have no price (1)", "Stuck pods: 1")
}

func TestEveryStateIsExplained(t *testing.T) {
	v, record := busy(), []api.Removal{
		{
			Node: "gone", Pool: "a", Fate: api.FateRemoved, Utilization: 12,
			Evicted: []string{"x/evicted"}, Key: "k0", RequestID: "req-7",
		},
		{Node: "kept", Fate: api.FateDraining}, {Node: "leaving", Fate: api.FateDraining}, {Node: "lost", Fate: api.FateVanished},
	}
	text := func(e *inspect.Explanation, err error) string {
		if err != nil {
			return "error: " + err.Error()
		}
		var out strings.Builder
		if err := render.Explanation(&out, e); err != nil {
			t.Fatal(err)
		}
		return string(e.State) + " " + out.String()
	}
	wantAll(t, text(v.ExplainNode("gone", false, record)), "Gone node/gone was removed from pool a", "12%",
		"x/evicted", "k0", "req-7")
	wantAll(t, text(v.ExplainNode("lost", false, record)), "no record of a removal", "Fate Vanished")
	wantAll(t, text(v.ExplainNode("typo", false, record)), "error: there is no Node")
	wantAll(t, text(v.ExplainNode("kept", true, record)), `LocalStorage pod/x/db: data\x1b[2J`, "Fate Spared")
	wantAll(t, text(v.ExplainNode("leaving", true, record)), "phase Evicting", "Fate Draining")
	wantAll(t, text(v.ExplainNode("due", true, record)), "Removable", "next pass")
	wantAll(t, text(v.ExplainNode("dry", true, record)), "but for the mode")
	wantAll(t, text(v.ExplainNode("idle", true, record)), "Unneeded", "09:01:00Z (in 1m0s)")

	pending := &snapshot.Pod{Unschedulable: true}
	wantAll(t, text(v.ExplainPod("x/stuck", pending, record)), "Stuck", "AtMaxNodes")
	wantAll(t, text(v.ExplainPod("x/waiting", pending, record)), "Waiting")
	wantAll(t, text(v.ExplainPod("x/new", pending, record)), "HasRoom", "pool/a: 1 of its 4", "ObserveMode pool/b: 1 -> 2")
	wantAll(t, text(v.ExplainPod("x/new", &snapshot.Pod{}, record)), "Unscheduled")
	wantAll(t, text(v.ExplainPod("x/db", &snapshot.Pod{Node: "kept"}, record)),
		"Bound", "node/kept stays")
	wantAll(t, text(v.ExplainPod("x/evicted", nil, record)), "was evicted from node gone")
	wantAll(t, text(v.ExplainPod("x/typo", nil, record)), "error: there is no pod")
}

func TestAReplacementInModeObservePromisesNoNode(t *testing.T) {
	v := busy()
	v.Plan.Pools[1].Mode = string(api.ModeObserve)
	v.Plan.Resizes[0].Reasons = []events.Reason{{Code: events.CodeReplacement}}
	v.Plan.Kept[0].Reasons = []events.Reason{{Code: events.CodeAwaitingReplacement, Object: "pool/b"}}
	progress := v.Progress([]*snapshot.Node{{Name: "kept"}}, []*corev1.Node{{}})
	if why := progress.Nodes[0].Why; why.Code != events.CodeObserveMode || len(progress.Adding) > 0 {
		t.Errorf("the node waits for %+v, and these pools grow: %+v", why, progress.Adding)
	}
}
