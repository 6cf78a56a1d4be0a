package manifest

import (
	"errors"
	"fmt"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/pool"
)

// checkPool refuses a Pool with a value that a plan could not use, while its
// file is still known. One from a dump is let through: its cluster really holds
// it, and the plan should show what follows from that.
func checkPool(obj kube.Object) error {
	object, ok := obj.(*api.Pool)
	if !ok || object.UID != "" {
		return nil
	}
	// A bad selector breaks only its own Pool, here as in a cluster.
	object = object.DeepCopy()
	object.Spec.Selector = nil
	if problems := pool.Parse(object).Problems(); len(problems) > 0 {
		return errors.New(problems[0].Message)
	}
	if *object.Spec.MaxNodes > api.LargestPool {
		return fmt.Errorf("spec.maxNodes: should be less than or equal to %d", api.LargestPool)
	}
	return nil
}
