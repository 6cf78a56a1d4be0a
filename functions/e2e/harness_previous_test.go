package e2e

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"sluice.dev/sluice/internal/sandbox/chart"
	"sluice.dev/sluice/internal/sandbox/controlplane"
)

// previousCommit is the release that users upgrade from. It writes Ledgers of schema 1.
const previousCommit = "2f7f07d"

// previousRelease is a checkout of that commit, with its binary in bin/.
type previousRelease string

func (r previousRelease) binary() string { return filepath.Join(string(r), "bin", "sluice") }
func (r previousRelease) chart() string  { return filepath.Join(string(r), "deploy", "chart") }
func (r previousRelease) crds() fs.FS    { return os.DirFS(filepath.Join(string(r), "deploy", "crds")) }

// buildPreviousRelease builds it from git, or finds it in the user's cache.
// Without the history the test is skipped, except under CI=true.
func buildPreviousRelease(t *testing.T) previousRelease {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	cache, err := os.UserCacheDir()
	check(err)
	cache = filepath.Join(cache, "sluice", "releases")
	built := previousRelease(filepath.Join(cache, previousCommit))
	if _, err := os.Stat(built.binary()); err == nil {
		return built
	}

	check(os.MkdirAll(cache, 0o755))
	dir, err := os.MkdirTemp(cache, "building-")
	check(err)
	defer os.RemoveAll(dir)
	archive := filepath.Join(t.TempDir(), "source.tar")
	git := exec.CommandContext(t.Context(), "git", "-C", "../..", "archive", "--output", archive, previousCommit)
	out, err := git.CombinedOutput()
	if err != nil && os.Getenv("CI") != "true" {
		t.Skipf("this needs commit %s in the history: %v: %s", previousCommit, err, out)
	} else if err != nil {
		t.Fatalf("git archive %s: %v: %s", previousCommit, err, out)
	}
	for _, step := range [][]string{
		{"tar", "-xf", archive},
		{"go", "build", "-buildvcs=false", "-o", "bin/sluice", "./functions/cmd/sluice"},
	} {
		cmd := exec.CommandContext(t.Context(), step[0], step[1:]...)
		cmd.Dir = dir
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v: %s", cmd, err, out)
		}
	}
	// Another run may have been quicker.
	if err := os.Rename(dir, string(built)); !os.IsExist(err) {
		check(err)
	}
	return built
}

// installPreviousChart keeps its pods off the nodes: the test's own processes play them.
func (w *world) installPreviousChart() {
	w.t.Helper()
	w.createChartNamespace()
	helm := chart.ForTest(w.t).WithChart(w.previous.chart())
	w.check(helm.Install(w.plane.Kubeconfig, append(slices.Clone(baseValues), "nodeSelector.runs=nowhere")...))
	w.credentials = map[string]controlplane.Account{}
	w.authenticate("sluice", "sluice-source")
}
