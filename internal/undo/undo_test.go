package undo_test

import (
	"maps"
	"slices"
	"testing"

	"sluice.dev/sluice/internal/undo"
)

func TestAFailedTryTakesBackWhatAnInnerOneKept(t *testing.T) {
	var log undo.Log
	number, list, table := 1, []string{"a"}, map[string]int{"old": 1}
	log.Try(func() bool {
		undo.Set(&log, &number, 2)
		log.Try(func() bool {
			undo.Set(&log, &number, 3)
			undo.Append(&log, &list, "b")
			undo.SaveKey(&log, table, "old")
			delete(table, "old")
			undo.SaveKey(&log, table, "new")
			table["new"] = 2
			return true
		})
		return false
	})
	if number != 1 || !slices.Equal(list, []string{"a"}) || !maps.Equal(table, map[string]int{"old": 1}) {
		t.Errorf("left %d, %q and %v", number, list, table)
	}
}

func TestAFailedTryLeavesEarlierChangesAlone(t *testing.T) {
	var log undo.Log
	var list []string
	undo.Append(&log, &list, "outside")
	log.Try(func() bool {
		undo.Append(&log, &list, "kept")
		log.Try(func() bool {
			undo.Append(&log, &list, "dropped")
			return false
		})
		return true
	})
	log.Try(func() bool { return false })
	if want := []string{"outside", "kept"}; !slices.Equal(list, want) {
		t.Errorf("got %q, want %q", list, want)
	}
}
