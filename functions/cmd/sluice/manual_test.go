package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sluice.dev/sluice/internal/sandbox/manual"
)

const repository = "../../.."

func TestTheManualsCommandsParse(t *testing.T) {
	calls := 0
	for _, page := range manual.Pages(t, repository) {
		for _, line := range page.Commands() {
			for _, args := range manual.Calls(line, "sluice") {
				calls++
				if err := parse(args); err != nil {
					t.Errorf("%s: %s: %v", page.Path, line, err)
				}
			}
		}
	}
	if calls == 0 || parse([]string{"status", "--fix"}) == nil || parse([]string{"stats"}) == nil || parse([]string{"plan", "x"}) == nil {
		t.Errorf("the check has found %d calls, or passes a wrong one", calls)
	}
}

func parse(args []string) error {
	cmd, rest, err := newCommand().Find(args)
	if err != nil {
		return err
	}
	if err := cmd.ParseFlags(rest); err != nil {
		return err
	}
	if err := cmd.ValidateFlagGroups(); err != nil {
		return err
	}
	return cmd.ValidateArgs(cmd.Flags().Args())
}

// A guide speaks of the reader's cluster and files. Here shop.yaml is that cluster, and sale.yaml any change.
func TestTheManualsCommandsRunOnTheExamples(t *testing.T) {
	isolate(t)
	pages := manual.ForOperators(t, repository)
	shop, sale := manual.Read(t, repository, "deploy/examples/shop.yaml").Text, manual.Read(t, repository, "deploy/examples/sale.yaml").Text
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{"dump.yaml": shop, "change.yaml": sale} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for _, page := range pages {
		if filepath.Dir(page.Path) != "docs/guides" {
			continue
		}
		for _, line := range page.Commands() {
			for _, args := range manual.Calls(line, "sluice") {
				cmd, _, _ := newCommand().Find(args) // TestTheManualsCommandsParse reports an error
				// Advice needs a cloud's prices, and is tried on the sandbox.
				if cmd.Flag("offline") == nil || cmd.Name() == "advise" {
					continue
				}
				if !slices.Contains(args, "--offline") {
					args = slices.Insert(args, 1, "--offline", "-f", "dump.yaml")
				}
				if _, err := run(t, sale, args...); err != nil {
					t.Errorf("%s: %s: %v", page.Path, line, err)
				}
			}
		}
	}
}

func TestTheManualsWorkedExampleShowsRealOutput(t *testing.T) {
	isolate(t)
	t.Chdir(repository)
	blocks := slices.DeleteFunc(manual.Read(t, ".", "docs/concepts.md").Blocks(), func(b manual.Block) bool { return b.Language != "console" })
	if len(blocks) == 0 {
		t.Fatal("the page shows no command")
	}
	for _, block := range blocks {
		line, shown, _ := strings.Cut(block.Text, "\n")
		var piped string
		for _, args := range manual.Calls(strings.TrimPrefix(line, "$ "), "sluice") {
			out, err := run(t, piped, args...)
			if err != nil {
				t.Fatalf("%s: %v", line, err)
			}
			piped = out
		}
		rest := slices.Collect(strings.Lines(piped))
		for want := range strings.Lines(shown) {
			at := slices.Index(rest, want)
			if at < 0 {
				t.Fatalf("%s: the page shows %q, which is not next in:\n%s", line, want, piped)
			}
			rest = rest[at+1:]
		}
	}
}
