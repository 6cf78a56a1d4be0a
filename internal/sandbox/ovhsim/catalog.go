package ovhsim

import (
	"maps"
	"math"
	"net/http"
	"slices"
)

// CatalogPath ends the path of the public price list.
const CatalogPath = "/order/catalog/public/cloud"

// Prices in a region of three zones, and by the month, follow from a flavor's hourly one.
const (
	threeZoneFactor = 1.1
	monthlyHours    = 365
)

var currencies = map[string]string{"FR": "EUR", "DE": "EUR", "GB": "GBP", "PL": "PLN", "CA": "CAD", "US": "USD"}

type catalogBody struct {
	Locale localeBody  `json:"locale"`
	Addons []addonBody `json:"addons"`
}

type localeBody struct {
	Currency   string `json:"currencyCode"`
	Subsidiary string `json:"subsidiary"`
}

type addonBody struct {
	PlanCode string        `json:"planCode"`
	Product  string        `json:"product"`
	Pricings []pricingBody `json:"pricings"`
}

type pricingBody struct {
	Capacities []string `json:"capacities"`
	// Price is in 10^-8 of the currency.
	Price int64 `json:"price"`
}

// getCatalog needs no credentials. Every subsidiary has the same figures.
func (s *Sim) getCatalog(r *http.Request, _ string) reply {
	subsidiary := r.URL.Query().Get("ovhSubsidiary")
	if currencies[subsidiary] == "" {
		return refuse(http.StatusBadRequest, "invalid ovhSubsidiary")
	}
	body := catalogBody{Locale: localeBody{Currency: currencies[subsidiary], Subsidiary: subsidiary}}
	add := func(code string, price float64) {
		pricing := pricingBody{Capacities: []string{"consumption"}, Price: int64(math.Round(price * 1e8))}
		body.Addons = append(body.Addons, addonBody{PlanCode: code, Product: "publiccloud-instance", Pricings: []pricingBody{pricing}})
	}
	for _, name := range slices.Sorted(maps.Keys(s.flavors)) {
		if price := s.flavors[name].PricePerHour; price > 0 {
			add(name+".consumption", price)
			add(name+".consumption.3AZ", price*threeZoneFactor)
			add(name+".monthly.postpaid", price*monthlyHours)
		}
	}
	return ok(body)
}
