package pool

import (
	"maps"
	"slices"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/provider"
	"sluice.dev/sluice/internal/reason"
)

// doubtfulFactor is how far a stated price may be from the list's. No discount goes further, and a wrong unit does.
const doubtfulFactor = 3

// applyListPrices gives the Pools that state no price the provider's. Stated prices are taken to be in its currency.
func (s *Survey) applyListPrices(l *api.LedgerSpec) {
	for _, p := range s.Pools {
		price := listPriceOf(p, l)
		if price == unpriced || !p.wantsListPrice() {
			continue
		}
		p.Price, p.ListPriced = price, true
		s.Currency = l.Prices.Currency
		if since := l.ListPrice(p.Key).UnlistedSince; !since.IsZero() {
			p.PriceDoubt = reason.New(events.CodePriceInDoubt,
				"the cloud's list has had no price for pool %s since %s, so its last one is used, %s an hour; set spec.pricePerHour",
				p.Name, display.Time(since.Time), display.Hourly(price, s.Currency))
		}
	}
	if s.Currency == "" {
		return // stated prices meet only each other
	}
	for _, p := range s.Pools {
		listed := listPriceOf(p, l)
		if p.Price > 0 && listed > 0 && max(p.Price/listed, listed/p.Price) > doubtfulFactor {
			p.PriceDoubt = reason.New(events.CodePriceInDoubt,
				"pool %s states the price %s where the cloud lists %s, and is compared and summed with Pools that have list prices; "+
					"spec.pricePerHour is for one node and one hour, in %s",
				p.Name, p.Spec.PricePerHour, display.Hourly(listed, s.Currency), s.Currency)
		}
	}
}

func listPriceOf(p *Pool, l *api.LedgerSpec) float64 {
	entry := l.ListPrice(p.Key)
	if entry == nil {
		return unpriced
	}
	price, err := entry.PerHour.Value(unpriced)
	if err != nil {
		return unpriced
	}
	return price
}

// wantsListPrice is false also for a stated price that cannot be read: its owner does not want the list's.
func (p *Pool) wantsListPrice() bool { return p.Key != "" && p.Spec.PricePerHour == "" }

// PriceSource returns the provider that has a price list, or nil, and the keys of its groups whose Pools state no price.
// Lists of two clouds could differ in currency, so only one is used.
func (s *Survey) PriceSource(providers map[api.Cloud]provider.Provider) (pricer provider.Pricer, keys []string) {
	for _, cloud := range slices.Sorted(maps.Keys(providers)) {
		pricer = provider.PricerOf(providers[cloud])
		if pricer == nil {
			continue
		}
		for _, p := range s.Pools {
			if p.wantsListPrice() && p.Spec.Provider.Cloud() == cloud {
				keys = append(keys, p.Key)
			}
		}
		return pricer, keys
	}
	return nil, nil
}
