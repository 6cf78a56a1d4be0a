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
	"slices"
	"strings"

	"github.com/cloudevents/sdk-go/v2/event"
	"golang.org/x/time/rate"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/auth"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/engine"
	"sluice.dev/sluice/internal/publish/metrics"
)

// Engine runs passes. An *engine.Shared is one. Every error it returns is transient.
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

	events.KnativeResourcePrefix + "add":    resourceHandler(added),
	events.KnativeResourcePrefix + "update": resourceHandler(updated),
	events.KnativeResourcePrefix + "delete": resourceHandler(deleted),
	events.KnativeRefPrefix + "add":         referenceHandler(added),
	events.KnativeRefPrefix + "update":      referenceHandler(updated),
	events.KnativeRefPrefix + "delete":      referenceHandler(deleted),
}

// handlerFor returns nil for an unknown type.
func handlerFor(eventType string) handler {
	handle := handlers[eventType]
	if handle == nil && slices.Contains(events.Types(), eventType) {
		return cameBack
	}
	return handle
}

// cameBack handles the events that Sluice sends. A broad Trigger brings them back.
func cameBack(*event.Event) (*engine.Trigger, error) { return nil, nil }

// Options are the optional parts of the HTTP surface.
type Options struct {
	// Log discards if it is nil.
	Log *slog.Logger
	// Metrics is served at /metrics, with the gauges of the engine's state.
	Metrics *metrics.Metrics
	// Guard says who may send events, and who may see names, prices and the causes
	// of failures. Without it every caller may, which is right only on loopback.
	Guard Guard
	// AnyoneMaySend takes events that the Guard would refuse. They are only hints.
	AnyoneMaySend bool
	// Publish is given every decision that is news, and must not block.
	Publish func(event.Event)
}

type router struct {
	Options
	engine         Engine
	health, scrape http.Handler
	bodies         bodyReader
	// refusals and failures are logged apart, so that a flood of the former hides none of the latter.
	refusals, failures warnings
}

// warnings keeps callers from filling the log.
type warnings struct{ pace *rate.Limiter }

func newWarnings() warnings {
	const perSecond, burst = 10, 100
	return warnings{rate.NewLimiter(perSecond, burst)}
}

func (w warnings) warn(log *slog.Logger, message string, args ...any) {
	if w.pace.Allow() {
		log.Warn(message, args...)
	}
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
	rt := &router{Options: o, engine: e, bodies: newBodyReader(), refusals: newWarnings(), failures: newWarnings()}
	rt.health = Health(e.Ready, rt.trusts, o.Log)
	rt.scrape = o.Metrics.Handler(e.State)
	return rt
}

func (rt *router) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch r.URL.Path {
	case "/":
		rt.Metrics.Answered(rt.receive(w, r))
	case "/v1/plan":
		if allow(w, r, http.MethodGet, http.MethodHead) && rt.admit(w, r, auth.ReadPlan) {
			rt.preview(w, r)
		}
	case "/metrics":
		if allow(w, r, http.MethodGet, http.MethodHead) && rt.admit(w, r, auth.ReadMetrics) {
			rt.scrape.ServeHTTP(w, r)
		}
	default:
		rt.health.ServeHTTP(w, r)
	}
}

// delivery is the little that is kept of an event while it waits for its pass.
type delivery struct {
	id, eventType string
	known         bool
	// trigger is nil if the event calls for no pass.
	trigger *engine.Trigger
}

func (d *delivery) decode(r *http.Request, body []byte) error {
	e, err := decodeEvent(r, body)
	if err != nil {
		return err
	}
	d.id, d.eventType = display.Message(e.ID()), display.Message(e.Type())
	if handle := handlerFor(e.Type()); handle != nil {
		d.known = true
		d.trigger, err = handle(e)
	}
	if d.trigger != nil {
		d.trigger.Origins = []engine.Origin{originOf(r, e)}
	}
	return err
}

// receive answers an event. It returns the true outcome, which the sender may not have been told.
func (rt *router) receive(w http.ResponseWriter, r *http.Request) events.Outcome {
	if !allow(w, r, http.MethodPost) {
		return replied(w)
	}
	admitted, trusted := rt.admitSender(w, r)
	if !admitted {
		return replied(w)
	}
	var d delivery
	err := rt.bodies.read(w, r, func(body []byte) error { return d.decode(r, body) })
	switch {
	case errors.Is(err, errBodiesBusy):
		unavailable(w, err, trusted)
	case err != nil:
		// The cause quotes nothing but the request.
		rt.refusals.warn(rt.logFor(d), "event refused", "status", statusOf(err), "error", cause(err))
		refuse(w, statusOf(err), err)
	case !d.known:
		rt.ignore(w, r, d, events.OutcomeUnknownType)
	case d.trigger == nil:
		rt.ignore(w, r, d, events.OutcomeIrrelevant)
	default:
		return rt.pass(w, r, d, trusted)
	}
	return replied(w)
}

func replied(w http.ResponseWriter) events.Outcome {
	return events.Outcome(w.Header().Get(events.OutcomeHeader))
}

func (rt *router) ignore(w http.ResponseWriter, r *http.Request, d delivery, outcome events.Outcome) {
	if rt.Log.Enabled(r.Context(), slog.LevelDebug) {
		rt.logFor(d).Debug("event ignored", "outcome", outcome)
	}
	acknowledge(w, outcome)
}

func (rt *router) pass(w http.ResponseWriter, r *http.Request, d delivery, trusted bool) events.Outcome {
	log := rt.logFor(d)
	result, err := rt.engine.Pass(r.Context(), *d.trigger)
	decided := result.Outcome == events.OutcomeDecided
	var decision event.Event
	if decided {
		var encodeErr error
		decision, encodeErr = rt.publish(result)
		err = errors.Join(err, encodeErr)
	}
	if err != nil {
		unavailable(w, err, trusted)
		if replied(w) != events.OutcomeBusy {
			rt.failures.warn(log, "pass failed", "error", err)
		}
		return replied(w)
	}

	level := slog.LevelDebug
	if decided {
		level = slog.LevelInfo
	}
	log.Log(r.Context(), level, "event handled", "outcome", result.Outcome)
	switch {
	case !trusted:
		acknowledge(w, events.OutcomeAccepted)
	case decided:
		if err := replyDecision(r.Context(), w, decision); err != nil {
			log.Warn("decision not delivered", "error", err)
		}
	default:
		acknowledge(w, result.Outcome)
	}
	return result.Outcome
}

func (rt *router) publish(result engine.Result) (event.Event, error) {
	decision, err := decisionEvent(result)
	if err == nil && result.ForSink && rt.Publish != nil {
		rt.Publish(decision)
	}
	return decision, err
}

func (rt *router) preview(w http.ResponseWriter, r *http.Request) {
	plan, err := rt.engine.Preview(r.Context())
	if err != nil {
		rt.failures.warn(rt.Log, "preview failed", "error", err)
		unavailable(w, err, true)
		return
	}
	if err := replyPlan(w, plan); err != nil {
		rt.failures.warn(rt.Log, "plan not delivered", "error", err)
	}
}

func (rt *router) logFor(d delivery) *slog.Logger {
	return rt.Log.With("event", d.id, "type", d.eventType)
}

// allow answers 405 unless the request uses one of the methods.
func allow(w http.ResponseWriter, r *http.Request, methods ...string) bool {
	if slices.Contains(methods, r.Method) {
		return true
	}
	w.Header().Set("Allow", strings.Join(methods, ", "))
	refuse(w, http.StatusMethodNotAllowed, fmt.Errorf("%s takes %s, not %s", r.URL.Path, methods[0], r.Method))
	return false
}
