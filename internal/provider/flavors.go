package provider

import (
	"context"

	corev1 "k8s.io/api/core/v1"
)

// FlavorLister is a Provider that can name the machine types that its cluster may use.
type FlavorLister interface {
	// Flavors returns those that can be ordered now, sorted by name. It writes nothing.
	Flavors(ctx context.Context) ([]Flavor, error)
}

// Flavor is a machine type.
type Flavor struct {
	// Name is also the value of the label node.kubernetes.io/instance-type on its Nodes.
	Name string
	// Allocatable errs on the small side, like that of [Group.Template].
	Allocatable corev1.ResourceList
}

// Pricer is a Provider whose cloud publishes its prices.
type Pricer interface {
	// HasPrices reports whether the settings name a price list. If not, Prices fails.
	HasPrices() bool
	// Prices may take many seconds, so no resize must wait for it. It writes nothing.
	Prices(ctx context.Context) (Prices, error)
}

// Prices are list prices of one machine for an hour, before tax. What has no certain price is left out.
type Prices struct {
	// Currency is a code such as EUR.
	Currency string
	// Flavors holds, by name, the price of a machine that is billed by the hour in the cluster's region.
	Flavors map[string]float64
	// Groups holds the cluster's groups by key. One that is billed monthly has the month's price spread over its hours.
	Groups map[string]float64
	// GroupIDs holds the [Group.ID] of each of the cluster's groups, by key.
	GroupIDs map[string]string
}

// PricerOf returns p as a Pricer if it has prices, or else nil.
func PricerOf(p Provider) Pricer {
	if pricer, ok := p.(Pricer); ok && pricer.HasPrices() {
		return pricer
	}
	return nil
}
