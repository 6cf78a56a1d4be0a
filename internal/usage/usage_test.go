package usage

import (
	"encoding/json"
	"fmt"
	"math"
	"testing"
	"time"

	"sluice.dev/sluice/internal/api"
)

var start = time.Date(2026, 1, 31, 20, 0, 0, 0, time.UTC)

// sample has a pool "small" at 1 an hour and a pool "big" at 10.
func sample(hours float64, small, big int) api.UsageSample {
	return api.UsageSample{
		At:    api.At(start.Add(time.Duration(hours * float64(time.Hour)))),
		Pools: []api.PoolSample{{Name: "big", Nodes: big, Price: "10"}, {Name: "small", Nodes: small, Price: "1"}},
	}
}

func TestOnlyAChangeOrAnHourIsRecorded(t *testing.T) {
	var h api.HistorySpec
	for _, step := range []struct {
		what   string
		sample api.UsageSample
		want   bool
	}{
		{"the first", sample(0, 1, 0), true},
		{"the same", sample(0.5, 1, 0), false},
		{"a change", sample(0.75, 2, 0), true},
		{"a slower replica's", sample(0.6, 1, 0), false},
		{"the same an hour on", sample(1.75, 2, 0), true},
		{"after an outage into February", sample(30, 2, 0), true},
	} {
		if got := Record(&h, step.sample, "EUR"); got != step.want {
			t.Errorf("%s: recorded: %t", step.what, got)
		}
	}
	if sum := Join(h.Usage.Periods...); sum.Hours != "3.75" || sum.Pools[0].Held.Cost != "6.75" {
		t.Errorf("got %+v, want the outage left out but for its first two hours", sum)
	}
	Record(&h, sample(31, 2, 0), "GBP")
	if len(h.Usage.Periods) > 0 {
		t.Error("sums in euros are kept as pounds")
	}
}

func TestWhatCountsAsSaved(t *testing.T) {
	var h api.HistorySpec
	now := 0.0
	step := func(what string, small, big int, replacing bool, removed string, want api.Decimal) {
		t.Helper()
		now += 1.01
		s := sample(now-24, small, big)
		s.Replacing = replacing
		if removed != "" {
			h.Removals = append(h.Removals, api.Removal{Pool: removed, Fate: api.FateRemoved, At: s.At})
		}
		Record(&h, s, "")
		if got := h.Usage.SavingPerHour; got.Float() != want.Float() {
			t.Errorf("%s: saving %q an hour, want %q", what, got, want)
		}
	}
	step("the start", 4, 2, false, "", "0")
	step("growth", 5, 2, false, "", "0")
	step("a removal", 4, 2, false, "small", "1")
	step("someone else's removal", 3, 2, false, "", "1")
	step("a replacement's new nodes", 6, 2, true, "", "-2")
	step("its old node", 6, 1, false, "big", "8")
	step("growing back in part", 8, 1, false, "", "6")
	if saved := Join(h.Usage.Periods...).Saved; saved != "10.1" {
		t.Errorf("saved %s", saved)
	}
	now = 26
	step("the month's last hour", 8, 1, false, "", "6")
	step("the next month", 8, 1, false, "", "0")
	if last := h.Usage.Periods[len(h.Usage.Periods)-1]; last.From.Day() != 1 || last.Saved != "" {
		t.Errorf("February starts with %+v", last)
	}
}

func TestASavingFollowsPricesAndEndsWhoeverAddsTheNodesBack(t *testing.T) {
	h := api.HistorySpec{Removals: []api.Removal{{Pool: "a", Fate: api.FateRemoved, At: sample(0.1, 0, 0).At}}}
	for i, step := range []struct {
		what string
		pool api.PoolSample
		want float64
	}{
		{"a month's price, typed as an hour's", api.PoolSample{Nodes: 3, Price: "146"}, 0},
		{"a removal", api.PoolSample{Nodes: 2, Price: "146"}, 146},
		{"the correction", api.PoolSample{Nodes: 2, Price: "0.2"}, 0.2},
		{"a release", api.PoolSample{Nodes: 2, Price: "0.2", Observed: true}, 0.2},
		{"the other autoscaler's node", api.PoolSample{Nodes: 3, Price: "0.2", Observed: true}, 0},
		{"its removal", api.PoolSample{Nodes: 2, Price: "0.2", Observed: true}, 0},
	} {
		step.pool.Name = "a"
		Record(&h, api.UsageSample{At: sample(float64(i)/8, 0, 0).At, Pools: []api.PoolSample{step.pool}}, "")
		if got := h.Usage.SavingPerHour.Float(); got != step.want {
			t.Errorf("%s: saving %v an hour, want %v", step.what, got, step.want)
		}
	}
}

func TestAReplacementSavesTheDifferenceOfThePresentPrices(t *testing.T) {
	h := api.HistorySpec{Removals: []api.Removal{{Pool: "old", Fate: api.FateRemoved, At: sample(0.1, 0, 0).At}}}
	pools := func(added int, price api.Decimal, old int) []api.PoolSample {
		return []api.PoolSample{{Name: "new", Nodes: added, Price: price}, {Name: "old", Nodes: old, Price: "10"}}
	}
	for i, step := range []struct {
		what  string
		pools []api.PoolSample
		want  float64
	}{
		{"the start", pools(0, "", 1), 0},
		{"successors without a price", pools(2, "", 0), 0},
		{"their price", pools(2, "3", 0), 4},
		{"the old Pool is deleted", pools(2, "3", 0)[:1], 4},
		{"a higher price", pools(2, "4", 0)[:1], 2},
		{"one that leaves nothing", pools(2, "6", 0)[:1], 0},
	} {
		Record(&h, api.UsageSample{At: sample(float64(i)/8, 0, 0).At, Pools: step.pools}, "")
		if got := h.Usage.SavingPerHour.Float(); got != step.want {
			t.Errorf("%s: saving %v an hour, want %v", step.what, got, step.want)
		}
	}
}

func TestABusyRecordStaysSmallAndExact(t *testing.T) {
	for _, pools := range []int{1, 40} {
		var h api.HistorySpec
		february := 0.0
		for hour := range 500 {
			s := sample(float64(hour), 0, 0)
			s.Pools = nil
			for i := range pools {
				s.Pools = append(s.Pools, api.PoolSample{
					Name: fmt.Sprintf("pool-%02d", i), Nodes: 1 + hour%7, Price: "0.0681", Observed: true, WouldHold: 3,
				})
			}
			Record(&h, s, "")
			if hour >= 4 && hour < 499 {
				february += float64(1+hour%7) * 0.0681
			}
		}
		periods := h.Usage.Periods
		stored, err := json.Marshal(periods)
		if err != nil || len(periods) > MaxPeriods || len(stored) > maxBytes {
			t.Errorf("%d pools: %d periods in %d bytes, %v", pools, len(periods), len(stored), err)
		}
		for periods[0].From.Month() == time.January {
			periods = periods[1:]
		}
		if got := Join(periods...).Pools[0].Held.Cost.Float(); math.Abs(got-february) > 1e-6 {
			t.Errorf("%d pools: February cost %v, want %v", pools, got, february)
		}
		Record(&h, sample(500+24*(MaxDays+1), 0, 0), "")
		if n := len(h.Usage.Periods); n > 0 {
			t.Errorf("%d periods outlive %d days", n, MaxDays)
		}
	}
}
