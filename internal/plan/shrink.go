package plan

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/snapshot"
)

// maxTimers bounds a group's unneeded timers. Nodes beyond it start theirs later.
const maxTimers = 2000

// candidate is a node that might go.
type candidate struct {
	*node
	use float64
	// since is when it was first seen unneeded, or now.
	since time.Time
}

// removals is the state of the search for nodes to remove.
type removals struct {
	*planner
	// allowance is how many more drains each pool's budgets permit, and surplus
	// how many of its nodes are above its maximum.
	allowance, surplus map[*pool]int
	timers             map[*pool][]candidate
}

// chooseRemovals finds the nodes that can all go together, and starts those that are due.
func (p *planner) chooseRemovals() {
	r := removals{planner: p, allowance: map[*pool]int{}, surplus: map[*pool]int{}, timers: map[*pool][]candidate{}}
	since := map[string]time.Time{}
	for _, pl := range p.pools {
		p.removeStranded(pl)
		g := pl.group
		pl.spare = g.Target - g.Lost() - pl.min
		r.allowance[pl], r.surplus[pl] = p.allowance(pl), g.Target-pl.max
		for _, timer := range g.Unneeded {
			for _, name := range timer.Nodes {
				since[name] = timer.Since.Time
			}
		}
	}
	var candidates []candidate
	for _, n := range p.nodes {
		if n.judged {
			continue
		}
		why := p.offLimits(n)
		if why == nil && !n.RemoveRequested && r.surplus[n.pool] <= 0 {
			why = p.needed(n)
		}
		if why != nil {
			p.keep(n, *why)
			continue
		}
		c := candidate{node: n, use: utilization(n.Node), since: p.Now}
		// A timer older than the node belongs to an earlier one of that name.
		if t, ok := since[n.Name]; ok && !t.Before(n.Created) {
			c.since = t
		}
		candidates = append(candidates, c)
	}
	// Running timers go first, so that the set holds still from pass to pass.
	slices.SortStableFunc(candidates, func(a, b candidate) int {
		return cmp.Or(compareBool(b.RemoveRequested, a.RemoveRequested), a.since.Compare(b.since),
			compareBool(a.Workloads > 0, b.Workloads > 0), cmp.Compare(b.pool.cost, a.pool.cost), cmp.Compare(a.use, b.use))
	})
	for _, c := range candidates {
		r.consider(c)
	}
	for _, pl := range p.pools {
		pl.group.Unneeded = timersOf(r.timers[pl])
	}
}

func (p *planner) keep(n *node, why events.Reason) {
	n.judged = true
	p.out.Plan.Kept = append(p.out.Plan.Kept, events.Kept{Node: n.Name, Reasons: []events.Reason{why}})
}

func (p *planner) cannotShrink(pl *pool) *events.Reason {
	if pl.Spec.Mode == api.ModeGrowOnly {
		return because(events.CodeGrowOnly, pl.object, "pool %s is in mode GrowOnly", pl.Name)
	}
	if b := pl.group.ShrinkBackoff; b.Active(p.Now) {
		p.wake(b.Until.Time)
		return new(about(pl.object, *backingOff(b)))
	}
	return nil
}

func (pl *pool) atMin() *events.Reason {
	return because(events.CodeAtMinNodes, pl.object, "pool %s needs it for its minimum of %d", pl.Name, pl.min)
}

func neededFor(pod *snapshot.Pod) *events.Reason {
	return because(events.CodeNeededForPod, podObject(pod), "pod %s needs its room", pod.Key())
}

// needed says why a node that nobody asked to remove is worth keeping.
func (p *planner) needed(n *node) *events.Reason {
	switch {
	case n.starting:
		return &events.Reason{Code: events.CodeNodeStarting, Message: "the node is still starting"}
	case !n.Ready:
		return because(events.CodeNodeNotReady, "", "the node has not been Ready since %s", stamp(n.ReadySince))
	case n.Workloads > 0 && p.holding(n) > 0:
		return because(events.CodeInUse, "", "the node runs %s", count(n.Workloads, "pod"))
	}
	return nil
}

// utilization is requests over allocatable: of accelerators alone on a node that
// has them, and else the larger of CPU and memory.
func utilization(n *snapshot.Node) float64 {
	share := func(used, of int64) float64 { return float64(used) / float64(max(1, of)) }
	use := -1.0
	for _, e := range n.Allocatable.Extended {
		if accelerator(e.Name) {
			use = max(use, share(n.Requested.Get(e.Name), e.Amount))
		}
	}
	if use >= 0 {
		return use
	}
	return max(share(n.Requested.CPU, n.Allocatable.CPU), share(n.Requested.Memory, n.Allocatable.Memory))
}

// consider removes a candidate from the scratch cluster if it can go, and then
// starts its drain or its timer.
func (r removals) consider(c candidate) {
	pl := c.pool
	cause, dueAt := reason(events.CodeEmpty, "the node has been empty since %s", stamp(c.since)), c.since.Add(pl.after)
	if cooled := pl.grewAt.Add(pl.afterGrow); cooled.After(dueAt) {
		dueAt = cooled
	}
	switch {
	case c.RemoveRequested:
		cause, dueAt = reason(events.CodeRemoveRequested, "the node is annotated %s", api.RemoveAnnotation), r.Now
	case r.surplus[pl] > 0:
		cause, dueAt = reason(events.CodeAboveMaxNodes, "pool %s is above its maximum of %d", pl.Name, pl.max), r.Now
	default:
		if why := r.needed(c.node); why != nil {
			r.keep(c.node, *why)
			return
		}
	}
	if why := r.vacate(c); why != nil {
		r.keep(c.node, *why)
		return
	}
	pl.spare--
	r.surplus[pl]--

	if r.Now.Before(dueAt) {
		r.wake(dueAt)
		r.out.Plan.Unneeded = append(r.out.Plan.Unneeded, events.Unneeded{Node: c.Name, Pool: pl.Name, RemovableAt: dueAt.UTC()})
	} else if why := r.notNow(c); why != nil {
		r.keep(c.node, *why)
	} else if r.start(c.node, *cause); !pl.observed() {
		return
	}
	if cause.Code == events.CodeEmpty && len(r.timers[pl]) < maxTimers {
		r.timers[pl] = append(r.timers[pl], c)
	}
}

// vacate takes a node out of the scratch cluster and its pods elsewhere, or says why not.
func (r removals) vacate(c candidate) *events.Reason {
	pl := c.pool
	if why := cmp.Or(r.protection(c.node), r.budgets.closed(c.node, false)); why != nil {
		return why
	}
	if i := slices.IndexFunc(pl.group.Spared, func(s api.Spared) bool { return s.Node == c.Name }); i >= 0 {
		until := pl.group.Spared[i].Until.Time
		r.wake(until)
		return because(events.CodeDrainStalled, nodeObject(c.Name), "its last drain stalled; trying again at %s", stamp(until))
	}
	if pl.spare <= 0 {
		return pl.atMin()
	}
	if len(c.sim.Placed) > 0 {
		return neededFor(c.sim.Placed[0])
	}
	mark := r.sim.Mark()
	r.sim.Remove(c.sim)
	why := r.rehouse(c.node)
	if why != nil {
		r.sim.Rollback(mark)
	}
	return why
}

// rehouse places the pods of a removed node on nodes in service: all or none.
// Nodes that an operator wants gone are the last resort.
func (p *planner) rehouse(n *node) *events.Reason {
	mark := p.sim.Mark()
pods:
	for _, pod := range n.Pods {
		// Other controllers replace a pod as soon as it starts to terminate.
		if !pod.Holds(p.Now) || pod.Terminating && pod.Owner.Kind != "StatefulSet" {
			continue
		}
		probe := p.sim.Probe(pod)
		for _, wanted := range []bool{false, true} {
			for _, refuge := range p.refuges {
				if refuge.RemoveRequested == wanted && probe.Fits(refuge) {
					p.sim.Place(pod, refuge)
					continue pods
				}
			}
		}
		p.sim.Rollback(mark)
		return because(events.CodeNoRoomElsewhere, podObject(pod), "pod %s fits on no node that stays", pod.Key())
	}
	return nil
}

// allowance is how many more drains a pool's budgets permit. A node that the
// provider has taken over stops counting after a while, in case it never vanishes.
func (p *planner) allowance(pl *pool) int {
	allowed := len(pl.Nodes)
	for _, b := range pl.Spec.ScaleDown.BudgetsOrDefault() {
		n, _ := b.Allows(len(pl.Nodes)) // a budget that does not parse allows none
		allowed = min(allowed, n)
	}
	for _, v := range pl.group.Victims {
		if lapse := v.Since.Add(p.Timing.ProvisionTimeout); v.UID != "" && (v.Phase != api.PhaseRemoved || p.Now.Before(lapse)) {
			allowed--
			p.wake(lapse)
		}
	}
	return allowed
}

// notNow says why a node that is due has to wait for its turn.
func (r removals) notNow(c candidate) *events.Reason {
	pl := c.pool
	switch {
	case r.allowance[pl] <= 0:
		return because(events.CodeBudgetExhausted, pl.object, "as many nodes are leaving pool %s as spec.scaleDown.budgets allows", pl.Name)
	case pl.group.Outage != nil:
		return new(about(pl.object, pl.group.Outage.Reason))
	case pl.group.Drift != nil:
		return because(events.CodeDrift, pl.object, "the size of pool %s is in doubt", pl.Name)
	case r.Unchecked[pl.Key]:
		return because(events.CodeProviderUnavailable, pl.object, "the provider has not yet confirmed that the node is a member")
	}
	return r.budgets.closed(c.node, true)
}

func (r removals) start(n *node, cause api.Reason) {
	pl := n.pool
	r.allowance[pl]--
	r.budgets.promise(n)
	r.out.Plan.Drains = append(r.out.Plan.Drains, events.Drain{
		Node: n.Name, Pool: pl.Name, DryRun: pl.observed(), Reasons: []events.Reason{about("", cause)},
	})
	if pl.observed() {
		return
	}
	// No two drains share an ID, so a taint that outlives its drain is known for an orphan.
	id := sha256.Sum256(fmt.Appendf(nil, "%s %d", n.UID, r.Now.UnixMicro()))
	pl.group.Victims = append(pl.group.Victims, api.Victim{
		Node: n.Name, UID: n.UID, Drain: hex.EncodeToString(id[:8]), Phase: api.PhaseChosen, Since: api.At(r.Now), Reason: cause,
	})
}

// removeStranded makes victims of the machines that never registered. They run
// no pod, so they need no drain and use no budget.
func (p *planner) removeStranded(pl *pool) {
	g := pl.group
	if pl.hold != nil || pl.observed() || p.cannotShrink(pl) != nil {
		return
	}
	for _, s := range g.Unclaimed() {
		if g.Target <= g.Reading.Min || g.Victim(s.Name) != nil {
			continue
		}
		g.Victims = append(g.Victims, api.Victim{Node: s.Name, Machine: s.Machine, Phase: api.PhaseDrained, Since: api.At(p.Now), Reason: s.Reason})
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
