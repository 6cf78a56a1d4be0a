package inspect

import (
	"slices"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/publish"
)

// Status is what has been requested and is under way. Its lists are never null.
type Status struct {
	At time.Time `json:"at"`
	// Recorded is false until the first pass has written the Ledger.
	Recorded bool `json:"recorded"`
	Paused   bool `json:"paused"`
	// Failure is set while passes fail. Nothing below is then acted on.
	Failure *publish.Failure `json:"failure,omitempty"`
	// Offline says that it was read from files, or from a cluster where Sluice is not installed.
	Offline bool `json:"offline,omitempty"`
	Attention
	// FixesCommand applies the safe fixes, or if Offline saves them.
	FixesCommand string `json:"-"`
	// Pools have the size, target and operation that the Ledger records.
	Pools      []Pool             `json:"pools"`
	PoolGroups []events.PoolGroup `json:"poolGroups"`
	Operations []Operation        `json:"operations"`
	Drains     []Drain            `json:"drains"`
	Backoffs   []Backoff          `json:"backoffs"`
	StuckPods  int                `json:"stuckPods"`
	// Unmet and Warnings are those of the present plan.
	Unmet    []events.Unmet  `json:"unmet"`
	Warnings []events.Reason `json:"warnings"`
	// Currency is that of all prices, if it is known.
	Currency string `json:"currency,omitempty"`
	// CostPerHour sums the Pools that have a price, if any has.
	CostPerHour *float64  `json:"costPerHour,omitempty"`
	WakeAt      time.Time `json:"wakeAt,omitzero"`
}

// Pool is a Pool with the cost of its registered Nodes.
type Pool struct {
	events.Pool
	// Recorded is false until a replica has read its group.
	Recorded    bool     `json:"recorded"`
	CostPerHour *float64 `json:"costPerHour,omitempty"`
}

// Operation is an open resize.
type Operation struct {
	Pool      string `json:"pool"`
	Key       string `json:"key"`
	From      int    `json:"from"`
	To        int    `json:"to"`
	Attempt   int    `json:"attempt"`
	Accepted  bool   `json:"accepted"`
	Abandoned bool   `json:"abandoned"`
	RequestID string `json:"requestID,omitempty"`
}

// Drain is a machine on its way out.
type Drain struct {
	Node  string    `json:"node"`
	Pool  string    `json:"pool"`
	Phase api.Phase `json:"phase"`
	Since time.Time `json:"since"`
	// Pods have yet to leave.
	Pods   int        `json:"pods"`
	Reason api.Reason `json:"reason"`
}

// Backoff is a pause after a failure.
type Backoff struct {
	Pool string `json:"pool"`
	// Of is grow, shrink, or provider for all calls.
	Of       string     `json:"of"`
	Until    time.Time  `json:"until"`
	Failures int        `json:"failures"`
	Reason   api.Reason `json:"reason"`
}

// Status sums up the view, but for its Attention.
func (v View) Status(paused bool) Status {
	s := Status{
		At: v.Plan.At, Recorded: v.recorded(), Paused: paused, PoolGroups: v.Plan.PoolGroups, WakeAt: v.Ledger.WakeAt.UTC(),
		Pools: []Pool{}, Operations: []Operation{}, Drains: []Drain{}, Backoffs: []Backoff{},
		Unmet: v.Plan.Unmet, Warnings: v.Plan.Warnings, Currency: v.Plan.Currency,
	}
	s.Failure = v.Failure
	for _, stuck := range v.Plan.Stuck {
		s.StuckPods += max(stuck.Replicas, 1)
	}
	var total float64
	for _, planned := range v.Plan.Pools {
		p := Pool{Pool: planned}
		// The plan's target includes what nobody has requested yet.
		p.Target, p.Operation = p.Size, ""
		if g := find(v.Ledger.Groups, func(g api.Group) bool { return g.Pool == p.Name && g.Known() }); g != nil {
			p.Recorded, p.Size, p.Target = true, g.Size, g.Target
			if g.Operation != nil {
				p.Operation = g.Operation.Key
			}
			w := g.Warning
			if w != nil && !slices.ContainsFunc(p.Reasons, func(r events.Reason) bool { return r.Code == w.Code }) {
				p.Reasons = append(slices.Clone(p.Reasons), reasonOf(w.Reason))
			}
		}
		if p.PricePerHour != nil {
			p.CostPerHour = new(*p.PricePerHour * float64(p.Nodes))
			total += *p.CostPerHour
			s.CostPerHour = &total
		}
		s.Pools = append(s.Pools, p)
	}
	for i := range v.Ledger.Groups {
		s.add(&v.Ledger.Groups[i])
	}
	return s
}

func (s *Status) add(g *api.Group) {
	if op := g.Operation; op != nil {
		s.Operations = append(s.Operations, Operation{
			g.Pool, op.Key, op.From, op.To, op.Attempt, op.Accepted, op.Abandoned, op.RequestID,
		})
	}
	for _, v := range g.Removals {
		s.Drains = append(s.Drains, Drain{v.Node, g.Pool, v.Phase, v.Since.UTC(), v.Pods, v.Reason})
	}
	backoff := func(of string, b *api.Backoff) {
		if b.Active(s.At) {
			s.Backoffs = append(s.Backoffs, Backoff{g.Pool, of, b.Until.UTC(), b.Failures, b.Reason})
		}
	}
	backoff("provider", g.Outage)
	backoff("grow", g.GrowBackoff)
	backoff("shrink", g.ShrinkBackoff)
}
