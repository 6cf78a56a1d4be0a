package faults

import (
	"context"
	"hash/fnv"
	"log/slog"
	"slices"
	"strconv"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/engine"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/provider"
	"sluice.dev/sluice/internal/publish/metrics"
)

// process is one run of Sluice: a replica, the source, or a command. It may be killed or frozen at any request.
type process struct {
	sim  *sim
	id   int
	life context.Context
	end  context.CancelFunc
	// onDeath says what follows if it is killed.
	onDeath func()
	// wakes is the end of its freeze.
	wakes   time.Time
	watches []*stream
	clock   skewed
	client  *kube.Client
	log     *slog.Logger
	// written is the Ledger as it knows to have written it last, and spent holds the send permits that it has used.
	written []byte
	spent   map[permit]bool

	// busy says that work runs, which ends by putting on done what the loop is to do next.
	busy bool
	done chan func()
}

// skewed is a clock that is off by so much.
type skewed struct {
	clock.RealClock
	by time.Duration
}

func (c skewed) Now() time.Time                  { return time.Now().Add(c.by) }
func (c skewed) Since(t time.Time) time.Duration { return c.Now().Sub(t) }

// NewTimer is late by up to a microsecond. Two timers that were set for the same instant would race.
func (c skewed) NewTimer(d time.Duration) clock.Timer {
	hash := fnv.New32a()
	hash.Write(strconv.AppendInt(nil, int64(d), 10))
	return c.RealClock.NewTimer(d + time.Duration(hash.Sum32()%1000))
}

// unread is shared, because a registry is slow to make.
var unread = metrics.New()

func (s *sim) spawn(role string) *process {
	s.started++
	p := &process{sim: s, id: s.started, done: make(chan func(), 1), spent: map[permit]bool{}, log: slog.New(slog.DiscardHandler)}
	p.life, p.end = context.WithCancel(s.ctx)
	if s.strikes(clockSkew, 1) {
		p.clock.by = s.within(2*maxSkew) - maxSkew
	}
	if s.log != nil {
		p.log = slog.New(slog.NewTextHandler(s.log, nil)).With("process", p.id)
	}
	var err error
	p.client, err = kube.NewClient(&rest.Config{Host: "http://" + kubeHost, Transport: p})
	s.must(err)
	s.running = append(s.running, p)
	s.tracef("p%d starts as %s, with its clock off by %s", p.id, role, p.clock.by)
	return p
}

func (p *process) engineConfig() engine.Config {
	s := p.sim
	cloud, err := s.cloud.connect(p, p.clock)
	s.must(err)
	return engine.Config{
		Client: p.client, Providers: map[api.Cloud]provider.Provider{s.cloud.ref("a").Cloud(): cloud},
		Settings: s.settings(), Clock: p.clock, Log: p.log, Metrics: unread,
	}
}

// exit cuts a process off for good.
func (p *process) exit() {
	p.end()
	p.sim.running = slices.DeleteFunc(p.sim.running, func(other *process) bool { return other == p })
}

func (s *sim) kill(p *process) {
	s.tracef("p%d dies", p.id)
	p.exit()
	p.onDeath()
}

// whenAwake runs do once the process is not frozen, unless it dies first.
func (p *process) whenAwake(do func()) {
	switch {
	case p.life.Err() != nil:
	case time.Now().Before(p.wakes):
		p.sim.at(p.wakes.Add(p.sim.within(latency)), func() { p.whenAwake(do) })
	default:
		do()
	}
}

// work runs something that makes requests, beside the loop. The loop then runs what it returns.
func (p *process) work(do func() (then func())) {
	p.busy = true
	go func() {
		p.done <- do()
		p.sim.stir()
	}()
}

func (s *sim) collectWork() {
	for _, p := range slices.Clone(s.running) {
		select {
		case then := <-p.done:
			p.busy = false
			then()
		default:
		}
	}
}
