package main

import (
	"encoding/json"
	"strings"
	"testing"

	"sluice.dev/sluice/events"
)

const (
	shop = "testdata/shop.yaml"
	when = "2026-01-05T09:00:00Z"
)

func TestOfflinePlanAddsNodesForPendingPodsWithoutACluster(t *testing.T) {
	cluster := isolate(t)
	out, err := run(t, "", "plan", "--offline", "-f", shop, "-o", "json", "--at", when)
	if err != nil {
		t.Fatal(err)
	}
	var plan events.Plan
	if err := json.Unmarshal([]byte(out), &plan); err != nil {
		t.Fatal(err)
	}
	if len(plan.Resizes) != 1 || plan.Resizes[0].To != 3 || !strings.Contains(out, when) || strings.Contains(out, "null") {
		t.Errorf("got %s", out)
	}
	if n := cluster.Requests(); n > 0 {
		t.Errorf("the cluster got %d requests", n)
	}
}

func TestLivePlanLaysFilesOverTheCluster(t *testing.T) {
	isolate(t)
	if out, err := run(t, "", "plan"); err != nil || !strings.Contains(out, "no Pools") {
		t.Errorf("got %q, %v", out, err)
	}
	if out, err := run(t, "", "plan", "-f", shop); err != nil || !strings.Contains(out, "general") {
		t.Errorf("got %q, %v", out, err)
	}
}

func TestPlanRefusesBadInputAndPrintsNothing(t *testing.T) {
	isolate(t)
	for args, want := range map[string]string{
		"--offline":                "needs at least one -f",
		"--offline -f -":           "standard input: document 1",
		"--offline -f absent.yaml": "absent.yaml",
		"-f a.yaml b.yaml":         "its own -f",
		"-o xml":                   "--output",
		"--at noon":                "--at",
		"--context absent":         "absent",
	} {
		out, err := run(t, "kind: Pool", append([]string{"plan"}, strings.Fields(args)...)...)
		if err == nil || !strings.Contains(err.Error(), want) || out != "" {
			t.Errorf("%s: got %q, %v; want %q", args, out, err, want)
		}
	}
}
