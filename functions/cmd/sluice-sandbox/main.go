// Sluice-sandbox runs Sluice against a simulated OVHcloud, entirely on loopback.
// It needs no account, and never reads the user's kubeconfig or credentials.
package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/sandbox/controlplane"
	"sluice.dev/sluice/internal/sandbox/demo"
	"sluice.dev/sluice/internal/sandbox/playground"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	context.AfterFunc(ctx, stop) // so that a second signal ends the process
	if err := newCommand().ExecuteContext(ctx); err != nil {
		for line := range strings.SplitSeq(strings.TrimSpace(err.Error()), "\n") {
			fmt.Fprintln(os.Stderr, "sluice-sandbox:", display.Escape(line))
		}
		os.Exit(1)
	}
}

func newCommand() *cobra.Command {
	var (
		verbose bool
		log     *slog.Logger
	)
	root := &cobra.Command{
		Use:   "sluice-sandbox",
		Short: "Try Sluice against a simulated OVHcloud, on loopback",
		// Errors can quote the cluster, so main prints them.
		SilenceErrors:      true,
		SilenceUsage:       true,
		DisableSuggestions: true,
		CompletionOptions:  cobra.CompletionOptions{DisableDefaultCmd: true},
		PersistentPreRun: func(cmd *cobra.Command, _ []string) {
			level := slog.LevelWarn
			if verbose {
				level = slog.LevelInfo
			}
			log = slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), &slog.HandlerOptions{Level: level}))
			klog.SetSlogLogger(log)
		},
	}
	root.PersistentFlags().BoolVarP(&verbose, "verbose", "v", false, "show the replicas' logs, not only their warnings")
	cluster := &cobra.Command{
		Use:   "cluster",
		Short: "The same on a real control plane, to drive with kubectl too",
		Long: "Cluster is run on real etcd, kube-apiserver, kube-scheduler and kube-controller-manager.\n" +
			"They come from the directory in " + controlplane.EnvVar + `, which "make cluster" sets.`,
		Args: cobra.NoArgs,
	}
	bare := cluster.Flags().Bool("bare", false, "start without Sluice, to follow docs/getting-started.md")
	cluster.RunE = func(cmd *cobra.Command, _ []string) error {
		if *bare {
			return playground.RunBare(cmd.Context(), cmd.OutOrStdout(), log)
		}
		return playground.Run(cmd.Context(), cmd.OutOrStdout(), log, playground.RealControlPlane)
	}
	root.AddCommand(&cobra.Command{
		Use:   "demo",
		Short: "Play a short story on an in-memory cluster, and check its outcome",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return demo.Run(cmd.Context(), cmd.OutOrStdout(), log) },
	}, &cobra.Command{
		Use:   "run",
		Short: "Keep that world up on PORT (default 8080), to drive with curl",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return playground.Run(cmd.Context(), cmd.OutOrStdout(), log, playground.InMemory)
		},
	}, cluster, benchCommand())
	return root
}
