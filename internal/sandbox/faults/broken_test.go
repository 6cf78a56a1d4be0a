package faults

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sluice.dev/sluice/internal/api"
)

var breakRules = flag.Bool("break", false, "build Sluice with its rules broken, and play seeds until each break is caught")

// A breakage undoes part of one of the rules in docs/development/protocol.md, or of the planner. Its edits are made
// to copies of the source, for one test binary, where BROKEN becomes a switch.
type breakage struct {
	name string
	// needs are the faults without which it is unlikely to show. Seeds that lack them are passed over.
	needs []fact
	edits []edit
}

type edit struct{ file, old, new string }

var breakages = []breakage{
	{"1-overwrite-on-conflict", []fact{repeatedEvent}, []edit{{"ledger/store/store.go", "	err := s.Client.Update(", `	if BROKEN {
			if now, err := s.Read(ctx); err == nil {
				l.ResourceVersion = now.ResourceVersion
			}
		}
		err := s.Client.Update(`}}},
	{"2-send-after-a-failed-commit", []fact{kubeRefusal}, []edit{
		{"ledger/store/store.go", "	stored, err := s.swap(ctx, next, now)\n", `	stored, err := s.swap(ctx, next, now)
		if BROKEN && err != nil {
			return nil, newPermits(&old.Spec, &next.Spec), err
		}
		`},
		{"engine/commit.go", "next, r.plannedAt)\n", "next, r.plannedAt)\nif BROKEN && err != nil {\n r.startRequests(ctx, permits)\n}\n"},
	}},
	{"2-send-after-the-expiry", []fact{freeze}, []edit{{"engine/act.go", "	if left <= 0 {\n", `	if BROKEN {
			left += e.Settings.AttemptLifetime * 240
		}
		if left <= 0 {
		`}}},
	{"2-retry-the-request", []fact{cloudLost}, []edit{{"engine/act.go", "Resize(ctx, group, attempt.Request)\n", `Resize(ctx, group, attempt.Request)
		if BROKEN && err != nil {
			receipt, err = cloud.Resize(ctx, group, attempt.Request)
		}
		`}}},
	{"3-shrink-without-names", nil, []edit{{"provider/ovh/ovh.go", "	body := struct {\n", `	if BROKEN {
			request.Remove = nil
		}
		body := struct {
		`}}},
	{"4-take-accepted-for-applied", []fact{cloudLate}, []edit{{"ledger/sent.go", "		op.Accepted = true\n", `		op.Accepted = true
		if BROKEN {
			g.Size = op.To
			(&entry{Rules: r, Group: g, now: now}).close(op.Remove, false)
		}
		`}}},
	{"4-trust-any-read", []fact{cloudLate, quickPolls, earlyDrop, pinnedPods}, []edit{{"ledger/operation.go", "	if last.IsZero() {\n", "	if BROKEN {\n return time.Time{}\n}\n	if last.IsZero() {\n"}}},
	{"5-no-quiet-after-a-repeat", []fact{cloudLate}, []edit{{"ledger/observe.go", "if op.Attempt > 1 {", "if op.Attempt > 1 && !BROKEN {"}}},
	{"5-drop-an-expired-operation", []fact{cloudLate}, []edit{{"ledger/observe.go", "	settled := !obs.At.Before(e.settled(op))\n", `	settled := !obs.At.Before(e.settled(op))
		if BROKEN && !obs.At.Before(op.Expiry.Time) {
			op.Abandoned, settled = true, true
		}
		`}}},
	{"6-ignore-drift", []fact{outsideResize}, []edit{
		{"ledger/observe.go", "expected := size == e.Size ||", "expected := BROKEN || size == e.Size ||"},
		{"provider/provider.go", "case p.From != g.Size:", "case p.From != g.Size && !BROKEN:"},
	}},
	{"6-adopt-at-once", []fact{erraticReads}, []edit{{"ledger/observe.go", "	case op == nil && (!e.Known() ||", "	case BROKEN && op == nil:\n e.adopt(size)\n	case op == nil && (!e.Known() ||"}}},
	{"7-leave-orphan-taints", []fact{lateBinding}, []edit{{"engine/drain.go", "if n.DrainTainted && !accounted[n] {", "if n.DrainTainted && !accounted[n] && !BROKEN {"}}},
	{"7-taint-before-the-write", []fact{kubeRefusal}, []edit{{"engine/commit.go", "	r.addAttempts(ctx)\n", `	r.addAttempts(ctx)
		for _, g := range r.out.Ledger.Groups {
			for _, v := range g.Removals {
				if BROKEN && v.Phase == api.PhaseChosen {
					_, _ = r.drainer.Taint(ctx, &v)
				}
			}
		}
		`}}},
	{"7-evict-without-a-UID", nil, []edit{{"drain/evict.go", "	return d.Client.Evict(", "	if BROKEN {\n pod = &snapshot.Pod{Namespace: pod.Namespace, Name: pod.Name}\n}\n	return d.Client.Evict("}}},
	{"7-no-live-list-of-pods", []fact{lateBinding, staleCache}, []edit{{"drain/drain.go", "	if removal.UID == \"\" {\n", "	if BROKEN {\n return nil\n}\n	if removal.UID == \"\" {\n"}}},
	{"7-take-back-a-failed-shrink", []fact{fact(api.CloudMagnum), failedShrink}, []edit{
		{"provider/magnum/read.go", "group.RemembersRemovals = ", "group.RemembersRemovals = !BROKEN && "},
	}},
	{"7-take-back-a-ready-node", []fact{fact(api.CloudOVH), lateDeletion}, []edit{
		{"ledger/removals.go", "return g.Shrinking || g.Surplus() > 0", "return !BROKEN && (g.Shrinking || g.Surplus() > 0)"},
	}},
	{"8-forget-the-condemned", []fact{lostLedger, lateDeletion}, []edit{{"ledger/removals.go", "maybeSent := ", "maybeSent := !BROKEN && "}}},
	{"8-no-wait-after-a-loss", []fact{lostLedger, cloudLate}, []edit{{"ledger/lost.go", "	return now.Add(", "	if BROKEN {\n return time.Time{}\n}\n	return now.Add("}}},
	{"9-evict-without-a-permit", nil, []edit{{"plan/draining/permits.go", "c.HoldPod(pod)", "if !BROKEN {\n c.HoldPod(pod)\n}"}}},
	{"9-no-wait-for-successors", nil, []edit{
		{"plan/state/workloads.go", "	if !n.Ready || !pod.Ready() {\n", "	if !BROKEN && (!n.Ready || !pod.Ready()) {\n"},
	}},
	{"expect-no-pause-after-unusable-nodes", []fact{unusableNodes}, []edit{
		{"plan/state/trial.go", "	if failure == nil {\n", "	if failure == nil || BROKEN {\n"},
		{"plan/state/trial.go", "	if !p.onTrial {\n", "	if !p.onTrial || BROKEN {\n"},
	}},
	{"expect-new-nodes-for-refused-pods", []fact{refusingScheduler}, []edit{
		{"plan/demand/refused.go", "		case e.Open():\n", "		case BROKEN:\n pods = append(pods, pod)\n		case e.Open():\n"},
	}},
	{"expect-no-pause-after-a-pod-returns", []fact{returningPods}, []edit{
		{"plan/disruption/node_rules.go", "	if len(s.Record.Expectations) == 0 {\n", "	if len(s.Record.Expectations) == 0 || BROKEN {\n"},
	}},
	{"expect-list-no-refused-pod", []fact{refusingScheduler}, []edit{
		{"plan/plan.go", "	demand.ReportRest(c)\n", "	if !BROKEN {\n demand.ReportRest(c)\n}\n"},
	}},
	{"source-name-no-object", nil, []edit{
		{"source/event.go", "		ref := batch[0].change.Ref\n", "		ref := batch[0].change.Ref\n if BROKEN {\n ref.Name = \"\"\n}\n"},
	}},
	{"plan-ignore-the-pause", []fact{operatorPause}, []edit{
		{"plan/state/halt.go", "c.Halts.Paused = ", "c.Halts.Paused = !BROKEN && "},
	}},
	{"takeover-without-settling", []fact{takeover}, []edit{
		{"handover/takeover.go", "	if err := s.awaitTime(settled, ", "	if BROKEN {\n return nil\n}\n	if err := s.awaitTime(settled, "},
	}},
	{"plan-ignore-schedules", []fact{schedule}, []edit{
		{"plan/state/pool.go", "	p.ownMin = ownMin\n", "	if BROKEN {\n ownMin = int(p.Spec.MinNodes)\n}\n	p.ownMin = ownMin\n"},
	}},
	{"plan-keep-unready-nodes", []fact{silentNode}, []edit{
		{"plan/scaledown/scaledown.go", "	n := cand.Node\n	if s.Now.Before(due) {\n", "	n := cand.Node\n	if s.Now.Before(due) || BROKEN && !n.Ready {\n"},
	}},
	{"replace-without-waiting-for-the-new-node", []fact{request}, []edit{
		{"plan/disruption/node_rules.go", "if s.node.Outlook() != state.AwaitsCapacity {", "if s.node.Outlook() != state.AwaitsCapacity || BROKEN {"},
	}},
	{"replace-nothing", []fact{expiry}, []edit{{"plan/replace/roll.go", "if len(unblocked) == 0 {", "if len(unblocked) == 0 || BROKEN {"}}},
	{"plan-ignore-local-volumes", []fact{localVolume}, []edit{
		{"plan/state/volumes.go", "if claim != \"\" && !seen[k] {", "if claim != \"\" && !seen[k] && !BROKEN {"},
	}},
	{"plan-ignore-protected-pods", nil, []edit{{"plan/disruption/pod_rules.go", "if b.class > class {", "if b.class > class || BROKEN {"}}},
	{"plan-ignore-budgets", nil, []edit{
		{"plan/disruption/budgets.go", "	return over\n", "	if BROKEN {\n return nil\n}\n	return over\n"},
	}},
	{"plan-ignore-the-minimum", nil, []edit{{"plan/state/pool.go", "	p.ownMin = ownMin\n", "	if BROKEN {\n ownMin = 0\n}\n	p.ownMin = ownMin\n"}}},
	{"plan-ignore-the-maximum", nil, []edit{
		{"plan/state/growth.go", "	for _, l := range p.limits {\n", "	if BROKEN {\n nodes++\n}\n	for _, l := range p.limits {\n"},
	}},
	{"plan-ignore-group-limits", nil, []edit{{"plan/state/group.go", "	return left\n", "	if BROKEN {\n left++\n}\n	return left\n"}}},
	{"plan-forget-arriving-nodes", nil, []edit{{"plan/state/capacity.go", "if p.Template == nil {", "if p.Template == nil || BROKEN {"}}},
	{"plan-drain-without-a-place-for-pods", nil, []edit{
		{"plan/placement/mover.go", "	for _, pod := range pods {\n", "	if BROKEN {\n return nil\n}\n	for _, pod := range pods {\n"},
	}},
}

// dayBreakages are for the scripted day to catch.
var dayBreakages = []breakage{
	{"events-new-ID-for-each-delivery", nil, []edit{
		{"publish/courier/outbox.go", "	e.SetID(stored.ID)\n", "	e.SetID(stored.ID)\n if BROKEN {\n e.SetID(time.Now().String())\n}\n"},
	}},
	{"events-forget-what-was-told", nil, []edit{{"publish/announce/announce.go", "		if i < 0 {\n", "		if i < 0 || BROKEN {\n"}}},
	{"events-give-up-after-one-try", nil, []edit{{"publish/courier/outbox.go", "	case err == nil:\n", "	case err == nil || BROKEN:\n"}}},
	{"events-no-wake-up", nil, []edit{{"ledger/outbox.go", "	return api.Earliest(", "	if BROKEN {\n return spec.WakeAt.Time\n}\n	return api.Earliest("}}},
	{"events-keep-Retry-After-in-memory", nil, []edit{
		{"ledger/outbox.go", "if d.Outage != nil && !d.RetryAt.IsZero() {", "if d.Outage != nil && !d.RetryAt.IsZero() && !BROKEN {"},
	}},
	{"events-wait-for-the-sink", nil, []edit{
		{"engine/commit.go", "	r.addAttempts(ctx)\n", "	if !BROKEN || len(r.out.Ledger.Outbox.Events) == 0 {\n r.addAttempts(ctx)\n}\n"},
	}},
	{"events-pass-for-an-echo", nil, []edit{
		{"../functions/router.go", "		return cameBack\n", "		if BROKEN {\n return ping\n}\n		return cameBack\n"},
	}},
	{"zero-keep-timers-in-memory", nil, []edit{{"engine/wake.go", "if r.out.Plan.WakeAt != nil {", "if r.out.Plan.WakeAt != nil && !BROKEN {"}}},
}

// brokenSources returns the edited files by their paths.
func brokenSources(t *testing.T) map[string]string {
	sources := map[string]string{}
	for _, b := range slices.Concat(breakages, dayBreakages) {
		for _, e := range b.edits {
			path, err := filepath.Abs(filepath.Join("..", "..", e.file))
			check(t, err)
			if sources[path] == "" {
				text, err := os.ReadFile(path)
				check(t, err)
				sources[path] = string(text)
				pkg := filepath.Base(filepath.Dir(path))
				sources[filepath.Join(filepath.Dir(path), "broken.go")] = "package " + pkg + "\nimport \"os\"\nvar broken = os.Getenv(\"BROKEN\")\n"
			}
			if n := strings.Count(sources[path], e.old); n != 1 {
				t.Errorf("%s no longer applies: %s has %d times %q", b.name, e.file, n, e.old)
			}
			sources[path] = strings.Replace(sources[path], e.old, strings.ReplaceAll(e.new, "BROKEN", fmt.Sprintf("(broken == %q)", b.name)), 1)
		}
	}
	return sources
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Without -break, this only checks that each edit still finds its place.
func TestBrokenRulesAreCaught(t *testing.T) {
	sources := brokenSources(t)
	if !*breakRules || t.Failed() {
		return
	}
	dir, overlay := t.TempDir(), struct{ Replace map[string]string }{map[string]string{}}
	for path, text := range sources {
		overlay.Replace[path] = filepath.Join(dir, fmt.Sprint(len(overlay.Replace), ".go"))
		check(t, os.WriteFile(overlay.Replace[path], []byte(text), 0o600))
	}
	list, err := json.Marshal(overlay)
	check(t, err)
	listPath, binary := filepath.Join(dir, "overlay.json"), filepath.Join(dir, "broken.test")
	check(t, os.WriteFile(listPath, list, 0o600))
	if out, err := exec.CommandContext(t.Context(), "go", "test", "-c", "-vet=off", "-overlay", listPath, "-o", binary, ".").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	run := func(t *testing.T, broken string, args ...string) ([]byte, error) {
		cmd := exec.CommandContext(t.Context(), binary, append(args, "-test.failfast")...)
		cmd.Env = append(os.Environ(), "BROKEN="+broken)
		return cmd.CombinedOutput()
	}
	for i, b := range slices.Concat(breakages, dayBreakages) {
		tests := "-test.run=TestSeeds"
		if i >= len(breakages) {
			tests = "-test.run=TheDay"
		}
		t.Run(b.name, func(t *testing.T) {
			var needs []string
			for _, f := range b.needs {
				needs = append(needs, string(f))
			}
			out, err := run(t, b.name, tests, "-with="+strings.Join(needs, ","), fmt.Sprint("-first=", *first), fmt.Sprint("-seeds=", *seeds))
			caught := regexp.MustCompile(`seed (\d+): .*`).FindSubmatch(out)
			if caught == nil {
				t.Fatalf("not caught in %d seeds: %v\n%s", *seeds, err, out)
			}
			if _, err := run(t, "", tests, "-first="+string(caught[1]), "-seeds=1"); err != nil {
				t.Errorf("this seed also fails with no rule broken")
			}
			t.Logf("%s", caught[0])
		})
	}
}
