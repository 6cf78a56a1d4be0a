package demo

import (
	"errors"
	"log/slog"
	"strings"
	"testing"

	"sluice.dev/sluice/internal/sandbox/world"
)

func TestDemoPlaysItsStoryAndFindsTheOutcomeRight(t *testing.T) {
	var out strings.Builder
	if err := Run(t.Context(), &out, testLog(t)); err != nil {
		t.Fatalf("%v\n%s", err, &out)
	}
	wantAll(t, out.String(), `PUT {"desiredNodes":3}`, `PUT {"desiredNodes":10}`,
		`"nodesToRemove"`, "6 pods run on 4 nodes", "ok      exactly the 6")
}

func TestDemoFailsWhenABystanderIsLost(t *testing.T) {
	w, err := world.Start(t.Context(), world.Options{Log: testLog(t)})
	if err != nil {
		t.Fatal(err)
	}
	defer w.Close()
	var out strings.Builder
	s := &story{World: w, out: &out}
	if err := s.play(t.Context()); err != nil {
		t.Fatal(err)
	}
	if err := w.Cloud.SetDesired(world.General, len(s.spared)-1); err != nil {
		t.Fatal(err)
	}
	if err := s.judge(t.Context()); !errors.Is(err, errWrongOutcome) {
		t.Errorf("the verdict is %v, want %v", err, errWrongOutcome)
	}
	wantAll(t, out.String(), "WRONG   exactly the 6")
}

func testLog(t *testing.T) *slog.Logger { return slog.New(slog.NewTextHandler(t.Output(), nil)) }

func wantAll(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("want %q in:\n%s", part, text)
		}
	}
}
