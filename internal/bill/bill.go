// Package bill says what a cluster's nodes cost, who uses them, and what could be saved.
// It does no I/O. A node without a price is counted, and is in no sum.
package bill

import (
	"cmp"
	"math"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/plan"
	"sluice.dev/sluice/internal/pool"
)

// Version is that of the [Bill] format. Fields may be added within it.
const Version = 1

// Bill is what the nodes cost now. Its lists are never null, and have the dearest first.
type Bill struct {
	Version int       `json:"version"`
	At      time.Time `json:"at"`
	// Currency is empty unless a price comes from the provider's list.
	Currency string `json:"currency"`
	// PerHour is the sum of the Namespaces, OtherPerHour and IdlePerHour. It is nil if no Pool has a price, as is IdlePerHour.
	PerHour *float64 `json:"perHour"`
	// IdlePerHour is the part that no pod requests.
	IdlePerHour *float64 `json:"idlePerHour"`
	// OtherPerHour is the part of the pods that a selector leaves out.
	OtherPerHour float64 `json:"otherPerHour,omitempty"`
	// UnpricedNodes counts those of Pools without a price, and those of no Pool.
	UnpricedNodes int `json:"unpricedNodes"`
	// PriceFailure says why the provider's price list could not be read, if so.
	PriceFailure string      `json:"priceFailure,omitempty"`
	Pools        []Pool      `json:"pools"`
	Namespaces   []Namespace `json:"namespaces"`
	Workloads    []Workload  `json:"workloads"`
	// Caps are the PoolGroups that have a maxPricePerHour.
	Caps     []Cap    `json:"caps"`
	Possible []Saving `json:"possible"`

	// The rest comes from the record: see [Bill.AddPast].

	Month    *Month   `json:"month,omitempty"`
	Trial    *Trial   `json:"trial,omitempty"`
	Timeline []Period `json:"timeline"`
}

// Pool is what one Pool's Nodes cost.
type Pool struct {
	Name  string `json:"name"`
	Nodes int    `json:"nodes"`
	// PricePerHour is that of one node. It is nil if it is not known, as are the sums.
	PricePerHour *float64 `json:"pricePerHour"`
	// PriceFrom is FromPool or FromList, if there is a price.
	PriceFrom string `json:"priceFrom,omitempty"`
	// PriceDoubt says why that price may be wrong, if so.
	PriceDoubt  string   `json:"priceDoubt,omitempty"`
	PerHour     *float64 `json:"perHour"`
	IdlePerHour *float64 `json:"idlePerHour"`
}

// Where a price comes from: the Pool's spec, or the provider's price list.
const (
	FromPool = "pool"
	FromList = "list"
)

// Namespace is the part that one namespace's pods request.
type Namespace struct {
	Name    string  `json:"name"`
	Pods    int     `json:"pods"`
	PerHour float64 `json:"perHour"`
}

// Workload is the part that one controller's pods request, or one pod that has none.
type Workload struct {
	Namespace string  `json:"namespace"`
	Kind      string  `json:"kind"`
	Name      string  `json:"name"`
	Pods      int     `json:"pods"`
	PerHour   float64 `json:"perHour"`
}

// Cap is a PoolGroup's limit in money.
type Cap struct {
	Name string `json:"name"`
	// PerHour counts the nodes that are ordered too. It is nil if one has no price.
	PerHour    *float64 `json:"perHour"`
	MaxPerHour float64  `json:"maxPerHour"`
}

// Of returns the bill of a scene's input, given its plan. Selector picks the pods to list; nil picks all.
func Of(in plan.Input, p events.Plan, selector labels.Selector) Bill {
	s := in.Survey
	b := Bill{
		Version: Version, At: in.Now.UTC(), Currency: s.Currency,
		Pools: []Pool{}, Caps: []Cap{}, Possible: []Saving{}, Timeline: []Period{},
	}
	needsList := func(p *pool.Pool) bool { return p.Spec.PricePerHour == "" }
	if list := in.Ledger.Prices; list != nil && slices.ContainsFunc(s.Pools, needsList) {
		b.PriceFailure = list.Failure
	}
	shares := divide(s, selector)
	b.UnpricedNodes, b.OtherPerHour = shares.unpricedNodes, round(shares.other)
	b.Namespaces, b.Workloads = shares.lists()
	for _, surveyed := range s.Pools {
		b.addPool(surveyed, shares.pools[surveyed])
	}
	slices.SortStableFunc(b.Pools, func(x, y Pool) int { return dearestFirst(x.PerHour, y.PerHour) })
	for _, g := range p.PoolGroups {
		if g.MaxPricePerHour != nil {
			b.Caps = append(b.Caps, Cap{Name: g.Name, PerHour: g.PricePerHour, MaxPerHour: *g.MaxPricePerHour})
		}
	}
	b.AddPossible(plannedSavings(s, p)...)
	return b
}

func (b *Bill) addPool(p *pool.Pool, share poolShare) {
	entry := Pool{Name: p.Name, Nodes: share.nodes}
	if p.Priced() {
		entry.PricePerHour, entry.PriceFrom = new(p.Price), FromPool
		if p.ListPriced {
			entry.PriceFrom = FromList
		}
		if p.PriceDoubt != nil {
			entry.PriceDoubt = p.PriceDoubt.Message
		}
		entry.PerHour = new(round(p.Price * float64(share.nodes)))
		entry.IdlePerHour = new(round(share.idle))
		b.PerHour = plus(b.PerHour, *entry.PerHour)
		b.IdlePerHour = plus(b.IdlePerHour, share.idle)
	}
	b.Pools = append(b.Pools, entry)
}

// poolOf returns the Pool that pays for a node, or nil. Of two that select it, that is the first.
func poolOf(s *pool.Survey, node string) *pool.Pool {
	i, found := s.NodeIndex(node)
	if !found || len(s.SelectedBy[i]) == 0 {
		return nil
	}
	return s.SelectedBy[i][0]
}

// priceOf is empty if the Pool has none.
func priceOf(p *pool.Pool) api.Decimal {
	if !p.Priced() {
		return ""
	}
	return api.DecimalOf(p.Price)
}

// round takes off the noise of adding binary fractions.
func round(amount float64) float64 { return math.Round(amount*1e12) / 1e12 }

// plus adds to a sum that is nil until it has a term.
func plus(sum *float64, amount float64) *float64 {
	if sum != nil {
		amount += *sum
	}
	return new(round(amount))
}

// dearestFirst puts what has no price last.
func dearestFirst(a, b *float64) int { return cmp.Compare(ptr.Deref(b, -1), ptr.Deref(a, -1)) }
