package playground

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"

	"sluice.dev/sluice/internal/sandbox/world"
)

// RunBare keeps up a cluster that has never seen Sluice until ctx ends, for a newcomer to try and install it there.
func RunBare(ctx context.Context, out io.Writer, log *slog.Logger) (err error) {
	fmt.Fprintf(out, "Starting %s and a simulated OVHcloud, without Sluice.\n", RealControlPlane)
	w, err := world.Start(ctx, world.Options{ControlPlane: true, Bare: true, Boot: bootTime, Log: log, OnWrite: printWrites(out)})
	if err != nil {
		return unlessEnded(ctx, err)
	}
	defer func() { err = errors.Join(err, w.Close()) }()

	fmt.Fprintf(out, "\nNode pool %s has %d nodes for %d pods, and %s has none.\n",
		world.General, world.BareNodes, world.WebReplicas, world.Batch)
	fmt.Fprintln(out, "Paste these lines into another terminal, and follow docs/getting-started.md there.")
	printExports(out, w)
	fmt.Fprintln(out, "  export REPOSITORY=sluice TAG=sandbox POOL="+world.Batch)
	fmt.Fprintln(out, endOfGuide)

	if err := w.AwaitInstall(ctx); err != nil {
		return unlessEnded(ctx, err)
	}
	fmt.Fprintf(out, "Sluice is installed. No container runs here, so %d replicas in this process stand in for its pods.\n", world.Replicas)
	return w.Follow(ctx)
}
