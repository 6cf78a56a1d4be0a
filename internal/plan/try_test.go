package plan_test

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/plan/state"
)

// describe writes down all that a stage can learn from the scratch cluster.
func describe(t *testing.T, c *state.Cluster) string {
	t.Helper()
	stored, err := json.Marshal([]any{c.Record, c.Report(), c.HeldPods()})
	if err != nil {
		t.Fatal(err)
	}
	text := fmt.Sprintln(string(stored), len(c.Fit.Nodes()), len(c.Destinations()), len(c.Arriving()), c.FillingNodes())
	for _, n := range c.Nodes {
		text += fmt.Sprintln(n.Name, n.Fit.Removed, n.Fit.Free, n.InService(), n.Leaving(), n.Decided(), n.Outlook(), n.Avoided())
	}
	for _, p := range c.Pools {
		text += fmt.Sprintln(p.Name, p.PlannedSize(), state.NewTally().Taken(p))
	}
	for _, pdb := range c.Survey.PDBs {
		text += fmt.Sprintln(pdb.Name, c.Promised(pdb))
	}
	return text
}

func TestATryThatFailsLeavesNoTraceAndOneThatSucceedsDoes(t *testing.T) {
	why := state.Blockf(events.CodeInUse, "", "a test")
	for name, change := range map[string]func(c *state.Cluster, busy, leaving *state.Node){
		"place a pod":  func(c *state.Cluster, busy, _ *state.Node) { c.Fit.Place(busy.Pods[0], busy.Fit) },
		"add nodes":    func(c *state.Cluster, busy, _ *state.Node) { c.ScaleUp(busy.Pool, 2, why.Reason()) },
		"start drain":  func(c *state.Cluster, busy, _ *state.Node) { c.StartDrain(busy, api.Reason{Code: events.CodeEmpty}) },
		"cancel drain": func(c *state.Cluster, _, leaving *state.Node) { c.CancelDrain(leaving.Pool.Record, leaving.Name, why) },
		"next phase":   func(c *state.Cluster, _, leaving *state.Node) { c.Draft.EnterDrained(leaving.Removal()) },
		"back off": func(c *state.Cluster, _, _ *state.Node) {
			c.Fail(api.DrainEnds, "node/n1", api.Reason{Code: events.CodeDrainStalled})
		},
		"replace": func(c *state.Cluster, busy, _ *state.Node) {
			c.Draft.StartReplacement(api.Replacement{Nodes: []string{busy.Name}})
			c.Draft.NoteReplacementDrain(busy.Name)
		},
		"promise":  func(c *state.Cluster, busy, _ *state.Node) { c.PromiseEvictions(busy) },
		"keep":     func(c *state.Cluster, busy, _ *state.Node) { c.Keep(busy, why.Reason()) },
		"outlook":  func(c *state.Cluster, busy, _ *state.Node) { c.SetOutlook(busy, state.GoesNext) },
		"count on": func(c *state.Cluster, busy, _ *state.Node) { c.CountOnRemoval(busy) },
		"avoid":    func(c *state.Cluster, busy, _ *state.Node) { c.Avoid(busy, true) },
		"hold":     func(c *state.Cluster, busy, _ *state.Node) { c.HoldPod(busy.Pods[0]) },
		"expect":   func(c *state.Cluster, _, _ *state.Node) { c.ExpectBindings() },
		"warn":     func(c *state.Cluster, _, _ *state.Node) { c.Warn(why.Reason()) },
		"wake":     func(c *state.Cluster, _, _ *state.Node) { c.WakeAt(c.Now.Add(time.Second)) },
	} {
		t.Run(name, func(t *testing.T) {
			w := underused(t)
			w.running("n2", "web-0", "1")
			w.budget("web", 1)
			w.plan().drains("n1 Empty")
			c := state.New(w.input())
			busy, leaving := c.Node("n2"), c.Node("n1")
			c.Fit.Remove(leaving.Fit)
			c.ListCapacity(func(*state.View, *state.Node) bool { return false })

			before := describe(t, c)
			for _, keep := range []bool{false, true} {
				c.Try(func() bool {
					change(c, busy, leaving)
					return keep
				})
				if after := describe(t, c); (after != before) != keep {
					t.Errorf("a try that returned %t went from\n%s\nto\n%s", keep, before, after)
				}
			}
		})
	}
}
