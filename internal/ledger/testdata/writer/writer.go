// Package writer changes a Ledger in each way that TestOnlyThisPackageChangesALedger must find.
package writer

import (
	"slices"

	"sluice.dev/sluice/internal/api"
)

type embedding struct {
	*api.Group
	count int
}

func write(l *api.Ledger, e embedding, pool *api.Pool, removals []api.NodeRemoval) {
	l.Spec.Paused = true                    // write
	l.Name = "other"                        // write
	l.Spec.Seen["Pod"] = "1"                // write
	l.Spec.Groups[0].Target++               // write
	l.Spec.Groups[0].Warning.Message = "hm" // write
	e.count, e.Size = 1, 2                  // write
	*e.Group = api.Group{}                  // write
	removals[0] = api.NodeRemoval{}         // write
	delete(l.Spec.Seen, "Pod")              // write
	slices.Reverse(l.Spec.Standby)          // write

	e.count = l.Spec.Groups[0].Size
	e.Group = &l.Spec.Groups[0]
	pool.Spec.Provider.OVH = nil
	slices.Reverse(slices.Clone(l.Spec.Standby))
}
