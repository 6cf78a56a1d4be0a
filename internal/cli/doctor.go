package cli

import (
	"context"
	"fmt"
	"io"
	"time"

	"sluice.dev/sluice/internal/cli/doctor"
	"sluice.dev/sluice/internal/cli/render"
	"sluice.dev/sluice/internal/settings"
)

// Doctor prints the checks of the installation, and fails if one of them does.
// Account is the replicas' ServiceAccount, or zero.
func (e Env) Doctor(ctx context.Context, account doctor.Account, format render.Format) error {
	config := doctor.Config{Account: account, Now: time.Now()}
	client, err := e.Client()
	if err != nil {
		return err
	}
	callers, err := settings.Access(client)
	if err != nil {
		return err
	}
	engine, err := settings.Engine()
	if err != nil {
		return err
	}
	config.Client = client
	config.Steers = engine.Steer
	config.ReviewsTokens = callers.Guard != nil
	config.Clouds, config.SettingsErr = e.usableProviders(ctx, client)
	return e.printFindings(doctor.Run(ctx, config), format)
}

// printFindings fails if one of them is a failure.
func (e Env) printFindings(found doctor.Report, format render.Format) error {
	asText := func(w io.Writer, r doctor.Report) error { return render.Doctor(w, r, wantsColor(isTerminal(w))) }
	if err := render.Write(e.Out, format, found, asText); err != nil {
		return err
	}
	if found.Failures > 0 {
		return fmt.Errorf("%d of %d checks failed", found.Failures, len(found.Findings))
	}
	return nil
}
