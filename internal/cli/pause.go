package cli

import (
	"context"
	"fmt"
	"time"

	"sluice.dev/sluice/internal/cli/render"
	"sluice.dev/sluice/internal/handover"
)

// Pause stops all resizes and drains, and prints what was already sent, even if it then fails.
func (e Env) Pause(ctx context.Context) error {
	client, err := e.Client()
	if err != nil {
		return err
	}
	paused, err := handover.Pause(ctx, client, time.Now())
	if err != nil && paused.Ledger == nil {
		return err
	}
	render.Paused(e.Out, paused)
	return err
}

// Resume ends a pause.
func (e Env) Resume(ctx context.Context) error {
	client, err := e.Client()
	if err != nil {
		return err
	}
	if err := handover.Resume(ctx, client, time.Now()); err != nil {
		return err
	}
	fmt.Fprintln(e.Out, "Resumed. The next pass decides afresh.")
	return nil
}
