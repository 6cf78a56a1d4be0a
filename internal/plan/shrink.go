package plan

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
)

// maxTimers bounds a group's unneeded timers. Nodes beyond it start theirs later.
const maxTimers = 2000

// chooseRemovals finds the nodes that can all go together, and starts those that are due.
func (p *planner) chooseRemovals() {
	for _, pl := range p.pools {
		p.removeStranded(pl)
	}
	p.out.Plan.Kept = slices.Grow(p.out.Plan.Kept, len(p.nodes))
	allowed := p.newAllowances()
	timers := map[*pool][]candidate{}
	verdicts, idle := p.bestSelection(p.candidates()).verdicts, map[*pool]int{}
	for _, c := range verdicts {
		if c.kept == nil {
			idle[c.pool]++
		}
	}
	for _, c := range verdicts {
		if c.kept != nil {
			p.keep(c.node, *c.kept)
			continue
		}
		pl, dueAt := c.pool, p.dueAt(c)
		if pl.prepaid() && c.timed() {
			dueAt = c.paidUntil(latest(dueAt, p.Now), time.Duration(allowed.turns(c.node, idle[pl])-1)*billingTurn)
		}
		if c.vacated, c.due = true, !p.Now.Before(dueAt); !c.due {
			p.wake(dueAt)
			p.out.Plan.Unneeded = append(p.out.Plan.Unneeded, events.Unneeded{Node: c.Name, Pool: pl.Name, RemovableAt: dueAt.UTC()})
		} else if why := p.notNow(c, allowed); why != nil {
			p.keep(c.node, *why)
		} else {
			allowed.spend(c.node)
			if p.start(c); !pl.observed() {
				continue
			}
		}
		if pl.vacating++; c.timed() && len(timers[pl]) < maxTimers {
			timers[pl] = append(timers[pl], c)
		}
	}
	for _, pl := range p.pools {
		pl.group.Unneeded = timersOf(timers[pl])
	}
}

func (p *planner) keep(n *node, why events.Reason) {
	n.judged = true
	p.out.Plan.Kept = append(p.out.Plan.Kept, events.Kept{Node: n.Name, Reasons: []events.Reason{why}})
}

func (p *planner) dueAt(c candidate) time.Time {
	switch pl := c.pool; {
	case c.cause == events.CodeUnready:
		return c.ReadySince.Add(pl.unreadyAfter)
	case c.timed():
		return latest(c.since.Add(pl.after), pl.grewAt.Add(pl.afterGrow))
	}
	return p.Now
}

// notNow says why a node that is due has to wait for its turn.
func (p *planner) notNow(c candidate, allowed allowances) *events.Reason {
	pl := c.pool
	switch {
	case c.homeless:
		return because(events.CodeWaitingForRoom, pl.object, "pool %s is retiring, and room for this node's pods is not there yet", pl.Name)
	case p.inDoubt(pl):
		return new(about(pl.object, *pl.group.Reading.GrowOnly))
	case pl.group.Outage != nil:
		return new(about(pl.object, pl.group.Outage.Reason))
	case pl.group.Drift != nil && !pl.observed():
		return because(events.CodeDrift, pl.object, "the size of pool %s is in doubt", pl.Name)
	case p.Unchecked[pl.Key]:
		return because(events.CodeProviderUnavailable, pl.object, "the provider has not yet confirmed that the node is a member")
	case c.cause == events.CodeRetiring:
		if why := p.pendingSibling(c.node); why != nil {
			return why
		}
	}
	if why := cmp.Or(p.budgets.closed(c.node, true), p.jobAtRisk(c.node)); why != nil {
		return why
	}
	if why := p.shortWorkload(c.node, false); why != nil {
		return why
	}
	return p.exhausted(allowed, c.node)
}

func (p *planner) explain(c candidate) api.Reason {
	switch pl := c.pool; c.cause {
	case events.CodeRemoveRequested:
		return *reason(c.cause, "the node is annotated %s", api.RemoveAnnotation)
	case events.CodeReplaced:
		return *reason(c.cause, "%s", describeSwap(p.underWay()))
	case events.CodeRetiring:
		return *reason(c.cause, "pool %s is retiring", pl.Name)
	case events.CodeAboveMaxNodes:
		return *reason(c.cause, "pool %s is above its maximum of %d", pl.Name, pl.max)
	case events.CodeUnready:
		return *reason(c.cause, "the node has not been Ready since %s", stamp(c.ReadySince))
	case events.CodeUnderutilized:
		return *reason(c.cause, "the node is %.0f%% used, its pods fit elsewhere, and it has been unneeded since %s", 100*c.use, stamp(c.since))
	}
	return *reason(c.cause, "the node is empty, and has been unneeded since %s", stamp(c.since))
}

func (p *planner) start(c candidate) {
	pl, cause := c.pool, p.explain(c)
	p.budgets.promise(c.node)
	p.out.Plan.Drains = append(p.out.Plan.Drains, events.Drain{
		Node: c.Name, Pool: pl.Name, DryRun: pl.observed(), Reasons: []events.Reason{about("", cause)},
	})
	if pl.observed() {
		return
	}
	// No two drains share an ID, so a taint that outlives its drain is known for an orphan.
	id := sha256.Sum256(fmt.Appendf(nil, "%s %d", c.UID, p.Now.UnixMicro()))
	pl.group.Removals = append(pl.group.Removals, api.NodeRemoval{
		Node: c.Name, UID: c.UID, DrainID: hex.EncodeToString(id[:8]), Phase: api.PhaseChosen, Since: api.At(p.Now), Reason: cause,
		Utilization: int(math.Round(100 * c.use)),
	})
	c.record = pl.group
}

// removeStranded makes victims of the machines that never registered. They run
// no pod, so they need no drain and use no budget.
func (p *planner) removeStranded(pl *pool) {
	g := pl.group
	if pl.hold != nil || pl.observed() || p.inDoubt(pl) || p.cannotShrink(pl) != nil {
		return
	}
	for _, s := range g.FailedMachines() {
		if g.Target <= g.Reading.Min || g.Removal(s.Name) != nil {
			continue
		}
		g.Removals = append(g.Removals, api.NodeRemoval{Node: s.Name, Machine: s.Machine, Phase: api.PhaseDrained, Since: api.At(p.Now), Reason: s.Reason})
		g.Retarget(0)
		p.out.Plan.Drains = append(p.out.Plan.Drains, events.Drain{Node: s.Name, Pool: pl.Name, Reasons: []events.Reason{about("", s.Reason)}})
	}
}

// timersOf groups nodes by the time their timer started, to keep the record small.
func timersOf(nodes []candidate) []api.Unneeded {
	slices.SortFunc(nodes, func(a, b candidate) int { return cmp.Or(a.since.Compare(b.since), strings.Compare(a.Name, b.Name)) })
	var timers []api.Unneeded
	for i, c := range nodes {
		if i == 0 || !c.since.Equal(nodes[i-1].since) {
			timers = append(timers, api.Unneeded{Since: api.At(c.since)})
		}
		last := &timers[len(timers)-1]
		last.Nodes = append(last.Nodes, c.Name)
	}
	return timers
}
