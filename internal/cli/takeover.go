package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/cli/render"
	"sluice.dev/sluice/internal/engine"
	"sluice.dev/sluice/internal/handover"
)

// Takeover shows how it would stop the Cluster Autoscaler and activate the Pools, asks, and does so.
func (e Env) Takeover(ctx context.Context, o HandoverOptions, request handover.Request) error {
	r, err := e.newHandoverRun(o)
	if err != nil {
		return err
	}
	proposal, err := r.driver.ProposeTakeover(ctx, request)
	if err != nil {
		return err
	}
	afterwards := r.config
	afterwards.Providers = proposal.Providers
	firstPlan, err := engine.WhatIf(ctx, afterwards, slices.Values(proposal.Overlay), time.Time{})
	if err != nil {
		return err
	}
	fmt.Fprint(e.Out, proposal.Describe(firstPlan), "Once active, Sluice would start with this.\n\n")
	if err := render.Plan(e.Out, firstPlan); err != nil {
		return err
	}
	fmt.Fprintln(e.Out)
	agreed, err := r.confirm()
	if !agreed {
		return err
	}

	h, err := r.driver.BeginTakeover(ctx, proposal, o.Timeout)
	if err != nil {
		return err
	}
	h, err = r.follow(ctx, h)
	if err != nil {
		return fmt.Errorf("%w\nthe takeover is unfinished: run sluice takeover to go on, or sluice release to go back", err)
	}
	if h == nil || h.Spec.Phase != api.HandoverDone {
		return errors.New("someone has released the cluster, or deleted the Handover, meanwhile")
	}
	fmt.Fprintln(e.Out, "Done: the Pools are Active, and sluice serve resizes them. To go back, run sluice release.")
	return nil
}
