package scaledown

import (
	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/plan/disruption"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/reason"
)

// warnOfBlockedRequests tells of each node that an operator has asked to go, and that waits for more than its turn.
func warnOfBlockedRequests(c *state.Cluster) {
	requested := func(n *state.Node) bool {
		return n.RemoveRequested || n.Pool != nil && disruption.Requested(&c.View, n)
	}
	for _, n := range c.Nodes {
		why := n.KeptFor()
		// A pool that is held says so itself.
		held := n.Pool != nil && (n.Pool.Hold != nil || n.Pool.DryRun())
		if len(why) == 0 || held || !requested(n) {
			continue
		}
		waitsItsTurn := n.Outlook() == state.GoesNext && len(why) == 1
		if !waitsItsTurn {
			c.Warn(reason.For(events.CodeRemovalBlocked, reason.Node(n.Name),
				"node %s is to be removed, and cannot be: %s", n.Name, reason.Sentence(why)))
		}
	}
}
