package engine_test

import (
	"slices"
	"testing"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"sluice.dev/sluice/internal/engine"
	"sluice.dev/sluice/internal/sandbox/ovhsim"
	"sluice.dev/sluice/internal/tracing"
)

const traceParent = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"

func (r *rig) passFor(parent string) engine.Result {
	trigger := r.event()
	trigger.Origins = []engine.Origin{{ID: "pending-1", Trace: tracing.Context{Parent: parent}}}
	trigger.Tick = true
	return r.replicas[0].pass(trigger)
}

func TestAPassContinuesTheTraceOfItsEvent(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	r.steady("general", 1)
	recorder := tracetest.NewSpanRecorder()
	r.replicas[0].Traces = sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(recorder))
	r.demand("general", 2)
	cause := r.passFor(traceParent).Cause

	event := tracing.Context{Parent: traceParent}.Span()
	names := map[string]string{event.SpanID().String(): "event"}
	for _, span := range recorder.Ended() {
		names[span.SpanContext().SpanID().String()] = span.Name()
		is(t, "the trace of "+span.Name(), span.SpanContext().TraceID(), event.TraceID())
	}
	var edges []string
	for _, span := range recorder.Ended() {
		edges = append(edges, names[span.Parent().SpanID().String()]+" > "+span.Name())
	}
	slices.Sort(edges)
	equal(t, "spans", slices.Compact(edges), []string{
		"act > cloud resize", "event > pass", "observe > cloud read", "pass > act", "pass > commit", "pass > observe", "pass > plan",
		"pass > publish", "pass > status", "plan > cloud read",
	})
	is(t, "open spans", len(recorder.Started()), len(recorder.Ended()))
	is(t, "the span that its events name", names[tracing.Context{Parent: cause.TraceParent}.Span().SpanID().String()], "pass")
}

func TestWithoutTracingAValidTraceIsHandedOn(t *testing.T) {
	r := newRig(t, ovhsim.Behaviour{})
	r.steady("general", 1)
	is(t, "the trace", r.passFor(traceParent).Cause.TraceParent, traceParent)
	is(t, "a malformed one", r.passFor("00-\r\nEvil: 1").Cause.TraceParent, "")
}
