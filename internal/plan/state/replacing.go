package state

import (
	"slices"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/reason"
	"sluice.dev/sluice/internal/undo"
)

// CountDue notes that a node of a pool is due for replacement, whether or not it is its turn.
func (c *Cluster) CountDue(n *Node) { undo.Set(&c.log, &n.Pool.due, n.Pool.due+1) }

// Due is how many of the pool's nodes are.
func (p *Pool) Due() int { return p.due }

// BeginReplacing gives a node its turn to be replaced for a cause. With surge, its pool may pass its maximum for it.
func (c *Cluster) BeginReplacing(n *Node, cause events.Code, surge bool) {
	if n.replacing != "" {
		return
	}
	undo.Set(&c.log, &n.replacing, cause)
	undo.Append(&c.log, &n.Pool.replacing, n)
	undo.Set(&c.log, &n.Pool.maySurge, surge)
}

// Replacing returns the cause that BeginReplacing was given, if any.
func (n *Node) Replacing() events.Code { return n.replacing }

// Postpone notes why a node that is due is not replaced now. Keep reports that first.
func (c *Cluster) Postpone(n *Node, why []events.Reason) { undo.Set(&c.log, &n.postponed, why) }

// Postponed reports whether Postpone was called.
func (n *Node) Postponed() bool { return n.postponed != nil }

// A node gets no successor for failedDrainsPause after the back-off of its maxFailedDrains-th failed drain.
const maxFailedDrains, failedDrainsPause = 3, 24 * time.Hour

// DrainsKeepFailing says why no node is added in this one's place. It would stand empty
// through the next back-off, be removed for that, and be added again, without end.
func (v *View) DrainsKeepFailing(n *Node) *Block {
	object := reason.Node(n.Name)
	failure := v.FailureOf(api.DrainEnds, object)
	if failure == nil || failure.Failures < maxFailedDrains || n.Forced() {
		return nil
	}
	until := failure.Until.Add(failedDrainsPause)
	if !v.Now.Before(until) {
		return nil
	}
	return Blockf(failure.Reason.Code, object, "%d drains have failed, so no node is added for it until %s, or until pool %s is edited: %s",
		failure.Failures, display.Time(until), n.Pool.Name, failure.Reason.Message).EndingAt(until)
}

// surge is by how many nodes the pool may be above its maximum, for those whose turn it is.
func (p *Pool) surge() int { return min(p.MaxSurge, len(p.replacing)) }

// ceiling is the size that the pool may grow to now. A surge node counts until the one that it replaces is removed.
func (p *Pool) ceiling() int {
	if !p.maySurge {
		return p.Max
	}
	ceiling := p.Max + min(p.MaxSurge, len(p.replacing)+p.Record.Leaving())
	if p.Record.Known() {
		return min(ceiling, p.Record.Reading.Max)
	}
	return ceiling
}

// BelowMinOnceReplaced is how many further nodes the pool's minimum needs, for the nodes whose turn it is to go.
func (p *Pool) BelowMinOnceReplaced() int {
	gone := len(p.replacing)
	// A node that takes no pods does not make up the minimum for one that does.
	if p.Min > 0 && slices.ContainsFunc(p.replacing, (*Node).usable) {
		for _, n := range p.unusable {
			if !n.Starting && n.replacing == "" && p.Record.Counts(n.Name) {
				gone++
			}
		}
	}
	return p.Min + gone - p.expectedSize() - p.adding
}

// NoPlaceForSuccessor names the limit that lets the pool add no node beside the further ones, and what would make a place.
func (p *Pool) NoPlaceForSuccessor(further Additions, maySurge bool) events.Reason {
	atMax := func(format string, args ...any) events.Reason {
		return reason.For(events.CodeAtMaxNodes, p.Object, "pool %s is at its maximum of %d, so no new node can come first; "+format,
			append([]any{p.Name, p.Max}, args...)...)
	}
	switch {
	case p.belowMax() > further[p] && p.CanAdd(nil) <= 0:
		return p.AtLimit()
	case p.belowMax() > further[p]:
		return reason.For(events.CodeAwaitingReplacement, p.Object, "the limits of pool %s allow too few new nodes for now", p.Name)
	case p.Record.Known() && p.Record.Reading.Max <= p.Max:
		return atMax("that is the provider's, so raise it there")
	case p.MaxSurge == 0:
		return atMax("set spec.maxSurge to 1 to allow one more while nodes are replaced")
	case !maySurge:
		return atMax("waiting pods would take a node above it, so raise spec.maxNodes")
	}
	return atMax("its spec.maxSurge of %d is used up", p.MaxSurge)
}
