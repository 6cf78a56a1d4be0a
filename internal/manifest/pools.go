package manifest

import (
	"errors"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/plan"
	"sluice.dev/sluice/internal/snapshot"
)

// checkPool refuses a Pool with a value that a plan could not use, while its
// file is still known. One from a dump is let through: its cluster really holds
// it, and the plan should show what follows from that.
func checkPool(obj kube.Object) error {
	pool, ok := obj.(*api.Pool)
	if !ok || pool.UID != "" {
		return nil
	}
	// A bad selector breaks only its own Pool, here as in a cluster.
	pool = pool.DeepCopy()
	pool.Spec.Selector = nil
	for _, p := range plan.NewSurvey(&snapshot.Snapshot{Pools: []*api.Pool{pool}}).Pools {
		if p.Invalid != nil {
			return errors.New(p.Invalid.Message)
		}
	}
	return nil
}
