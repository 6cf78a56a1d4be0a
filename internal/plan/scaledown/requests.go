package scaledown

import (
	"slices"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/plan/disruption"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/reason"
)

// warnOfBlockedRequests tells of each node that is asked to go or due for replacement, and that waits for more than its turn.
func warnOfBlockedRequests(c *state.Cluster) {
	// While nodes are being replaced, that alone holds up the others in many ways.
	rolling := c.HadRemovals || slices.ContainsFunc(c.Nodes, func(n *state.Node) bool {
		return n.Replacing() != "" && !n.Pool.DryRun()
	})
	for _, n := range c.Nodes {
		why := n.KeptFor()
		requested := n.RemoveRequested || n.ReplaceRequested || n.Pool != nil && disruption.Requested(&c.View, n)
		// A pool that is held says so itself.
		held := n.Pool != nil && (n.Pool.Hold != nil || n.Pool.DryRun())
		if len(why) == 0 || held || !requested && !n.Postponed() {
			continue
		}
		waitsItsTurn := n.Outlook() == state.GoesNext && len(why) == 1 ||
			n.Postponed() && (rolling || why[0].Code == events.CodeBudgetExhausted)
		if waitsItsTurn && n.Deadline().IsZero() {
			continue
		}
		c.BlockRequest(n)
		message := reason.Sentence(why)
		if !n.Deadline().IsZero() && !n.Forced() {
			message += "; its pods' protections are overridden at " + display.Time(n.Deadline())
		}
		c.Warn(reason.For(events.CodeRemovalBlocked, reason.Node(n.Name), "node %s is to be removed, and cannot be: %s", n.Name, message))
	}
}
