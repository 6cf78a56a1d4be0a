package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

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
	flagged := cmd.Flags().StringP("namespace", "n", "",
		"`namespace` of a pod that is named without one (default: the context's)")
	completeFlag(cmd, "namespace", c.completeNamespaces)
	output := outputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		kind, namespace, name := parseObject(strings.Join(args, "/"))
		switch {
		case kind == nil || name == "":
			return fmt.Errorf("want pod/NAMESPACE/NAME or node/NAME, not %q", strings.Join(args, " "))
		case kind == kube.Nodes:
			return c.env(cmd).Explain(cmd.Context(), "", name, output.format)
		}
		namespace, err := c.Namespace(cmp.Or(namespace, *flagged))
		if err != nil {
			return err
		}
		return c.env(cmd).Explain(cmd.Context(), namespace, name, output.format)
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
