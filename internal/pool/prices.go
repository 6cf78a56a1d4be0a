package pool

import (
	"maps"
	"slices"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/provider"
)

// applyListPrices gives the Pools that state no price the provider's. Stated prices are taken to be in its currency.
func (s *Survey) applyListPrices(l *api.LedgerSpec) {
	for _, p := range s.Pools {
		entry := l.ListPrice(p.Key)
		if entry == nil || !p.wantsListPrice() {
			continue
		}
		if price, err := entry.PerHour.Value(unpriced); err == nil && price != unpriced {
			p.Price, p.ListPriced = price, true
			s.Currency = l.Prices.Currency
		}
	}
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
