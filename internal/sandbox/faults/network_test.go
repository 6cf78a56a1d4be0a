package faults

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"slices"
	"strings"
	"time"

	"sluice.dev/sluice/internal/api"
)

// No name is ever looked up: every request ends in a RoundTripper of this package.
const (
	kubeHost  = "kubernetes.invalid"
	cloudHost = "cloud.invalid"
	sinkHost  = "sluice.invalid"
	// receiverHost is the replicas' sink, as sinkHost is the source's.
	receiverHost = "receiver.invalid"
	latency      = 20 * time.Millisecond
)

var errBroken = errors.New("the connection broke")

// call is a process's request.
type call struct {
	*http.Request
	from *process
	body []byte
	// key orders the calls that reach the gate together.
	key string
	// replies has a channel for each caller. Identical calls that arrive together
	// cannot be told apart, so they share one fate.
	replies []chan reply
	// permit is the permission that a resize has used.
	permit permit
}

// reply is a broken connection if it has no status.
type reply struct {
	status int
	header http.Header
	body   []byte
	stream io.ReadCloser
}

func (r reply) response(req *http.Request) (*http.Response, error) {
	if r.status == 0 {
		return nil, errBroken
	}
	if r.stream == nil {
		r.stream = io.NopCloser(bytes.NewReader(r.body))
	}
	return &http.Response{StatusCode: r.status, Header: r.header, Body: r.stream, ContentLength: -1, Request: req}, nil
}

func bare(status int) reply { return reply{status: status, header: http.Header{}} }

func bodyOf(req *http.Request) []byte {
	if req.Body == nil {
		return nil
	}
	defer req.Body.Close()
	body, _ := io.ReadAll(req.Body) // it is in memory
	return body
}

func serve(h http.Handler, req *http.Request, body []byte) reply {
	in := *req
	in.Host, in.RequestURI, in.Body = req.URL.Host, req.URL.RequestURI(), io.NopCloser(bytes.NewReader(body))
	w := httptest.NewRecorder()
	h.ServeHTTP(w, &in)
	return reply{status: w.Code, header: w.Header(), body: w.Body.Bytes()}
}

// direct is the network of everything but Sluice's processes. It never fails.
type direct struct{ http.Handler }

func (d direct) RoundTrip(req *http.Request) (*http.Response, error) {
	return serve(d, req, bodyOf(req)).response(req)
}

// RoundTrip parks a request at the gate.
func (p *process) RoundTrip(req *http.Request) (*http.Response, error) {
	body, answer := bodyOf(req), make(chan reply, 1)
	if strings.HasSuffix(req.URL.Path, "/events") {
		return bare(http.StatusConflict).response(req) // nothing reads Kubernetes Events
	}
	// The client holds its other requests back until the first, whichever that is, has a connection.
	if trace := httptrace.ContextClientTrace(req.Context()); trace != nil && trace.GotConn != nil {
		trace.GotConn(httptrace.GotConnInfo{})
	}
	key := strings.TrimSpace(req.Method + " " + req.URL.RequestURI() + " " + req.Header.Get("Ce-Type"))
	gate := &p.sim.gate
	gate.Lock()
	gate.arrived = append(gate.arrived, &call{Request: req, from: p, body: body, key: key, replies: []chan reply{answer}})
	gate.Unlock()
	p.sim.stir()
	select {
	case r := <-answer:
		return r.response(req)
	case <-req.Context().Done():
		return nil, req.Context().Err()
	case <-p.life.Done():
		return nil, errBroken
	}
}

// admit takes the calls from the gate, in an order that does not depend on which came first.
func (s *sim) admit() {
	s.gate.Lock()
	calls := slices.DeleteFunc(s.gate.arrived, (*call).abandoned)
	s.gate.arrived = nil
	s.gate.Unlock()
	order := func(a, b *call) int {
		return cmp.Or(cmp.Compare(a.from.id, b.from.id), strings.Compare(a.key, b.key), bytes.Compare(a.body, b.body))
	}
	slices.SortFunc(calls, order)
	for len(calls) > 0 {
		c := calls[0]
		for calls = calls[1:]; len(calls) > 0 && order(c, calls[0]) == 0; calls = calls[1:] {
			c.replies = append(c.replies, calls[0].replies...)
		}
		s.interrupt(c)
		c.from.whenAwake(func() { s.send(c) })
	}
}

func (c *call) abandoned() bool { return c.Context().Err() != nil || c.from.life.Err() != nil }

func (c *call) toCloud() bool { return c.URL.Host == cloudHost }

func (c *call) resizes() bool {
	sized := c.Method == http.MethodPut && bytes.Contains(c.body, []byte("desiredNodes"))
	return c.toCloud() && (sized || strings.HasSuffix(c.URL.Path, "/resize") || strings.HasSuffix(c.URL.Path, "/scale"))
}

// risk is how likely each fault is for a call. The rare ones matter most.
func (c *call) risk() float64 {
	switch s := c.from.sim; {
	case s.scripted && s.repeatsResize():
		return 0 // to lose every attempt would fail the pool, which no script says
	case c.resizes(), c.URL.Host == receiverHost:
		return 0.3
	case c.claimsOutbox():
		return 0.06
	case bytes.Contains(c.body, []byte(`"attempt":`)) && !bytes.Contains(c.body, []byte(`"accepted":`)):
		return 0.12 // it may take a send permit
	case c.URL.Host == sinkHost:
		return 0.008
	case c.Method != http.MethodGet:
		return 0.03
	case c.toCloud() || c.from.busy:
		return 0.008
	}
	return 0.001
}

func (s *sim) repeatsResize() bool {
	repeats := func(g api.Group) bool { return g.Operation != nil && g.Operation.Attempt > 2 }
	return s.ledger != nil && slices.ContainsFunc(s.ledger.Spec.Groups, repeats)
}

// interrupt may stop a process just before a request leaves, or just before it sees the reply.
func (s *sim) interrupt(c *call) {
	switch p := c.from; {
	case p.life.Err() != nil || time.Now().Before(p.wakes):
	case s.strikes(crash, c.risk()/4):
		if s.receiver != nil {
			s.receiver.noteKill(c)
		}
		s.kill(p)
	case s.strikes(freeze, c.risk()/2):
		p.wakes = time.Now().Add(s.within(pick(s.dice, 8*time.Second, 25*time.Second, maxFreeze)))
	}
}

// send decides a call's fate. Once it has left, it lands whatever becomes of its sender.
func (s *sim) send(c *call) {
	if c.abandoned() {
		return
	}
	switch c.URL.Host {
	case sinkHost:
		s.post(c)
		return
	case receiverHost:
		s.receiver.take(c)
		return
	}
	sent := s.witness(c)
	if c.resizes() {
		s.raceResize(c.permit.pool)
	}
	refusal, lost, late := kubeRefusal, kubeLostReply, kubeLate
	if c.toCloud() {
		refusal, lost, late = cloudRefusal, cloudLost, cloudLate
	}
	delay, answered := s.within(latency), false
	answerAtOnce := func(r reply) {
		answered = true
		s.after(s.within(latency), func() { s.answer(c, r) })
	}
	switch {
	case s.strikes(refusal, c.risk()):
		r := bare(pick(s.dice, 0, http.StatusTooManyRequests, http.StatusInternalServerError, http.StatusServiceUnavailable))
		if c.resizes() && s.chance(0.4) {
			r.status = http.StatusBadRequest
		}
		if r.status == http.StatusTooManyRequests {
			r.header.Set("Retry-After", pick(s.dice, "1", "7", "20"))
		}
		answerAtOnce(r)
		return
	case s.strikes(late, 1.5*c.risk()):
		delay = s.within(maxDelay)
		if c.resizes() && s.flip() {
			delay = maxDelay - delay/8
		}
		if c.resizes() && s.chance(0.7) {
			answerAtOnce(bare(pick(s.dice, s.cloud.accepted(), http.StatusGatewayTimeout, 0)))
		}
	case s.strikes(lost, c.risk()):
		if s.receiver != nil {
			s.receiver.setback()
		}
		answerAtOnce(bare(pick(s.dice, 0, http.StatusGatewayTimeout)))
	}
	if c.resizes() {
		s.takeOff(c)
	}
	s.after(delay, func() {
		r := s.land(c, sent)
		if !answered {
			s.after(s.within(latency), func() { s.answer(c, r) })
		}
	})
}

func (s *sim) land(c *call, sent time.Time) (r reply) {
	switch {
	case c.toCloud():
		r = serve(s.cloud, c.WithContext(s.ctx), c.body)
	case c.URL.Query().Has("watch"):
		r = bare(http.StatusOK) // answer opens the stream
	default:
		r = serve(s.api, c.Request, c.body)
	}
	s.tracef("p%d %s: %d", c.from.id, c.key, r.status)
	if c.resizes() {
		s.arrived(c, sent)
	}
	if r.status == http.StatusConflict && strings.Contains(c.key, "/ledgers") {
		s.facts[conflicted]++
	}
	return r
}

func (s *sim) answer(c *call, r reply) {
	s.interrupt(c)
	c.from.whenAwake(func() {
		if r.status == http.StatusOK && c.URL.Query().Has("watch") {
			r = s.openWatch(c)
		}
		if r.status == http.StatusOK && c.Method == http.MethodPut && strings.Contains(c.key, "/ledgers") {
			c.from.written = r.body
		}
		if r.status == http.StatusConflict && s.provider == api.CloudClusterAPI ||
			r.status == http.StatusUnauthorized && s.provider == api.CloudMagnum {
			delete(c.from.spent, c.permit) // it was turned away at the door, for its precondition or its token
		}
		for _, caller := range c.replies {
			caller <- r
		}
	})
}
