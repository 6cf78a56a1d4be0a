package ovh

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/provider"
)

const (
	catalogTimeout  = 25 * time.Second
	maxCatalogBytes = 64 << 20
	// priceUnits is how many of the catalog's units make one of the currency.
	priceUnits = 1e8

	hourlyPlan  = ".consumption"
	monthlyPlan = ".monthly.postpaid"
	// threeZones ends the codes of the plans for regions of three zones, in lower case.
	threeZones = ".3az"
)

var (
	_ provider.Pricer = (*Provider)(nil)

	currencyCode = regexp.MustCompile(`^[A-Z]{3}$`)
)

// catalog is the little that we keep of a reply of about 8 MB.
type catalog struct {
	Locale struct {
		Currency string `json:"currencyCode"`
	} `json:"locale"`
	Addons []struct {
		PlanCode string `json:"planCode"`
		Pricings []struct {
			Price      float64  `json:"price"`
			Capacities []string `json:"capacities"`
		} `json:"pricings"`
	} `json:"addons"`
}

// priceList holds the catalog's prices by plan code, in lower case.
type priceList struct {
	currency string
	plans    map[string]float64
}

// HasPrices implements [provider.Pricer].
func (p *Provider) HasPrices() bool { return p.client.cfg.subsidiary() != "" }

// Prices implements [provider.Pricer] with the public catalog.
func (p *Provider) Prices(ctx context.Context) (provider.Prices, error) {
	if !p.HasPrices() {
		return provider.Prices{}, errors.New("SLUICE_OVH_SUBSIDIARY names no price list")
	}
	pools, err := list[nodePool](ctx, p.client, p.cluster+"/nodepool")
	if err != nil {
		return provider.Prices{}, fmt.Errorf("list the OVHcloud node pools: %w", p.explainMissingCluster(err))
	}
	cached, err := p.prices.Get(ctx)
	if err == nil {
		err = cached.Value.Err
	}
	if err != nil {
		return provider.Prices{}, fmt.Errorf("read OVHcloud's price list for %s: %w", p.client.cfg.subsidiary(), err)
	}
	return cached.Value.Value.pricesFor(pools), nil
}

func (p *Provider) loadPrices(ctx context.Context) (priceList, time.Duration, error) {
	c, err := p.readCatalog(ctx)
	if err != nil {
		return priceList{}, 0, err
	}
	return priceList{currency: c.Locale.Currency, plans: c.plans()}, catalogueLife, nil
}

// readCatalog decodes the reply as it arrives. The route is public, so it gets no credentials.
// It also bypasses the gate, where a 429 would pause the resizes too.
func (p *Provider) readCatalog(ctx context.Context) (*catalog, error) {
	cfg := p.client.cfg
	ctx, cancel := context.WithTimeout(ctx, catalogTimeout)
	defer cancel()
	url := cfg.endpointURL() + "/order/catalog/public/cloud?ovhSubsidiary=" + cfg.subsidiary()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	req.Header.Set("User-Agent", "sluice")
	resp, err := cfg.Transport.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	switch resp.StatusCode {
	case http.StatusOK:
	case http.StatusBadRequest:
		return nil, errors.New("status 400: check SLUICE_OVH_SUBSIDIARY")
	default:
		return nil, fmt.Errorf("status %d", resp.StatusCode)
	}
	var c catalog
	err = json.UnmarshalRead(io.LimitReader(resp.Body, maxCatalogBytes), &c,
		jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	if err != nil {
		return nil, fmt.Errorf("decode the reply: %s", p.client.clean(err.Error()))
	}
	if !currencyCode.MatchString(c.Locale.Currency) {
		return nil, errors.New("the reply names no currency")
	}
	return &c, nil
}

// plans returns the prices by plan code, in lower case. The format is not documented,
// so a plan counts only if it has one price above zero, fees for installation aside.
func (c *catalog) plans() map[string]float64 {
	found := map[string][]float64{}
	for _, addon := range c.Addons {
		code := strings.ToLower(addon.PlanCode)
		for _, pricing := range addon.Pricings {
			fee := slices.Equal(pricing.Capacities, []string{"installation"})
			if pricing.Price > 0 && !fee && !slices.Contains(found[code], pricing.Price) {
				found[code] = append(found[code], pricing.Price)
			}
		}
	}
	plans := map[string]float64{}
	for code, prices := range found {
		if len(prices) == 1 {
			plans[code] = prices[0] / priceUnits
		}
	}
	return plans
}

// pricesFor picks the plans of the region that the pools are in. Only those in a region of three zones name a zone.
func (l priceList) pricesFor(pools []nodePool) provider.Prices {
	region := ""
	if slices.ContainsFunc(pools, func(p nodePool) bool { return p.zone() != soleZone }) {
		region = threeZones
	}
	prices := provider.Prices{
		Currency: l.currency, Flavors: map[string]float64{}, Groups: map[string]float64{}, GroupIDs: map[string]string{},
	}
	for code, price := range l.plans {
		if name, ok := strings.CutSuffix(code, hourlyPlan+region); ok {
			prices.Flavors[name] = price
		}
	}
	for _, pool := range pools {
		name := strings.ToLower(pool.Flavor)
		price := prices.Flavors[name]
		if pool.MonthlyBilled {
			price = l.plans[name+monthlyPlan+region] / display.HoursPerMonth
		}
		key := api.ProviderRef{OVH: &api.OVHRef{NodePool: pool.Name}}.Key()
		prices.GroupIDs[key] = pool.ID
		if price > 0 {
			prices.Groups[key] = price
		}
	}
	return prices
}
