package faults

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"k8s.io/client-go/rest"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/engine"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/provider"
	"sluice.dev/sluice/internal/publish/metrics"
)

// replica is one process. It takes one event at a time.
type replica struct {
	sim    *sim
	id     int
	engine *engine.Engine
	life   context.Context
	end    context.CancelFunc
	// wakes is the end of its pause.
	wakes   time.Time
	watches []*stream
	clock   skewed
	// written is the Ledger as it knows to have written it last, and spent holds the send permits that it has used.
	written []byte
	spent   map[permit]bool

	// current is the trigger of the pass that runs while it is busy, and waiting gathers those that came since.
	busy             bool
	current, waiting engine.Trigger
	done             chan error
}

// skewed is a clock that is off by so much.
type skewed time.Duration

func (c skewed) Now() time.Time                  { return time.Now().Add(time.Duration(c)) }
func (c skewed) Since(t time.Time) time.Duration { return c.Now().Sub(t) }

// unread is shared, because a registry is slow to make.
var unread = metrics.New()

func (s *sim) start() {
	s.started++
	p := &replica{sim: s, id: s.started, done: make(chan error, 1), spent: map[permit]bool{}}
	p.life, p.end = context.WithCancel(s.ctx)
	if s.strikes(clockSkew, 1) {
		p.clock = skewed(s.within(2*maxSkew) - maxSkew)
	}
	log := slog.New(slog.DiscardHandler)
	if s.log != nil {
		log = slog.New(slog.NewTextHandler(s.log, nil)).With("replica", p.id)
	}
	client, err := kube.NewClient(&rest.Config{Host: "http://" + kubeHost, Transport: p})
	s.must(err)
	cloud, err := s.cloud.connect(p, p.clock)
	s.must(err)
	p.engine = engine.Start(p.life, engine.Config{
		Client: client, Providers: map[api.Cloud]provider.Provider{s.cloud.ref("a").Cloud(): cloud},
		Settings: s.settings(), Clock: p.clock, Log: log, Metrics: unread,
	})
	s.running = append(s.running, p)
	s.tracef("r%d starts, with its clock off by %s", p.id, time.Duration(p.clock))
}

// kill cuts a replica off for good. Another takes its place, and its events are sent again.
func (s *sim) kill(p *replica) {
	s.tracef("r%d dies", p.id)
	p.end()
	s.running = slices.DeleteFunc(s.running, func(other *replica) bool { return other == p })
	s.after(s.within(10*time.Second), s.start)
	s.retry(merge(p.current, p.waiting))
}

// whenAwake runs do once the replica is not paused, unless it dies first.
func (p *replica) whenAwake(do func()) {
	switch {
	case p.life.Err() != nil:
	case time.Now().Before(p.wakes):
		p.sim.at(p.wakes.Add(p.sim.within(latency)), func() { p.whenAwake(do) })
	default:
		do()
	}
}

func merge(a, b engine.Trigger) engine.Trigger {
	return engine.Trigger{Tick: a.Tick || b.Tick, Hints: slices.Concat(a.Hints, b.Hints)}
}

func empty(t engine.Trigger) bool { return !t.Tick && len(t.Hints) == 0 }

func (p *replica) receive(t engine.Trigger) {
	p.waiting = merge(p.waiting, t)
	if p.busy || empty(p.waiting) {
		return
	}
	p.busy, p.current, p.waiting = true, p.waiting, engine.Trigger{}
	trigger := p.current
	p.sim.facts[passed]++
	p.sim.tracef("r%d begins a pass: tick %t, %d hints", p.id, trigger.Tick, len(trigger.Hints))
	go func() {
		_, err := p.engine.Pass(p.life, trigger)
		p.done <- err
		p.sim.stir()
	}()
}

func (s *sim) collectPasses() {
	for _, p := range s.running {
		select {
		case err := <-p.done:
			s.tracef("r%d ends its pass: failed %t", p.id, err != nil)
			if err != nil {
				s.retry(p.current)
			}
			p.busy, p.current = false, (engine.Trigger{})
			if !empty(p.waiting) {
				s.after(s.within(latency), func() { p.whenAwake(func() { p.receive(engine.Trigger{}) }) })
			}
		default:
		}
	}
}
