package engine

import (
	"context"
	"errors"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/ledger"
	"sluice.dev/sluice/internal/ledger/store"
	"sluice.dev/sluice/internal/tracing"
)

// startTrace begins a pass's span below that of its event, with links to the other events that share the pass.
func (e *Engine) startTrace(ctx context.Context, origins []Origin) (context.Context, trace.Span, api.Cause) {
	var first Origin
	var links []trace.Link
	if len(origins) > 0 {
		first = origins[0]
		for _, other := range origins[1:] {
			links = append(links, trace.Link{SpanContext: other.Trace.Span(), Attributes: other.attributes()})
		}
	}
	ctx, span := e.Traces.Tracer(tracing.Scope).Start(trace.ContextWithRemoteSpanContext(ctx, first.Trace.Span()), "pass",
		trace.WithSpanKind(trace.SpanKindConsumer), trace.WithAttributes(first.attributes()...), trace.WithLinks(links...))
	own := tracing.ContextOf(ctx)
	return ctx, span, api.Cause{Event: first.ID, TraceParent: own.Parent, TraceState: own.State}
}

func (o Origin) attributes() []attribute.KeyValue {
	return []attribute.KeyValue{attribute.String("cloudevents.event_id", o.ID), attribute.String("cloudevents.event_type", o.Type)}
}

// endStage ends the span of one step of a round. A lost race for the Ledger is no failure.
func endStage(span trace.Span, err error) {
	if errors.Is(err, store.ErrConflict) {
		span.SetAttributes(attribute.Bool("sluice.conflict", true))
		err = nil
	}
	tracing.End(span, err)
}

// startCloudCall begins the span of a call to a group's provider.
func startCloudCall(ctx context.Context, name string, g *api.Group) (context.Context, trace.Span) {
	return tracing.Start(ctx, name, attribute.String("sluice.pool", g.Pool), attribute.String("sluice.cloud", string(g.Provider.Cloud())))
}

func resizeAttributes(a ledger.Attempt) []attribute.KeyValue {
	return []attribute.KeyValue{
		attribute.String("sluice.key", a.Request.Key), attribute.Int("sluice.attempt", a.Number),
		attribute.Int("sluice.from", a.Request.From), attribute.Int("sluice.to", a.Request.To),
	}
}
