package whatif

import (
	"math"
	"slices"
	"sync"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/plan"
	"sluice.dev/sluice/internal/pool"
)

// maxStuckBytes bounds the list of stuck pods as JSON. It is shortened as a plan's is, and the counts stay whole.
const maxStuckBytes = 1 << 20

// Forecast is what a change would come to.
type Forecast struct {
	// Currency is that of every sum, if it is known.
	Currency string `json:"currency,omitempty"`
	// Now is the cluster as it is, and Before as it would settle without the change.
	// Peak is its largest on the way, and After how it settles with the change.
	Now    Total `json:"now"`
	Before Total `json:"before"`
	Peak   Total `json:"peak"`
	After  Total `json:"after"`
	// RisePerHour is After less Before. It is absent if a pool without a price differs between them.
	RisePerHour *float64    `json:"risePerHour,omitempty"`
	Pools       []PoolSizes `json:"pools"`
	// Rollouts are those that change a pod.
	Rollouts []Rollout `json:"rollouts"`
	// Stuck pods have no node in the end. StuckPods counts them, and NewlyStuck those of them that are the change's doing.
	Stuck      []events.Stuck `json:"stuck"`
	StuckPods  int            `json:"stuckPods"`
	NewlyStuck int            `json:"newlyStuck"`
	// Notes say what was assumed.
	Notes []string `json:"notes"`
}

// Total is all pools at one time.
type Total struct {
	Nodes int `json:"nodes"`
	// PerHour is absent if one of the nodes has no price.
	PerHour *float64 `json:"perHour,omitempty"`
}

// PoolSizes are the nodes of one pool at the times of a [Forecast].
type PoolSizes struct {
	Name         string   `json:"name"`
	PricePerHour *float64 `json:"pricePerHour,omitempty"`
	Now          int      `json:"now"`
	Before       int      `json:"before"`
	Peak         int      `json:"peak"`
	After        int      `json:"after"`
}

// Follow forecasts a change. without is the cluster as it is, and with has the change's objects laid over it.
func Follow(without, with plan.Input, change *Change) *Forecast {
	before, after := NewWorld(without), NewWorld(with)
	now := after.Sizes()
	var settling sync.WaitGroup
	settling.Go(before.Settle)
	course := after.apply(change)
	settling.Wait()

	f := Compare(now, before, course.peak, after)
	f.Rollouts = append(f.Rollouts, course.rollouts...)
	slices.SortFunc(f.Rollouts, compareRollouts)
	f.setStuck(before.Plan.Stuck, course.stuck)
	f.Notes = append(f.Notes, slices.Concat(change.Notes, course.notes, repriced(without, with), Assumptions(with))...)
	return f
}

// repriced names the prices that a change states anew. The cloud charges the same for that, so it is no rise.
func repriced(without, with plan.Input) (notes []string) {
	for _, p := range with.Survey.Pools {
		differs := func(old *pool.Pool) bool { return old.Name == p.Name && old.Priced() && old.Price != p.Price }
		if p.Priced() && slices.ContainsFunc(without.Survey.Pools, differs) {
			notes = append(notes, "pool "+p.Name+" counts at its new price in every column, so that price is no part of the rise")
		}
	}
	return notes
}

// Compare describes two Worlds that have settled, at the prices of the second. now and peak are sizes on the way to that.
func Compare(now map[string]int, before *World, peak map[string]int, after *World) *Forecast {
	f := &Forecast{Currency: after.Plan.Currency, Pools: []PoolSizes{}, Rollouts: []Rollout{}, Notes: []string{}}
	sizesBefore, sizesAfter := before.Sizes(), after.Sizes()
	for _, p := range after.Plan.Pools {
		sizes := PoolSizes{
			Name: p.Name, PricePerHour: p.PricePerHour,
			Now: now[p.Name], Before: sizesBefore[p.Name], Peak: max(peak[p.Name], sizesAfter[p.Name]), After: sizesAfter[p.Name],
		}
		// The nodes of a new Pool were paid for before, too.
		if !slices.ContainsFunc(before.pools, func(old *pool.Pool) bool { return old.Name == p.Name }) {
			sizes.Before = sizes.Now
		}
		f.Pools = append(f.Pools, sizes)
	}
	f.Now = f.total(func(p PoolSizes) int { return p.Now })
	f.Before = f.total(func(p PoolSizes) int { return p.Before })
	f.Peak = f.total(func(p PoolSizes) int { return p.Peak })
	f.After = f.total(func(p PoolSizes) int { return p.After })
	f.RisePerHour = f.total(func(p PoolSizes) int { return p.After - p.Before }).PerHour
	f.setStuck(before.Plan.Stuck, after.Plan.Stuck)
	if before.Unsettled || after.Unsettled {
		f.Notes = append(f.Notes, "nodes or pods still came and went when the forecast reached its limit, so the end is approximate")
	}
	return f
}

// total has no sum if no pool has a price, lest a zero pass for one.
func (f *Forecast) total(nodes func(PoolSizes) int) (total Total) {
	sum, complete := 0.0, slices.ContainsFunc(f.Pools, func(p PoolSizes) bool { return p.PricePerHour != nil })
	for _, p := range f.Pools {
		total.Nodes += nodes(p)
		if p.PricePerHour != nil {
			sum += float64(nodes(p)) * *p.PricePerHour
		} else if nodes(p) != 0 {
			complete = false
		}
	}
	if complete {
		total.PerHour = new(math.Round(sum*1e8) / 1e8)
	}
	return total
}

func (f *Forecast) setStuck(before, after []events.Stuck) {
	anyway := map[string]int{}
	for _, s := range before {
		anyway[s.Pod] += max(1, s.Replicas)
	}
	listed := display.Shorten(events.Plan{Stuck: append([]events.Stuck{}, after...)}, maxStuckBytes)
	f.Stuck, f.StuckPods, f.NewlyStuck = listed.Stuck, 0, 0
	for _, s := range after {
		pods := max(1, s.Replicas)
		known := min(pods, anyway[s.Pod])
		anyway[s.Pod] -= known
		f.StuckPods += pods
		f.NewlyStuck += pods - known
	}
}

// Unpriced names the pools without a price that the change resizes.
func (f *Forecast) Unpriced() (names []string) {
	for _, p := range f.Pools {
		if p.PricePerHour == nil && p.After != p.Before {
			names = append(names, p.Name)
		}
	}
	return names
}

// Assumptions says where a World departs from the cluster that it starts from.
func Assumptions(in plan.Input) (notes []string) {
	var observing, replacing []string
	for _, p := range in.Survey.Pools {
		if p.Observes() {
			observing = append(observing, p.Name)
		}
		if p.ScaleDown.Replace {
			replacing = append(replacing, p.Name)
		}
	}
	if len(observing) > 0 {
		notes = append(notes, "pools in mode Observe count as Active: "+display.Some(observing, 5))
	}
	if len(replacing) > 0 {
		notes = append(notes, "what scaleDown.replace may save later is not counted: "+display.Some(replacing, 5))
	}
	if in.Survey.PauseOrder().Pauses(in.Ledger) {
		notes = append(notes, "Sluice is paused, and counts as resumed")
	}
	return notes
}
