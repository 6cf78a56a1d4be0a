// Package registry is the table of providers. Commands reach a provider through it,
// and never by importing the provider's package.
//
// A new provider is a package that passes providertest, and a row here. Pools must also be able to
// name its groups, by a member of [api.ProviderRef], and to select their Nodes, in snapshot's Node.From.
package registry

import (
	"slices"

	"k8s.io/client-go/rest"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/provider"
	"sluice.dev/sluice/internal/provider/magnum"
	"sluice.dev/sluice/internal/provider/ovh"
)

// Entry is one row of the table.
type Entry struct {
	Cloud api.Cloud
	// fromEnv reads the provider's settings, and makes no request. It returns nil if there are none.
	// Own is the way to this cluster.
	fromEnv func(own *rest.Config) (provider.Provider, error)
	// Implicit says that the provider needs no setting, so that its presence shows no intent to use it.
	Implicit bool
	// Enable is the setting that turns the provider on, or points it at its cluster.
	Enable string
	// Cluster and Credentials are what an operator should check if the one or the other is wrong.
	Cluster, Credentials string
}

var table = []Entry{
	{
		Cloud:       api.CloudOVH,
		fromEnv:     ifConfigured(ovh.FromEnv, ovh.New),
		Enable:      "SLUICE_OVH_CLUSTER",
		Cluster:     "SLUICE_OVH_PROJECT and SLUICE_OVH_CLUSTER",
		Credentials: "OVH_ENDPOINT, the OVH_* credentials and their permissions (docs/providers/ovhcloud.md)",
	},
	{
		Cloud:       api.CloudMagnum,
		fromEnv:     ifConfigured(magnum.FromEnv, magnum.New),
		Enable:      "SLUICE_MAGNUM_CLUSTER",
		Cluster:     "SLUICE_MAGNUM_CLUSTER",
		Credentials: "the OpenStack credentials, their project and their region (docs/providers/magnum.md)",
	},
	{
		Cloud:       api.CloudClusterAPI,
		fromEnv:     func(own *rest.Config) (provider.Provider, error) { return ClusterAPI(own) },
		Implicit:    true,
		Enable:      "SLUICE_MANAGEMENT_KUBECONFIG",
		Cluster:     "the Pool's spec.provider, and SLUICE_CLUSTERAPI_CLUSTER",
		Credentials: "SLUICE_MANAGEMENT_KUBECONFIG and its permissions (docs/providers/clusterapi.md)",
	},
}

// ifConfigured joins the two functions that a provider's package exports.
func ifConfigured[Config any, P provider.Provider](
	read func() (Config, bool, error), build func(Config) (P, error),
) func(*rest.Config) (provider.Provider, error) {
	return func(*rest.Config) (provider.Provider, error) {
		config, configured, err := read()
		if err != nil || !configured {
			return nil, err
		}
		return build(config)
	}
}

// Of returns the row of a cloud, or the zero Entry.
func Of(cloud api.Cloud) Entry {
	for _, entry := range table {
		if entry.Cloud == cloud {
			return entry
		}
	}
	return Entry{}
}

// Settings names the setting that turns each provider on.
func Settings() (names []string) {
	for _, entry := range table {
		names = append(names, entry.Enable)
	}
	return names
}

// FromEnv returns the providers that have settings or need none. It makes no request.
func FromEnv(own *rest.Config) (map[api.Cloud]provider.Provider, error) {
	providers := map[api.Cloud]provider.Provider{}
	for _, entry := range table {
		p, err := entry.fromEnv(own)
		if err != nil {
			return nil, err
		}
		if p != nil {
			providers[entry.Cloud] = p
		}
	}
	return providers, nil
}

// AnyExplicit reports whether one of these providers was turned on by a setting.
func AnyExplicit(providers map[api.Cloud]provider.Provider) bool {
	return slices.ContainsFunc(table, func(entry Entry) bool { return !entry.Implicit && providers[entry.Cloud] != nil })
}
