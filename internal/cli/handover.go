package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/engine"
	"sluice.dev/sluice/internal/handover"
	"sluice.dev/sluice/internal/parallel"
	"sluice.dev/sluice/internal/server"
)

// longestPoll bounds the gap between two steps, so that progress shows promptly.
const longestPoll = 2 * time.Second

var errInterrupted = errors.New("interrupted; a running sluice serve carries on only if it has permission (takeover.enabled)")

// HandoverOptions are what takeover and release share.
type HandoverOptions struct {
	Yes, DryRun bool
	// Timeout bounds each phase, beyond the waits whose length is known.
	Timeout time.Duration
}

// handoverRun is one run of takeover or release.
type handoverRun struct {
	Env
	HandoverOptions
	config engine.Config
	driver *handover.Driver
}

// newHandoverRun checks the flags and settings, and makes no request.
func (e Env) newHandoverRun(o HandoverOptions) (*handoverRun, error) {
	if o.Timeout <= 0 {
		return nil, fmt.Errorf("--timeout: %s is not a positive duration", o.Timeout)
	}
	config, err := e.EngineConfig()
	if err != nil {
		return nil, err
	}
	return &handoverRun{Env: e, HandoverOptions: o, config: config, driver: engine.Handover(config)}, nil
}

// confirm reports whether to go on after the plan.
func (r *handoverRun) confirm() (bool, error) {
	switch {
	case r.DryRun:
		fmt.Fprintln(r.Out, "Dry run: nothing was changed.")
		return false, nil
	case r.Yes:
		return true, nil
	}
	err := r.askAtTerminal()
	return err == nil, err
}

// follow takes steps and shows them, until the record is done, gone or turned round.
func (r *handoverRun) follow(ctx context.Context, h *api.Handover) (*api.Handover, error) {
	ctx, stop := server.UntilSignal(ctx)
	defer stop()
	releasing, uid := h.Spec.Releasing(), h.UID
	var phase api.HandoverPhase
	var detail string
	show := func(text string) {
		if text != "" && text != detail {
			detail = text
			fmt.Fprintln(r.Out, "      "+display.Escape(text))
		}
	}
	for h != nil && h.UID == uid && h.Spec.UnderWay() && h.Spec.Releasing() == releasing {
		if h.Spec.Halted {
			return h, errors.New(display.Escape(h.Spec.Message))
		}
		if h.Spec.Phase != phase {
			phase = h.Spec.Phase
			fmt.Fprintln(r.Out, r.driver.Progress(&h.Spec))
		} else if parallel.Sleep(ctx, min(r.config.Settings.Poll, longestPoll)) != nil {
			return h, errInterrupted
		}
		next, err := r.driver.Step(ctx)
		switch {
		case err == nil:
			for _, line := range r.driver.Passed(h, next) {
				fmt.Fprintln(r.Out, line)
			}
			h = next
			if h != nil && h.Spec.Phase == phase && !h.Spec.Halted {
				show(h.Spec.Message)
			}
		case ctx.Err() != nil:
			return h, errInterrupted
		// Without the API server, Step cannot even record that time is up.
		case handover.Denied(err) || time.Now().After(h.Spec.Deadline.Time):
			return h, err
		default:
			show("trying again: " + err.Error())
		}
	}
	return h, nil
}
