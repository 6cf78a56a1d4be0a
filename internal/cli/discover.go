package cli

import (
	"context"

	"sluice.dev/sluice/internal/cli/discover"
	"sluice.dev/sluice/internal/cli/render"
	"sluice.dev/sluice/internal/settings"
)

// Discover prints Pools for the cluster's groups. Autoscaler is the
// namespace/name of the Deployment to take settings from, or empty.
func (e Env) Discover(ctx context.Context, autoscaler string, format render.Format) error {
	client, err := e.Client()
	if err != nil {
		return err
	}
	providers, err := e.usableProviders(ctx, client)
	if err != nil {
		return err
	}
	timings, err := settings.Engine()
	if err != nil {
		return err
	}
	proposal, err := discover.Run(ctx, client, providers, autoscaler, timings)
	if err != nil {
		return err
	}
	if format == render.FormatJSON {
		return render.ProposalJSON(e.Out, e.Err, proposal)
	}
	return render.ProposalYAML(e.Out, proposal)
}
