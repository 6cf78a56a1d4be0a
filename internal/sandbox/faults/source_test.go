package faults

import (
	"slices"
	"time"

	watched "sluice.dev/sluice/internal/cluster"
	"sluice.dev/sluice/internal/engine"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/sandbox/memcluster"
)

// resync is the period of the tick that makes up for lost events.
const resync = 5 * time.Minute

var tick = engine.Trigger{Tick: true}

// source turns changes and the Ledger's wakeAt into triggers.
type source struct {
	gathered []engine.Hint
	// generations tells an edit from a new status, by UID.
	generations map[string]int64
	wakeAt      time.Time
}

func (s *sim) notify(c memcluster.Change) {
	i := slices.IndexFunc(watched.Kinds, func(k *kube.Kind) bool { return k.Resource == c.Resource })
	if i < 0 {
		return
	}
	kind, uid := watched.Kinds[i], string(c.Object.GetUID())
	if kind == kube.Pools || kind == kube.PoolGroups || kind == kube.Deployments {
		if s.generations[uid] == c.Object.GetGeneration() {
			return
		}
		s.generations[uid] = c.Object.GetGeneration()
	}
	if len(s.gathered) == 0 {
		s.after(s.within(time.Second), func() {
			s.emit(engine.Trigger{Hints: s.gathered})
			s.gathered = nil
		})
	}
	s.gathered = append(s.gathered, engine.Hint{
		Kind: kind, Namespace: c.Object.GetNamespace(), Name: c.Object.GetName(),
		Version: kube.ParseVersion(c.Object.GetResourceVersion()),
	})
}

// setAlarm ticks at a time, and again for as long as the Ledger keeps that time.
func (s *sim) setAlarm(at time.Time) {
	if at.Equal(s.wakeAt) {
		return
	}
	var ring func()
	ring = func() {
		if at.Equal(s.wakeAt) {
			s.emit(tick)
			s.after(2*maxSkew+s.within(time.Second), ring)
		}
	}
	s.wakeAt = at
	if !at.IsZero() {
		s.at(at.Add(s.within(latency)), ring)
	}
}

func (s *sim) emit(t engine.Trigger) {
	if s.strikes(lostEvent, 0.2) {
		return
	}
	copies := 1
	if s.strikes(repeatedEvent, 0.3) {
		copies += 1 + s.IntN(2)
	}
	for range copies {
		delay := s.within(latency)
		if s.strikes(lateEvent, 0.2) {
			delay = s.within(20 * time.Second)
		}
		s.after(delay, func() { s.deliver(t) })
	}
}

func (s *sim) deliver(t engine.Trigger) {
	if len(s.running) == 0 {
		s.retry(t)
		return
	}
	p := pick(s.dice, s.running...)
	p.whenAwake(func() { p.receive(t) })
}

func (s *sim) retry(t engine.Trigger) {
	if !empty(t) {
		s.after(time.Second+s.within(3*time.Second), func() { s.deliver(t) })
	}
}
