package plan

import "time"

const (
	// billingLead is how long before its next charge a node's removal starts.
	billingLead = 5 * time.Minute
	// billingTurn is added for each further turn that a budget makes idle nodes wait.
	billingTurn = 2 * time.Minute
)

// nextCharge returns when a node's first charge after t begins. Billing starts with
// the machine, which is older than its Node.
func (n *node) nextCharge(t time.Time) time.Time {
	every, built := n.pool.billing, n.Created.Add(-time.Duration(n.pool.group.Reading.BootSeconds)*time.Second)
	return built.Add((max(0, t.Sub(built))/every + 1) * every)
}

// paidUntil returns the first moment from t on at which removing a node wastes
// little of what is paid for. early allows for steps that must come first.
func (n *node) paidUntil(t time.Time, early time.Duration) time.Time {
	if n.pool.billing == 0 || n.Created.IsZero() {
		return t
	}
	// A removal that starts in the last moments would be charged for all the same.
	lead := min(billingLead, n.pool.billing/4)
	if start := n.nextCharge(t.Add(lead / 5)).Add(-lead - early); start.After(t) {
		return start
	}
	return t
}
