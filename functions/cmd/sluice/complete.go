package main

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/publish/history"
	"sluice.dev/sluice/internal/snapshot"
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

// lister finds names. What it cannot find is not offered: a completion has nowhere to show an error.
type lister func(ctx context.Context, client *kube.Client) []string

func (c *cluster) names(cmd *cobra.Command, list lister) []string {
	client, err := c.client()
	if err != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), probeTimeout)
	defer cancel()
	return list(ctx, client)
}

func namesOf(kind *kube.Kind) lister {
	return func(ctx context.Context, client *kube.Client) (names []string) {
		_, _ = client.ListAll(ctx, kind, func(obj kube.Object) { names = append(names, obj.GetName()) })
		return names
	}
}

func nodesPastAndPresent(ctx context.Context, client *kube.Client) []string {
	names := namesOf(kube.Nodes)(ctx, client)
	if h, err := history.Read(ctx, client); err == nil {
		for _, r := range h.Spec.Removals {
			names = append(names, r.Node)
		}
	}
	return names
}

func podsIn(namespace string) lister {
	return func(ctx context.Context, client *kube.Client) (names []string) {
		pods := &corev1.PodList{}
		_ = client.List(ctx, kube.Pods, metav1.ListOptions{FieldSelector: "metadata.namespace=" + namespace}, pods)
		for i := range pods.Items {
			names = append(names, pods.Items[i].Name)
		}
		return names
	}
}

func (c *cluster) completeContexts(_ *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	config, _ := kube.Loader(c.kubeconfig, "").RawConfig()
	return offer(slices.Collect(maps.Keys(config.Contexts)), "", "", typed)
}

func (c *cluster) completePools(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	return offer(c.names(cmd, namesOf(kube.Pools)), "", "", typed)
}

func (c *cluster) completeNamespaces(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	return offer(c.names(cmd, namesOf(kube.Namespaces)), "", "", typed)
}

func (c *cluster) completeAutoscalers(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
	return offer(c.names(cmd, func(ctx context.Context, client *kube.Client) (names []string) {
		_, _ = client.ListAll(ctx, kube.Deployments, func(obj kube.Object) {
			if d := snapshot.DeploymentOf(obj.(*appsv1.Deployment)); d.Autoscaler {
				names = append(names, d.Namespace+"/"+d.Name)
			}
		})
		return names
	}), "", "", typed)
}

// completeObjects completes the argument of explain, one part at a time.
func (c *cluster) completeObjects(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	before := typed[:strings.LastIndex(typed, "/")+1]
	kind, namespace, _ := parseObject(strings.Join(append(slices.Clone(args), typed), "/"))
	flagged := cmd.Flag("namespace").Value.String()
	switch {
	case len(args) == 0 && before == "":
		return offer([]string{"node", "pod"}, "", "/", typed)
	case kind == kube.Nodes:
		return offer(c.names(cmd, nodesPastAndPresent), before, "", typed)
	case kind == nil || len(args) > 0 && namespace != "" && before == "":
		return offer(nil, "", "", typed)
	case namespace == "" && flagged == "" && len(args) == 0:
		return offer(c.names(cmd, namesOf(kube.Namespaces)), before, "/", typed)
	case namespace == "":
		namespace, _ = c.namespace(flagged)
	}
	return offer(c.names(cmd, podsIn(namespace)), before, "", typed)
}
