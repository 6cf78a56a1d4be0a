package plan

import (
	"slices"

	"sluice.dev/sluice/internal/snapshot"
)

// What a node costs, relatively, where no price says: about the ratios of public list prices.
const (
	perCore        = 0.02
	perGiB         = 0.004
	perAccelerator = 1.0
)

func sizeOf(r *snapshot.Resources) float64 {
	size := perCore*float64(r.CPU)/1000 + perGiB*float64(r.Memory)/(1<<30)
	for _, e := range r.Extended {
		if accelerator(e.Name) {
			size += perAccelerator * float64(e.Amount)
		}
	}
	return size
}

// price gives each pool a cost. Pools without a price are put on the scale of
// those that have one, so that the currency does not decide between them.
func (p *planner) price() {
	var prices, sizes float64
	for _, pl := range p.pools {
		if pl.template != nil && pl.price > 0 {
			prices, sizes = prices+pl.price, sizes+sizeOf(&pl.template.Allocatable)
		}
	}
	scale := 1.0
	if prices > 0 {
		scale = prices / sizes
	}
	for _, pl := range p.pools {
		pl.cost = max(0, pl.price)
		if pl.price == unpriced && pl.template != nil {
			pl.cost = scale * sizeOf(&pl.template.Allocatable)
		}
		pl.rank = pl.cost
		if i := slices.IndexFunc(p.pools, func(other *pool) bool { return other.rank > 0 && compareCost(other.rank, pl.cost) == 0 }); i >= 0 {
			pl.rank = p.pools[i].rank
		}
	}
}
