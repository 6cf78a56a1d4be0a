package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"sluice.dev/sluice/internal/cli/exercise"
	"sluice.dev/sluice/internal/cli/render"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/engine"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/server"
)

// ExerciseOptions are the flags of sluice doctor --exercise.
type ExerciseOptions struct {
	Pool        string
	Yes, Cancel bool
	Timeout     time.Duration
}

// Exercise asks, has one node added to a Pool and removed again, and prints what the cloud did.
func (e Env) Exercise(ctx context.Context, o ExerciseOptions, format render.Format) error {
	config, err := e.configWithoutProviders()
	if err != nil {
		return err
	}
	if kube.LacksCRDs(ctx, config.Client) {
		return errors.New("it is the replicas that add and remove the node, and Sluice is not installed in this cluster")
	}
	if o.Cancel {
		return e.cancelExercise(ctx, config.Client, o.Pool)
	}
	clouds, err := e.usableProviders(ctx, config.Client)
	if err != nil {
		return err
	}
	// This fails at once, with the cause, where caches would keep trying.
	if _, err := engine.LiveScene(ctx, config, nil, time.Time{}); err != nil {
		return err
	}
	watching, stopWatching := context.WithCancel(ctx)
	defer stopWatching()
	x, err := exercise.Prepare(ctx, exercise.Config{
		Client: config.Client, Clouds: clouds, Settings: config.Settings, Scene: engine.Start(watching, config).Scene, Timeout: o.Timeout,
		Progress: func(line string) {
			fmt.Fprintf(e.Err, "%s  %s\n", time.Now().Format(time.TimeOnly), display.Escape(line))
		},
	}, o.Pool)
	if err != nil {
		return err
	}
	if err := render.Exercise(e.Err, x, o.Timeout); err != nil {
		return err
	}
	if !o.Yes {
		if err := e.askAtTerminal(); err != nil {
			return err
		}
	}

	ctx, stop := server.UntilSignal(ctx)
	defer stop()
	found, err := x.Run(ctx)
	if len(found.Findings) == 0 {
		return err
	}
	return errors.Join(err, e.printFindings(found, format))
}

func (e Env) cancelExercise(ctx context.Context, client *kube.Client, pool string) error {
	had, err := exercise.Cancel(ctx, client, pool)
	switch {
	case err != nil:
		return err
	case had:
		fmt.Fprintln(e.Out, "The exercise is cancelled. A node that it added stays, unless its deletion was already sent.")
	default:
		fmt.Fprintln(e.Out, "That Pool has no exercise.")
	}
	return nil
}
