package state

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/plan/template"
	"sluice.dev/sluice/internal/reason"
)

// usable reports whether a node of a pool takes pods, or would without Sluice's own taints.
func (n *Node) usable() bool {
	closes := func(t corev1.Taint) bool {
		if t.Effect == corev1.TaintEffectPreferNoSchedule || closedBySluice(t) {
			return false
		}
		// A taint that the pool's next node will not have was put on this one by hand.
		next := n.Pool.Template
		return template.IsStateTaint(t) || next != nil && !template.HasTaint(next.Taints, t)
	}
	return n.Ready && !n.Starting && !n.Unschedulable && !n.Pressured && !n.Deleting && !slices.ContainsFunc(n.Taints, closes)
}

func (p *Pool) countUnregistered() {
	g := p.Record
	missing := g.Target + g.Reading.Surge
	for _, n := range p.Nodes {
		if g.Counts(n.Name) {
			missing--
		}
	}
	// A machine that has failed costs nothing, and one that the Pool does not select has its own Node.
	p.unregistered = max(0, missing-g.Lost())
}

// Unregistered is how many of the pool's machines have yet to become Nodes.
func (p *Pool) Unregistered() int { return p.unregistered }

// aboveMin is how many nodes the pool has above its minimum. A machine that has no Node yet may never get one.
func (p *Pool) aboveMin() int { return p.Record.Target - p.Record.Lost() - p.unregistered - p.Min }

// expectedSize leaves out the machines that never came. A running one that the Pool merely
// fails to select counts: a wrong selector must not add nodes up to the maximum.
func (p *Pool) expectedSize() int {
	return p.Record.Target - len(p.Record.FailedMachines()) - p.Record.Reading.Unfilled
}

// BelowMin is how many nodes the pool lacks for its minimum. Those that are out of order do not make it up.
func (v *View) BelowMin(p *Pool) int {
	expected := p.expectedSize()
	if v.Halts.Unhealthy == nil { // or else they may all come back
		expected -= p.outOfOrder()
	}
	return p.Min - expected
}

// StuckBelowMin says so if nodes that are out of order fill a pool to its maximum, so that no new one can take their place.
func (v *View) StuckBelowMin(p *Pool) *api.Reason {
	short := v.BelowMin(p) - p.adding
	if short <= 0 || p.outOfOrder() == 0 || p.belowMax() > 0 {
		return nil
	}
	return reason.New(events.CodeAtMaxNodes, "pool %s is %s short of %s, as nodes that are dead or never started do not count; %s",
		p.Name, reason.Count(short, "node"), p.DescribeMin(), p.AtLimit().Message)
}

// Spare is how many nodes like this one its pool can give up. A usable node does not go
// while one that takes no pods would be left to make up the minimum.
func (n *Node) Spare() int {
	p := n.Pool
	spare := p.aboveMin()
	if p.Min == 0 || !n.usable() {
		return spare
	}
	for _, other := range p.unusable {
		if p.Record.Counts(other.Name) {
			spare--
		}
	}
	return spare
}

// Scheduled reports whether a schedule sets the minimum in force.
func (p *Pool) Scheduled() bool { return p.Min == p.ownMin && p.Min > int(p.Spec.MinNodes) }

// DescribeMin words the minimum in force.
func (p *Pool) DescribeMin() string {
	if p.Scheduled() {
		return fmt.Sprintf("its scheduled minimum of %d", p.Min)
	}
	return fmt.Sprintf("its minimum of %d", p.Min)
}

// AtMin is the Block of a node that the pool's minimum needs.
func (p *Pool) AtMin() *Block {
	remark := p.Record.Reading.Remark
	switch {
	case p.Min > p.ownMin && remark != nil && remark.Code == events.CodeNoScaleToZero:
		return Blockf(events.CodeAtMinNodes, p.Object, "%s", remark.Message)
	case p.Min > p.ownMin || p.Spec.Retire:
		return Blockf(events.CodeAtMinNodes, p.Object,
			"pool %s needs it for the provider's minimum of %d; lower that there", p.Name, p.Min)
	}
	return Blockf(events.CodeAtMinNodes, p.Object, "pool %s needs it for %s", p.Name, p.DescribeMin())
}

// Tally counts the nodes that one selection takes from each pool, beyond those that the plan already counts on going.
type Tally struct {
	all, usable map[*Pool]int
}

// NewTally returns an empty one.
func NewTally() Tally { return Tally{all: map[*Pool]int{}, usable: map[*Pool]int{}} }

// Taken is how many nodes of a pool go.
func (t Tally) Taken(p *Pool) int { return p.vacating + t.all[p] }

// Allows reports whether the node's pool keeps its minimum without it.
func (t Tally) Allows(n *Node) bool {
	p := n.Pool
	return t.Taken(p) < p.aboveMin() && (!n.usable() || p.vacating+t.usable[p] < n.Spare())
}

// Add counts a node that goes.
func (t Tally) Add(n *Node) {
	t.all[n.Pool]++
	if n.usable() {
		t.usable[n.Pool]++
	}
}
