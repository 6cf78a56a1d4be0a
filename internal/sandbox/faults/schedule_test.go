package faults

import (
	"time"

	"sluice.dev/sluice/internal/api"
)

// A seed's schedule raises the first pool's minimum once. Every seed begins at 09:00.
const (
	windowCron                = "1 9 * * *"
	windowOpens, windowCloses = time.Minute, 5 * time.Minute
)

func (p poolPlan) schedules() []api.Schedule {
	if p.scheduled == 0 {
		return nil
	}
	window := api.Window{Cron: windowCron, Duration: api.Duration((windowCloses - windowOpens).String())}
	return []api.Schedule{{Window: window, MinNodes: int32(p.scheduled)}}
}

// scheduledSoFar is the highest minimum that a schedule may have given a pool until now.
func (s *sim) scheduledSoFar(p poolPlan) int {
	if time.Since(s.began) < windowOpens-maxSkew {
		return 0
	}
	return p.scheduled
}

// judgeScheduledShrink looks at a resize that was surely planned while the window was open.
func (s *sim) judgeScheduledShrink(pool string, op *api.Operation) {
	p, now := s.plan(pool), time.Since(s.began)
	open := now > windowOpens+s.settings().PassTimeout+maxSkew && now < windowCloses-maxSkew
	if open && op.To < op.From && op.To < p.scheduled && !s.retires && s.undelivered == 0 && s.facts[silentNode] == 0 {
		s.violate("scheduled", "pool %s is shrunk to %d while a schedule wants %d", pool, op.To, p.scheduled)
	}
}

// judgeWindow wants the pool to have reached its minimum before the window closes, unless something has stood in its way.
func (s *sim) judgeWindow() {
	p := s.pools[0]
	hindered := s.storm > squall || s.groupMax > 0 || s.facts[stockOut]+s.facts[failedShrink]+s.facts[lateDeletion] > 0 ||
		s.facts[freeze]+s.facts[operatorPause]+s.facts[cloudRefusal]+s.facts[silentNode] > 0
	switch {
	case hindered:
	case s.mostInWindow < p.scheduled:
		s.violate("scheduled", "pool %s had at most %d nodes while a schedule wanted %d", p.name, s.mostInWindow, p.scheduled)
	default:
		s.note(keptSchedule)
	}
}
