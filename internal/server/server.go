// Package server is the plumbing of a long-running command: an HTTP server with bounds on what
// a caller can make it hold, an orderly shutdown, and what happens between start and readiness.
package server

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"
)

const (
	headerTimeout = 10 * time.Second
	readTimeout   = 30 * time.Second
	replyTimeout  = 5 * time.Second
	// idleTimeout outlasts that of Go's clients, so that they close first and
	// never post into a connection that we are closing.
	idleTimeout = 2 * time.Minute
)

// UntilSignal ends at the first SIGINT or SIGTERM. A second one ends the process.
func UntilSignal(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

// Serve serves until ctx ends, and then lets open requests finish. Work is
// the longest that the handler may take.
func Serve(ctx context.Context, listener net.Listener, handler http.Handler, work time.Duration, log *slog.Logger) error {
	bounded := bound(listener)
	server := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       readTimeout,
		WriteTimeout:      readTimeout + work + replyTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		ConnContext:       connectionContext,
		ConnState:         bounded.track,
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelError),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(bounded) }()
	log.Info("listening", "address", listener.Addr().String())
	select {
	case err := <-failed:
		return fmt.Errorf("serve: %w", err)
	case <-ctx.Done():
	}

	log.Info("shutting down")
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), work+replyTimeout)
	defer cancel()
	if err := server.Shutdown(grace); err != nil {
		log.Warn("closing the requests that are still open", "error", err)
		return server.Close()
	}
	return nil
}
