// Package playground keeps a sandbox world up on loopback, for a newcomer to drive with curl or kubectl.
package playground

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
	"sluice.dev/sluice/internal/sandbox/world"
)

// ClusterKind says what the world's cluster is made of.
type ClusterKind string

// The kinds of cluster.
const (
	InMemory         ClusterKind = "an in-memory cluster"
	RealControlPlane ClusterKind = "a real control plane"
)

// These are slow enough to watch, and too quick to bore.
const (
	bootTime       = 2 * time.Second
	scaleDownAfter = 3 * time.Second
)

// Run keeps a world up until ctx ends.
func Run(ctx context.Context, out io.Writer, log *slog.Logger, kind ClusterKind) (err error) {
	listener, err := listen(cmp.Or(os.Getenv("PORT"), "8080"))
	if err != nil {
		return err
	}
	defer listener.Close()
	fmt.Fprintf(out, "Starting %d replicas of Sluice, %s, and a simulated OVHcloud.\n", world.Replicas, kind)
	w, err := world.Start(ctx, world.Options{
		ControlPlane: kind == RealControlPlane, Boot: bootTime, ScaleDownAfter: scaleDownAfter, Log: log,
		OnWrite: printWrites(out),
	})
	if err != nil {
		return unlessEnded(ctx, err)
	}
	defer func() { err = errors.Join(err, w.Close()) }()
	first, err := w.Look(ctx)
	if err != nil {
		return unlessEnded(ctx, err)
	}
	printGuide(out, "http://"+listener.Addr().String(), w, first, kind)

	group, ctx := errgroup.WithContext(ctx)
	untouched, touch := context.WithCancel(ctx)
	defer touch()
	group.Go(func() error { return world.Serve(ctx, listener, routes(w, touch)) })
	group.Go(func() error {
		// The source's first tick would take the decision that the newcomer's event is to get.
		awaitEdit(untouched, w, first)
		if ctx.Err() == nil {
			fmt.Fprintln(out, "The event source is running: the pools now follow demand by themselves.")
		}
		return w.Follow(ctx)
	})
	return group.Wait()
}

func printWrites(out io.Writer) func(ovhsim.Write) {
	return func(write ovhsim.Write) {
		fmt.Fprintf(out, "%s  cloud  %s %s\n                 %s\n",
			write.Time.Format(time.TimeOnly), write.Method, display.Escape(write.Body), world.Effect(write))
	}
}

// awaitEdit returns when ctx ends, or someone has edited the cluster directly, as with kubectl.
func awaitEdit(ctx context.Context, w *world.World, first world.State) {
	ticker := time.NewTicker(500 * time.Millisecond)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			if now, err := w.Look(ctx); err == nil && now.EditedSince(first) {
				return
			}
		}
	}
}

// unlessEnded drops an error that a signal caused.
func unlessEnded(ctx context.Context, err error) error {
	select {
	case <-ctx.Done():
		return nil
	default:
		return err
	}
}

// listen is on loopback only, as nothing authenticates a caller.
func listen(port string) (net.Listener, error) {
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return nil, fmt.Errorf("PORT is %.60q: want a port from 0 to 65535", port)
	}
	listener, err := net.Listen("tcp4", net.JoinHostPort("127.0.0.1", port))
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, fmt.Errorf("port %s is in use: set PORT to another, or to 0 for any free one", port)
	case err != nil:
		return nil, fmt.Errorf("check PORT: %w", err)
	}
	return listener, nil
}
