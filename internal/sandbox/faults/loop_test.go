package faults

import (
	"context"
	"fmt"
	"hash"
	"hash/fnv"
	"io"
	"slices"
	"sort"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// outcome is what came of one seed.
type outcome struct {
	// violation is the first broken invariant, or empty.
	violation string
	// digest is that of the trace.
	digest uint64
	facts  map[fact]int
}

// sim is one seed's world. Only the loop's goroutine uses it, the gate apart.
type sim struct {
	scenario
	dice
	outcome
	ctx   context.Context
	began time.Time
	trace hash.Hash64
	// log gets the trace and the processes' logs. It may be nil.
	log io.Writer

	agenda []appointment
	// stormy is true until the faults stop, and over once the verdict is in.
	stormy, over bool

	gate struct {
		sync.Mutex
		arrived []*call
	}
	// stirred wakes the loop when a process has done something on a timer of its own.
	stirred chan struct{}

	cluster
	operator
	judge
	workloads
	outages
	troubles
	roll
	cloud cloud
	// running are all processes, and serving the replicas among them.
	running []*process
	serving []*replica
	started int
	// scaler is nil unless the function scales to zero.
	scaler *scaler
	// receiver is nil unless the replicas have a sink.
	receiver *receiver
}

type appointment struct {
	at time.Time
	do func()
}

// play runs one seed.
func play(t *testing.T, seed uint64, log io.Writer) outcome {
	d := diceOf(seed)
	return simulate(t, newScenario(d), d, log, func(s *sim) {
		time.Sleep(time.Until(time.Date(2026, 1, 5, 8, 0, 0, 0, time.UTC)))
		s.build()
		s.tell()
	})
}

// simulate runs the loop in a bubble, once prepare has made a world and its agenda.
func simulate(t *testing.T, sc scenario, d dice, log io.Writer, prepare func(*sim)) (result outcome) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		s := &sim{
			scenario: sc, dice: d, ctx: ctx, began: time.Now(),
			trace: fnv.New64a(), log: log, stirred: make(chan struct{}, 1),
			judge: newJudge(), workloads: newWorkloads(), roll: newRoll(),
			outages: outages{silent: map[string]bool{}, wasSilent: map[string]bool{}},
		}
		s.facts = map[fact]int{}
		prepare(s)
		s.loop()
		cancel()
		time.Sleep(time.Minute) // passes run out
		result, result.digest = s.outcome, s.trace.Sum64()
	})
	return result
}

// loop lets one thing happen at a time, each at an instant of its own.
func (s *sim) loop() {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for last := time.Now(); !s.over; {
		synctest.Wait()
		s.admit()
		s.collectWork()
		next := s.agenda[0]
		if wait := max(time.Until(next.at), time.Until(last.Add(time.Microsecond))); wait > 0 {
			timer.Reset(wait)
			select {
			case <-timer.C:
			case <-s.stirred:
			}
			continue
		}
		s.agenda, last = s.agenda[1:], time.Now()
		next.do()
		s.follow()
	}
}

func (s *sim) stir() {
	select {
	case s.stirred <- struct{}{}:
	default:
	}
}

// at keeps the order of appointments that are made for one time.
func (s *sim) at(t time.Time, do func()) {
	i := sort.Search(len(s.agenda), func(i int) bool { return s.agenda[i].at.After(t) })
	s.agenda = slices.Insert(s.agenda, i, appointment{t, do})
}

func (s *sim) after(d time.Duration, do func()) { s.at(time.Now().Add(d), do) }

func (s *sim) every(d time.Duration, do func()) {
	s.after(d, func() {
		do()
		s.every(d, do)
	})
}

func (s *sim) tracef(format string, args ...any) {
	line := fmt.Appendf(nil, "%14.9f ", time.Since(s.began).Seconds())
	line = append(fmt.Appendf(line, format, args...), '\n')
	s.trace.Write(line)
	if s.log != nil {
		_, _ = s.log.Write(line)
	}
}

func (s *sim) note(f fact) {
	s.facts[f]++
	s.tracef("* %s", f)
}

// strikes decides whether a fault happens now.
func (s *sim) strikes(f fact, p float64) bool {
	if !s.stormy || !s.enabled[f] || !s.chance(p) {
		return false
	}
	s.note(f)
	return true
}

func (s *sim) violate(invariant, format string, args ...any) {
	if !s.over {
		s.violation, s.over = invariant+": "+fmt.Sprintf(format, args...), true
		s.tracef("VIOLATION %s", s.violation)
	}
}

// must is for the simulation's own steps, which no fault touches.
func (s *sim) must(err error) {
	if err != nil {
		s.violate("simulation", "%v", err)
	}
}
