package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"sluice.dev/sluice/internal/cli/inspect"
	"sluice.dev/sluice/internal/cli/render"
	"sluice.dev/sluice/internal/kube"
)

func explainCommand(c *cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain (pod/NAMESPACE/NAME | node/NAME)",
		Short: "Say why a pod has no node, or why a node stays or went",
		Long: `Explain says why a pod has no node, and why a node stays, goes or went. It needs
no running server and no cloud credentials.`,
		Example: `  sluice explain pod/shop/web-1
  sluice explain pod web-1 -n shop
  sluice explain node/general-node-4f2a -o json`,
		ValidArgsFunction: c.completeObjects,
	}
	flagged := cmd.Flags().StringP("namespace", "n", "", "`namespace` of a pod that is named without one (default: the context's)")
	completeFlag(cmd, "namespace", c.completeNamespaces)
	output := outputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		kind, namespace, name := parseObject(strings.Join(args, "/"))
		if kind == nil || name == "" {
			return fmt.Errorf("want pod/NAMESPACE/NAME or node/NAME, not %q", strings.Join(args, " "))
		}
		i, err := c.inspector(cmd)
		if err != nil {
			return err
		}
		if kind == kube.Pods && namespace == "" {
			if namespace, err = c.namespace(*flagged); err != nil {
				return err
			}
		}
		view, err := inspect.Look(cmd.Context(), i.config.Client, i.plan)
		if err != nil {
			return err
		}
		explanation, err := view.Explain(cmd.Context(), i.config.Client, namespace, name)
		if err != nil {
			return err
		}
		return render.Write(cmd.OutOrStdout(), output.format, explanation, render.Explanation)
	}
	return cmd
}

// parseObject takes kubectl's spellings of the kind, which is nil if the text names no pod or node.
func parseObject(text string) (kind *kube.Kind, namespace, name string) {
	parts := strings.Split(text, "/")
	word := strings.ToLower(parts[0])
	pod, node := slices.Contains([]string{"pod", "pods", "po"}, word), slices.Contains([]string{"node", "nodes", "no"}, word)
	switch {
	case node && len(parts) == 2:
		return kube.Nodes, "", parts[1]
	case pod && len(parts) == 2:
		return kube.Pods, "", parts[1]
	case pod && len(parts) == 3:
		return kube.Pods, parts[1], parts[2]
	}
	return nil, "", ""
}

// namespace returns the flag's, or else the context's.
func (c *cluster) namespace(flagged string) (string, error) {
	if flagged != "" {
		return flagged, nil
	}
	namespace, _, err := kube.Loader(c.kubeconfig, c.context).Namespace()
	return namespace, err
}
