package engine

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"sluice.dev/sluice/internal/kube"
)

func TestCallersWhoWaitShareOneRunThatBeginsAfterThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var runs []mergedTrigger
		b := newBatcher(passRate, passBurst, func(_ context.Context, d mergedTrigger) (int, error) {
			runs = append(runs, d)
			number := len(runs)
			time.Sleep(overtakeAfter / 2)
			return number, nil
		})
		var callers sync.WaitGroup
		call := func(trigger Trigger, want int) {
			callers.Go(func() {
				if got, _, err := b.do(t.Context(), trigger); got != want || err != nil {
					t.Errorf("got run %d, %v, want run %d", got, err, want)
				}
			})
			synctest.Wait()
		}
		call(Trigger{}, 1)
		for version := range kube.Version(1000) {
			call(Trigger{Hints: []Hint{{Kind: kube.Pods, Version: version + 1}, {Kind: kube.Nodes, Version: version}}}, 2)
		}
		gone, hangUp := context.WithCancel(t.Context())
		hangUp()
		if _, _, err := b.do(gone, Trigger{Tick: true}); !errors.Is(err, ErrBusy) {
			t.Errorf("a caller who hung up got %v", err)
		}
		callers.Wait()

		hardest := []Hint{{Kind: kube.Pods, Version: 1000}, {Kind: kube.Nodes}}
		if len(runs) != 2 || !runs[1].anyBareTick || !slices.Equal(runs[1].Hints, hardest) {
			t.Errorf("the runs were for %+v", runs)
		}
	})
}
