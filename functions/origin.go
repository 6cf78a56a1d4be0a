package functions

import (
	"net/http"

	"github.com/cloudevents/sdk-go/v2/event"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/engine"
	"sluice.dev/sluice/internal/tracing"
)

// maxCauseID bounds the ID of an event where it is named as a cause. It is then stored, and sent in a header.
const maxCauseID = 128

// originOf continues the event's own trace, or else the request's.
func originOf(r *http.Request, e *event.Event) engine.Origin {
	attribute := func(name string) string {
		text, _ := e.Extensions()[name].(string)
		return text
	}
	trace := tracing.Context{Parent: attribute(events.AttributeTraceParent), State: attribute(events.AttributeTraceState)}
	if trace.Parent == "" {
		trace = tracing.Context{Parent: r.Header.Get("Traceparent"), State: r.Header.Get("Tracestate")}
	}
	return engine.Origin{ID: display.Clip(maxCauseID, display.Message(e.ID())), Type: e.Type(), Trace: trace}
}
