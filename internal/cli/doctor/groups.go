package doctor

import (
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/pool"
)

// checkGroup finds the mistakes by which a PoolGroup's limits would not hold as meant.
func (e *exam) checkGroup(g *api.PoolGroup) {
	fix := "kubectl edit poolgroups.sluice.dev " + g.Name
	invalid := pool.ParseGroup(g).Invalid
	counted := g.Status.ObservedGeneration == g.Generation
	switch {
	case invalid != nil:
		e.add("pools", Fail,
			"PoolGroup "+g.Name+" cannot be read, so no pool that it may cover is resized: "+invalid.Message, fix)
	case counted && g.Status.Nodes == 0 && len(g.Status.Pools) == 0:
		e.add("pools", Warn, "PoolGroup "+g.Name+" selects no node and no Pool, so it limits nothing", fix)
	}
}
