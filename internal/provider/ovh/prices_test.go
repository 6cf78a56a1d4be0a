package ovh_test

import (
	"fmt"
	"maps"
	"net/http"
	"strings"
	"testing"

	"sluice.dev/sluice/internal/provider"
	"sluice.dev/sluice/internal/provider/ovh"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
)

func newPriced(t *testing.T, pools ...ovhsim.PoolSpec) (*cloud, *ovh.Provider) {
	c := newCloud(t, byToken, ovhsim.Config{Flavors: []ovhsim.Flavor{
		{Name: "secret", VCPUs: 2, RAMGB: 8}, {Name: "sold-out", VCPUs: 2, RAMGB: 8, Unavailable: true},
	}})
	c.cfg.Subsidiary = "gb"
	for _, spec := range pools {
		c.add(spec)
	}
	p, err := ovh.New(c.cfg)
	c.must(err)
	return c, p
}

func TestPricesFollowTheFlavorTheBillingAndTheRegion(t *testing.T) {
	c, p := newPriced(t, ovhsim.PoolSpec{Name: "a"}, ovhsim.PoolSpec{Name: "m", MonthlyBilled: true}, ovhsim.PoolSpec{Name: "s", Flavor: "secret"})
	want := func(flavor float64, groups map[string]float64) {
		t.Helper()
		prices, err := p.Prices(t.Context())
		c.must(err)
		if prices.Currency != "GBP" || prices.Flavors["b3-16"] != flavor || !maps.Equal(prices.Groups, groups) {
			t.Errorf("got %+v, want the groups %v", prices, groups)
		}
	}
	want(0.1, map[string]float64{"ovh/a": 0.1, "ovh/m": 0.05})
	// The list has no monthly plan for such a region, and that of another is no stand-in.
	c.add(ovhsim.PoolSpec{Name: "z", Zone: "eu-west-par-a"})
	want(0.11, map[string]float64{"ovh/a": 0.11, "ovh/z": 0.11})
}

func TestADoubtfulCatalogGivesNoPrice(t *testing.T) {
	with := func(pricings string) string {
		return `{"plans": [{"x": [1]}], "addons": [{"planCode": "b3-16.consumption", "pricings": [` + pricings + `]}],
			"locale": {"currencyCode": "EUR"}}`
	}
	for body, want := range map[string]string{
		with(`{"price": 5000000}, {"price": 900, "capacities": ["installation"]}, {"price": 0}`): "0.05",
		with(`{"price": 5000000}, {"price": 6000000}`):                                           "0",
		with(`{"price": -1}, {"price": null}`):                                                   "0",
		with(`{"price": "5"}`):                                                                   "decode the reply",
		with(`{"price": 5000000}`)[:100]:                                                         "decode the reply",
		strings.Replace(with(`{"price": 5}`), "EUR", "=1+1", 1):                                  "names no currency",
		"null":   "names no currency",
		"<html>": "decode the reply",
	} {
		c, p := newPriced(t, ovhsim.PoolSpec{Name: "a"})
		c.answer(ovhsim.CatalogPath, reply(http.StatusOK, body))
		prices, err := p.Prices(t.Context())
		if err == nil && fmt.Sprint(prices.Groups["ovh/a"]) != want || err != nil && (len(want) < 5 || !strings.Contains(err.Error(), want)) {
			t.Errorf("%s: got %v, %v, want %s", body, prices.Groups, err, want)
		}
	}
}

func TestTheCatalogGetsNoCredentialsAndPausesNoResize(t *testing.T) {
	c, p := newPriced(t, ovhsim.PoolSpec{Name: "a"})
	c.answer(ovhsim.CatalogPath, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			t.Error("the request carries the token")
		}
		w.WriteHeader(http.StatusTooManyRequests)
	})
	_, err := p.Prices(t.Context())
	wantText(t, err, "status 429")
	c.must(c.resize(p, c.read(p, "a"), 1))
}

func TestOnlyOVHcloudsOwnEndpointsHavePricesByDefault(t *testing.T) {
	for settings, want := range map[[2]string]bool{
		{"ovh-eu", ""}: true, {"ovh-eu", "none"}: false, {"http://127.0.0.1:1", ""}: false, {"http://127.0.0.1:1", "DE"}: true,
	} {
		// New makes no request.
		p, err := ovh.New(ovh.Config{Project: "p", Cluster: "c", AccessToken: "t", Endpoint: settings[0], Subsidiary: settings[1]})
		if err != nil || (provider.PricerOf(p) != nil) != want {
			t.Errorf("%q: want prices: %t; got the error %v", settings, want, err)
		}
	}
	_, err := ovh.New(ovh.Config{Project: "p", Cluster: "c", AccessToken: "t", Endpoint: "http://127.0.0.1:1", Subsidiary: "FR&x=1"})
	wantText(t, err, "SLUICE_OVH_SUBSIDIARY")
}

func TestFlavorsAreThoseThatCanBeOrdered(t *testing.T) {
	c, p := newPriced(t)
	flavors, err := p.Flavors(t.Context())
	c.must(err)
	cpus := map[string]string{}
	for _, f := range flavors {
		cpus[f.Name] = f.Allocatable.Cpu().String()
	}
	if cpus["b3-16"] != "3830m" || cpus["sold-out"] != "" {
		t.Errorf("got %v", cpus)
	}
}

// BenchmarkCatalog reads one of about 8 MB, most of which is descriptions.
func BenchmarkCatalog(b *testing.B) {
	body := []byte(`{"locale": {"currencyCode": "EUR"}, "addons": [`)
	for i := range 4000 {
		body = fmt.Appendf(body, `{"planCode": "f%d.consumption", "pricings": [{"price": 5}], "blobs": [%s{}]},`,
			i, strings.Repeat(`{"name": "some text", "n": 12345}, `, 56))
	}
	body = append(body, "{}]}"...)
	c := newCloud(b, byToken, ovhsim.Config{})
	c.cfg.Subsidiary = "FR"
	c.answer(ovhsim.CatalogPath, func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(body) })
	b.SetBytes(int64(len(body)))
	b.ReportAllocs()
	for b.Loop() {
		p, err := ovh.New(c.cfg)
		c.must(err)
		prices, err := p.Prices(b.Context())
		if err != nil || len(prices.Flavors) != 4000 {
			b.Fatalf("%d prices, %v", len(prices.Flavors), err)
		}
	}
}
