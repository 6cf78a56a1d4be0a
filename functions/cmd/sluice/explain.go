package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/cli/inspect"
	"sluice.dev/sluice/internal/kube"
)

// explainable holds the kinds that explain takes, each with kubectl's short name for it.
var explainable = map[*kube.Kind]string{
	kube.Pods: "po", kube.Nodes: "no", kube.Pools: "pool", kube.Deployments: "deploy", kube.StatefulSets: "sts", kube.Jobs: "job",
}

func explainCommand(c *cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain KIND/[NAMESPACE/]NAME",
		Short: "Say why a pod has no node, or why a node stays or went",
		Long: `Explain says why a pod has no node, and why a node stays, goes or went. It says the same
of all the nodes of a Pool, and of all the pods of a Deployment, StatefulSet or Job,
those that it has yet to create included. It needs no running server and no cloud
credentials.`,
		Example: `  sluice explain pod/shop/web-1
  sluice explain deploy web -n shop
  sluice explain pool/general
  sluice explain node/general-node-4f2a -o json`,
		ValidArgsFunction: c.completeObjects,
	}
	flagged := cmd.Flags().StringP("namespace", "n", "",
		"`namespace` of an object that is named without one (default: the context's)")
	completeFlag(cmd, "namespace", c.completeNamespaces)
	inputs := inputFlags(cmd)
	output := outputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		in, err := inputs()
		if err != nil {
			return err
		}
		object := parseObject(strings.Join(args, "/"))
		switch {
		case object.Kind == nil || object.Name == "":
			return fmt.Errorf("want pod/NAMESPACE/NAME, the same for a deployment, statefulset or job, node/NAME or pool/NAME, not %q",
				strings.Join(args, " "))
		case object.Kind.Namespaced:
			object.Namespace, err = c.Namespace(cmp.Or(object.Namespace, *flagged))
		}
		if err != nil && !in.Offline { // which needs no kubeconfig
			return err
		}
		if err != nil {
			object.Namespace = metav1.NamespaceDefault
		}
		return c.env(cmd).Explain(cmd.Context(), in, object, output.format)
	}
	return cmd
}

// parseObject takes kubectl's spellings of the kind, which is nil if the text names nothing that can be explained.
func parseObject(text string) inspect.Object {
	parts := strings.Split(text, "/")
	word, group, _ := strings.Cut(strings.ToLower(parts[0]), ".")
	for kind, short := range explainable {
		switch {
		case word != strings.ToLower(kind.Name) && word != kind.Resource && word != short:
		case group != "" && group != kind.GroupVersion.Group:
		case len(parts) == 2:
			return inspect.Object{Kind: kind, Name: parts[1]}
		case len(parts) == 3 && kind.Namespaced:
			return inspect.Object{Kind: kind, Namespace: parts[1], Name: parts[2]}
		}
	}
	return inspect.Object{}
}
