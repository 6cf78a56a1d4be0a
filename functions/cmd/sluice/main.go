// Sluice is a Kubernetes node-pool autoscaler made of stateless CloudEvent
// handlers. This command serves them, feeds them, and shows what they would do.
package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"sluice.dev/sluice/internal/cli"
	"sluice.dev/sluice/internal/display"
)

func main() {
	if err := invokedAs(os.Args[0], os.Args[1:]).Execute(); err != nil {
		for line := range strings.SplitSeq(strings.TrimSpace(err.Error()), "\n") {
			fmt.Fprintln(os.Stderr, "sluice:", display.Escape(line))
		}
		if errors.Is(err, cli.ErrCheckFailed) {
			os.Exit(2)
		}
		os.Exit(1)
	}
}

// invokedAs follows kubectl's rules for the names of a plugin and of its completer.
func invokedAs(program string, args []string) *cobra.Command {
	root := newCommand()
	switch strings.TrimSuffix(filepath.Base(program), ".exe") {
	case "kubectl_complete-sluice":
		if len(args) == 0 {
			args = []string{""}
		}
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
		fallthrough
	case "kubectl-sluice":
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl sluice"}
		// kubectl's own completion calls the completer.
		root.CompletionOptions.DisableDefaultCmd = true
	}
	root.SetArgs(args)
	return root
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
	root.PersistentFlags().StringVar(&c.Kubeconfig, "kubeconfig", "",
		"kubeconfig `file` (default: KUBECONFIG, ~/.kube/config, the pod's ServiceAccount)")
	root.PersistentFlags().StringVar(&c.Context, "context", "", "`name` of the kubeconfig context (default: the current one)")
	root.AddCommand(serveCommand(&c), sourceCommand(&c), planCommand(&c))
	root.AddCommand(pauseCommand(&c), resumeCommand(&c), replaceCommand(&c))
	root.AddCommand(takeoverCommand(&c), releaseCommand(&c))
	root.AddCommand(discoverCommand(&c), doctorCommand(&c), statusCommand(&c), explainCommand(&c), versionCommand(&c))
	root.AddCommand(nodesCommand(&c), historyCommand(&c))
	root.AddCommand(costCommand(&c))
	root.AddCommand(adviseCommand(&c), reportCommand(&c))
	completeFlag(root, "context", c.completeContexts)
	return root
}

// cluster holds the flags that choose a cluster.
type cluster struct{ cli.Cluster }

// env returns what a command runs in, once its flags are parsed.
func (c *cluster) env(cmd *cobra.Command) cli.Env {
	return cli.Env{Cluster: c.Cluster, In: cmd.InOrStdin(), Out: cmd.OutOrStdout(), Err: cmd.ErrOrStderr()}
}
