package doctor

import (
	"context"

	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/engine"
)

// workloads repeats the warnings of the present plan. The fault is in the cluster's
// own objects, so the installation passes all the same.
func (e *exam) workloads(ctx context.Context) {
	plan, err := engine.WhatIf(ctx, engine.Config{Client: e.Client, Settings: engine.DefaultSettings()}, nil, e.Now)
	if err != nil {
		e.unknown("workloads", err)
		return
	}
	for _, warning := range plan.Warnings {
		e.add("workloads", Warn, display.Reason(warning), "mend "+warning.Object)
	}
	if len(plan.Warnings) == 0 {
		e.add("workloads", OK, "every annotation is understood, and no drain waits for a workload that cannot recover", "")
	}
}
