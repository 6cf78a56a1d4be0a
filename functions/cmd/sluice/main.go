// Sluice is a Kubernetes node-pool autoscaler made of stateless CloudEvent
// handlers. This command serves them, feeds them, and shows what they would do.
package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/report"
)

func main() {
	if err := newCommand().Execute(); err != nil {
		for line := range strings.SplitSeq(strings.TrimSpace(err.Error()), "\n") {
			fmt.Fprintln(os.Stderr, "sluice:", report.Escape(line))
		}
		os.Exit(1)
	}
}

func newCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "sluice",
		Short: "Grow and shrink Kubernetes node pools from CloudEvents",
		// Errors can quote a file or the cluster, so main prints them.
		SilenceErrors: true,
		SilenceUsage:  true,
		// A suggestion would put line breaks and tabs in the error.
		DisableSuggestions: true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w (see %s --help)", err, cmd.CommandPath())
	})
	var c cluster
	root.PersistentFlags().StringVar(&c.kubeconfig, "kubeconfig", "", "kubeconfig `file` (default: KUBECONFIG, ~/.kube/config, the pod's ServiceAccount)")
	root.PersistentFlags().StringVar(&c.context, "context", "", "`name` of the kubeconfig context (default: the current one)")
	root.AddCommand(serveCommand(&c), sourceCommand(&c), planCommand(&c))
	root.AddCommand(pauseCommand(&c), resumeCommand(&c))
	root.AddCommand(takeoverCommand(&c), releaseCommand(&c))
	root.AddCommand(versionCommand())
	return root
}

// cluster holds the flags that choose a cluster.
type cluster struct{ kubeconfig, context string }

// client makes no request.
func (c *cluster) client() (*kube.Client, error) {
	config, err := kube.LoadConfig(c.kubeconfig, c.context)
	if err != nil {
		return nil, err
	}
	return kube.NewClient(config)
}
