package cli

import (
	"context"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/cli/discover"
	"sluice.dev/sluice/internal/cli/render"
	"sluice.dev/sluice/internal/engine"
	"sluice.dev/sluice/internal/settings"
	"sluice.dev/sluice/internal/snapshot"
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
	now := time.Now()
	proposal, err := discover.Run(ctx, client, providers, autoscaler, func(snap *snapshot.Snapshot) (events.Plan, error) {
		return engine.OfflineSnapshot(snap, &api.LedgerSpec{}, now, timings)
	})
	if err != nil {
		return err
	}
	if format == render.FormatJSON {
		return render.ProposalJSON(e.Out, e.Err, proposal)
	}
	return render.ProposalYAML(e.Out, proposal)
}
