package plan

import (
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
)

const (
	// billingLead is how long before its next charge a node's removal starts.
	billingLead = 5 * time.Minute
	// monthLead is the same for a calendar month in UTC. The provider's may end two hours
	// sooner, and to miss it costs a whole month.
	monthLead = 4 * time.Hour
	// billingTurn is added for each further turn that a budget makes idle nodes wait.
	billingTurn = 2 * time.Minute
)

func (pl *pool) billedMonthly() bool { return pl.group.Reading.BilledMonthly }

// prepaid reports whether the pool's nodes are paid for some time ahead.
func (pl *pool) prepaid() bool { return pl.billing > 0 || pl.billedMonthly() }

// tier orders pools for growth: by priority, and among equals those last that
// would turn a short burst into a month's bill.
func (pl *pool) tier() int64 {
	tier := 2 * int64(pl.Spec.Priority)
	if pl.billedMonthly() {
		tier--
	}
	return tier
}

// nextCharge returns when a node's first charge after t begins.
func (n *node) nextCharge(t time.Time) time.Time {
	pl, every := n.pool, n.pool.billing
	switch {
	case pl.billedMonthly():
		year, month, _ := t.UTC().Date()
		return time.Date(year, month+1, 1, 0, 0, 0, 0, time.UTC)
	case pl.Spec.Provider.Cloud() == api.CloudOVH && 24*time.Hour%every == 0:
		return t.Truncate(every).Add(every) // OVHcloud counts the hours of the clock
	}
	// Elsewhere billing starts with the machine, which is older than its Node.
	built := n.Created.Add(-time.Duration(pl.group.Reading.BootSeconds) * time.Second)
	return built.Add((max(0, t.Sub(built))/every + 1) * every)
}

// paidUntil returns the first moment from t on at which removing a node wastes
// little of what is paid for. early allows for steps that must come first.
func (n *node) paidUntil(t time.Time, early time.Duration) time.Time {
	if !n.pool.prepaid() || n.Created.IsZero() {
		return t
	}
	lead := min(billingLead, n.pool.billing/4)
	if n.pool.billedMonthly() {
		lead = monthLead
	}
	// A removal that starts in the last moments would be charged for all the same.
	tooLate := min(lead, billingLead) / 5
	return latest(t, n.nextCharge(t.Add(tooLate)).Add(-lead-early))
}

// paidFor keeps a node that is merely unneeded until its month is nearly over. It costs
// nothing until then, and can take the pods of nodes that do.
func (p *planner) paidFor(c candidate) *events.Reason {
	pl := c.pool
	if !pl.billedMonthly() || !c.timed() || pl.surplus() > 0 {
		return nil
	}
	// Its delay starts in time to end with the month.
	from := c.paidUntil(p.Now, pl.after)
	if !from.After(p.Now) {
		return nil
	}
	p.wake(from)
	return because(events.CodePaidFor, pl.object,
		"pool %s is billed monthly, so the node stays until %s; to remove it sooner, annotate it %s=true",
		pl.Name, stamp(from.Add(pl.after)), api.RemoveAnnotation)
}
