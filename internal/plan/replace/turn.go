package replace

import (
	"cmp"
	"maps"
	"slices"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/plan/demand"
	"sluice.dev/sluice/internal/plan/estimate"
	"sluice.dev/sluice/internal/plan/placement"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/reason"
	"sluice.dev/sluice/internal/snapshot"
)

// turn is the nodes that are being replaced together.
type turn struct {
	*state.Cluster
	// ontoLasting moves pods to the nodes that stay, and ontoSound also to those that are due later.
	ontoLasting, ontoSound *placement.Mover
	waiting                []*demand.Batch
	tally                  state.Tally
	// needs is what must be added first: for real, and in a dry run.
	needs map[bool]need
}

// need is what some old nodes wait for.
type need struct {
	nodes []dueNode
	// pods have no capacity yet, and minimum is what their pools would be short of.
	pods    []*snapshot.Pod
	minimum state.Additions
	// add meets both.
	add state.Additions
}

func newTurn(c *state.Cluster, due []dueNode, waiting []*demand.Batch) *turn {
	sound, lasting := destinations(&c.View, due)
	return &turn{
		Cluster: c, ontoLasting: placement.NewMover(c, lasting), ontoSound: placement.NewMover(c, sound),
		waiting: waiting, tally: state.NewTally(), needs: map[bool]need{},
	}
}

// take adds a node to the turn, or says why there is no capacity for that.
func (t *turn) take(n dueNode) (why []events.Reason) {
	if block := t.SpokenFor(n.Node, n.cause.Urgent); block != nil {
		return []events.Reason{block.Reason()}
	}
	t.Heed(t.DrainsKeepFailing(n.Node)) // a try that fails takes its wake-ups back
	t.Try(func() bool {
		why = t.tryWith(n, t.ontoLasting)
		return why == nil
	})
	// Where no node can be added, pods may have to move twice.
	if why != nil && t.tally.Allows(n.Node) {
		t.Try(func() bool {
			t.Fit.Remove(n.Fit)
			if t.ontoSound.MoveTightly(placement.Required, n.Node) != nil {
				return false
			}
			t.admit(n, state.GoesLater)
			why = nil
			return true
		})
	}
	return why
}

func (t *turn) tryWith(n dueNode, mover *placement.Mover) (why []events.Reason) {
	t.Fit.Remove(n.Fit)
	noCapacity := mover.MoveTightly(placement.Required, n.Node)
	if noCapacity == nil && t.tally.Allows(n.Node) {
		t.admit(n, state.GoesLater)
		return nil
	}
	if noCapacity != nil && noCapacity.Code != events.CodeNoRoomElsewhere {
		return []events.Reason{noCapacity.Reason()}
	}
	if block := t.DrainsKeepFailing(n.Node); block != nil {
		return []events.Reason{block.Reason()}
	}

	p := n.Pool
	t.BeginReplacing(n.Node, n.cause.Code, t.maySurge(p))
	old := t.needs[p.DryRun()]
	next := need{nodes: append(slices.Clip(old.nodes), n), pods: slices.Clip(old.pods), minimum: state.Additions{}}
	maps.Copy(next.minimum, old.minimum)
	next.minimum[p] = max(0, p.BelowMinOnceReplaced())
	if noCapacity != nil {
		next.pods = append(next.pods, t.Successors(n.Node)...)
	}

	pools := slices.DeleteFunc(t.GrowablePools(p.DryRun()), func(other *state.Pool) bool { return t.buildsSickNodes(other) != nil })
	if short := next.minimum[p]; short > 0 && (!slices.Contains(pools, p) || p.CanAdd(nil) < short) {
		return []events.Reason{t.whyNoSuccessor(p, nil), p.AtMin().Reason()}
	}
	result := estimate.Of(t.Cluster, estimate.Request{Batches: demand.Batches(t.Cluster, next.pods), Pools: pools, Seed: next.minimum})
	if len(result.Left) > 0 {
		left := result.Left[0]
		return []events.Reason{t.whyNoSuccessor(p, left), reason.For(events.CodeNoRoomElsewhere, reason.Pod(left.Pods[0]),
			"pod %s fits on no node that stays, and on none that can be added", left.Pods[0].Key())}
	}
	// A machine that runs without a Node makes up the minimum, so that none is added. But it is no successor to wait for.
	if noCapacity == nil && len(result.Add)+len(t.Arriving()) == 0 && p.Record.Reading.Unusable > 0 {
		return []events.Reason{reason.For(events.CodeNeverRegistered, p.Object,
			"a machine of pool %s runs, and is no Node of the pool; mend or remove it at the provider", p.Name), p.AtMin().Reason()}
	}
	next.add = result.Add
	t.needs[p.DryRun()] = next
	t.admit(n, state.AwaitsCapacity)
	return nil
}

func (t *turn) admit(n dueNode, outlook state.Outlook) {
	t.tally.Add(n.Node)
	t.BeginReplacing(n.Node, n.cause.Code, t.maySurge(n.Pool))
	t.SetOutlook(n.Node, outlook)
}

// maySurge is false while waiting pods would take a node above the pool's maximum, and so keep it there.
func (t *turn) maySurge(p *state.Pool) bool {
	return p.Template != nil && !slices.ContainsFunc(t.waiting, func(b *demand.Batch) bool {
		return len(b.Pods) > 0 && b.Probe.Suits(p.Template) && p.FreeOnNewNode().Lacks(&b.Shape().Requests) == ""
	})
}

// buildsSickNodes says why a pool gets no successor, whatever the cause: the pods would not move to it, so another would follow.
func (t *turn) buildsSickNodes(p *state.Pool) *state.Block {
	if len(p.Repairs) == 0 {
		return nil
	}
	return t.Heed(t.BackingOff(p.Object, t.FailureOf(api.ReplacementHelps, p.Object)))
}

// whyNoSuccessor says why a node's own pool gets no new node for a batch, which may be nil.
func (t *turn) whyNoSuccessor(p *state.Pool, b *demand.Batch) events.Reason {
	if block := cmp.Or(t.Heed(t.CannotGrow(p)), t.buildsSickNodes(p)); block != nil {
		return block.Reason()
	}
	if p.Template == nil {
		return reason.For(events.CodeNoTemplate, p.Object, "nothing says what a new node of pool %s looks like", p.Name)
	}
	if b != nil {
		var misfit *events.Reason
		t.WhatIf(func() {
			if why := b.Probe.Why(t.AddHypothetical(p)); why != nil {
				misfit = new(reason.For(why.Code, p.Object, "on a new node of pool %s, %s", p.Name, why.Message))
			}
		})
		if misfit != nil {
			return *misfit
		}
	}
	return p.NoPlaceForSuccessor(t.needs[p.DryRun()].add, t.maySurge(p))
}

func (t *turn) addNodes() {
	for _, dryRun := range []bool{false, true} {
		needed := t.needs[dryRun]
		if len(needed.add) == 0 {
			continue
		}
		first := needed.nodes[0]
		why := reason.For(events.CodeReplacement, reason.Node(first.Name), "replacing %s, such as %s: %s",
			reason.Count(len(needed.nodes), "node"), first.Name, first.cause.Explain(&t.View, first.Node).Message)
		for _, p := range t.Pools {
			if block := t.StillShrinking(p); block != nil {
				t.Heed(block)
				continue
			}
			t.ScaleUp(p, needed.add[p], why)
		}
	}
}
