// Package scaledown chooses the nodes that can all go together, keeps their timers,
// and starts the drains that are due. Every other node gets the reason why it stays.
package scaledown

import (
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/ledger"
	"sluice.dev/sluice/internal/plan/disruption"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/reason"
)

const (
	// maxTimers bounds a group's timers. Nodes beyond it start theirs later.
	maxTimers = 2000
	// billingTurn is added for each further turn that a budget makes idle nodes wait.
	billingTurn = 2 * time.Minute
)

// stage is one run of Choose.
type stage struct {
	*state.Cluster
	checker disruption.Checker
	zones   zoneIndex
	// inUse holds the reasons of the nodes that are too busy to go. Most nodes of a large
	// cluster stay for this, so each is worded once.
	inUse map[usage]events.Reason
	// held are the nodes that would be candidates, but for their pods, their annotation or a lasting freeze.
	held []candidate
}

// Choose judges every node that has no place in the plan yet.
func Choose(c *state.Cluster) Result {
	s := &stage{Cluster: c, checker: disruption.NewChecker(c), inUse: map[usage]events.Reason{}}
	for _, p := range c.Pools {
		s.removeFailedMachines(p)
	}
	judged := s.bestSelection(s.candidates()).judged
	going := map[*state.Pool]int{}
	for _, cand := range judged {
		if cand.kept == nil {
			going[cand.Pool]++
		}
	}

	timers := map[*state.Pool][]ledger.Timer{}
	for _, cand := range judged {
		if cand.kept != nil {
			c.Keep(cand.Node, *cand.kept)
			continue
		}
		started := s.startIfDue(cand, s.dueAt(cand, going[cand.Pool]))
		if started {
			continue
		}
		c.CountOnRemoval(cand.Node)
		if cand.cause.Timed {
			timers[cand.Pool] = append(timers[cand.Pool], ledger.Timer{Node: cand.Name, Since: cand.since})
		}
	}
	for _, p := range c.Pools {
		if len(timers[p]) > maxTimers {
			c.ReportCutShort(reason.For(events.CodeSearchLimit, p.Object,
				"pool %s has %d unneeded nodes, and the delay runs for only %d at a time", p.Name, len(timers[p]), maxTimers))
			timers[p] = timers[p][:maxTimers]
		}
		c.Draft.SetTimers(p.Record, timers[p])
	}
	warnOfBlockedRequests(c)
	return s.result(judged)
}

// removeFailedMachines removes those that never registered. They run no pod, so they need no drain and use no budget.
func (s *stage) removeFailedMachines(p *state.Pool) {
	if p.Hold != nil || p.NotActing() != nil || s.MembersInDoubt(p) {
		return
	}
	block := s.checker.CheckPool(p)
	if block != nil {
		return
	}
	g := p.Record
	for _, machine := range g.FailedMachines() {
		if p.Exercise != nil && ledger.Predates(p.Exercise, machine.Machine) {
			continue
		}
		if g.Target > g.Reading.Min && g.Removal(machine.Name) == nil {
			s.RemoveFailedMachine(p, machine)
		}
	}
}

// dueAt lets a node that is merely unneeded use up what is paid for. going is how many of its pool can go.
func (s *stage) dueAt(cand candidate, going int) time.Time {
	due := cand.cause.DueAt(&s.View, cand.Node)
	if !cand.cause.Timed || !cand.Pool.Prepaid() {
		return due
	}
	early := time.Duration(s.checker.Budgets.Turns(cand.Node, cand.cause, going)-1) * billingTurn
	return cand.PaidUntil(state.Latest(due, s.Now), early)
}

// startIfDue starts the node's drain, or reports what it waits for.
func (s *stage) startIfDue(cand candidate, due time.Time) (started bool) {
	n := cand.Node
	if s.Now.Before(due) {
		s.WakeAt(due)
		s.SetOutlook(n, state.GoesLater)
		s.ReportUnneeded(events.Unneeded{Node: n.Name, Pool: n.Pool.Name, RemovableAt: due.UTC()})
		return false
	}
	block := s.checker.CheckFor(cand.cause, disruption.Start, n)
	s.SetOutlook(n, state.GoesNext)
	if block != nil {
		s.Keep(n, block.Reason())
		return false
	}
	s.checker.Budgets.Spend(n, cand.cause)
	return s.StartDrain(n, cand.cause.Explain(&s.View, n))
}
