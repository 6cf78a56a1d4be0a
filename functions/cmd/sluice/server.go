package main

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

// untilSignal ends at the first SIGINT or SIGTERM. A second one ends the process.
func untilSignal(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

// listen opens the port that the variable gave.
func listen(variable string, p port) (net.Listener, error) {
	address, err := listenAddress(p)
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("check SLUICE_HOST and %s: %w", variable, err)
	}
	return listener, nil
}

// serveHTTP serves until ctx ends, and then lets open requests finish. Work is
// the longest that the handler may take.
func serveHTTP(ctx context.Context, listener net.Listener, handler http.Handler, work time.Duration, log *slog.Logger) error {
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
