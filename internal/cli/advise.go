package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"sluice.dev/sluice/internal/advise"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/cli/render"
	"sluice.dev/sluice/internal/engine"
	"sluice.dev/sluice/internal/manifest"
	"sluice.dev/sluice/internal/pool"
	"sluice.dev/sluice/internal/provider"
	"sluice.dev/sluice/internal/snapshot"
)

// AdviseOptions say what to compare.
type AdviseOptions struct {
	// Pools are names. None is all that Selector picks.
	Pools    []string
	Selector labels.Selector
	// Include and Exclude are patterns for the names of flavors.
	Include, Exclude []string
	// PriceFile is the operator's own list of flavors, or empty.
	PriceFile string
	// OnlyManifests prints those in place of the advice.
	OnlyManifests bool
}

// Advise prints the flavors that would hold the cluster's pods for least. It changes nothing.
func (e Env) Advise(ctx context.Context, in Inputs, o AdviseOptions, format render.Format) error {
	for _, pattern := range slices.Concat(o.Include, o.Exclude) {
		if _, err := path.Match(pattern, ""); err != nil {
			return fmt.Errorf("%q is not a pattern such as b3-*", pattern)
		}
	}
	stated, err := manifest.ReadPrices(o.PriceFile)
	if err != nil {
		return err
	}
	if in.Offline && len(stated) == 0 {
		return errors.New("--offline asks no cloud for its flavors and prices: list them with --prices")
	}
	scene, err := e.scene(ctx, in)
	if err != nil {
		return err
	}
	if err := o.checkPools(scene); err != nil {
		return err
	}
	offers, err := e.offers(ctx, in, scene, o, stated)
	if err != nil {
		return err
	}
	advice := advise.For(scene.Input, offers.flavors, o.wants)
	if offers.currency != "" {
		advice.SetCurrency(offers.currency)
	}
	if o.OnlyManifests {
		return render.AdviceManifests(e.Out, advice)
	}
	return render.Write(e.Out, format, advice, render.Advice)
}

func (o AdviseOptions) wants(p *api.Pool) bool {
	return (len(o.Pools) == 0 || slices.Contains(o.Pools, p.Name)) && o.Selector.Matches(labels.Set(p.Labels))
}

func (o AdviseOptions) checkPools(scene *engine.Scene) error {
	pools := scene.Survey.Pools
	for _, name := range o.Pools {
		if !slices.ContainsFunc(pools, func(p *pool.Pool) bool { return p.Name == name }) {
			return fmt.Errorf("there is no Pool %q", name)
		}
	}
	switch {
	case len(pools) == 0:
		return errors.New("there are no Pools: `sluice discover` proposes some, which -f takes before they are applied")
	case !slices.ContainsFunc(pools, func(p *pool.Pool) bool { return o.wants(p.Pool) }):
		return errors.New("no Pool matches the selector")
	}
	return nil
}

func (o AdviseOptions) allows(flavor string) bool {
	matches := func(pattern string) bool {
		matched, _ := path.Match(pattern, flavor) // the patterns were checked
		return matched
	}
	return (len(o.Include) == 0 || slices.ContainsFunc(o.Include, matches)) && !slices.ContainsFunc(o.Exclude, matches)
}

// offers are the flavors that have a price, by cloud.
type offers struct {
	flavors  map[api.Cloud][]advise.Flavor
	currency string
}

// offers asks the clouds of the wanted Pools. It fails if there is nothing to compare with.
func (e Env) offers(ctx context.Context, in Inputs, scene *engine.Scene, o AdviseOptions, stated []manifest.Price) (offers, error) {
	found := offers{flavors: map[api.Cloud][]advise.Flavor{}}
	var config engine.Config
	if !in.Offline {
		var err error
		config, err = e.EngineConfig()
		if err != nil {
			return found, err
		}
	}
	priced, allowed, configured := 0, 0, false
	for _, p := range scene.Survey.Pools {
		cloud := p.Spec.Provider.Cloud()
		if _, asked := found.flavors[cloud]; asked || !o.wants(p.Pool) {
			continue
		}
		flavors, err := found.of(ctx, config.Providers[cloud], stated)
		if err != nil {
			return found, err
		}
		priced += len(flavors)
		configured = configured || config.Providers[cloud] != nil
		found.flavors[cloud] = slices.DeleteFunc(flavors, func(f advise.Flavor) bool { return !o.allows(f.Name) })
		allowed += len(found.flavors[cloud])
	}
	switch {
	case priced == 0 && !configured:
		return found, errors.New("no cloud is configured, so no flavor has a price: give the cloud's settings, or --prices")
	case priced == 0:
		return found, errors.New("no flavor has a price, as the cloud publishes none or SLUICE_OVH_SUBSIDIARY names no list: give --prices")
	case allowed == 0:
		return found, fmt.Errorf("--flavor and --exclude leave none of the %d flavors", priced)
	}
	return found, nil
}

// of returns the flavors of one cloud, which may be nil, with the operator's laid over them.
func (o *offers) of(ctx context.Context, cloud provider.Provider, stated []manifest.Price) ([]advise.Flavor, error) {
	sizes, flavors := map[string]snapshot.Resources{}, map[string]advise.Flavor{}
	if lister, lists := cloud.(provider.FlavorLister); lists {
		listed, err := lister.Flavors(ctx)
		if err != nil {
			return nil, err
		}
		for _, f := range listed {
			sizes[f.Name] = snapshot.ResourcesOf(f.Allocatable)
		}
	}
	if pricer := provider.PricerOf(cloud); pricer != nil {
		prices, err := pricer.Prices(ctx)
		if err != nil {
			return nil, err
		}
		o.currency = prices.Currency
		for name, size := range sizes {
			if price := prices.Flavors[strings.ToLower(name)]; price > 0 {
				flavors[name] = advise.Flavor{Name: name, Allocatable: size, PricePerHour: price}
			}
		}
	}
	for _, p := range stated {
		size := sizes[p.Name].With(p.Allocatable)
		if size.CPU == 0 || size.Memory == 0 {
			return nil, fmt.Errorf("--prices: no cloud lists the flavor %q, so it needs allocatable cpu and memory", p.Name)
		}
		flavors[p.Name] = advise.Flavor{Name: p.Name, Allocatable: size, PricePerHour: p.PricePerHour.Float(), Stated: true}
	}
	return slices.SortedFunc(maps.Values(flavors), func(a, b advise.Flavor) int { return strings.Compare(a.Name, b.Name) }), nil
}
