package functions

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/cloudevents/sdk-go/v2/binding"
	"github.com/cloudevents/sdk-go/v2/event"
	cehttp "github.com/cloudevents/sdk-go/v2/protocol/http"
	"github.com/google/uuid"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/auth"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/engine"
	"sluice.dev/sluice/internal/publish/courier"
)

// acknowledge leaves the body empty: a Broker retries a 2xx whose body is
// anything but a CloudEvent.
func acknowledge(w http.ResponseWriter, outcome events.Outcome) {
	w.Header().Set(events.OutcomeHeader, string(outcome))
	w.WriteHeader(http.StatusAccepted)
}

// refuse answers with the cause as one line of text. 503 is the only 5xx used,
// because Knative's ApiServerSource drops an event after a 500.
func refuse(w http.ResponseWriter, status int, err error) {
	outcome := events.OutcomeInvalid
	switch status {
	case http.StatusServiceUnavailable:
		outcome = events.OutcomeUnavailable
	case http.StatusUnauthorized, http.StatusForbidden:
		outcome = events.OutcomeDenied
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	w.Header().Set(events.OutcomeHeader, string(outcome))
	http.Error(w, cause(err), status)
}

// unavailable answers 503. Only a trusted caller is told why.
func unavailable(w http.ResponseWriter, err error, trusted bool) {
	for _, busy := range []error{engine.ErrBusy, auth.ErrBusy, errBodiesBusy} {
		if errors.Is(err, busy) {
			w.Header().Set(events.OutcomeHeader, string(events.OutcomeBusy))
			http.Error(w, busy.Error(), http.StatusServiceUnavailable)
			return
		}
	}
	if !trusted {
		err = errWithheld
	}
	refuse(w, http.StatusServiceUnavailable, err)
}

// cause makes an error, which may quote the request, fit for a terminal or a log.
func cause(err error) string {
	return display.Message(strings.ReplaceAll(strings.TrimSpace(err.Error()), "\n", "; "))
}

// decisionEvent is both replied and published, so that a receiver of both can tell them for one.
func decisionEvent(result engine.Result) (event.Event, error) {
	plan := result.Plan
	e := event.New()
	data, err := display.JSON(display.Shorten(plan, display.MaxDecisionBytes))
	if err != nil {
		return e, err
	}
	e.SetID(uuid.NewString())
	e.SetSource(events.Source)
	e.SetType(events.TypeDecision)
	e.SetTime(plan.At)
	e.SetDataSchema(events.SchemaID(events.TypeDecision))
	courier.SetCause(&e, result.Cause)
	e.SetDataContentType(event.ApplicationJSON)
	e.DataEncoded = append(data, '\n')
	return e, nil
}

// replyDecision answers in binary mode, so that curl shows the bare plan.
func replyDecision(ctx context.Context, w http.ResponseWriter, e event.Event) error {
	w.Header().Set(events.OutcomeHeader, string(events.OutcomeDecided))
	return cehttp.WriteResponseWriter(ctx, binding.ToMessage(&e), http.StatusOK, w)
}

func replyPlan(w http.ResponseWriter, plan events.Plan) error {
	data, err := display.JSON(display.Shorten(plan, display.MaxPlanBytes))
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", event.ApplicationJSON)
	w.Header().Set("Cache-Control", "no-store")
	_, err = w.Write(append(data, '\n'))
	return err
}
