// Package functions is Sluice's HTTP surface: a router, and one thin handler
// for each kind of CloudEvent. A handler decides from the event alone, without
// I/O, whether the cluster is worth a look. The engine does the looking.
package functions

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"

	"github.com/cloudevents/sdk-go/v2/event"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/engine"
	"sluice.dev/sluice/internal/metrics"
)

// Engine runs passes. Every error it returns is transient.
type Engine interface {
	Pass(ctx context.Context, trigger engine.Trigger) (engine.Result, error)
	// Preview returns the current plan and changes nothing.
	Preview(ctx context.Context) (events.Plan, error)
	// State is the same from the Ledger alone, without asking a cloud.
	State(ctx context.Context) (metrics.State, error)
	// Ready returns nil once a pass can run.
	Ready() error
}

// A handler returns the pass that an event calls for, or nil if it calls for
// none. An error means that the event is malformed.
type handler func(e *event.Event) (*engine.Trigger, error)

var handlers = map[string]handler{
	events.TypeNode:             nodeChanged,
	events.TypePodPending:       podPending,
	events.TypeDeploymentChange: deploymentChanged,
	events.TypeTick:             tick,
	events.TypeKnativePing:      ping,
	// A Broker publishes our replies, so a broad Trigger brings them back.
	events.TypeDecision: func(*event.Event) (*engine.Trigger, error) { return nil, nil },

	events.KnativeResourcePrefix + "add":    resourceHandler(added),
	events.KnativeResourcePrefix + "update": resourceHandler(updated),
	events.KnativeResourcePrefix + "delete": resourceHandler(deleted),
	events.KnativeRefPrefix + "add":         referenceHandler(added),
	events.KnativeRefPrefix + "update":      referenceHandler(updated),
	events.KnativeRefPrefix + "delete":      referenceHandler(deleted),
}

// Options are the optional parts of the HTTP surface.
type Options struct {
	// Log discards if it is nil.
	Log *slog.Logger
	// Metrics is served at /metrics, with the gauges of the engine's state.
	Metrics *metrics.Metrics
	// Senders, if set, must admit whoever posts an event or asks for the plan.
	Senders *Senders
	// Publish is given every decision, and must not block.
	Publish func(event.Event)
}

type router struct {
	Options
	engine         Engine
	health, scrape http.Handler
}

// NewHandler returns the whole HTTP surface.
//
// It is a plain http.Handler because the SDK's own receive handler can hang
// under concurrent requests, has no size limit, and answers bad input with 500.
func NewHandler(e Engine, o Options) http.Handler {
	if o.Log == nil {
		o.Log = slog.New(slog.DiscardHandler)
	}
	if o.Metrics == nil {
		o.Metrics = metrics.New()
	}
	return &router{Options: o, engine: e, health: Health(e.Ready), scrape: o.Metrics.Handler(e.State)}
}

func (rt *router) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch r.URL.Path {
	case "/":
		if allow(w, r, http.MethodPost) && rt.admit(w, r) {
			rt.receive(w, r)
		}
		rt.Metrics.Answered(events.Outcome(w.Header().Get(events.OutcomeHeader)))
	case "/v1/plan":
		if allow(w, r, http.MethodGet, http.MethodHead) && rt.admit(w, r) {
			rt.preview(w, r)
		}
	case "/metrics":
		if allow(w, r, http.MethodGet, http.MethodHead) {
			rt.scrape.ServeHTTP(w, r)
		}
	default:
		rt.health.ServeHTTP(w, r)
	}
}

// admit answers unless the sender is allowed.
func (rt *router) admit(w http.ResponseWriter, r *http.Request) bool {
	if rt.Senders == nil {
		return true
	}
	status, err := rt.Senders.admit(r)
	if err != nil {
		rt.Log.Warn("sender refused", "status", status, "error", cause(err))
		refuse(w, status, err)
	}
	return err == nil
}

func (rt *router) receive(w http.ResponseWriter, r *http.Request) {
	e, status, err := readEvent(w, r)
	if err != nil {
		rt.Log.Warn("request refused", "status", status, "error", cause(err))
		refuse(w, status, err)
		return
	}
	handle, known := handlers[e.Type()]
	if !known {
		rt.ignore(w, r, e, events.OutcomeUnknownType)
		return
	}
	trigger, err := handle(e)
	switch {
	case err != nil:
		rt.logFor(e).Warn("event refused", "error", cause(err))
		refuse(w, http.StatusBadRequest, err)
	case trigger == nil:
		rt.ignore(w, r, e, events.OutcomeIrrelevant)
	default:
		rt.pass(w, r, e, *trigger)
	}
}

func (rt *router) ignore(w http.ResponseWriter, r *http.Request, e *event.Event, outcome events.Outcome) {
	if rt.Log.Enabled(r.Context(), slog.LevelDebug) {
		rt.logFor(e).Debug("event ignored", "outcome", outcome)
	}
	acknowledge(w, outcome)
}

func (rt *router) pass(w http.ResponseWriter, r *http.Request, e *event.Event, trigger engine.Trigger) {
	log := rt.logFor(e)
	result, err := rt.engine.Pass(r.Context(), trigger)
	var decision event.Event
	if result.Outcome == events.OutcomeDecided {
		var unfit error
		if decision, unfit = decisionEvent(result.Plan); unfit != nil {
			err = errors.Join(err, unfit)
		} else if rt.Publish != nil {
			rt.Publish(decision)
		}
	}
	switch {
	case err != nil:
		log.Warn("pass failed", "error", err)
		refuse(w, http.StatusServiceUnavailable, err)
	case result.Outcome == events.OutcomeDecided:
		log.Info("event handled", "outcome", result.Outcome)
		if err := replyDecision(r.Context(), w, decision); err != nil {
			log.Warn("decision not delivered", "error", err)
		}
	default:
		log.Debug("event handled", "outcome", result.Outcome)
		acknowledge(w, result.Outcome)
	}
}

func (rt *router) preview(w http.ResponseWriter, r *http.Request) {
	plan, err := rt.engine.Preview(r.Context())
	if err != nil {
		rt.Log.Warn("preview failed", "error", err)
		refuse(w, http.StatusServiceUnavailable, err)
		return
	}
	if err := replyPlan(w, plan); err != nil {
		rt.Log.Warn("plan not delivered", "error", err)
	}
}

func (rt *router) logFor(e *event.Event) *slog.Logger {
	return rt.Log.With("event", clip(e.ID()), "type", clip(e.Type()))
}

// allow answers 405 unless the request uses one of the methods.
func allow(w http.ResponseWriter, r *http.Request, methods ...string) bool {
	for _, method := range methods {
		if r.Method == method {
			return true
		}
	}
	w.Header().Set("Allow", strings.Join(methods, ", "))
	refuse(w, http.StatusMethodNotAllowed, fmt.Errorf("%s takes %s, not %s", r.URL.Path, methods[0], r.Method))
	return false
}
