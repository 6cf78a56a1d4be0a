// Package otlp exports traces to a collector, as OpenTelemetry's own OTEL_* variables say.
package otlp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"

	"github.com/go-logr/logr"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

// Protocol is a value of OTEL_EXPORTER_OTLP_PROTOCOL.
type Protocol string

// The protocols that are supported.
const (
	HTTP Protocol = "http/protobuf"
	GRPC Protocol = "grpc"
)

// Start returns a provider that exports in the background, until it is shut down. It makes no request.
func Start(ctx context.Context, protocol Protocol, version string, log *slog.Logger) (*sdktrace.TracerProvider, error) {
	// The SDK's own log quotes the headers that it cannot parse, and they hold credentials.
	otel.SetLogger(logr.Discard())
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) {
		if failure, ok := errors.AsType[*url.Error](err); ok {
			err = failure.Err // without the URL, which may hold a token
		}
		log.Warn("traces not exported", "error", err)
	}))

	service, err := resource.New(ctx,
		resource.WithAttributes(attribute.String("service.name", "sluice"), attribute.String("service.version", cmp.Or(version, "devel"))),
		resource.WithTelemetrySDK(), resource.WithHost(), resource.WithFromEnv())
	if err != nil {
		return nil, fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	newClient := func() otlptrace.Client { return otlptracehttp.NewClient() }
	if protocol == GRPC {
		newClient = func() otlptrace.Client { return otlptracegrpc.NewClient() }
	}
	exporter, err := otlptrace.New(ctx, newClient())
	if err != nil {
		return nil, fmt.Errorf("start the exporter of traces: %w", err)
	}
	return sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithResource(service)), nil
}
