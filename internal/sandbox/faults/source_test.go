package faults

import (
	"net/http"
	"time"

	"sluice.dev/sluice/internal/source"
)

// startSource runs the only origin of events and ticks. Cluster API's stand-in has no watches for it.
func (s *sim) startSource() {
	p := s.spawn("the source")
	p.onDeath = func() { s.after(s.within(10*time.Second), s.startSource) }
	events, err := source.New(source.Config{
		Client: p.client, Sink: "http://" + sinkHost + "/", Transport: p, Resync: s.resync, Clock: p.clock, Log: p.log,
	})
	s.must(err)
	go events.Run(p.life)
}

// post carries an event to a replica, and the answer back. Under a fault it plays
// a Broker, which tells the source at once that it has taken the event.
func (s *sim) post(c *call) {
	if s.receiver != nil {
		s.receiver.noteCause(c)
	}
	answer := func(r reply) { s.after(s.within(latency), func() { s.answer(c, r) }) }
	if s.strikes(repeatedEvent, 0.3) {
		for range 1 + s.IntN(2) {
			s.forward(c, s.within(latency))
		}
	}
	switch {
	case s.strikes(lostEvent, 0.2):
		answer(bare(http.StatusAccepted))
	case s.strikes(lateEvent, 0.2):
		answer(bare(http.StatusAccepted))
		s.forward(c, s.within(20*time.Second))
	default:
		s.after(s.within(latency), func() { s.deliver(delivery{c.Request, c.body, answer}) })
	}
}

// forward delivers an event after a delay, and again until a replica has accepted it.
func (s *sim) forward(c *call, delay time.Duration) {
	repeat := func(r reply) {
		if r.status/100 != 2 {
			s.forward(c, time.Second+s.within(3*time.Second))
		}
	}
	s.after(delay, func() { s.deliver(delivery{c.Request, c.body, repeat}) })
}
