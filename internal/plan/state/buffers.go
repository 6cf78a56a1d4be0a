package state

import (
	"sluice.dev/sluice/internal/extension"
	"sluice.dev/sluice/internal/snapshot"
	"sluice.dev/sluice/internal/undo"
)

// Buffer is a CapacityBuffer: headroom for a number of pods of one shape, in whichever pools suit them.
type Buffer struct {
	*extension.CapacityBuffer
	Object string
	// Pod is nil, and Count zero, if Refusal says why it has none.
	Pod     *snapshot.Pod
	Count   int
	Refusal *Block
	// Quota says why Count is less than it asks for, if so.
	Quota *Block
}

// KeepBuffers sets the View's Buffers.
func (c *Cluster) KeepBuffers(buffers []*Buffer) { undo.Set(&c.log, &c.Buffers, buffers) }

// InCharge reports whether it is for Sluice to answer in the status of another project's objects. In a trial it is not.
func (v *View) InCharge() bool {
	if v.Halts.Paused || v.Halts.Autoscaler != nil && v.Halts.Autoscaler.StopsGrowth {
		return false
	}
	for _, p := range v.Pools {
		if !p.Observes() {
			return true
		}
	}
	return false
}
