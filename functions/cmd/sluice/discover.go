package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/cli/discover"
	"sluice.dev/sluice/internal/cli/render"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/provider"
	"sluice.dev/sluice/internal/provider/clusterapi"
)

// probeTimeout bounds a request whose failure changes little.
const probeTimeout = 5 * time.Second

func discoverCommand(c *cluster) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "discover",
		Short: "Print Pools for this cluster's node groups, in mode Observe",
		Long: `Discover asks the provider for this cluster's groups of workers, and prints a Pool
for each that has none. It carries over the bounds, timings and priorities that
were set for the Cluster Autoscaler, and says in comments what it could not.`,
		Example: `  sluice discover > pools.yaml
  sluice discover | sluice plan -f -
  sluice discover | kubectl apply -f -`,
		Args: cobra.NoArgs,
	}
	autoscaler := cmd.Flags().String("autoscaler", "", "Deployment to take settings from, as `namespace/name` (default: the only candidate)")
	completeFlag(cmd, "autoscaler", c.completeAutoscalers)
	output := outputFlag(cmd, render.FormatYAML, render.FormatJSON)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		client, err := c.client()
		if err != nil {
			return err
		}
		clouds, err := c.clouds(cmd.Context(), client)
		if err != nil {
			return err
		}
		proposal, err := discover.Run(cmd.Context(), client, clouds, *autoscaler)
		if err != nil {
			return err
		}
		if output.format == render.FormatJSON {
			return render.ProposalJSON(cmd.OutOrStdout(), cmd.ErrOrStderr(), proposal)
		}
		return render.ProposalYAML(cmd.OutOrStdout(), proposal)
	}
	return cmd
}

// clouds returns those that this process has a way to. Cluster API is among them
// if a management cluster is named, or if this one may be its own.
func (c *cluster) clouds(ctx context.Context, client *kube.Client) (map[api.Cloud]provider.Provider, error) {
	clouds, err := providers()
	if err != nil {
		return nil, err
	}
	config, selfManaged, err := c.clusterAPIConfig()
	if err != nil {
		return nil, err
	}
	if selfManaged {
		ctx, cancel := context.WithTimeout(ctx, probeTimeout)
		defer cancel()
		if _, err := kube.Document[metav1.APIGroup](ctx, client, "/apis/"+clusterapi.Group); apierrors.IsNotFound(err) {
			return clouds, nil
		}
	}
	clouds[api.CloudClusterAPI] = clusterapi.New(config)
	return clouds, nil
}
