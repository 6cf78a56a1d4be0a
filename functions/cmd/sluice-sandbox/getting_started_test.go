package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sluice.dev/sluice/internal/sandbox/chart"
	"sluice.dev/sluice/internal/sandbox/controlplane"
)

var (
	codeBlock = regexp.MustCompile("(?s)```(sh|text)\n(.*?)```")
	// asking matches the commands that would ask at a terminal.
	asking = regexp.MustCompile(`(?m)^sluice (takeover|doctor --exercise \S+)$`)
)

func TestGettingStartedWorksAsTyped(t *testing.T) {
	plane, err := controlplane.Locate()
	if err != nil {
		controlplane.ForTest(t, controlplane.Options{}) // skips or fails, and says why
	}
	helm := chart.ForTest(t)
	t.Parallel()
	page, err := os.ReadFile(filepath.Join(repository, "docs", "getting-started.md"))
	if err != nil {
		t.Fatal(err)
	}
	setup, steps, _ := strings.Cut(string(page), "\n## 2.")
	wantAll(t, setup, "sluice-sandbox cluster --bare\n")
	s := launch(t, exec.Command(binary(t, "sluice-sandbox"), "cluster", "--bare"))

	// The directory has what an archive has.
	dir := t.TempDir()
	if err := os.CopyFS(filepath.Join(dir, "deploy", "chart"), os.DirFS(filepath.Join(repository, "deploy", "chart"))); err != nil {
		t.Fatal(err)
	}
	path := strings.Join([]string{filepath.Join(home, "bin"), plane, filepath.Dir(helm.Path())}, ":")
	shell := slices.Clip(append(s.printed("export "), "cd "+quote(dir), "export PATH="+quote(path)+`:"$PATH"`))

	tryWithLittleAccess(s, shell)

	var printed string
	for _, block := range codeBlock.FindAllStringSubmatch(steps, -1) {
		if language, text := block[1], block[2]; language == "sh" {
			printed += s.sh(append(shell, asking.ReplaceAllString(text, "$0 --yes"))...)
		} else {
			wantAll(t, printed, text)
		}
	}
	wantAll(t, printed, "OK    machine ", "Done: the Pools are Active")
	wantAll(t, s.sh(append(shell, "cat report.html")...), "general-node-")
}
