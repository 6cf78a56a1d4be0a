package plan

import (
	"cmp"
	"slices"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
)

// reviewDrains calls off the drains that may no longer go on, and takes the
// nodes of the others out of the scratch cluster.
func (p *planner) reviewDrains() {
	var allowed allowances
	if p.anyVictims {
		allowed = p.newAllowances()
	}
	for i := range p.out.Ledger.Groups {
		g := &p.out.Ledger.Groups[i]
		p.forgetSpared(g)
		g.Retarget(0)
		var pl *pool
		if at := slices.IndexFunc(p.pools, func(pl *pool) bool { return pl.group == g }); at >= 0 {
			pl = p.pools[at]
			pl.countUnregistered()
		}
		// The newest drain is the first to yield to a bound.
		for _, v := range slices.Backward(slices.Clone(g.Removals)) {
			n := p.nodeOf(&v)
			if v.Cancellable() {
				if why := p.objection(pl, g.Pool, &v, n, allowed); why != nil {
					p.callOff(g, v.Node, *why)
					continue
				}
			}
			if n != nil {
				n.leaving, n.judged = true, true
				p.sim.Remove(n.sim)
			}
		}
	}
}

// objection says why a drain must end.
func (p *planner) objection(pl *pool, recorded string, v *api.NodeRemoval, n *node, allowed allowances) *events.Reason {
	switch {
	case pl == nil:
		return because(events.CodeNoPool, "pool/"+recorded, "the Pool was deleted")
	case pl.observed():
		return because(events.CodeObserveMode, pl.object, "pool %s is in mode Observe", pl.Name)
	case pl.hold != nil:
		return new(about(pl.object, *pl.hold))
	case v.UID == "":
		return p.cannotShrink(pl)
	case n == nil || n.pool != pl && len(n.claims) < 2:
		return because(events.CodeNoPool, pl.object, "the node has left pool %s", pl.Name)
	}
	if why := p.offLimits(n); why != nil {
		return why
	}
	if why := cmp.Or(p.protection(n), allowed.closed(n)); why != nil {
		return why
	}
	if why := p.shortWorkload(n, true); why != nil {
		return why
	}
	switch code := v.Reason.Code; {
	case pl.spareFor(n) < 0:
		return pl.atMin()
	case code == events.CodeRemoveRequested && !n.RemoveRequested:
		return because(events.CodeRequestWithdrawn, nodeObject(n.Name), "the annotation %s was removed", api.RemoveAnnotation)
	case n.RemoveRequested:
	case code == events.CodeRetiring && !pl.Spec.Retire:
		return because(events.CodeRequestWithdrawn, pl.object, "pool %s is no longer retiring", pl.Name)
	case code == events.CodeReplaced && !pl.Spec.ScaleDown.Replace:
		return because(events.CodeRequestWithdrawn, pl.object, "pool %s no longer has scaleDown.replace", pl.Name)
	case code == events.CodeUnready && n.Ready:
		return because(events.CodeRequestWithdrawn, nodeObject(n.Name), "the node is Ready again")
	case code == events.CodeAboveMaxNodes && pl.group.Target < pl.max:
		return because(events.CodeRequestWithdrawn, pl.object, "pool %s is no longer above its maximum", pl.Name)
	case code == events.CodeEmpty && p.holding(n) > 0:
		return because(events.CodeInUse, nodeObject(n.Name), "a pod arrived before the taint took effect")
	}
	return nil
}

// callOff ends a drain. The taint, now an orphan, is lifted by the same pass.
func (p *planner) callOff(g *api.Group, name string, why events.Reason) {
	n := p.nodeOf(g.Removal(name))
	g.Removals = slices.DeleteFunc(g.Removals, func(v api.NodeRemoval) bool { return v.Node == name })
	g.Retarget(0)
	p.out.Plan.CalledOff = append(p.out.Plan.CalledOff, events.Drain{Node: name, Pool: g.Pool, Reasons: []events.Reason{why}})
	if n == nil {
		return
	}
	if n.leaving {
		n.leaving = false
		p.sim.Restore(n.sim)
		if n.refuge = n.Ready && !n.starting && !p.closing(n.pool); n.refuge {
			p.refuges = append(p.refuges, n.sim)
		}
	}
	p.keep(n, why)
}

// holding counts the pods that must be gone before the node may go.
func (p *planner) holding(n *node) int {
	holding := 0
	for _, pod := range n.Pods {
		if pod.Holds(p.Now) {
			holding++
		}
	}
	return holding
}

// continueDrains houses the pods of each running drain and moves it on a phase.
func (p *planner) continueDrains() {
	movers := p.newMovers(p.refuges)
	settled := p.rehouseWave(movers)
	for i := range p.out.Ledger.Groups {
		g := &p.out.Ledger.Groups[i]
		for _, old := range slices.Clone(g.Removals) {
			v, n := g.Removal(old.Node), p.nodeOf(&old)
			if n == nil || !v.Cancellable() {
				continue
			}
			p.advance(v, n)
			if why := p.failure(v, n); why != nil {
				p.spare(g, n, *why)
				p.callOff(g, n.Name, *why)
			} else if slices.Contains(settled, n) {
				p.budgets.promise(n)
			} else if why := movers.rehouse(false, n); why != nil {
				p.callOff(g, n.Name, *why)
			} else {
				p.budgets.promise(n)
			}
		}
	}
}

// failure says why a drain is given up.
func (p *planner) failure(v *api.NodeRemoval, n *node) *events.Reason {
	if answer := p.Answers[v.DrainID]; answer.Refused != nil {
		return because(events.CodeEvictionRefused, podObject(answer.Refused),
			"the eviction of pod %s is refused: %.300q", answer.Refused.Key(), answer.Message)
	}
	if why := p.returned(v, n); why != nil {
		return why
	}
	if !p.stalled(v, n) {
		return nil
	}
	return because(events.CodeDrainStalled, nodeObject(n.Name), "the drain made no progress since %s: %s", stamp(v.Since.Time), p.progress(v, n).Message)
}

func (p *planner) advance(v *api.NodeRemoval, n *node) {
	if answer, known := p.Answers[v.DrainID]; known && answer.Refused == nil {
		v.Checked = true
	}
	if !n.excluded() {
		v.ExcludedAt = api.At(time.Time{})
	} else if v.ExcludedAt.IsZero() {
		v.ExcludedAt = api.At(p.Now)
	}
	switch tainted := n.DrainTainted && n.DrainID == v.DrainID; {
	case !tainted:
		p.startOver(v)
		return
	case v.Phase == api.PhaseChosen:
		v.Enter(api.PhaseTainted, p.Now)
	}
	// The scheduler may have chosen this node just before it saw the taint.
	if trusted := v.Since.Add(p.Timing.TaintDelay); v.Phase == api.PhaseTainted && p.Now.Before(trusted) {
		p.wake(trusted)
		return
	}
	if !p.guarded(n) {
		if v.Phase != api.PhaseTainted {
			v.Enter(api.PhaseTainted, p.Now)
		}
		return
	}
	switch pods := p.holding(n); {
	case pods == 0 && v.Phase != api.PhaseDrained:
		v.Pods = 0
		v.Enter(api.PhaseDrained, p.Now)
	case pods > 0 && (v.Phase != api.PhaseEvicting || pods < v.Pods):
		v.Pods, v.Occupied = pods, true
		v.Enter(api.PhaseEvicting, p.Now)
		p.noteNewestPod(v, n)
	}
}

// startOver takes a drain back to its first phase. Pods that come meanwhile have not come back.
func (p *planner) startOver(v *api.NodeRemoval) {
	if v.Phase != api.PhaseChosen {
		v.Enter(api.PhaseChosen, p.Now)
		v.Checked, v.NewestPod = false, api.At(time.Time{})
	}
}

// stalled reports whether a drain has stood still for too long. A pod that is
// within its grace period is making progress.
func (p *planner) stalled(v *api.NodeRemoval, n *node) bool {
	deadline := latest(v.Since.Time, p.lastTurn(n.Pods)).Add(p.Timing.DrainTimeout)
	if p.detaching(v, n) != "" {
		deadline = deadline.Add(p.Timing.DrainTimeout)
	}
	if r := p.underWay(); r != nil && slices.Contains(r.Started, v.Node) {
		deadline = latest(deadline, r.Since.Add(p.Timing.DrainTimeout)) // its pods may have waited for their tier
	}
	for _, pod := range n.Pods {
		if pod.Terminating && pod.Holds(p.Now) {
			p.wake(pod.Deadline)
			return false
		}
	}
	p.wake(deadline)
	return !p.Now.Before(deadline)
}

func (p *planner) progress(v *api.NodeRemoval, n *node) events.Reason {
	if v.Condemned && v.Phase != api.PhaseSent {
		return about("", *condemnedReason(v))
	}
	switch v.Phase {
	case api.PhaseChosen, api.PhaseTainted:
		return events.Reason{Code: events.CodeTainting, Message: "waiting for the taint, and any temporary budget, to take effect"}
	case api.PhaseEvicting:
		if why := p.budgets.closed(n, false); why != nil {
			return *why
		}
		if why := p.shortWorkload(n, false); why != nil {
			return *why
		}
		return *because(events.CodeEvicting, "", "waiting for %s to leave", count(v.Pods, "pod"))
	case api.PhaseDrained:
		return *cmp.Or(p.lingering(v), because(events.CodeDrained, "", "empty; its deletion is sent with the pool's next resize"))
	}
	return events.Reason{Code: events.CodeDeleting, Message: "named to the provider"}
}

func (p *planner) reportDraining() {
	for _, g := range p.out.Ledger.Groups {
		for _, v := range g.Removals {
			if v.Phase == api.PhaseRemoved && p.nodeOf(&v) != nil {
				p.wake(v.Since.Add(p.Timing.ProvisionTimeout)) // it then stops counting against budgets
			}
			p.out.Plan.Draining = append(p.out.Plan.Draining, events.Drain{
				Node: v.Node, Pool: g.Pool, Reasons: []events.Reason{about("", v.Reason), p.progress(&v, p.nodeOf(&v))},
			})
		}
	}
}

// payload returns the drained victims to send now. They wait a while for those
// still draining, so that many nodes go in few payloads.
func (p *planner) payload(pl *pool) []string {
	condemned, ok := p.condemnedPayload(pl)
	if p.inDoubt(pl) || !ok {
		return nil
	}
	g := pl.group
	var drained []string
	var first time.Time
	others := false
	for _, v := range g.Removals {
		switch {
		case v.Condemned:
		case v.Phase == api.PhaseDrained && p.lingering(&v) == nil:
			drained, first = append(drained, v.Node), api.Earliest(first, v.Since.Time)
		case v.Cancellable():
			others = true
		}
	}
	if due := first.Add(p.Timing.Gather); others && p.Now.Before(due) {
		p.wake(due)
		return nil
	}
	slices.Sort(drained)
	spare := g.RequestedSize() - g.Reading.Min
	for _, name := range condemned {
		if g.Removal(name).Phase == api.PhaseDrained {
			spare--
		}
	}
	if spare < 0 {
		return nil
	}
	return append(condemned, drained[:min(len(drained), spare)]...)
}
