package main

import (
	"net/http"
	"os"
	"runtime"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"sluice.dev/sluice/functions"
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
		RunE:    func(cmd *cobra.Command, _ []string) error { return runSource(cmd, c) },
	}
}

func runSource(cmd *cobra.Command, c *cluster) error {
	log, err := newLogger(cmd.ErrOrStderr())
	if err != nil {
		return err
	}
	own, err := load[sourceSettings](prefix)
	if err != nil {
		return err
	}
	to, err := sinkConfig()
	if err != nil {
		return err
	}
	client, err := c.client()
	if err != nil {
		return err
	}
	groups, err := c.clusterAPI()
	if err != nil {
		return err
	}
	src, err := source.New(source.Config{
		Client: client, Groups: groups, Sink: to.URL, Overrides: to.Overrides, CACerts: to.CACerts, TokenFile: to.TokenFile,
		Resync: time.Duration(own.Resync), Timeout: time.Duration(own.SendTimeout), Log: log,
	})
	if err != nil {
		return err
	}
	local, err := private()
	if err != nil {
		return err
	}
	listener, err := listen("SLUICE_HEALTH_PORT", own.HealthPort)
	if err != nil {
		return err
	}

	var running sync.WaitGroup
	defer running.Wait()
	ctx, stop := untilSignal(cmd.Context())
	defer stop()
	// Each watch event passes through three goroutines. On one thread, none has to be woken for that.
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(1)
	}
	hurryStart(ctx, src.Ready)
	running.Go(func() { src.Run(ctx) })
	trusted := func(*http.Request) bool { return local }
	return serveHTTP(ctx, listener, functions.Health(src.Ready, trusted, log), 0, log)
}
