package ledger

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/provider"
)

const (
	// pricesLife is how long list prices are used before they are read again.
	pricesLife = 24 * time.Hour
	// partialPricesLife is that of a list which lacks a price that is wanted.
	partialPricesLife = time.Hour
	// pricesRetry is the least time between two reads. It doubles with each failure, up to maxPricesRetry.
	pricesRetry    = time.Minute
	maxPricesRetry = 6 * time.Hour
)

// LacksPrices reports whether the cloud has yet to answer about one of these groups.
func LacksPrices(spec *api.LedgerSpec, keys []string) bool {
	return slices.ContainsFunc(keys, func(key string) bool { return spec.ListPrice(key) == nil })
}

// PricesDue reports whether the list prices of these groups are to be read now. It asks for no
// wake-up: a price that is a little old harms nobody, so the next pass will do.
func PricesDue(spec *api.LedgerSpec, keys []string, now time.Time) bool {
	list := spec.Prices
	switch {
	case len(keys) == 0:
		return false
	case list == nil:
		return true
	}
	wait := pricesLife
	switch {
	case list.Failures > 0 || LacksPrices(spec, keys):
		wait = min(pricesRetry<<min(list.Failures, 10), maxPricesRetry)
	case slices.ContainsFunc(keys, func(key string) bool { return !spec.ListPrice(key).Listed() }):
		wait = partialPricesLife
	}
	return !now.Before(list.At.Add(wait))
}

// RecordPrices stores the cloud's answer to a question about these groups, and reports whether a price has changed.
// A group that the list has dropped keeps its last price: without one, no pool would grow under a cap.
func RecordPrices(spec *api.LedgerSpec, keys []string, prices provider.Prices, now time.Time) (changed bool) {
	list := &api.PriceList{At: api.At(now), Currency: prices.Currency}
	all := slices.AppendSeq(slices.Clone(keys), maps.Keys(prices.Groups))
	slices.Sort(all)
	for _, key := range slices.Compact(all) {
		entry := api.ListPrice{Key: key, ID: prices.GroupIDs[key]}
		if g := spec.Group(key); g != nil && entry.ID == "" {
			entry.ID = g.Reading.ID // it is gone from the cloud, and asking again will not bring it back
		}
		if price, listed := prices.Groups[key]; listed {
			entry.PerHour = api.DecimalOf(price)
		} else if last := lastPrice(spec.Prices, entry, list.Currency); last != nil {
			entry.PerHour, entry.UnlistedSince = last.PerHour, cmp.Or(last.UnlistedSince, list.At)
		}
		list.Groups = append(list.Groups, entry)
	}
	old := spec.Prices
	spec.Prices = list
	return old == nil || old.Currency != list.Currency || !slices.Equal(old.Groups, list.Groups)
}

// lastPrice returns the price that an earlier list, which may be nil, had for that very group in that currency, or nil.
func lastPrice(old *api.PriceList, of api.ListPrice, currency string) *api.ListPrice {
	if old == nil || old.Currency != currency {
		return nil
	}
	for i, entry := range old.Groups {
		if entry.Key == of.Key && entry.ID == of.ID && entry.PerHour != "" {
			return &old.Groups[i]
		}
	}
	return nil
}

// RecordPriceFailure notes that the prices could not be read. Those that are known stay.
func RecordPriceFailure(spec *api.LedgerSpec, err error, now time.Time) {
	var list api.PriceList
	if spec.Prices != nil {
		list = *spec.Prices
	}
	list.At = api.At(now)
	list.Failures++
	list.Failure = display.Message(err.Error())
	spec.Prices = &list
}

// ForgetPrices is for an install that no longer reads them.
func ForgetPrices(spec *api.LedgerSpec) { spec.Prices = nil }
