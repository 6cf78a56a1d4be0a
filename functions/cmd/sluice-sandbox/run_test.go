package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"path"
	"strings"
	"testing"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/sandbox/controlplane"
)

func TestPrintedCommandsDoWhatTheGuideSays(t *testing.T) {
	t.Parallel()
	s := start(t, "run")
	curl := s.printed("curl ")
	if len(curl) != 8 {
		t.Fatalf("this test knows 8 curl lines, but the guide has %d", len(curl))
	}

	s.sh(curl[1])
	wantFirstResize(t, s.sh(curl[2]))
	wantFirstResize(t, s.sh(append(s.printed("export "), s.printed("sluice plan")[0]+" -o json")...))
	s.await(1, "Unschedulable pods: 4", "received: 0")

	header, body, _ := strings.Cut(s.sh(curl[0]), "\r\n\r\n")
	wantAll(t, header, "200 OK", "Sluice-Outcome: Decided")
	wantFirstResize(t, body)
	s.await(3, `shop/web +6/6`, "received: 1")

	s.sh(curl[3], curl[4])
	s.await(8+2, `shop/web +15/15`, `shop/batch +3/3`)
	s.sh(curl[5])
	s.sh(curl[6], curl[7])
	s.await(1, `shop/web +0/0`, `batch +b3-32 +0`)
	if text := s.sh(curl[1]); strings.Contains(text, "\n"+path.Base(curl[5])) {
		t.Errorf("the node that was asked to go is still there:\n%s", text)
	}
	s.stop(os.Interrupt)
}

func TestEachSampleGetsTheFirstDecision(t *testing.T) {
	t.Parallel()
	for _, eventType := range []string{events.TypeNode, events.TypePodPending, events.TypeDeploymentChange, events.TypeTick} {
		t.Run(eventType, func(t *testing.T) {
			s := start(t, "run")
			post := func(eventType string) string {
				return s.sh("curl -i " + s.url + " -d " + quote(string(events.Sample(eventType))))
			}
			wantAll(t, post(events.TypeDecision), "202 Accepted", "Sluice-Outcome: Irrelevant")
			wantAll(t, post(eventType), "200 OK", `"from":1,"to":3`)
		})
	}
}

func TestBadControlsAreRefusedAndChangeNothing(t *testing.T) {
	t.Parallel()
	s := start(t, "run")
	for route, want := range map[string][]string{
		"scale/web/many":  {"400", "want a number"},
		"scale/web/-1":    {"400", "want a number"},
		"scale/web/501":   {"400", "0 to 500"},
		"scale/nothing/1": {"404", `"nothing" not found`},
		"remove/nothing":  {"404", `"nothing" not found`},
		"remove/a%2Fb%1B": {"400", `"a/b\x1b" cannot name a node`},
	} {
		wantAll(t, s.sh("curl -i -X POST "+s.url+"/sandbox/"+route), want...)
	}
	wantAll(t, s.sh("curl -i "+s.url+"/sandbox/scale/web/1"), "405")
	s.await(1, `shop/web +2/6`, "received: 0")
}

func TestKubectlAloneSetsTheRealControlPlaneInMotion(t *testing.T) {
	t.Parallel()
	if _, err := controlplane.Locate(); err != nil {
		controlplane.ForTest(t, controlplane.Options{}) // skips or fails, and says why
	}
	s := start(t, "cluster")
	wantFirstResize(t, s.sh(s.printed("/v1/plan")...))
	kubectl := s.printed("--kubeconfig")
	wantAll(t, s.sh(kubectl[0]), "pool.sluice.dev/general")
	s.sh(kubectl[1])
	s.await(6, `shop/web +12/12`)
	wantAll(t, s.sh(kubectl[2:]...), "Running", "pool/general")
	s.sh(s.printed("/scale/web/0")...)
	s.await(1, `shop/web +0/0`)

	command, _, _ := strings.Cut(kubectl[0], " get ")
	applyFilesAsPeopleHaveThem(s, command)
}

func TestExamplesPlanAsTheirCommentsSay(t *testing.T) {
	t.Parallel()
	for file, want := range map[string][]string{
		"offline.yaml": {"general: 2 -> 3", "Unneeded nodes (1)", "highmem-2", "Stuck pods (1)", "shop/train"},
		"pool.yaml":    {"general: 0 -> 1", "[dry run]"},
	} {
		out, err := exec.Command(binary(t, "sluice"), "plan", "--offline",
			"-f", "../../../deploy/examples/"+file).CombinedOutput()
		if err != nil {
			t.Errorf("%s: %v", file, err)
		}
		wantAll(t, string(out), want...)
	}
}

func wantFirstResize(t *testing.T, text string) {
	t.Helper()
	var plan events.Plan
	if err := json.Unmarshal([]byte(text), &plan); err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	if r := plan.Resizes; len(r) != 1 || r[0].Pool != "general" || r[0].From != 1 || r[0].To != 3 {
		t.Errorf("want general to grow from 1 to 3, got:\n%s", text)
	}
}
