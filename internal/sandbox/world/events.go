package world

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"
	cehttp "github.com/cloudevents/sdk-go/v2/protocol/http"
	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/source"
)

// Hint is an event in one of Sluice's short forms.
type Hint struct {
	Type string
	events.Ref
}

// Reply is a replica's answer to an event.
type Reply struct {
	// Replica counts from zero.
	Replica int
	Status  int
	Outcome events.Outcome
	// Plan is set if the outcome is Decided.
	Plan events.Plan
	// Cause is set if the event was refused.
	Cause string
}

// Send posts one event to one replica.
func (w *World) Send(ctx context.Context, replica int, h Hint) (Reply, error) {
	return w.send(ctx, replica, uuid.NewString(), h)
}

// Scatter is a broker at its worst: every replica gets every event several
// times, in an order that the seed picks, with many requests open at once.
func (w *World) Scatter(ctx context.Context, hints []Hint, copies int, seed uint64) ([]Reply, error) {
	ids := make([]string, len(hints))
	for i := range ids {
		ids[i] = uuid.NewString()
	}
	replies := make([]Reply, len(hints)*Replicas*copies)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(2 * Replicas)
	for _, n := range rand.New(rand.NewPCG(seed, 0)).Perm(len(replies)) {
		replica, i := n%Replicas, n/Replicas%len(hints)
		group.Go(func() (err error) {
			replies[n], err = w.send(ctx, replica, ids[i], hints[i])
			return err
		})
	}
	return replies, group.Wait()
}

func (w *World) send(ctx context.Context, replica int, id string, h Hint) (Reply, error) {
	e := event.New()
	e.SetID(id)
	e.SetSource("/sluice/sandbox")
	e.SetType(h.Type)
	if err := e.SetData(event.ApplicationJSON, h.Ref); err != nil {
		return Reply{}, err
	}
	request, err := cehttp.NewHTTPRequestFromEvent(ctx, w.replicas[replica].url, e)
	if err != nil {
		return Reply{}, err
	}
	response, err := w.client.Do(request)
	if err != nil {
		return Reply{}, fmt.Errorf("send %s: %w", h.Type, err)
	}
	defer response.Body.Close()
	reply := Reply{
		Replica: replica, Status: response.StatusCode, Outcome: events.Outcome(response.Header.Get(events.OutcomeHeader)),
	}
	body, err := io.ReadAll(response.Body)
	if err == nil && reply.Status == http.StatusOK {
		err = json.Unmarshal(body, &reply.Plan)
	} else {
		reply.Cause = string(body)
	}
	if err != nil {
		return reply, fmt.Errorf("read the reply to %s: %w", h.Type, err)
	}
	return reply, nil
}

// Follow runs the product's event source until ctx ends. There is one for each
// replica, so each change and each timer sets all of them racing.
func (w *World) Follow(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, r := range w.replicas {
		group.Go(func() error {
			return source.Run(ctx, source.Config{
				Client: w.custom, Sink: r.url, Transport: patient{w.client.Transport},
				DeferredGap: 200 * time.Millisecond, Log: w.opts.Log,
			})
		})
	}
	return group.Wait()
}

// patient waits for a reply even when its sender stops. A pass outlives a sender
// that hangs up, and would otherwise act on what happens after Follow has returned.
type patient struct{ http.RoundTripper }

func (p patient) RoundTrip(r *http.Request) (*http.Response, error) {
	return p.RoundTripper.RoundTrip(r.WithContext(context.WithoutCancel(r.Context())))
}

// FollowUntil runs [World.Follow] for as long as [World.Await] takes.
func (w *World) FollowUntil(ctx context.Context, what string, done func(State) bool) (State, error) {
	stop := background(w.Follow)
	state, err := w.Await(ctx, what, done)
	if sourceErr := stop(); sourceErr != nil {
		return state, sourceErr
	}
	return state, err
}
