package main

import (
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"sluice.dev/sluice/internal/cli"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/kube"
)

// offer leaves out names that are not plain text, since they go to a shell.
func offer(names []string, before, after, typed string) (offered []string, _ cobra.ShellCompDirective) {
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if word := before + name + after; strings.HasPrefix(word, typed) && display.Escape(word) == word {
			offered = append(offered, word)
		}
	}
	if after != "" {
		return offered, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
	}
	return offered, cobra.ShellCompDirectiveNoFileComp
}

func (c *cluster) completeContexts(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	config, _ := kube.Loader(c.Kubeconfig, "").RawConfig()
	return offer(slices.Collect(maps.Keys(config.Contexts)), "", "", typed)
}

func (c *cluster) completePools(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	return offer(c.Names(cmd.Context(), cli.OfKind(kube.Pools)), "", "", typed)
}

func (c *cluster) completeNamespaces(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	return offer(c.Names(cmd.Context(), cli.OfKind(kube.Namespaces)), "", "", typed)
}

func (c *cluster) completeAutoscalers(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	return offer(c.Names(cmd.Context(), cli.Autoscalers), "", "", typed)
}

// completeObjects completes the argument of explain, one part at a time.
func (c *cluster) completeObjects(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	before := typed[:strings.LastIndex(typed, "/")+1]
	object := parseObject(strings.Join(append(slices.Clone(args), typed), "/"))
	kind, namespace := object.Kind, object.Namespace
	flagged := cmd.Flag("namespace").Value.String()
	switch {
	case len(args) == 0 && before == "":
		var kinds []string
		for kind := range explainable {
			kinds = append(kinds, strings.ToLower(kind.Name))
		}
		return offer(kinds, "", "/", typed)
	case kind == kube.Pools:
		return offer(c.Names(cmd.Context(), cli.OfKind(kind)), before, "", typed)
	case kind == kube.Nodes:
		return offer(c.Names(cmd.Context(), cli.NodesPastAndPresent), before, "", typed)
	case kind == nil || len(args) > 0 && namespace != "" && before == "":
		return offer(nil, "", "", typed)
	case namespace == "" && flagged == "" && len(args) == 0:
		return offer(c.Names(cmd.Context(), cli.OfKind(kube.Namespaces)), before, "/", typed)
	case namespace == "":
		namespace, _ = c.Namespace(flagged)
	}
	return offer(c.Names(cmd.Context(), cli.InNamespace(kind, namespace)), before, "", typed)
}
