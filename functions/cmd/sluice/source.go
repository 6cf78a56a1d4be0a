package main

import (
	"context"
	"log/slog"
	"net/http"
	"os"
	"runtime"
	"sync"

	"github.com/spf13/cobra"

	"sluice.dev/sluice/functions"
	"sluice.dev/sluice/internal/cli"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/provider/registry"
	"sluice.dev/sluice/internal/server"
	"sluice.dev/sluice/internal/settings"
	"sluice.dev/sluice/internal/source"
)

func sourceCommand(c *cluster) *cobra.Command {
	return &cobra.Command{
		Use:   "source",
		Short: "Watch the cluster, and send the events that matter to K_SINK",
		Long: `Source watches the cluster and posts CloudEvents to the URL in K_SINK: "sluice
serve", or a Broker in front of it. It also ticks whenever a timer is due. Its
probes are on SLUICE_HEALTH_PORT (default 8081).`,
		Example: "  K_SINK=http://127.0.0.1:8080 sluice source",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return runSource(cmd.Context(), c.env(cmd)) },
	}
}

func runSource(ctx context.Context, env cli.Env) error {
	log, err := settings.Logger(env.Err)
	if err != nil {
		return err
	}
	address, err := settings.HealthAddress()
	if err != nil {
		return err
	}
	src, err := newSource(env.Cluster, log)
	if err != nil {
		return err
	}
	private, err := settings.Private()
	if err != nil {
		return err
	}
	listener, err := address.Listen()
	if err != nil {
		return err
	}

	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := server.UntilSignal(ctx)
	defer stop()
	// Each watch event passes through three goroutines. On one thread, none has to be woken for that.
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(1)
	}
	server.DeferGC(ctx, src.Ready)
	running.Go(func() { src.Run(ctx) })
	trusted := func(*http.Request) bool { return private }
	return server.Serve(ctx, listener, functions.Health(src.Ready, trusted, log), 0, log)
}

func newSource(c cli.Cluster, log *slog.Logger) (*source.Source, error) {
	config, err := settings.Source()
	if err != nil {
		return nil, err
	}
	own, err := c.Config()
	if err != nil {
		return nil, err
	}
	client, err := kube.NewClient(own)
	if err != nil {
		return nil, err
	}
	groups, err := registry.ClusterAPI(own)
	if err != nil {
		return nil, err
	}
	config.Client, config.Groups, config.Log = client, groups, log
	return source.New(config)
}
