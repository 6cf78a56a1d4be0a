// Package cli is what the operator's commands do, from parsed flags to printed result. Each is a
// method of [Env]. The packages below this one find things out, and render prints them.
package cli

import (
	"context"
	"io"

	"k8s.io/client-go/rest"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/engine"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/provider"
	"sluice.dev/sluice/internal/provider/registry"
	"sluice.dev/sluice/internal/settings"
)

// Cluster chooses a cluster as kubectl's flags do.
type Cluster struct{ Kubeconfig, Context string }

// Env is what a command runs in.
type Env struct {
	Cluster
	In       io.Reader
	Out, Err io.Writer
}

// Config returns the way to the cluster.
func (c Cluster) Config() (*rest.Config, error) { return kube.LoadConfig(c.Kubeconfig, c.Context) }

// Client makes no request.
func (c Cluster) Client() (*kube.Client, error) {
	config, err := c.Config()
	if err != nil {
		return nil, err
	}
	return kube.NewClient(config)
}

// Namespace returns the one from a flag, or else the context's.
func (c Cluster) Namespace(flagged string) (string, error) {
	if flagged != "" {
		return flagged, nil
	}
	namespace, _, err := kube.Loader(c.Kubeconfig, c.Context).Namespace()
	return namespace, err
}

// usableProviders returns those that this process has a way to.
func (c Cluster) usableProviders(ctx context.Context, client *kube.Client) (map[api.Cloud]provider.Provider, error) {
	own, err := c.Config()
	if err != nil {
		return nil, err
	}
	return registry.Usable(ctx, own, client)
}

// EngineConfig checks every setting of a live engine, and makes no request.
func (e Env) EngineConfig() (engine.Config, error) {
	config, err := e.configWithoutProviders()
	if err != nil {
		return config, err
	}
	own, err := e.Config()
	if err != nil {
		return config, err
	}
	config.Providers, err = registry.FromEnv(own)
	return config, err
}

func (e Env) configWithoutProviders() (engine.Config, error) {
	log, err := settings.Logger(e.Err)
	if err != nil {
		return engine.Config{}, err
	}
	timings, err := settings.Engine()
	if err != nil {
		return engine.Config{}, err
	}
	client, err := e.Client()
	return engine.Config{Client: client, Settings: timings, Log: log}, err
}
