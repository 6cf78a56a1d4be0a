package faults

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/publish/courier"
	"sluice.dev/sluice/internal/publish/sink"
)

// The faults of the replicas' sink, and where a kill may find an event.
const (
	sinkSlow     fact = "sink that is slow"
	sinkDown     fact = "sink that is down"
	sinkConflict fact = "sink that answers 409"
	sinkLimits   fact = "sink that answers 429"
	sinkError    fact = "sink that answers 500"

	killedUnsent     fact = "kill between the Ledger's write and the send"
	killedUnrecorded fact = "kill between the send and its record"
	echoed           fact = "event that came back"
)

var sinkFaults = []fact{sinkSlow, sinkDown, sinkConflict, sinkLimits, sinkError}

// receiver is the replicas' K_SINK. It keeps every request that was sent to it.
type receiver struct {
	*sim
	posts []*post
	// fault lasts until mended, and the kinds take turns. While the sink is dead, it answers nothing.
	fault  fact
	mended time.Time
	dead   bool
	// echoes says that each event which it takes goes back to a replica.
	echoes bool

	// causes holds the IDs of the source's events.
	causes map[string]bool
	// setbacks are the times at which a delivery may have failed, or its record have been lost.
	setbacks []time.Time
	pauses   []*sinkPause
}

// post is a request to the sink.
type post struct {
	*call
	at time.Time
	// taken says that the answer was 2xx, and in time.
	taken bool
}

func (p *post) attribute(name string) string { return p.Header.Get("Ce-" + name) }

// sinkPause is a Retry-After.
type sinkPause struct {
	to           *post
	given, until time.Time
	// lost says that the replica died before it could tell the others.
	lost bool
}

// startCourier returns a process's courier, and how to stop it with some grace.
func (p *process) startCourier() (*courier.Courier, func(time.Duration)) {
	to, err := sink.New(sink.Config{URL: "http://" + receiverHost + "/", Transport: p, Timeout: courier.SendTimeout})
	p.sim.must(err)
	c := courier.Start(courier.Config{Sink: to, Client: p.client, Clock: p.clock, Log: p.log, Metrics: unread})
	var once sync.Once
	return c, func(grace time.Duration) { once.Do(func() { c.Close(grace) }) }
}

// traceOf is the trace that an event of the source's is given on its way.
func traceOf(id string) string { return fmt.Sprintf("00-%.16x-", sha256.Sum256([]byte(id))) }

func (r *receiver) noteCause(c *call) {
	id := c.Header.Get("Ce-Id")
	r.causes[id] = true
	c.Header.Set("Ce-Traceparent", traceOf(id)+"00f067aa0ba902b7-01")
}

func (r *receiver) setback() { r.setbacks = append(r.setbacks, time.Now()) }

// take answers a request.
func (r *receiver) take(c *call) {
	p := &post{call: c, at: time.Now()}
	r.posts = append(r.posts, p)
	answer, delay := r.answerTo(p)
	r.tracef("p%d posts %s, which gets %d after %s: %s", c.from.id, p.attribute("Type"), answer.status, delay, bytes.TrimSpace(c.body))
	p.taken = answer.status == http.StatusAccepted && delay < courier.SendTimeout
	r.after(min(delay, courier.SendTimeout), func() {
		if !p.taken {
			r.setback()
		}
	})
	r.after(delay, func() { r.answer(c, answer) })
	if p.taken && r.echoes {
		r.after(delay+r.within(time.Second), func() { r.deliver(delivery{request: c.Request, body: c.body, answered: func(reply) {}}) })
	}
}

func (r *receiver) answerTo(p *post) (answer reply, delay time.Duration) {
	delay = r.within(latency)
	if r.dead {
		return reply{}, time.Minute
	}
	if time.Now().After(r.mended) && r.stormy && r.chance(0.25) {
		next := (slices.Index(sinkFaults, r.fault) + 1) % len(sinkFaults)
		r.fault, r.mended = sinkFaults[next], time.Now().Add(r.within(time.Minute))
	}
	if time.Now().After(r.mended) {
		return bare(http.StatusAccepted), delay
	}
	r.note(r.fault)
	switch r.fault {
	case sinkSlow:
		return bare(http.StatusAccepted), r.within(2 * courier.SendTimeout)
	case sinkConflict:
		return bare(http.StatusConflict), delay
	case sinkError:
		return bare(http.StatusInternalServerError), delay
	case sinkLimits:
		seconds := pick(r.dice, 7, 45, 200)
		given := time.Now().Add(delay)
		r.pauses = append(r.pauses, &sinkPause{to: p, given: given, until: given.Add(time.Duration(seconds) * time.Second)})
		answer = bare(http.StatusTooManyRequests)
		answer.header.Set("Retry-After", strconv.Itoa(seconds))
	}
	return answer, delay
}

// recordTime is how long a replica needs to store what the sink has answered.
const recordTime = 500 * time.Millisecond

// noteKill follows the death of a process at a call, or at its answer.
func (r *receiver) noteKill(c *call) {
	r.setback()
	for _, pause := range r.pauses {
		pause.lost = pause.lost || pause.to.from == c.from && time.Since(pause.given) < recordTime
	}
	if c.URL.Host != receiverHost || c.Header.Get("Ce-Type") == events.TypeDecision {
		return
	}
	for _, p := range r.posts {
		if p.call == c {
			r.note(killedUnrecorded)
			return
		}
	}
	r.note(killedUnsent)
}

// claimsOutbox reports whether a call is a write of the Ledger after which its sender delivers events.
func (c *call) claimsOutbox() bool { return bytes.Contains(c.body, []byte(`"claimedUntil":`)) }

// judgeEcho wants an event of Sluice's own to be answered at once. A pass would have read the Ledger, which takes time.
func (s *sim) judgeEcho(answer reply, took time.Duration) {
	s.facts[echoed]++
	if outcome := answer.header.Get(events.OutcomeHeader); outcome != string(events.OutcomeIrrelevant) || took > 0 || len(answer.body) > 0 {
		s.violate("no echo", "an event that came back was answered %d %s after %s: %s", answer.status, outcome, took, answer.body)
	}
}
