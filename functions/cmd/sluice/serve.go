package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/utils/clock"

	"sluice.dev/sluice/functions"
	"sluice.dev/sluice/internal/cli"
	"sluice.dev/sluice/internal/engine"
	"sluice.dev/sluice/internal/provider/registry"
	"sluice.dev/sluice/internal/publish/bookkeeper"
	"sluice.dev/sluice/internal/publish/courier"
	"sluice.dev/sluice/internal/publish/metrics"
	"sluice.dev/sluice/internal/publish/sink"
	"sluice.dev/sluice/internal/server"
	"sluice.dev/sluice/internal/settings"
	"sluice.dev/sluice/internal/tracing/otlp"
)

// exitGrace is how long a replica that stops goes on delivering events, and likewise traces and the books.
const exitGrace = 2 * time.Second

func serveCommand(c *cluster) *cobra.Command {
	return &cobra.Command{
		Use:   "serve",
		Short: "Handle CloudEvents, and resize pools",
		Long: `Serve takes CloudEvents on PORT (default 8080) and resizes pools. Any number of
replicas may run. It listens on loopback unless SLUICE_HOST is set or it runs
under Knative, and then shows plans and metrics only to callers whom RBAC allows.
Events come from "sluice source" or from Knative's own sources.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return serve(cmd.Context(), c.env(cmd)) },
	}
}

func serve(ctx context.Context, env cli.Env) error {
	address, err := settings.EventAddress()
	if err != nil {
		return err
	}
	config, err := env.EngineConfig()
	if err != nil {
		return err
	}
	config.Metrics = metrics.New()
	callers, err := settings.Access(config.Client)
	if err != nil {
		return err
	}
	options := functions.Options{AnyoneMaySend: callers.AnyoneMaySend, Log: config.Log, Metrics: config.Metrics}
	if callers.Guard != nil { // a nil pointer would not make a nil interface
		options.Guard = callers.Guard
	}
	stopTracing, err := startTracing(ctx, &config)
	if err != nil {
		return err
	}
	defer stopTracing()
	config.Courier, err = startCourier(config)
	if err != nil {
		return err
	}
	if config.Courier != nil {
		defer config.Courier.Close(exitGrace)
		options.Publish = config.Courier.SendDecision
	}
	config.Bookkeeper = bookkeeper.Start(bookkeeper.Config{
		Client: config.Client, Providers: config.Providers, Clock: clock.RealClock{}, Log: config.Log,
	})
	defer config.Bookkeeper.Close(exitGrace)
	listener, err := address.Listen()
	if err != nil {
		return err
	}
	if !registry.AnyExplicit(config.Providers) {
		config.Log.Info("no cloud is configured, so only Cluster API's pools can be resized")
	}

	ctx, stop := server.UntilSignal(ctx)
	defer stop()
	// The caches outlive the signal, as the passes in flight still read them.
	caches, stopCaches := context.WithCancel(context.WithoutCancel(ctx))
	defer stopCaches()
	e := engine.Start(caches, config)
	server.DeferGC(ctx, e.Ready)
	handler := functions.NewHandler(server.GateOnCRD(ctx, e), options)
	return server.Serve(ctx, listener, handler, config.Settings.PassTimeout, config.Log)
}

// startCourier returns nil if K_SINK is not set.
func startCourier(c engine.Config) (*courier.Courier, error) {
	config, err := settings.Sink()
	if err != nil || config.URL == "" {
		return nil, err
	}
	config.Timeout = courier.SendTimeout
	to, err := sink.New(config)
	if err != nil {
		return nil, err
	}
	return courier.Start(courier.Config{Sink: to, Client: c.Client, Clock: clock.RealClock{}, Log: c.Log, Metrics: c.Metrics}), nil
}

// startTracing has the engine's passes exported, if a collector is set. Stop exports what is left.
func startTracing(ctx context.Context, c *engine.Config) (stop func(), err error) {
	protocol, err := settings.Tracing()
	if err != nil || protocol == "" {
		return func() {}, err
	}
	traces, err := otlp.Start(ctx, protocol, version, c.Log)
	if err != nil {
		return nil, err
	}
	c.Traces = traces
	return func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), exitGrace)
		defer cancel()
		if err := traces.Shutdown(ctx); err != nil {
			c.Log.Warn("the last traces were not exported", "error", err)
		}
	}, nil
}
