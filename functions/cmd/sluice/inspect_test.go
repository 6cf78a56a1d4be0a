package main

import (
	"context"
	"encoding/json"
	"io"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/cli/inspect"
	"sluice.dev/sluice/internal/kube"
)

const ofEstate = " --offline -f testdata/estate.yaml --at 2026-01-05T09:00:00Z"

func mustRun(t *testing.T, stdin, line string) string {
	t.Helper()
	out, err := run(t, stdin, strings.Fields(line)...)
	if err != nil {
		t.Fatalf("%s: %v", line, err)
	}
	return out
}

func TestQuestionsAreAnsweredFromFiles(t *testing.T) {
	isolate(t)
	t.Setenv("KUBECONFIG", "no-such-file")
	// Each answer has these parts, in this order. One that begins with "!" is nowhere in it.
	for line, wants := range map[string][]string{
		"status": {
			"Needs you: 4 pinned nodes, 3 stuck pods, 1 blocked removal. Fixes can free 4 nodes, 365.00 a month.",
			"general-2 (pool general, 73.00 a month): fix 1 frees it SystemPod", "LocalStorage", "Fix 1, safe: frees 2 nodes, 146.00 a month",
			"loses all data in its emptyDir volumes", "kind: PoolGroup", "Fix 2, for you to decide", "Fix 3, for you to decide", "kubectl annotate",
			"Stuck pods (3)", "Blocked removals (1) old-0 NotReplicated", "in volume tmp",
			"Retirements (1)", "old 1 0 1", "pool/frozen all removals 2026-02-01",
			"poolgroup/all cpu 24 32", "Pools (3)", "!no pass has run",
		},
		"status -l nodepool=general": {
			"nodepool=general picks 4 nodes", "Needs you: 3 pinned nodes, 3 stuck pods. Fixes can free 3 nodes, 219.00 a month.",
			"sluice status --fixes -l nodepool=general --offline -f testdata/estate.yaml --at 2026-01-05T09:00:00Z > fixes.yaml",
			"old 1 0 1", "!frozen-0", "!Blocked removals",
		},
		"status --fixes -l nodepool=frozen":  {"No safe fix", "Lift the freeze of pool/frozen", "!nginx"},
		"status -o yaml":                     {"fixes:", "objects:", "kind: PodDisruptionBudget", "safe: nodes: 2 perMonth: 146"},
		"nodes":                              {"general-0 general b3-16 3d █████░░░░░ 53%", "0.10 Pinned SystemPod,LocalStorage", "1 - Kept"},
		"nodes -l nodepool!=general -o name": {"node/frozen-0 node/old-0", "!general"},
		"nodes -l nodepool=general -o wide":  {"DETAILS", "(and 1 more)"},
		"history":                            {"24h old-1 old Removed Retiring", "Spared (DrainStalled)", "!k1"},
		"history --since 2h -o wide":         {`no progress\x1b[2J`, "!old-1"},
		"history --pool old":                 {"old-1", "!general-9"},
		"history node/general-9 -o json":     {`"node": "general-9"`, "!old-1"},
		"explain node/old-1":                 {"was removed from pool old"},
		"explain node/general-2":             {"pinned", "SystemPod", "LocalStorage"},
		"explain pod/shop/train-a":           {"gets no node", "InsufficientResources"},
		"explain pool frozen":                {"a freeze stops all removals", "Stuck (3)", "Taint", "node/frozen-0", "!InsufficientResources"},
		"explain deploy nginx -n shop":       {"has 2 pods (2 Ready), and wants 2", "pins node general-1", "!SystemPod"},
		"explain job/shop/train -o yaml":     {"count: 3", "pod/shop/train-*", "state: Stuck"},
		"explain statefulset.apps/shop/db":   {"is bound to node general-0"},
	} {
		text := strings.Join(strings.Fields(mustRun(t, "", line+ofEstate)), " ")
		rest := text
		for _, want := range wants {
			unwanted, negated := strings.CutPrefix(want, "!")
			_, after, found := strings.Cut(rest, want)
			switch {
			case negated && strings.Contains(text, unwanted):
				t.Errorf("%s: want no %q in\n%s", line, unwanted, text)
			case !negated && !found:
				t.Errorf("%s: want %q in\n%s", line, want, rest)
			case !negated:
				rest = after
			}
		}
	}
}

const examples = "../../../deploy/examples/"

func TestAnEmptyPoolFromAFileHasSizeZero(t *testing.T) {
	isolate(t)
	out := mustRun(t, "", "status --offline -f "+examples+"shop.yaml")
	if !strings.Contains(strings.Join(strings.Fields(out), " "), "large Active 0 5 0/0 0 0") {
		t.Errorf("got %s", out)
	}
}

func TestASplitScaleUpSaysThatItsPoolsShareThePods(t *testing.T) {
	isolate(t)
	out := mustRun(t, "", "plan --offline -f "+examples+"shop.yaml -f "+examples+"sale.yaml")
	if strings.Count(out, "7 replicas about to be created, shared among 2 pools") != 2 {
		t.Errorf("got %s", out)
	}
}

func TestPrintedFixesReadBackAndLeaveOnlyTheDecisions(t *testing.T) {
	isolate(t)
	pinnedWith := func(fixes string) (names []string) {
		var s inspect.Status
		if err := json.Unmarshal([]byte(mustRun(t, fixes, "status -o json"+ofEstate+" -f -")), &s); err != nil {
			t.Fatal(err)
		}
		for _, n := range s.Needs.Pinned {
			names = append(names, n.Name)
		}
		return names
	}
	fixes := mustRun(t, "", "status --fixes"+ofEstate)
	if got := strings.Join(pinnedWith(fixes), " "); got != "frozen-0 general-3" {
		t.Errorf("after the safe fixes, %q are pinned", got)
	}
	safe, decisions, _ := strings.Cut(fixes, "\n# ---")
	if got := strings.Join(pinnedWith(safe+"\n---"+strings.ReplaceAll(decisions, "\n# ", "\n")), " "); got != "general-3" {
		t.Errorf("with the freeze lifted too, %q are pinned", got)
	}
}

func TestWatchingNodesPrintsOnlyThoseThatChange(t *testing.T) {
	client, err := kube.NewClient(isolate(t).Config())
	if err != nil {
		t.Fatal(err)
	}
	create := func(obj kube.Object) {
		if err := client.Create(t.Context(), kube.KindOf(obj), obj, obj); err != nil {
			t.Fatal(err)
		}
	}
	// With a Ledger, the watch reads from caches.
	create(&api.Ledger{ObjectMeta: metav1.ObjectMeta{Name: api.LedgerName}, Spec: api.LedgerSpec{Schema: api.LedgerSchema, Intact: true}})
	create(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n1"}})
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	cmd, out, done := newCommand(), make(writes, 100), make(chan error)
	cmd.SetArgs([]string{"nodes", "-w", "-o", "name"})
	cmd.SetOut(out)
	cmd.SetErr(io.Discard)
	go func() { done <- cmd.ExecuteContext(ctx) }()
	var printed string
	await := func(want string) {
		t.Helper()
		eventually(t, want, func() bool {
			for len(out) > 0 {
				printed += <-out
			}
			return printed == want
		})
	}
	await("node/n1\n")
	create(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "n2"}})
	await("node/n1\nnode/n2\n")
	stop()
	if err := <-done; err != nil {
		t.Error(err)
	}
}
