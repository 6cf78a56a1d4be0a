package plan_test

import (
	"testing"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/bill"
	"sluice.dev/sluice/internal/extension"
	"sluice.dev/sluice/internal/ledger"
)

// exercised returns a world whose pool "general" only observes, has an empty node, and has just been given an exercise.
func exercised(t *testing.T) (*world, *api.Pool) {
	w := newWorld(t)
	pool := w.pool("general")
	pool.Spec.Mode, pool.Spec.ScaleDown.After = api.ModeObserve, "0s"
	w.node("general", "old")
	w.group("general").Target = 1
	e := ledger.NewExercise(w.group("general"), nil, w.now)
	if err := ledger.StartExercise(w.ledger, pool, e, w.now.Add(time.Hour), w.now); err != nil {
		t.Fatal(err)
	}
	return w, pool
}

func TestAnExerciseGetsAnObservingPoolOneNodeWhateverPodsWant(t *testing.T) {
	w, _ := exercised(t)
	w.pendingMany("web", 9, "3")
	w.plan().resizes("general 1>2").drains()
	if target := w.group("general").Target; target != 2 {
		t.Errorf("the target is %d, want 2", target)
	}
}

func TestAnExercisedPoolShowsItsOwnModeAndBooksNoSaving(t *testing.T) {
	w, _ := exercised(t)
	o := w.plan()
	if mode := o.Plan.Pools[0].Mode; mode != string(api.ModeObserve) {
		t.Errorf("the mode is %s", mode)
	}
	if sample := bill.Sample(w.input().Survey, w.ledger, o.Plan); !sample.Pools[0].Observed || !sample.Replacing {
		t.Errorf("the sample is %+v", sample)
	}
}

func TestAnExerciseInATrialAnswersNoRequest(t *testing.T) {
	w, _ := exercised(t)
	r := w.request("train", extension.ClassCheckCapacity, 5)
	r.Spec.Parameters.NoRetry = "true"
	w.answering(r, "").resizes("general 1>2")
}

func TestAnExerciseKeepsTheNodesThatWouldGoForASaving(t *testing.T) {
	w, _ := exercised(t)
	w.pool("other").Spec.ScaleDown.After = "0s"
	w.node("other", "idle")
	w.plan().drains().keeps("old", events.CodeExercise).keeps("idle", events.CodeExercise)
}

func TestAnExerciseAddsNothingOnceItMayNot(t *testing.T) {
	for name, change := range map[string]func(*world, *api.Pool){
		"its time is up":         func(w *world, _ *api.Pool) { w.after(time.Hour) },
		"the Pool was edited":    func(_ *world, p *api.Pool) { p.Generation++ },
		"a pause came":           func(w *world, _ *api.Pool) { ledger.CancelUnsent(w.ledger) },
		"it has had its request": func(w *world, _ *api.Pool) { w.group("general").Sequence++ },
		"the pool cannot shrink": func(w *world, _ *api.Pool) {
			w.group("general").Reading.GrowOnly = &api.Reason{Code: events.CodeVictimsIgnored}
		},
	} {
		w, pool := exercised(t)
		change(w, pool)
		w.plan()
		if g := w.group("general"); g.Target != 1 || len(g.Removals) > 0 {
			t.Errorf("%s: the group is %+v", name, g)
		}
	}
}
