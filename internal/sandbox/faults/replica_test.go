package faults

import (
	"context"
	"net/http"
	"slices"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/functions"
	"sluice.dev/sluice/internal/engine"
)

// replica is a process that serves the HTTP handlers. It takes one request at a time:
// which of two would lead their shared pass is a race that no seed can fix.
type replica struct {
	*process
	handler http.Handler
	// queue begins with the request that is being served, if the replica is busy.
	queue []delivery
	// finish delivers the events that are left, for at most so long.
	finish func(grace time.Duration)
}

// delivery is a request to a replica. The reply is a broken connection if the replica dies.
type delivery struct {
	request  *http.Request
	body     []byte
	answered func(reply)
}

func (s *sim) startReplica() {
	r := &replica{process: s.spawn("a replica")}
	config, options := r.engineConfig(), functions.Options{Log: r.log, Metrics: unread}
	if s.receiver != nil {
		config.Courier, r.finish = r.startCourier()
		options.Publish = config.Courier.SendDecision
		context.AfterFunc(r.life, func() { r.finish(0) })
	}
	r.handler = functions.NewHandler(engine.Share(engine.Start(r.life, config)), options)
	r.onDeath = func() {
		s.serving = slices.DeleteFunc(s.serving, func(other *replica) bool { return other == r })
		s.after(s.within(10*time.Second), s.startReplica)
		for _, d := range r.queue {
			d.answered(reply{})
		}
	}
	s.serving = append(s.serving, r)
}

// deliver hands a request to any replica.
func (s *sim) deliver(d delivery) {
	if s.scaler != nil && s.scaler.holds(d) {
		return
	}
	if len(s.serving) == 0 {
		d.answered(reply{})
		return
	}
	r := pick(s.dice, s.serving...)
	r.queue = append(r.queue, d)
	r.whenAwake(r.serveNext)
}

func (r *replica) serveNext() {
	if r.busy || len(r.queue) == 0 {
		return
	}
	s, d := r.sim, r.queue[0]
	s.tracef("p%d takes %s %s %s", r.id, d.request.URL.Path, d.request.Header.Get("Ce-Type"), d.body)
	r.work(func() func() {
		began := time.Now()
		answer := serve(r.handler, d.request.WithContext(r.life), d.body)
		return func() {
			if d.request.URL.Host == receiverHost {
				s.judgeEcho(answer, time.Since(began))
			} else {
				s.judgeAnswer(r, answer)
			}
			r.queue = r.queue[1:]
			d.answered(answer)
			if len(r.queue) > 0 {
				s.after(s.within(latency), func() { r.whenAwake(r.serveNext) })
			} else if s.scaler != nil {
				s.scaler.idle(r)
			}
		}
	})
}

// judgeAnswer wants every request to be understood. Only a failure that the sender repeats is allowed.
func (s *sim) judgeAnswer(r *replica, answer reply) {
	outcome := events.Outcome(answer.header.Get(events.OutcomeHeader))
	s.tracef("p%d answers %d %s", r.id, answer.status, outcome)
	switch {
	case outcome == events.OutcomeDecided || outcome == events.OutcomeNoChange:
		s.facts[passed]++
	case outcome == events.OutcomeAlreadySeen:
		s.facts[alreadySeen]++
	case answer.status != http.StatusServiceUnavailable && answer.status != http.StatusOK:
		s.violate("understood", "a replica answered %d %s: %s", answer.status, outcome, answer.body)
	}
}
