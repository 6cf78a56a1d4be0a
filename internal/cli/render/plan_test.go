package render

import (
	"bytes"
	"fmt"
	"io"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"sigs.k8s.io/yaml"

	"sluice.dev/sluice/events"
)

var at = time.Date(2026, 1, 5, 9, 0, 0, 0, time.UTC)

func because(code events.Code, object, message string) []events.Reason {
	return []events.Reason{{Code: code, Object: object, Message: message}}
}

func busyPlan() events.Plan {
	plan := events.NewPlan(at)
	plan.Pools = []events.Pool{{Name: "general", Nodes: 2, Size: 2, Target: 5}, {Name: "gpu", Nodes: 4, Size: 4, Target: 4}}
	plan.Resizes = []events.Resize{{Pool: "general", From: 2, To: 5, Reasons: because(events.CodePendingPods, "", "6 pods wait")}}
	plan.Drains = []events.Drain{{Node: "g3", Pool: "gpu", DryRun: true, Reasons: because(events.CodeEmpty, "", "no pods")}}
	plan.Unneeded = []events.Unneeded{
		{Node: "g1", Pool: "gpu", RemovableAt: at.Add(10 * time.Minute)},
		{Node: "g2", Pool: "gpu", RemovableAt: at.Add(10 * time.Minute)},
	}
	plan.Kept = []events.Kept{{Node: "n1", Reasons: because(events.CodeLocalStorage, "pod/shop/db-0", "uses emptyDir")}}
	for i := range 7 {
		plan.Stuck = append(plan.Stuck, events.Stuck{
			Pod: fmt.Sprint("ml/t", i), Reasons: because(events.CodeAtMaxNodes, "pool/gpu", "max is 4"),
		})
	}
	return plan
}

func rendered(t *testing.T, format func(io.Writer, events.Plan) error, plan events.Plan) string {
	t.Helper()
	var out bytes.Buffer
	if err := format(&out, plan); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestTextGroupsAlignsAndMarksDryRuns(t *testing.T) {
	const want = `Plan at 2026-01-05T09:00:00Z: 3 nodes to add, 1 dry run, 7 pods stuck.

Pools (2)
  NAME     NODES  SIZE  TARGET  OPERATION
  general  2      2     5       -
  gpu      4      4     4       -

Resizes (1)
  general: 2 -> 5
    PendingPods  6 pods wait

Drains that start (1)
  g3 in pool gpu  [dry run]
    Empty  no pods

Unneeded nodes (2)
  POOL  REMOVABLE                        NODES
  gpu   2026-01-05T09:10:00Z (in 10m0s)  g1, g2

Stuck pods (7)
  ml/t0, ml/t1, ml/t2, ml/t3, ml/t4 and 2 more
    AtMaxNodes  pool/gpu: max is 4

Kept nodes (1)
  n1
    LocalStorage  pod/shop/db-0: uses emptyDir

Long lists are shortened; the JSON plan has more.
`
	if got := rendered(t, Plan, busyPlan()); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func TestTextStaysShortAndKeepsRareReasons(t *testing.T) {
	plan := events.NewPlan(at)
	for i := range 5000 {
		plan.Kept = append(plan.Kept, events.Kept{
			Node: fmt.Sprint("n", i), Reasons: because(events.CodeInUse, fmt.Sprint("pod/a/p", i), "runs here"),
		})
	}
	plan.Kept = append(plan.Kept, events.Kept{Node: "odd", Reasons: because(events.CodeNotAMember, "", "not listed")})
	got := rendered(t, Plan, plan)
	if strings.Count(got, "\n") > 40 || !strings.Contains(got, "NotAMember") || !strings.Contains(got, "4985 more") {
		t.Errorf("got:\n%s", got)
	}
}

func TestClusterTextCannotControlTheTerminal(t *testing.T) {
	const evil = "a\x1b[2J\r\u202e\xff\tb"
	why := because(evil, evil, evil)
	drains := []events.Drain{{Node: evil, Pool: evil, Reasons: why}}
	got := rendered(t, Plan, events.Plan{
		Pools:   []events.Pool{{Name: evil, Operation: evil, Reasons: why}},
		Resizes: []events.Resize{{Pool: evil, Key: evil, Remove: []string{evil}, Reasons: why}},
		Drains:  drains, Draining: drains, CalledOff: drains,
		Unneeded: []events.Unneeded{{Node: evil, Pool: evil}},
		Kept:     []events.Kept{{Node: evil, Reasons: why}},
		Stuck:    []events.Stuck{{Pod: evil, Reasons: why}},
	})
	if !utf8.ValidString(got) || strings.ContainsAny(got, "\x1b\r\u202e\t") || !strings.Contains(got, `a\x1b[2J\r\u202e\xff\tb`) {
		t.Errorf("got %q", got)
	}
}

func TestJSONAndYAMLCarryTheWholePlan(t *testing.T) {
	for _, name := range []string{"json", "yaml"} {
		format := func(w io.Writer, plan events.Plan) error { return Write(w, Format(name), plan, Plan) }
		var got events.Plan
		if err := yaml.UnmarshalStrict([]byte(rendered(t, format, busyPlan())), &got); err != nil ||
			!reflect.DeepEqual(got, busyPlan()) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestTextShowsPoolGroupsAndWhyOneCannotBeUsed(t *testing.T) {
	plan := events.NewPlan(at)
	plan.PoolGroups = []events.PoolGroup{
		{Name: "typo", Reasons: because(events.CodeInvalidPool, "", "spec.selector: bad")},
		{Name: "workers", Nodes: 6, Ordered: 3, Draining: 1, Pools: []string{"general", "gpu"}},
	}
	const want = `
PoolGroups (2)
  NAME     NODES  ORDERED  DRAINING  POOLS
  typo     0      0        0         -
  workers  6      3        1         general, gpu

PoolGroups with mistakes (1)
  typo
    InvalidPool  spec.selector: bad
`
	if got := rendered(t, Plan, plan); !strings.Contains(got, want) {
		t.Errorf("got\n%s\nwant it to hold\n%s", got, want)
	}
}

func TestEveryFormatSpellsOutControlCharacters(t *testing.T) {
	plan := events.NewPlan(time.Now())
	plan.Stuck = []events.Stuck{
		{Pod: "shop/a\u009b", Reasons: because(events.CodeVolume, "pvc/\u202e", "x\u007f\u009b2J\x1b")},
	}
	for _, format := range []Format{FormatText, FormatJSON, FormatYAML} {
		var out strings.Builder
		err := Write(&out, format, plan, Plan)
		if err != nil || strings.ContainsAny(out.String(), "\u007f\u009b\u202e\x1b") || !strings.Contains(out.String(), "u009b2J") {
			t.Errorf("%s: got %q, %v", format, &out, err)
		}
	}
}
