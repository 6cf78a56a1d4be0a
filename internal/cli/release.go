package cli

import (
	"context"
	"errors"
	"fmt"

	"sluice.dev/sluice/internal/api"
)

// Release shows how it would undo a takeover, asks, and does so. With noRestore, Sluice only stands down.
func (e Env) Release(ctx context.Context, o HandoverOptions, noRestore bool) error {
	r, err := e.newHandoverRun(o)
	if err != nil {
		return err
	}
	again := "sluice release"
	if noRestore {
		again += " --no-restore"
		r.driver, err = r.driver.WithoutRestoring(ctx)
		if err != nil {
			return err
		}
	}
	plan, err := r.driver.DescribeRelease(ctx)
	if err != nil {
		return err
	}
	fmt.Fprint(e.Out, plan)
	agreed, err := r.confirm()
	if !agreed {
		return err
	}

	begun, err := r.driver.BeginRelease(ctx, o.Timeout)
	if err != nil {
		return err
	}
	current, err := r.follow(ctx, begun)
	if noRestore && errors.Is(err, errInterrupted) {
		err = errors.New("interrupted") // no replica knows of this release
	}
	if err != nil {
		return fmt.Errorf("%w\nthe release is unfinished: run %s to go on", err, again)
	}
	if current != nil {
		return errors.New("someone has begun a takeover meanwhile")
	}
	return r.checkReleased(ctx, &begun.Spec)
}

func (r *handoverRun) checkReleased(ctx context.Context, release *api.HandoverSpec) error {
	left, err := r.driver.LeftUndone(ctx, release)
	if err != nil {
		return fmt.Errorf("the release has ended, but its result could not be checked: %w", err)
	}
	if left != "" {
		fmt.Fprint(r.Out, left)
		return errors.New("the release is unfinished: someone has deleted the Handover, or undone a step, meanwhile")
	}
	fmt.Fprintln(r.Out, "Done: Sluice only observes, and has left no taints or disruption budgets behind.")
	return nil
}
