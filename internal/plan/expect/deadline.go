package expect

import (
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/plan/disruption"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/reason"
)

// Deadlines starts a clock once a requested removal is blocked, where its Pool sets a deadline, and forces
// the removals that are past theirs. The pods thus always have the whole of that time as notice.
func Deadlines(c *state.Cluster) {
	running := map[string]bool{}
	checker := disruption.NewChecker(c)
	for _, n := range c.Nodes {
		if !mayBeForced(c, checker, n) {
			continue
		}
		object, patience := reason.Node(n.Name), n.Pool.ForceAfter
		// The pods were told of the old deadline. A new one, or a new node of that name, starts afresh.
		e := c.Expectation(api.RequestEnds, object)
		if e.Open() && (!e.Due.Time.Equal(e.Since.Add(patience)) || e.Since.Time.Before(n.Created)) {
			c.Draft.CloseAttempt(api.RequestEnds, object)
		}
		if !keepsClock(c, n) && !blocked(c, checker, n) {
			continue
		}
		recorded := c.Draft.Expect(api.RequestEnds, object, c.Now, api.At(c.Now).Add(patience))
		if recorded {
			running[object] = true
			c.SetDeadline(n, c.Expectation(api.RequestEnds, object).Due.Time)
		}
	}
	c.Draft.ForgetExpectations(func(e *api.Expectation) bool { return e.Kind == api.RequestEnds && !running[e.Object] })
}

// blocked does not count the wait for a successor of one of Sluice's own evictions, which every roll has.
func blocked(c *state.Cluster, checker disruption.Checker, n *state.Node) bool {
	scope := disruption.Protection
	if c.Expectation(api.RequestEnds, reason.Node(n.Name)).Open() || !c.SiblingsMoving(n) {
		scope |= disruption.Obstacle | disruption.Eviction
	}
	return checker.Check(scope, n) != nil || c.DrainsKeepFailing(n) != nil
}

// keepsClock reports whether a running clock goes on even while nothing blocks the node. One that merely
// waits for its turn must not be forced, but a drain's start does not show that it will end.
func keepsClock(c *state.Cluster, n *state.Node) bool {
	object := reason.Node(n.Name)
	e := c.Expectation(api.RequestEnds, object)
	return e.Open() && (n.Leaving() || !c.Now.Before(e.Due.Time) || c.FailureOf(api.DrainEnds, object) != nil)
}

// mayBeForced is false while Sluice could not remove the node anyway, so that a pause does not use up the notice.
func mayBeForced(c *state.Cluster, checker disruption.Checker, n *state.Node) bool {
	if n.Pool == nil || n.Pool.ForceAfter == 0 || n.Pool.DryRun() || !disruption.Requested(&c.View, n) {
		return false
	}
	// Sluice's own failure to shrink the pool is no reason to start again.
	block := checker.Check(disruption.Eligibility, n)
	return block == nil || n.Pool.Record.ShrinkBackoff.Active(c.Now) && n.Pool.Hold == nil
}
