package cli

import (
	"context"

	"sluice.dev/sluice/internal/cli/render"
	"sluice.dev/sluice/internal/display"
)

// Plan prints what Sluice would do.
func (e Env) Plan(ctx context.Context, in Inputs, format render.Format) error {
	scene, err := e.scene(ctx, in)
	if err != nil {
		return err
	}
	plan := scene.Plan().Plan
	if format != render.FormatText {
		plan = display.Shorten(plan, display.MaxPlanBytes)
	}
	return render.Write(e.Out, format, plan, render.Plan)
}
