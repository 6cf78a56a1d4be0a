// Package needs finds the nodes that stay only because something pins them, and what would free them.
// No saving is guessed: each is what a plan of the cluster shows once the fixes are applied. It changes nothing.
package needs

import (
	"cmp"
	"encoding/json"
	"math"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/engine"
	"sluice.dev/sluice/internal/plan"
)

// Needs is what pins nodes. Its lists are never null.
type Needs struct {
	// Currency is that of all sums, if it is known.
	Currency string `json:"currency,omitempty"`
	// Pinned are in the order of their outcomes, and then dearest first. It is empty if the cluster needs them all anyway.
	Pinned []Node `json:"pinned"`
	// Fixes are the safe ones, dearest first, and then those for a person to decide on, which count on those before them.
	Fixes []Fix `json:"fixes"`
	// Safe is the sum of the safe fixes' savings, and All that of all.
	Safe Saving `json:"safe"`
	All  Saving `json:"all"`
}

// Node is a pinned node.
type Node struct {
	Name string `json:"name"`
	Pool string `json:"pool"`
	// PerMonth is its price, if that is known.
	PerMonth *float64        `json:"perMonth,omitempty"`
	Blockers []events.Reason `json:"blockers"`
	Outcome  Outcome         `json:"outcome"`
	// Fix is the number of the one that frees it, or zero.
	Fix int `json:"fix,omitempty"`
}

// Outcome is what the fixes do for a node.
type Outcome string

// The outcomes.
const (
	// Freed: a safe fix frees it.
	Freed Outcome = "Freed"
	// Decide: a fix that is not safe does.
	Decide Outcome = "Decide"
	// NoFix: Sluice can try no change for one of its blockers, whose message says what would help.
	NoFix Outcome = "NoFix"
	// Waits: it goes by itself once the eviction windows of its pods are open.
	Waits Outcome = "Waits"
	// Needed: it would stay anyway, for its own pods or for those of the nodes that go.
	Needed Outcome = "Needed"
)

var outcomes = []Outcome{Freed, Decide, NoFix, Waits, Needed}

// Fix is the changes that together free some nodes.
type Fix struct {
	// Number counts from 1.
	Number int `json:"number"`
	// Safe says that it loses no more than a rollout of the same pods does.
	Safe  bool     `json:"safe"`
	Frees []string `json:"frees"`
	// Saving is net of the nodes that would go without the fix, and stay with it.
	Saving  Saving   `json:"saving"`
	Changes []Change `json:"changes"`
	// Manifests is YAML for kubectl apply or for Git. Each object is whole. Some fixes have only Commands.
	Manifests string `json:"-"`
	// Objects are the same as JSON.
	Objects []json.RawMessage `json:"objects,omitempty"`
	// Commands change what no manifest does, such as the annotations of a running pod.
	Commands []string `json:"commands,omitempty"`
	// Observed names the Pools in mode Observe whose nodes it frees. Those go only once they are Active.
	Observed []string `json:"observed,omitempty"`
	// Waiting names the nodes that it frees only once the eviction windows of their pods are open.
	Waiting []string `json:"waiting,omitempty"`
}

// Delays words what its nodes wait for, once it is applied.
func (f Fix) Delays() (sentences []string) {
	for _, pool := range f.Observed {
		sentences = append(sentences, "Pool "+pool+" is in mode Observe: its nodes go once it is Active.")
	}
	if len(f.Waiting) > 0 {
		sentences = append(sentences, "These go only once their pods' eviction windows are open: "+display.Some(f.Waiting, 5)+".")
	}
	return sentences
}

// Change is one part of a fix.
type Change struct {
	What string `json:"what"`
	// Risk is what the pods lose, or what a person must decide.
	Risk string `json:"risk"`
	Safe bool   `json:"safe"`
}

// Saving is by how much the cluster shrinks.
type Saving struct {
	Nodes int `json:"nodes"`
	// PerMonth is nil if none of them has a price. It leaves out the Unpriced.
	PerMonth *float64 `json:"perMonth,omitempty"`
	Unpriced int      `json:"unpriced,omitempty"`
}

// Find plans, and returns what pins nodes.
func Find(scene *engine.Scene) Needs { return In(scene, scene.Plan(), labels.Everything()) }

// In is Find for a caller that has the scene's plan. It makes a few more, however many nodes are pinned.
// It lists the nodes that a selector picks, and the fixes for them. Those may free others too.
func In(scene *engine.Scene, out plan.Output, nodes labels.Selector) Needs {
	n := Needs{Currency: out.Plan.Currency, Pinned: []Node{}, Fixes: []Fix{}}
	if len(out.Wasteful()) == 0 {
		return n
	}
	s := newSearch(scene, out, nodes)
	s.wait()
	var total amount
	for _, t := range []tier{safe, thawing, risky} {
		step := s.advance(t)
		n.Fixes = append(n.Fixes, s.fixesOf(step, len(n.Fixes)+1)...)
		total = total.plus(step.gain, 1)
		if t == safe {
			n.Safe = total.saving()
		}
	}
	n.All = total.saving()
	for _, p := range s.picked(s.pinned) {
		n.Pinned = append(n.Pinned, s.describe(p, n.Fixes))
	}
	slices.SortStableFunc(n.Pinned, func(a, b Node) int {
		byOutcome := slices.Index(outcomes, a.Outcome) - slices.Index(outcomes, b.Outcome)
		return cmp.Or(byOutcome, s.prices[b.Pool].compare(s.prices[a.Pool]), a.Fix-b.Fix)
	})
	return n
}

func (s *search) describe(p *pinned, fixes []Fix) Node {
	n := Node{Name: p.Name, Pool: p.Pool, PerMonth: s.prices[p.Pool].saving().PerMonth, Blockers: p.told.Reasons(), Fix: p.fix}
	switch {
	case p.fix > 0 && fixes[p.fix-1].Safe:
		n.Outcome = Freed
	case p.fix > 0:
		n.Outcome = Decide
	case p.goesInTime:
		n.Outcome = Waits
	case p.tier == unfixable:
		n.Outcome = NoFix
	default:
		n.Outcome = Needed
	}
	return n
}

// amount is some nodes and their price. It is in whole cents, so that the parts of a sum add up as they are printed.
type amount struct {
	nodes, unpriced int
	centsPerMonth   int64
}

// pricesOf returns the amount of one node of each Pool.
func pricesOf(pools []events.Pool) map[string]amount {
	prices := map[string]amount{}
	for _, p := range pools {
		prices[p.Name] = amount{nodes: 1, unpriced: 1}
		if p.PricePerHour != nil {
			prices[p.Name] = amount{nodes: 1, centsPerMonth: int64(math.Round(*p.PricePerHour * display.HoursPerMonth * 100))}
		}
	}
	return prices
}

func (a amount) plus(b amount, sign int) amount {
	return amount{a.nodes + sign*b.nodes, a.unpriced + sign*b.unpriced, a.centsPerMonth + int64(sign)*b.centsPerMonth}
}

func (a amount) compare(b amount) int {
	return cmp.Or(cmp.Compare(a.centsPerMonth, b.centsPerMonth), cmp.Compare(a.nodes, b.nodes))
}

func (a amount) saving() Saving {
	s := Saving{Nodes: a.nodes, Unpriced: a.unpriced}
	if a.nodes != a.unpriced || a.centsPerMonth != 0 {
		s.PerMonth = new(float64(a.centsPerMonth) / 100)
	}
	return s
}

func observedPools(pools []events.Pool) map[string]bool {
	observed := map[string]bool{}
	for _, p := range pools {
		observed[p.Name] = p.Mode == string(api.ModeObserve)
	}
	return observed
}
