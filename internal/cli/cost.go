package cli

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/labels"

	"sluice.dev/sluice/internal/bill"
	"sluice.dev/sluice/internal/cli/render"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/engine"
	"sluice.dev/sluice/internal/publish/history"
)

// Cost prints the bill, with the pods that a selector picks.
func (e Env) Cost(ctx context.Context, in Inputs, pods labels.Selector, format render.Format) error {
	scene, err := e.scene(ctx, in)
	if err != nil {
		return err
	}
	b := e.billOf(ctx, in, scene, pods)
	if format == render.FormatCSV {
		return render.BillCSV(e.Out, b)
	}
	return render.Write(e.Out, format, b, render.Bill)
}

// billOf returns the whole bill of a scene. The present stands without the past, so a History that cannot be read is only a warning.
func (e Env) billOf(ctx context.Context, in Inputs, scene *engine.Scene, pods labels.Selector) bill.Bill {
	b := bill.Of(scene.Input, scene.Plan().Plan, pods)
	if in.Offline {
		return b
	}
	if err := e.addPast(ctx, &b); err != nil {
		fmt.Fprintln(e.Err, "sluice: warning: the past is left out:", display.Escape(err.Error()))
	}
	return b
}

func (e Env) addPast(ctx context.Context, b *bill.Bill) error {
	client, err := e.Client()
	if err != nil {
		return err
	}
	h, err := history.Read(ctx, client)
	if err != nil {
		return err
	}
	b.AddPast(h.Spec.Usage)
	return nil
}
