package draining

import (
	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/plan/disruption"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/reason"
)

// Report says how far each removal has come, and what it waits for.
func Report(c *state.Cluster) {
	for g := range c.Records() {
		for _, r := range g.Removals {
			n := c.NodeOf(&r)
			if r.Phase == api.PhaseRemoved && n != nil {
				c.WakeAt(r.Since.Add(c.Timing.ProvisionTimeout)) // it then stops counting against budgets
			}
			reasons := []events.Reason{reason.About("", r.Reason), progress(c, &r, n)}
			c.ReportDraining(events.Drain{Node: r.Node, Pool: g.Pool, Reasons: reasons})
		}
	}
}

func progress(c *state.Cluster, r *api.NodeRemoval, n *state.Node) events.Reason {
	if r.Condemned && r.Phase != api.PhaseSent {
		return reason.About("", *CondemnedReason(r))
	}
	switch r.Phase {
	case api.PhaseChosen, api.PhaseTainted:
		return reason.For(events.CodeTainting, "", "waiting for the taint, and any temporary PodDisruptionBudget, to take effect")
	case api.PhaseEvicting:
		if block := disruption.NewChecker(c).Check(disruption.Eviction, n); block != nil {
			return block.Reason()
		}
		return reason.For(events.CodeEvicting, "", "waiting for %s to leave", reason.Count(r.Pods, "pod"))
	case api.PhaseDrained:
		if block := lingers(c, r); block != nil {
			return block.Reason()
		}
		return reason.For(events.CodeDrained, "", "empty; its deletion is sent with the pool's next resize")
	}
	return reason.For(events.CodeDeleting, "", "sent for deletion")
}
