package cli

import (
	"context"

	"sluice.dev/sluice/internal/cli/render"
	"sluice.dev/sluice/internal/display"
)

// Plan prints what Sluice would do, and what the files would come to in the end.
func (e Env) Plan(ctx context.Context, in Inputs, checks Checks, format render.Format) error {
	if err := checks.needFiles(in); err != nil {
		return err
	}
	s, err := e.subject(ctx, in)
	if err != nil {
		return err
	}
	answer := render.PlanWhatIf{Plan: s.Plan().Plan, WhatIf: s.whatIf()}
	verdict := checks.judge(answer.Forecast, answer.Stuck)
	if format != render.FormatText {
		answer.Plan = display.Shorten(answer.Plan, display.MaxPlanBytes)
	}
	if err := render.Write(e.Out, format, answer, render.PlanAndWhatIf); err != nil {
		return err
	}
	return verdict
}
