package doctor

import (
	"k8s.io/apimachinery/pkg/api/meta"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/pool"
)

// checkGroup finds the mistakes by which a PoolGroup's limits would not hold as meant.
func (e *exam) checkGroup(g *api.PoolGroup) {
	fix := "kubectl edit poolgroups.sluice.dev " + g.Name
	parsed := pool.ParseGroup(g)
	ready := meta.FindStatusCondition(g.Status.Conditions, api.ConditionReady)
	counted := g.Status.ObservedGeneration == g.Generation
	switch {
	case parsed.Invalid != nil:
		e.add("pools", Fail,
			"PoolGroup "+g.Name+" cannot be read, so no pool that it may cover is resized: "+parsed.Invalid.Message, fix)
	case len(parsed.Mistakes) > 0:
		e.add("pools", Fail, "PoolGroup "+g.Name+": "+parsed.Mistakes[0].Message, fix)
	case counted && ready != nil && ready.Reason == string(events.CodeUnknownResource):
		e.add("pools", Warn, "PoolGroup "+g.Name+": "+ready.Message, fix)
	case counted && ready != nil && ready.Reason == string(events.CodeNoPrice):
		e.add("pools", Fail, ready.Message, "give that Pool a spec.pricePerHour; `sluice cost` says if the cloud's prices cannot be read")
	case counted && g.Status.Nodes == 0 && len(g.Status.Pools) == 0:
		e.add("pools", Warn, "PoolGroup "+g.Name+" selects no node and no Pool, so it limits nothing", fix)
	}
}
