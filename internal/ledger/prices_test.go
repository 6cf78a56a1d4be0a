package ledger_test

import (
	"testing"
	"time"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/ledger"
	"sluice.dev/sluice/internal/provider"
)

func TestAPriceThatLeavesTheListIsKeptForThatVeryGroup(t *testing.T) {
	const key = "ovh/a"
	keys, day := []string{key}, time.Date(2026, 1, 5, 0, 0, 0, 0, time.UTC)
	answer := func(currency, id string, groups map[string]float64) provider.Prices {
		return provider.Prices{Currency: currency, Groups: groups, GroupIDs: map[string]string{key: id}}
	}
	dropped := day.Add(24 * time.Hour)
	for name, c := range map[string]struct {
		next  provider.Prices
		price api.Decimal
		since time.Time
	}{
		"it is still missing":     {answer("EUR", "1", nil), "0.1", dropped},
		"it is back":              {answer("EUR", "1", map[string]float64{key: 0.2}), "0.2", time.Time{}},
		"the group was made anew": {answer("EUR", "2", nil), "", time.Time{}},
		"the currency is another": {answer("PLN", "1", nil), "", time.Time{}},
	} {
		spec := &api.LedgerSpec{}
		ledger.RecordPrices(spec, keys, answer("EUR", "1", map[string]float64{key: 0.1}), day)
		ledger.RecordPrices(spec, keys, answer("EUR", "1", nil), dropped)
		later := dropped.Add(time.Hour)
		if ledger.PricesDue(spec, keys, later.Add(-time.Second)) || !ledger.PricesDue(spec, keys, later) {
			t.Error("a partial list is not read again after an hour")
		}
		ledger.RecordPrices(spec, keys, c.next, later)
		if got := spec.ListPrice(key); got.PerHour != c.price || !got.UnlistedSince.Time.Equal(c.since) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}
