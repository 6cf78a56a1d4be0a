// Package replace adds new nodes first, and has the old ones drained once those are Ready. [Roll] does
// so for the nodes that have a cause of their own, such as their age. The rest of the package swaps
// nodes for a cheaper set, one such swap at a time, and keeps in the Ledger which set it has chosen.
package replace

import (
	"slices"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/plan/disruption"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/reason"
)

// Review cancels a replacement that may not go on, and adds again the nodes that one has not yet asked for.
func Review(c *state.Cluster) {
	r := c.Replacement()
	if r == nil {
		return
	}
	// A node that is gone, or goes for another reason, needs no successor's help.
	c.Draft.ExcuseFromReplacement(func(name string) bool {
		n := c.Node(name)
		return n == nil || n.Leaving()
	})
	block := objectionToOldNodes(c, r)
	if block == nil && r.Phase == api.ReplacementScalingUp {
		block = reviewAdditions(c, r)
	}
	if block != nil {
		cancel(c, r, block)
		return
	}
	addNewNodes(c, r)
}

func objectionToOldNodes(c *state.Cluster, r *api.Replacement) *state.Block {
	checker := disruption.NewChecker(c)
	for _, name := range r.Nodes {
		n := c.Node(name)
		if block := irreplaceable(checker, n); block != nil {
			return block
		}
		if block := n.Pool.NotActing(); block != nil {
			return block
		}
	}
	return nil
}

// irreplaceable says why a node is not to be replaced, however long one waits.
func irreplaceable(checker disruption.Checker, n *state.Node) *state.Block {
	if block := checker.Check(disruption.Eligibility, n); block != nil {
		return block
	}
	if !n.Pool.ScaleDown.Replace || n.Pool.Spec.Retire {
		return state.Blockf(events.CodeRequestWithdrawn, n.Pool.Object, "the node's pool has no scaleDown.replace, or is retiring")
	}
	return checker.Check(disruption.Protection, n)
}

// reviewAdditions notes which new nodes have been asked for, and says why the others will not come.
func reviewAdditions(c *state.Cluster, r *api.Replacement) *state.Block {
	if len(r.Nodes) == 0 {
		return state.Blockf(events.CodeRequestWithdrawn, "", "its nodes have gone for other reasons")
	}
	for i := range r.Additions {
		addition := &r.Additions[i]
		p := c.Pool(addition.Pool)
		if p == nil || p.NotActing() != nil {
			return state.Blockf(events.CodeRequestWithdrawn, reason.Pool(addition.Pool),
				"pool %s was deleted, or is in mode Observe", addition.Pool)
		}
		if p.Record.RequestedSize() >= addition.Size {
			c.Draft.ConfirmAddition(addition)
		}
		requested := addition.Size == 0
		// Once the request is out, an outage is no reason: the nodes may come all the same.
		block := c.Heed(c.CannotGrow(p))
		if block != nil && (!requested || !isOutage(p, block)) {
			return block
		}
		if !requested && p.CanAdd(nil) < addition.Count {
			return state.BlockOf(new(p.AtLimit()))
		}
	}
	return nil
}

func isOutage(p *state.Pool, block *state.Block) bool {
	return p.Outage() != nil && *p.Outage() == reason.Stored(block.Reason())
}

func addNewNodes(c *state.Cluster, r *api.Replacement) {
	for _, addition := range r.Additions {
		if addition.Size == 0 {
			continue
		}
		p := c.Pool(addition.Pool)
		why := reason.For(events.CodeReplacement, reason.Node(r.Nodes[0]), "%s", disruption.DescribeReplacement(r, c.Survey.Currency))
		c.ScaleUp(p, min(addition.Count, addition.Size-p.Record.RequestedSize()), why)
	}
}

// cancel leaves whatever was added to the ordinary rules.
func cancel(c *state.Cluster, r *api.Replacement, why *state.Block) {
	c.Draft.CancelReplacement(reason.Stored(why.Reason()), c.Timing.Backoff)
	report := reportOf(r)
	report.Phase = events.ReplacementCalledOff
	report.Reasons = []events.Reason{why.Reason()}
	c.ReportReplacement(report)
}

func reportOf(r *api.Replacement) events.Replacement {
	saving, _ := r.Saving.Value(0) // only a plan writes it
	report := events.Replacement{
		Phase: string(r.Phase), Remove: []string{}, Add: []events.Purchase{}, Reasons: []events.Reason{},
		SavingPerHour: saving, Estimated: r.Estimated,
	}
	report.Remove = append(report.Remove, slices.Concat(r.Nodes, r.Started)...)
	slices.Sort(report.Remove)
	for _, addition := range r.Additions {
		report.Add = append(report.Add, events.Purchase{Pool: addition.Pool, Nodes: addition.Count})
	}
	return report
}
