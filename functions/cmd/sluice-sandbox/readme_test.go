package main

import (
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sluice.dev/sluice/internal/sandbox/manual"
)

const repository = "../../.."

// printsHere holds what each command of the README must print. One that names
// localhost:8080 talks to the world of "make run".
var printsHere = map[string][]string{
	"make demo": {"6 pods run on 4 nodes"},
	"make run":  {"Listening on"},
	"curl -i localhost:8080 -d @events/samples/pod.pending.v1.json": {"200 OK", `"from":1,"to":3`},
	"curl localhost:8080/sandbox":                                   {"shop/web", "received: 1"},
	"bin/sluice status --offline -f deploy/examples/shop.yaml":      {"Fixes can free 1 node, 73.00 a month"},
}

// runner is a file, and the text in it that names the test or step.
type runner struct{ file, text string }

var trial = runner{"functions/cmd/sluice-sandbox/getting_started_test.go", "func TestGettingStartedWorksAsTyped("}

// runElsewhere holds the commands that install, need a cluster, or would run this test again.
var runElsewhere = map[string]runner{
	"make test":                    {".ci/run", "step make test\n"},
	"make install":                 {"Makefile", "\ntest-release:"},
	"sluice plan":                  trial,
	"sluice cost":                  trial,
	"sluice report -o report.html": trial,
}

func TestEveryCommandOfTheREADMEIsRunSomewhere(t *testing.T) {
	commands := manual.Read(t, repository, "README.md").Commands()
	for _, line := range commands {
		if by, ok := runElsewhere[line]; ok && !strings.Contains(readFile(t, by.file), by.text) {
			t.Errorf("%q is said to be run by %q, which is not in %s", line, by.text, by.file)
		} else if !ok && printsHere[line] == nil {
			t.Errorf("no test runs %q: add it to printsHere or runElsewhere", line)
		}
	}
	for _, line := range slices.AppendSeq(slices.Collect(maps.Keys(printsHere)), maps.Keys(runElsewhere)) {
		if !slices.Contains(commands, line) {
			t.Errorf("the README no longer has %q", line)
		}
	}
}

func TestTheREADMEsCommandsWork(t *testing.T) {
	t.Parallel()
	var world *sandbox
	for _, line := range manual.Read(t, repository, "README.md").Commands() {
		want := printsHere[line]
		if want == nil {
			continue
		}
		if line == "make run" {
			cmd := exec.Command("make", "run")
			cmd.Dir = repository
			world = launch(t, cmd)
			wantAll(t, world.guide, want...)
			continue
		}
		// The world takes a free port, since 8080 may be somebody's.
		if strings.Contains(line, ":8080") {
			if world == nil || !strings.Contains(line, " localhost:8080") {
				t.Fatalf("%q must follow make run, and name localhost:8080", line)
			}
			line = strings.ReplaceAll(line, "localhost:8080", strings.TrimPrefix(world.url, "http://"))
		}
		cmd := exec.CommandContext(t.Context(), "sh", "-ec", line)
		cmd.Dir = repository
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", line, err, out)
		}
		wantAll(t, string(out), want...)
	}
}

func readFile(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(repository, name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}
