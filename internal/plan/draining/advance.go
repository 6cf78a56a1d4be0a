package draining

import (
	"slices"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/plan/placement"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/reason"
	"sluice.dev/sluice/internal/snapshot"
)

// Input is what Advance needs of other stages.
type Input struct {
	// Mover places the pods of the draining nodes.
	Mover *placement.Mover
	// Placed are the draining nodes whose pods need no placing any more.
	Placed []*state.Node
	// MayEvict reports whether all that must come before a node's evictions exists.
	MayEvict func(*state.Node) bool
}

// Advance moves each drain on a phase, and places its pods. It cancels one that has failed, or whose pods no longer fit.
func Advance(c *state.Cluster, in Input) {
	for g := range c.Records() {
		for _, old := range slices.Clone(g.Removals) {
			n := c.NodeOf(&old)
			if n == nil || !old.Cancellable() {
				continue
			}
			r := g.Removal(old.Node)
			nextPhase(c, in, r, n)
			block := backOffIfFailed(c, r, n)
			if block == nil && !slices.Contains(in.Placed, n) {
				block = in.Mover.Move(placement.Required, n)
			}
			if block != nil {
				c.CancelDrain(g, n.Name, block)
				continue
			}
			c.PromiseEvictions(n)
		}
	}
	advanceCondemned(c, in)
}

func nextPhase(c *state.Cluster, in Input, r *api.NodeRemoval, n *state.Node) {
	if answer, known := c.Answers[r.DrainID]; known && answer.Refused == nil {
		c.Draft.PassEvictionCheck(r)
	}
	c.Draft.NoteForce(r, n.Forced())
	c.Draft.NoteExclusion(r, n.Excluded())
	if !n.DrainTainted || n.DrainID != r.DrainID {
		c.Draft.RestartDrain(r)
		return
	}
	if r.Phase == api.PhaseChosen {
		c.Draft.EnterTainted(r)
	}
	// The scheduler may have chosen this node just before it saw the taint.
	if until := r.Since.Add(c.Timing.TaintDelay); r.Phase == api.PhaseTainted && c.Now.Before(until) {
		c.WakeAt(until)
		return
	}
	switch pods := c.PodsLeft(n); {
	case !in.MayEvict(n):
		c.Draft.EnterTainted(r)
	case pods == 0:
		c.Draft.EnterDrained(r)
	default:
		c.Draft.EnterEvicting(r, pods, newestPod(n))
	}
}

// backOffIfFailed says why a drain is given up, and then leaves its node alone for a while.
func backOffIfFailed(c *state.Cluster, r *api.NodeRemoval, n *state.Node) *state.Block {
	kind, block := api.PodsStayAway, podReturned(r, n)
	if block == nil {
		kind, block = api.DrainEnds, cannotEnd(c, r, n)
	}
	if block != nil {
		c.Fail(kind, reason.Node(n.Name), reason.Stored(block.Reason()))
	}
	return block
}

func cannotEnd(c *state.Cluster, r *api.NodeRemoval, n *state.Node) *state.Block {
	switch answer := c.Answers[r.DrainID]; {
	case answer.Orphaned:
		return state.Blockf(events.CodeNotReplicated, reason.Pod(answer.Refused),
			"the controller of pod %s is gone, so nothing would replace it; delete the pod, annotate it %s=true, "+
				"or pick it in safeToEvict on the Pool or a PoolGroup",
			answer.Refused.Key(), snapshot.SafeToEvictAnnotation)
	case answer.Refused != nil:
		return state.Blockf(events.CodeEvictionRefused, reason.Pod(answer.Refused),
			"the eviction of pod %s is refused: %.300q", answer.Refused.Key(), answer.Message)
	}
	if deadline := stallsAt(&c.View, r, n); c.Now.Before(deadline) {
		c.WakeAt(deadline)
		return nil
	}
	return state.Blockf(events.CodeDrainStalled, reason.Node(n.Name),
		"the drain made no progress since %s: %s", display.Time(r.Since.Time), progress(c, r, n).Message)
}

// stallsAt is when a drain will have stood still for too long, as far as is known now.
func stallsAt(v *state.View, r *api.NodeRemoval, n *state.Node) time.Time {
	// A pod that is within its grace period is making progress.
	if i := slices.IndexFunc(n.Pods, func(pod *snapshot.Pod) bool { return pod.Terminating && pod.Holds(v.Now) }); i >= 0 {
		return n.Pods[i].Deadline
	}
	timeout := v.Timing.DrainTimeout
	// A drain that waits for its turn behind others is not stalled while they move on.
	deadline := state.Latest(r.Since.Time, v.LastTurn(n)).Add(timeout)
	if detaching(v, r, n) != "" {
		deadline = deadline.Add(timeout)
	}
	if replacement := v.Replacement(); replacement != nil && slices.Contains(replacement.Started, r.Node) {
		deadline = state.Latest(deadline, replacement.Since.Add(timeout)) // its pods may have waited for their tier
	}
	return deadline
}
