package store_test

import (
	"errors"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/ledger"
	"sluice.dev/sluice/internal/ledger/store"
	"sluice.dev/sluice/internal/sandbox/memcluster"
)

var now = time.Date(2026, 1, 5, 9, 0, 0, 0, time.UTC)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newStore returns a store with a Ledger of one idle group.
func newStore(t *testing.T) (store.Store, *api.Ledger) {
	c, err := memcluster.Start(memcluster.Options{Manual: true})
	must(t, err)
	t.Cleanup(c.Close)
	client, err := kube.NewClient(c.Config())
	must(t, err)
	s := store.Store{Client: client}
	l := ledger.New(time.Time{})
	l.Spec.Groups = []api.Group{{Key: "ovh/p", Pool: "p", Provider: api.ProviderRef{OVH: &api.OVHRef{NodePool: "p"}}}}
	l, err = s.Create(t.Context(), l, now)
	must(t, err)
	return s, l
}

func withAttempt(old *api.Ledger, key string, attempt int) *api.Ledger {
	next := old.DeepCopy()
	next.Spec.Groups[0].Operation = &api.Operation{Key: key, From: 1, To: 2, Attempt: attempt, Expiry: api.At(now)}
	return next
}

func TestEachAttemptIsPermittedByTheCommitThatRecordsItAndNoOther(t *testing.T) {
	s, l := newStore(t)
	for _, step := range []struct {
		key              string
		attempt, permits int
	}{{"a", 1, 1}, {"a", 1, 0}, {"a", 2, 1}, {"a", 2, 0}, {"b", 2, 1}} {
		stored, permits, err := s.Commit(t.Context(), l, withAttempt(l, step.key, step.attempt), now)
		must(t, err)
		if len(permits) != step.permits {
			t.Fatalf("%+v: got %d permits", step, len(permits))
		}
		for _, permit := range permits {
			if permit.Group() != "ovh/p" || !permit.Attempt().IsLastOf(stored.Spec.Groups[0].Operation) {
				t.Errorf("%+v: got the permit %+v", step, permit)
			}
		}
		l = stored
	}
}

func TestCommitThatLosesTheRaceGivesNoPermit(t *testing.T) {
	s, l := newStore(t)
	_, _, err := s.Commit(t.Context(), l, withAttempt(l, "a", 1), now)
	must(t, err)
	_, permits, err := s.Commit(t.Context(), l, withAttempt(l, "a", 1), now)
	if !errors.Is(err, store.ErrConflict) || len(permits) > 0 {
		t.Errorf("got %d permits and %v, want none and a conflict", len(permits), err)
	}
}

func TestUpdateStartsOverAfterEachConflictUntilItsTriesRunOut(t *testing.T) {
	for conflicts, want := range map[int]error{2: nil, 3: store.ErrConflict} {
		s, other := newStore(t)
		edits := 0
		l, err := s.Update(t.Context(), wait.Backoff{Steps: 3}, now, func(spec *api.LedgerSpec) (write bool, err error) {
			edits++
			if edits <= conflicts {
				other, _, err = s.Commit(t.Context(), other, withAttempt(other, "a", edits), now)
			}
			ledger.SetPaused(spec, true, now)
			return true, err
		})
		if !errors.Is(err, want) || edits != 3 {
			t.Fatalf("with %d conflicts: got %v after %d edits, want %v after 3", conflicts, err, edits, want)
		}
		if err == nil && (!l.Spec.Paused || l.Spec.Groups[0].Operation.Attempt != conflicts) {
			t.Errorf("a write was lost: %+v", l.Spec)
		}
	}
}
