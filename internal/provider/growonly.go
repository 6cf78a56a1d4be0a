package provider

import (
	"fmt"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
)

// NeverShrinks says why a group only grows, if its reference alone tells. It needs no read, so it holds offline too.
//
// Cluster API leaves it to a MachinePool's infrastructure provider which instance goes, and most never read the
// delete-machine annotation. Azure's deletes an annotated Machine at once, whatever the size, and keeps its own copy of
// the annotation. So a shrink could not be called off, and a size that came after the replacement could cost an undrained node.
func NeverShrinks(ref api.ProviderRef) *api.Reason {
	if ref.Cloud() != api.CloudClusterAPI || ref.ClusterAPI.Kind != api.MachinePool {
		return nil
	}
	pool := ref.ClusterAPI.Defaulted()
	return &api.Reason{Code: events.CodeVictimsIgnored, Message: fmt.Sprintf(
		"MachinePool %s/%s only grows: its infrastructure provider chooses which instance goes, "+
			"and might take another than the drained one. Use a MachineDeployment for a pool that must shrink", pool.Namespace, pool.Name)}
}
