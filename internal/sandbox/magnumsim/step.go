package magnumsim

import (
	"context"
	"slices"
	"strings"
	"time"
)

// queued is a resize between its 202 and the conductor.
type queued struct {
	group *group
	write int
	due   time.Time
	// tokenExpiry is that of the caller's token.
	tokenExpiry time.Time
	// counts are those of the cluster's groups when the request arrived.
	counts []int
}

// Step does all that is due, but only one stage of an injected fault. Steps must not overlap.
func (s *Sim) Step(ctx context.Context) error {
	s.mu.Lock()
	now := s.cfg.Clock.Now()
	s.stage(now)
	s.conduct(now)
	now = s.cfg.Clock.Now() // what was just begun, and takes no time, is due
	s.work(now)
	for _, c := range s.clusters {
		for _, g := range c.groups {
			if len(g.script) == 0 && (g.Status == updating || s.cfg.Magnum != nil) {
				s.poll(g)
			}
		}
		c.aggregate()
	}
	s.mu.Unlock()
	return s.syncNodes(ctx, now)
}

// Run steps until ctx ends. What a Step fails to do, the next one tries again.
func (s *Sim) Run(ctx context.Context, every time.Duration) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(every):
			_ = s.Step(ctx)
		}
	}
}

func (s *Sim) stage(now time.Time) {
	for _, c := range s.clusters {
		for _, g := range c.groups {
			if len(g.script) > 0 && !now.Before(g.stageAt) {
				g.script[0]()
				g.script, g.stageAt = g.script[1:], now.Add(s.cfg.Timings.Phase)
			}
		}
	}
}

func (s *Sim) conduct(now time.Time) {
	if s.cfg.Shuffle {
		s.random.Shuffle(len(s.queue), func(i, j int) { s.queue[i], s.queue[j] = s.queue[j], s.queue[i] })
	}
	s.queue = slices.DeleteFunc(s.queue, func(q queued) bool {
		if now.Before(q.due) {
			return false
		}
		status := q.group.cluster.status
		if status == updating || status == updateFailed || strings.HasSuffix(status, "_COMPLETE") && status != "DELETE_COMPLETE" {
			s.apply(q, now)
		}
		return true
	})
}

// rewriteRelease is the helm driver's way to resize one group: it undoes what the others have had since.
func (s *Sim) rewriteRelease(q queued) {
	for i, count := range q.counts {
		if other := q.group.cluster.groups[i]; other != q.group && other.stack.want != count {
			other.Count, other.Status = count, updating
			s.scale(other, count, nil, NoFault)
		}
	}
}

func (s *Sim) apply(q queued, now time.Time) {
	g, w := q.group, &s.writes[q.write]
	count, toRemove, fault, old := w.Count, w.ToRemove, g.fault, g.Count
	if s.cfg.Driver == Helm {
		s.rewriteRelease(q)
	}
	if s.cfg.Driver == Heat && q.tokenExpiry.Before(now.Add(max(s.cfg.Timings.Build, s.cfg.Timings.Delete))) {
		fault = FailsHalfway
	}
	w.Before, w.Applied = old, true
	g.Count, g.Status, g.cluster.status, g.fault = count, updating, updating, NoFault
	g.stageAt = now.Add(s.cfg.Timings.Phase)
	s.driven++
	switch fault {
	case DriverFails:
		s.condemn(g, toRemove)
		g.script = append(g.script, func() { g.Count, g.Status, g.Reason = old, updateFailed, "the driver refused the update" })
	case FlipBack:
		g.script = append(g.script, func() { g.Count, g.Status = old, updated }, func() {
			g.Status = updating
			s.scale(g, count, toRemove, NoFault)
		})
	default:
		s.scale(g, count, toRemove, fault)
	}
}

// poll copies from the driver. Addresses come only at the end of an update, and only from Heat.
func (s *Sim) poll(g *group) {
	g.Count, g.Status = g.stack.want, g.stack.status
	if g.Status == updating {
		return
	}
	g.Reason = g.stack.reason
	if s.cfg.Driver == Heat {
		g.Addresses = g.stack.addresses()
	}
}

func (c *Cluster) aggregate() {
	has := func(status string) bool {
		return slices.ContainsFunc(c.groups, func(g *group) bool { return g.Status == status })
	}
	switch {
	case c.status != updating || has(updating):
	case has(updateFailed):
		c.status = updateFailed
	default:
		c.status = updated
	}
}
