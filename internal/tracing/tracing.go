// Package tracing makes a pass an OpenTelemetry trace. Without an exporter it records nothing,
// and only hands an event's trace context on to the events that it causes.
package tracing

import (
	"context"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"sluice.dev/sluice/internal/display"
)

// Scope names the instrumentation.
const Scope = "sluice.dev/sluice"

// maxTraceState is the longest tracestate that is handed on. It is stored with each event.
const maxTraceState = 256

// Context is a W3C trace context as it travels in headers and attributes. It may be empty or invalid.
type Context struct {
	Parent, State string
}

// Span returns the span that c names. It is not valid if c is not.
func (c Context) Span() trace.SpanContext {
	carrier := propagation.MapCarrier{"traceparent": c.Parent, "tracestate": c.State}
	return trace.SpanContextFromContext(propagation.TraceContext{}.Extract(context.Background(), carrier))
}

// ContextOf returns the trace context of the span in ctx.
func ContextOf(ctx context.Context) Context {
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	if len(carrier["tracestate"]) > maxTraceState {
		return Context{Parent: carrier["traceparent"]}
	}
	return Context{Parent: carrier["traceparent"], State: carrier["tracestate"]}
}

// Start begins a span below the one in ctx, if that one is recorded.
func Start(ctx context.Context, name string, attributes ...attribute.KeyValue) (context.Context, trace.Span) {
	parent := trace.SpanFromContext(ctx)
	if !parent.IsRecording() {
		return ctx, trace.SpanFromContext(context.Background())
	}
	return parent.TracerProvider().Tracer(Scope).Start(ctx, name, trace.WithAttributes(attributes...))
}

// End ends a span, as failed if err is not nil.
func End(span trace.Span, err error) {
	if err != nil && span.IsRecording() {
		span.SetStatus(codes.Error, display.Message(err.Error()))
	}
	span.End()
}
