package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"sluice.dev/sluice/functions"
	"sluice.dev/sluice/internal/engine"
	"sluice.dev/sluice/internal/publish/metrics"
	"sluice.dev/sluice/internal/publish/sink"
)

// sinkTimeout bounds one delivery of a decision, and sinkGrace all that are left at the end.
const sinkTimeout, sinkGrace = 5 * time.Second, 2 * time.Second

func serveCommand(c *cluster) *cobra.Command {
	return &cobra.Command{
		Use:   "serve",
		Short: "Handle CloudEvents, and resize pools",
		Long: `Serve takes CloudEvents on PORT (default 8080) and resizes pools. Any number of
replicas may run. It listens on loopback unless SLUICE_HOST is set or it runs
under Knative, and then shows plans and metrics only to callers whom RBAC allows.
Events come from "sluice source" or from Knative's own sources.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return serve(cmd, c) },
	}
}

func serve(cmd *cobra.Command, c *cluster) error {
	log, err := newLogger(cmd.ErrOrStderr())
	if err != nil {
		return err
	}
	s, err := load[portSettings]("")
	if err != nil {
		return err
	}
	config, err := engineConfig(c, log)
	if err != nil {
		return err
	}
	config.Metrics = metrics.New()
	options, err := access(config.Client)
	if err != nil {
		return err
	}
	options.Log, options.Metrics = log, config.Metrics
	decisions, err := decisionQueue(config)
	if err != nil {
		return err
	} else if decisions != nil {
		defer decisions.Close(sinkGrace)
		options.Publish = decisions.Add
	}
	listener, err := listen("PORT", s.Port)
	if err != nil {
		return err
	}
	if len(config.Providers) == 1 {
		log.Info("neither OVHcloud nor Magnum is configured, so only Cluster API's pools can be resized")
	}

	ctx, stop := untilSignal(cmd.Context())
	defer stop()
	// The caches outlive the signal, as the passes in flight still read them.
	caches, stopCaches := context.WithCancel(context.WithoutCancel(ctx))
	defer stopCaches()
	e := engine.Start(caches, config)
	hurryStart(ctx, e.Ready)
	handler := functions.NewHandler(readyOnceCRDIsCurrent(ctx, e), options)
	return serveHTTP(ctx, listener, handler, config.Settings.PassTimeout, log)
}

// decisionQueue returns nil if K_SINK is not set.
func decisionQueue(c engine.Config) (*sink.Queue, error) {
	config, err := sinkConfig()
	if err != nil || config.URL == "" {
		return nil, err
	}
	config.Timeout = sinkTimeout
	to, err := sink.New(config)
	if err != nil {
		return nil, err
	}
	return sink.NewQueue(to, func(err error) {
		if c.Metrics.Published(err); err != nil {
			c.Log.Warn("decision not published", "error", err)
		}
	}), nil
}
