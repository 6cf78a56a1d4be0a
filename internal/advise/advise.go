// Package advise looks for the flavors that would hold a cluster's pods for least. Arithmetic picks a few for each
// Pool, the planner tries those on the Pool's pods, and the move as a whole is then played in the whole cluster. It does no I/O.
package advise

import (
	"cmp"
	"fmt"
	"runtime"
	"slices"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/parallel"
	"sluice.dev/sluice/internal/plan"
	"sluice.dev/sluice/internal/snapshot"
	"sluice.dev/sluice/internal/whatif"
)

const (
	// worthwhile is the share of a cost that a move, or a second flavor, must save to be worth its trouble.
	worthwhile = 0.05
	// maxSingleProofs bounds the moves that are played one by one if they fail together.
	maxSingleProofs = 4
)

// Flavor is a machine type that can be ordered.
type Flavor struct {
	Name         string
	Allocatable  snapshot.Resources
	PricePerHour float64
	// Stated says that the price is the operator's, so that a Pool must state it too.
	Stated bool
}

// Advice is what to change. Its lists are never null.
type Advice struct {
	At time.Time `json:"at"`
	// Currency is that of every sum, if it is known.
	Currency string `json:"currency,omitempty"`
	// SavingPerHour is beyond what Sluice saves by itself. It is absent if no move is advised.
	SavingPerHour *float64 `json:"savingPerHour,omitempty"`
	// PackingPerHour is about the part of that which packing the pods anew on their present flavors would save too.
	PackingPerHour float64 `json:"packingPerHour,omitempty"`
	Pools          []*Pool `json:"pools"`
	// Forecast is what the moves come to together, if there are any.
	Forecast *whatif.Forecast `json:"whatIf,omitempty"`
	// Create must exist at the provider before the Manifests are applied.
	Create    []Group     `json:"create"`
	Manifests []*api.Pool `json:"manifests"`
	Notes     []string    `json:"notes"`
}

// Pool is the advice for one Pool.
type Pool struct {
	Name string `json:"name"`
	// Flavor is its present one, if its nodes say. Nodes and PerHour are as it settles by itself.
	Flavor  string   `json:"flavor,omitempty"`
	Nodes   int      `json:"nodes"`
	PerHour *float64 `json:"perHour,omitempty"`
	Verdict Verdict  `json:"verdict"`
	Message string   `json:"message"`
	// Options are those that the planner has found to hold its pods, cheapest first.
	Options []Option `json:"options"`
	// Immovable are the pods and nodes that would not move, with the reason.
	Immovable []events.Reason `json:"immovable"`
}

// Verdict is what to do about a Pool.
type Verdict string

// The verdicts.
const (
	// Move: retire it for the first of its options.
	Move Verdict = "Move"
	// Keep: no move saves enough.
	Keep Verdict = "Keep"
	// Blocked: a move would save, once some of its pods can run elsewhere.
	Blocked Verdict = "Blocked"
	// Skipped: nothing was compared.
	Skipped Verdict = "Skipped"
)

// Option is one set of nodes for a Pool's pods.
type Option struct {
	Flavors []FlavorNodes `json:"flavors"`
	// PerHour includes the Pool's nodes that cannot be emptied.
	PerHour float64 `json:"perHour"`
	// Present says that it is the Pool's own flavor, packed anew.
	Present bool `json:"present,omitempty"`

	flavors []Flavor
}

// FlavorNodes is a number of nodes of one flavor.
type FlavorNodes struct {
	Name  string `json:"name"`
	Nodes int    `json:"nodes"`
}

// For advises on the Pools that are wanted, from the flavors of each cloud.
func For(in plan.Input, flavors map[api.Cloud][]Flavor, wanted func(*api.Pool) bool) Advice {
	settled := whatif.NewWorld(in)
	now := settled.Sizes()
	settled.Settle()
	sources := sourcesOf(in, settled, wanted)
	parallel.Each(runtime.GOMAXPROCS(0), len(sources), func(i int) {
		s := sources[i]
		s.compare(flavors[s.stored.Spec.Provider.Cloud()])
	})

	a := Advice{
		At: in.Now.UTC(), Currency: in.Survey.Currency, Pools: []*Pool{}, Create: []Group{}, Manifests: []*api.Pool{}, Notes: []string{},
	}
	var moves []*move
	names := newNames(in.Survey.Pools)
	for _, s := range sources {
		a.Pools = append(a.Pools, &s.Pool)
		if doubt := s.stored.PriceDoubt; doubt != nil {
			a.Notes = append(a.Notes, doubt.Message)
		}
		if s.Verdict == Move {
			moves = append(moves, s.moveTo(s.Options[0], names))
		}
	}
	slices.SortStableFunc(moves, func(x, y *move) int { return cmp.Compare(y.saving, x.saving) })
	moves, proof := prove(now, settled, moves)
	if proof == nil {
		return a
	}
	a.Forecast, a.SavingPerHour = proof.Forecast, new(-*proof.RisePerHour)
	a.Notes = append(a.Notes, whatif.Assumptions(in)...)
	for _, m := range moves {
		m.Immovable = proof.staying(m.Name)
		a.add(m, in)
		if i := slices.IndexFunc(m.Options, func(o Option) bool { return o.Present }); i >= 0 {
			a.PackingPerHour += max(0, *m.PerHour-m.Options[i].PerHour)
		}
	}
	a.PackingPerHour = rounded(min(a.PackingPerHour, *a.SavingPerHour))
	return a
}

// proof is how some moves went in the whole cluster.
type proof struct {
	*whatif.Forecast
	world *whatif.World
}

// prove returns the moves that hold up, and their proof, which is nil if none does. The other Pools are to be kept.
func prove(now map[string]int, settled *whatif.World, moves []*move) (proven []*move, best *proof) {
	if len(moves) == 0 {
		return nil, nil
	}
	together := play(now, settled, moves)
	if together.fault(nil) == "" {
		return moves, together
	}
	for i, m := range moves {
		m.Verdict, m.Message = Keep, "the moves do not hold up together; ask again with its name alone"
		if i >= maxSingleProofs {
			continue
		}
		next := together
		if len(moves) > 1 {
			next = play(now, settled, append(slices.Clip(proven), m))
		}
		if fault := next.fault(best); fault != "" {
			m.Message, m.Immovable = "other flavors look cheaper, but "+fault, next.staying(m.Name)
			continue
		}
		m.Verdict, m.Message = Move, m.reason
		proven, best = append(proven, m), next
	}
	return proven, best
}

func play(now map[string]int, settled *whatif.World, moves []*move) *proof {
	w := settled.Clone()
	for _, m := range moves {
		w.Retire(m.Name)
		for _, successor := range m.successors {
			w.AddPool(successor.played, m.template)
		}
	}
	w.Grow()
	peak := w.Sizes()
	w.Settle()
	return &proof{whatif.Compare(now, settled, peak, w), w}
}

// fault says why the moves are not to be advised over an earlier proof, which may be nil.
func (p *proof) fault(earlier *proof) string {
	rise := 0.0
	if earlier != nil {
		rise = *earlier.RisePerHour
	}
	switch {
	case p.NewlyStuck > 0:
		return fmt.Sprintf("the move would leave pods stuck (%d)", p.NewlyStuck)
	case p.RisePerHour == nil:
		return "its pods would go to a pool without a price"
	case *p.RisePerHour >= rise:
		return "the move saves nothing once it is played in the whole cluster"
	}
	return ""
}

// staying says why nodes of a retired Pool are still there.
func (p *proof) staying(pool string) []events.Reason {
	reasons := []events.Reason{}
	for _, kept := range p.world.Plan.Kept {
		// Where no node is added for a pod, the last reason says why.
		if p.world.PoolOf(kept.Node) == pool && len(kept.Reasons) > 0 {
			why := kept.Reasons[0]
			if why.Code == events.CodeWaitingForRoom {
				why = kept.Reasons[len(kept.Reasons)-1]
			}
			reasons = append(reasons, keeps(kept.Node, why))
		}
	}
	return reasons
}

func keeps(node string, why events.Reason) events.Reason {
	why.Message = "node " + node + " stays: " + why.Message
	return why
}

// SetCurrency is for a price list that names one, where no Pool's price comes from it.
func (a *Advice) SetCurrency(currency string) {
	a.Currency = currency
	if a.Forecast != nil {
		a.Forecast.Currency = currency
	}
}
