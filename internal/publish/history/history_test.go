package history

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"sluice.dev/sluice/internal/api"
)

func TestEntriesAddUpInWhateverOrderTheyCome(t *testing.T) {
	entries := []api.Removal{
		{Node: "n", Drain: "d", Fate: api.FateDraining, Pods: 2, Evicted: []string{"shop/a"}},
		{Node: "n", Drain: "d", Fate: api.FateDraining, Pods: 1, Evicted: []string{"shop/a", "shop/b"}},
		{Node: "n", Drain: "d", Fate: api.FateSent, Key: "k", RequestID: "r"},
		{Node: "n", Drain: "d", Fate: api.FateRemoved, Key: "k"},
	}
	for range entries {
		entries = append(entries[1:], entries[0])
		record := Merge(nil, entries)
		if r := record[0]; len(record) != 1 || r.Fate != api.FateRemoved || r.Pods != 2 ||
			len(r.Evicted) != 2 || r.Key != "k" || r.RequestID != "r" {
			t.Errorf("got %+v from %+v", record, entries)
		}
	}
	if record := Merge(entries[:1], []api.Removal{{Node: "n", Drain: "another"}}); len(record) != 2 {
		t.Errorf("two drains of one node share an entry: %+v", record)
	}
}

func TestTheOldestGoAndTheSparedFirst(t *testing.T) {
	var entries []api.Removal
	for i := range MaxRemovals + 2 {
		entries = append(entries, api.Removal{Node: fmt.Sprint(i), Fate: api.FateRemoved})
	}
	entries[5].Fate = api.FateSpared
	record := Merge(nil, entries)
	if len(record) != MaxRemovals || record[0].Node != "1" || record[4].Node != "6" {
		t.Errorf("got %d entries, from %+v", len(record), record[:5])
	}
}

func TestTheLongestNamesStillFitInEtcd(t *testing.T) {
	long := strings.Repeat("x", 317)
	var entries []api.Removal
	for i := range MaxRemovals {
		entries = append(entries, api.Removal{Node: fmt.Sprint(long, i), Pods: 110, Evicted: slices.Repeat([]string{long}, 110)})
	}
	record := Merge(nil, entries)
	data, err := json.Marshal(record)
	if last := record[len(record)-1]; err != nil || len(data) > 1<<20 ||
		last.Node != entries[MaxRemovals-1].Node || len(last.Evicted) != MaxEvicted || last.Pods != 110 {
		t.Errorf("%d bytes, %v, ending with %d of %d pods", len(data), err, len(last.Evicted), last.Pods)
	}
}

func TestARemovalThatWasEverForcedIsRememberedSo(t *testing.T) {
	forced := Entry("general", &api.NodeRemoval{Node: "n", Forced: true}, api.FateDraining, time.Time{})
	removed := Entry("general", &api.NodeRemoval{Node: "n"}, api.FateRemoved, time.Time{})
	if record := Merge(nil, []api.Removal{forced, removed}); len(record) != 1 || !record[0].Forced {
		t.Errorf("got %+v", record)
	}
}
