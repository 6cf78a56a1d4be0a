package plan

import (
	"cmp"
	"math"
	"slices"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/fit"
	"sluice.dev/sluice/internal/snapshot"
)

// candidate is a node that might go.
type candidate struct {
	*node
	use float64
	// cause is why it would go. It is empty if only its pool's surplus could justify that.
	cause events.Code
	// since is when it was first seen unneeded, or now.
	since time.Time
	// load is the size of the pods that would have to move.
	load float64
	// kept says why a selection leaves it out.
	kept *events.Reason
}

// timed reports whether the node has to wait out its pool's delay.
func (c candidate) timed() bool {
	return c.cause == events.CodeEmpty || c.cause == events.CodeUnderutilized
}

// utilization is requests over allocatable: of accelerators alone on a node that
// has them, and else the larger of CPU and memory. Expendable pods do not count,
// and those without requests count as the scheduler scores them.
func utilization(n *snapshot.Node) float64 {
	requested := n.Requested.Plus(&n.PodSummary().Assumed, 1)
	if n.PodSummary().LowestPriority < snapshot.ExpendableBelow {
		for _, pod := range n.Pods {
			if pod.Shape.Expendable() {
				requested = requested.Plus(&pod.Shape.Requests, -1)
			}
		}
	}
	share := func(used, of int64) float64 { return float64(used) / float64(max(1, of)) }
	use := -1.0
	for _, e := range n.Allocatable.Extended {
		if accelerator(e.Name) {
			use = max(use, share(requested.Get(e.Name), e.Amount))
		}
	}
	if use >= 0 {
		return use
	}
	return max(share(requested.CPU, n.Allocatable.CPU), share(requested.Memory, n.Allocatable.Memory))
}

// causeOf says why a node of a pool could go, or returns "".
func (p *planner) causeOf(n *node, use float64) events.Code {
	switch {
	case n.RemoveRequested:
		return events.CodeRemoveRequested
	case n.pool.Spec.Retire:
		return events.CodeRetiring
	case n.starting:
		return ""
	case !n.Ready:
		return events.CodeUnready
	case n.Workloads == 0:
		return events.CodeEmpty
	case use > n.pool.utilization+1e-9:
		return ""
	case p.holding(n) == 0:
		return events.CodeEmpty
	}
	return events.CodeUnderutilized
}

// needed says why a node without a cause stays.
func needed(n *node, use float64) *events.Reason {
	if n.starting {
		return &events.Reason{Code: events.CodeNodeStarting, Message: "the node is still starting"}
	}
	// Most nodes of a large cluster stay for this reason, so it is worded once.
	pl, percent := n.pool, int(math.Ceil(100*use-1e-6))
	if pl.inUse[percent] == nil {
		pl.inUse[percent] = because(events.CodeInUse, pl.object, "the node is %d%% used, and the pool's threshold is %d%%", percent, int(math.Round(100*pl.utilization)))
	}
	return pl.inUse[percent]
}

func neededFor(pod *snapshot.Pod) *events.Reason {
	return because(events.CodeNeededForPod, podObject(pod), "pod %s needs its room", pod.Key())
}

// candidates returns the nodes that could each go, room aside. It keeps the others.
func (p *planner) candidates() []candidate {
	var candidates []candidate
	for _, n := range p.nodes {
		if n.judged {
			continue
		}
		why := p.offLimits(n)
		c := candidate{node: n, since: p.Now}
		if why == nil {
			c.use = utilization(n.Node)
			if c.cause = p.causeOf(n, c.use); c.cause == "" && (n.starting || n.pool.surplus() <= 0) {
				why = needed(n, c.use)
			} else if why = p.obstacle(n); why == nil && n.pool.spareFor(n) <= 0 {
				why = n.pool.atMin()
			}
		}
		if why == nil {
			why = p.paidFor(c)
		}
		if why != nil {
			p.keep(n, *why)
			continue
		}
		if !n.unneededSince.IsZero() {
			c.since = n.unneededSince
		}
		for _, pod := range n.Pods {
			if !pod.DaemonOrMirror {
				c.load += sizeOfPod(pod.Shape)
			}
		}
		candidates = append(candidates, c)
	}
	return candidates
}

// obstacle says why a drain of the node could not finish.
func (p *planner) obstacle(n *node) *events.Reason {
	if why := p.protection(n); why != nil {
		return why
	}
	if why := p.spared(n); why != nil {
		return why
	}
	if why := p.budgets.closed(n, false); why != nil && !p.outwaitsDrains(n) {
		return why
	}
	if n.ordered() || p.outwaitsShortage(n) {
		return nil // it waits for its turn instead
	}
	return p.shortWorkload(n, false)
}

// outwaitsDrains reports whether an unneeded node keeps its timer because other drains are under
// way, or have just ended. The budgets that they have closed will open again, maybe late.
func (p *planner) outwaitsDrains(n *node) bool {
	if n.unneededSince.IsZero() {
		return false
	}
	if p.anyVictims {
		return true
	}
	var shrank time.Time
	for i := range p.Ledger.Groups {
		shrank = latest(shrank, p.Ledger.Groups[i].ShrankAt.Time)
	}
	return p.Now.Before(shrank.Add(p.Timing.DrainTimeout))
}

// outwaitsShortage reports whether an unneeded node keeps its timer while one of its workloads
// lacks pods. Every rollout and scale-up makes one short for a moment, and so do our own drains.
func (p *planner) outwaitsShortage(n *node) bool {
	if n.unneededSince.IsZero() || p.shortWorkload(n, true) != nil {
		return false
	}
	return p.Now.Before(n.unneededSince.Add(n.pool.after+p.Timing.DrainTimeout)) || p.outwaitsDrains(n)
}

// selection is a set of nodes that can all go together.
type selection struct {
	verdicts  []candidate
	saving    float64
	evictions int
}

// bestSelection compares two greedy orders: dear nodes first, and those that
// save most for the room that their pods need. It takes the one that saves more,
// or else evicts less.
func (p *planner) bestSelection(candidates []candidate) selection {
	byPrice, byYield := candidates, slices.Clone(candidates)
	slices.SortStableFunc(byPrice, func(a, b candidate) int {
		return cmp.Or(compareUrgency(a, b), cmp.Compare(b.pool.rank, a.pool.rank), cmp.Compare(a.load, b.load), cmp.Compare(a.Workloads, b.Workloads))
	})
	slices.SortStableFunc(byYield, func(a, b candidate) int {
		return cmp.Or(compareUrgency(a, b), cmp.Compare(a.load*b.pool.rank, b.load*a.pool.rank), cmp.Compare(b.pool.rank, a.pool.rank), cmp.Compare(a.Workloads, b.Workloads))
	})
	mark := p.sim.Checkpoint()
	first := p.selectInOrder(byPrice)
	if slices.EqualFunc(byPrice, byYield, func(a, b candidate) bool { return a.node == b.node }) {
		return first
	}
	p.sim.Rollback(mark)
	second := p.selectInOrder(byYield)
	if cmp.Or(compareCost(second.saving, first.saving), cmp.Compare(first.evictions, second.evictions)) >= 0 {
		return second
	}
	if p.replacing() { // that search goes on from the scratch cluster
		p.sim.Rollback(mark)
		p.selectInOrder(byPrice)
	}
	return first
}

// compareUrgency puts orders before savings, and running timers before new ones,
// so that the set holds still from pass to pass.
func compareUrgency(a, b candidate) int {
	ordered := func(c candidate) bool { return c.cause == events.CodeRemoveRequested || c.cause == events.CodeRetiring }
	return cmp.Or(compareBool(a.pool.observed(), b.pool.observed()), compareBool(b.vacated, a.vacated), compareBool(ordered(b), ordered(a)),
		compareBool(a.Ready, b.Ready), a.since.Compare(b.since))
}

// selectInOrder removes from the scratch cluster each candidate whose pods fit on
// what remains. Pods go to the nodes that stay in any case, and then to the
// candidates from the far end, each of which stays as soon as it has taken one.
func (p *planner) selectInOrder(candidates []candidate) selection {
	late := make(map[*fit.Node]bool, len(candidates))
	for _, c := range candidates {
		late[c.sim] = true
	}
	refuges := slices.DeleteFunc(slices.Clone(p.refuges), func(n *fit.Node) bool { return late[n] })
	staying := len(refuges)
	for _, c := range slices.Backward(candidates) {
		if c.refuge {
			refuges = append(refuges, c.sim)
		}
	}
	movers := p.newMovers(refuges)
	tally := newRemovalTally()
	s := selection{verdicts: slices.Clone(candidates)}
	for i := range s.verdicts {
		c := &s.verdicts[i]
		pl := c.pool
		if (c.cause == "" || c.timed()) && tally.taken(pl) < pl.surplus() {
			c.cause = events.CodeAboveMaxNodes
		}
		switch {
		case c.vacated:
		case c.cause == "":
			c.kept = needed(c.node, c.use)
		case !tally.allows(c.node):
			c.kept = pl.atMin()
		case len(c.sim.Placed) > 0:
			c.kept = neededFor(c.sim.Placed[0])
		default:
			mark := p.sim.Checkpoint()
			p.sim.Remove(c.sim)
			if c.kept = movers.rehouse(c.timed(), c.node); c.kept != nil {
				p.sim.Rollback(mark)
			}
		}
		if c.kept == nil {
			tally.add(c.node)
			s.saving, s.evictions = s.saving+pl.cost, s.evictions+c.Workloads
			continue
		}
		// It stays after all, so it is filled before a candidate that is still untouched.
		for staying < len(refuges) && len(refuges[staying].Placed) > 0 {
			staying++
		}
		if at := slices.Index(refuges[staying:], c.sim); at >= 0 {
			copy(refuges[staying+1:], refuges[staying:staying+at])
			refuges[staying] = c.sim
			staying++
		}
	}
	return s
}

// surplus is how many nodes the pool has above its maximum.
func (pl *pool) surplus() int { return pl.group.Target - pl.max }

func (pl *pool) atMin() *events.Reason {
	if remark := pl.group.Reading.Remark; remark != nil && remark.Code == events.CodeNoScaleToZero && pl.min > pl.ownMin {
		return because(events.CodeAtMinNodes, pl.object, "%s", remark.Message)
	}
	if pl.Spec.Retire || pl.min > pl.ownMin {
		return because(events.CodeAtMinNodes, pl.object, "pool %s needs it for the provider's minimum of %d; lower that there", pl.Name, pl.min)
	}
	return because(events.CodeAtMinNodes, pl.object, "pool %s needs it for %s", pl.Name, pl.describeMin())
}
