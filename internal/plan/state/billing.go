package state

import (
	"time"

	"sluice.dev/sluice/internal/api"
)

const (
	// billingLead is how long before its next charge a node's removal starts.
	billingLead = 5 * time.Minute
	// monthLead is the same for a calendar month in UTC. The provider's may end two hours
	// sooner, and to miss it costs a whole month.
	monthLead = 4 * time.Hour
)

// BilledMonthly reports whether each of the pool's nodes is paid for by the calendar month.
func (p *Pool) BilledMonthly() bool { return p.Record.Reading.BilledMonthly }

// Prepaid reports whether the pool's nodes are paid for some time ahead.
func (p *Pool) Prepaid() bool { return p.BillingIncrement > 0 || p.BilledMonthly() }

// PaidUntil returns the first moment from t on at which removing a node wastes
// little of what is paid for. early allows for steps that must come first.
func (n *Node) PaidUntil(t time.Time, early time.Duration) time.Time {
	if !n.Pool.Prepaid() || n.Created.IsZero() {
		return t
	}
	lead := min(billingLead, n.Pool.BillingIncrement/4)
	if n.Pool.BilledMonthly() {
		lead = monthLead
	}
	// A removal that starts in the last moments would be charged for all the same.
	tooLate := min(lead, billingLead) / 5
	return Latest(t, n.nextCharge(t.Add(tooLate)).Add(-lead-early))
}

// nextCharge returns when a node's first charge after t begins.
func (n *Node) nextCharge(t time.Time) time.Time {
	p := n.Pool
	every := p.BillingIncrement
	switch {
	case p.BilledMonthly():
		year, month, _ := t.UTC().Date()
		return time.Date(year, month+1, 1, 0, 0, 0, 0, time.UTC)
	case p.Spec.Provider.Cloud() == api.CloudOVH && 24*time.Hour%every == 0:
		return t.Truncate(every).Add(every) // OVHcloud counts the hours of the clock
	}
	// Elsewhere billing starts with the machine, which is older than its Node.
	built := n.Created.Add(-time.Duration(p.Record.Reading.BootSeconds) * time.Second)
	return built.Add((max(0, t.Sub(built))/every + 1) * every)
}
