package main

import (
	"path"
	"slices"
	"strings"
	"testing"

	"sluice.dev/sluice/internal/sandbox/manual"
)

// The guides' commands that work offline are run beside the command. Of the others, this runs those that neither ask nor wait.
func TestTheGuidesCommandsWorkOnTheSandbox(t *testing.T) {
	t.Parallel()
	world := start(t, "run")
	var ran []string
	for _, page := range manual.ForOperators(t, repository) {
		if path.Dir(page.Path) != "docs/guides" {
			continue
		}
		for _, line := range page.Commands() {
			for _, args := range manual.Calls(line, "sluice") {
				if slices.Contains(args, "--dry-run") || slices.Contains([]string{"discover", "advise", "pause", "resume"}, args[0]) {
					world.sh(append(world.printed("export "), "bin/sluice "+strings.Join(args, " "))...)
					ran = append(ran, args[0])
				}
			}
		}
	}
	wantAll(t, strings.Join(ran, " "), "discover", "advise", "pause resume", "replace", "takeover", "release")
}
