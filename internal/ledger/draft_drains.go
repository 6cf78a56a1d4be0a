package ledger

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"math"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/snapshot"
	"sluice.dev/sluice/internal/undo"
)

// StartDrain records a node's removal. utilization is the share of it that is requested.
func (d *Draft) StartDrain(g *api.Group, n *snapshot.Node, why api.Reason, utilization float64) {
	// No two drains share an ID, so a taint that outlives its drain is known for an orphan.
	id := sha256.Sum256(fmt.Appendf(nil, "%s %d", n.UID, d.now.UnixMicro()))
	d.setRemovals(g, append(g.Removals, api.NodeRemoval{
		Node: n.Name, UID: n.UID, DrainID: hex.EncodeToString(id[:8]), Phase: api.PhaseChosen, Since: api.At(d.now),
		Reason: why, Utilization: int(math.Round(100 * utilization)),
	}))
}

// RemoveFailedMachine records the removal of a machine that never registered. It needs no drain.
func (d *Draft) RemoveFailedMachine(g *api.Group, m api.FailedMachine) {
	d.setRemovals(g, append(g.Removals, api.NodeRemoval{
		Node: m.Name, Machine: m.Machine, Phase: api.PhaseDrained, Since: api.At(d.now), Reason: m.Reason,
	}))
}

// CancelDrain forgets a node's removal. Pointers to the group's other removals are void afterwards.
func (d *Draft) CancelDrain(g *api.Group, node string) {
	d.setRemovals(g, without(g.Removals, func(r api.NodeRemoval) bool { return r.Node == node }))
}

func (d *Draft) setRemovals(g *api.Group, removals []api.NodeRemoval) {
	undo.Save(d.log, g)
	g.Removals = removals
	retarget(g, 0)
}

// PassEvictionCheck notes that the Eviction API would refuse none of a node's pods.
func (d *Draft) PassEvictionCheck(r *api.NodeRemoval) { undo.Set(d.log, &r.Checked, true) }

// NoteForce records whether a removal is past its deadline. Its evictions are then tried as a dry run again.
func (d *Draft) NoteForce(r *api.NodeRemoval, forced bool) {
	if r.Forced != forced {
		undo.Save(d.log, r)
		r.Forced = forced
		r.Checked = false
	}
}

// NoteExclusion keeps the time since which a node has been excluded from the cloud's load balancers.
func (d *Draft) NoteExclusion(r *api.NodeRemoval, excluded bool) {
	switch {
	case !excluded:
		undo.Set(d.log, &r.ExcludedAt, metav1.MicroTime{})
	case r.ExcludedAt.IsZero():
		undo.Set(d.log, &r.ExcludedAt, api.At(d.now))
	}
}

// RestartDrain takes a drain back to its first phase. Pods that come meanwhile have not come back.
func (d *Draft) RestartDrain(r *api.NodeRemoval) {
	if r.Phase == api.PhaseChosen {
		return
	}
	undo.Save(d.log, r)
	enter(r, api.PhaseChosen, d.now)
	r.Checked = false
	r.NewestPod = metav1.MicroTime{}
}

// EnterTainted notes that the node has its taint, and that nothing is evicted yet.
func (d *Draft) EnterTainted(r *api.NodeRemoval) {
	if r.Phase != api.PhaseTainted {
		undo.Save(d.log, r)
		enter(r, api.PhaseTainted, d.now)
	}
}

// EnterEvicting notes that some pods have yet to leave. Each time there are fewer, the drain has made
// progress. newestPod is when the youngest was created; only the first value counts.
func (d *Draft) EnterEvicting(r *api.NodeRemoval, pods int, newestPod time.Time) {
	if r.Phase == api.PhaseEvicting && pods >= r.Pods {
		return
	}
	undo.Save(d.log, r)
	enter(r, api.PhaseEvicting, d.now)
	r.Pods = pods
	r.Occupied = true
	if r.NewestPod.IsZero() {
		r.NewestPod = api.At(newestPod)
	}
}

// EnterDrained notes that no pod is left that matters.
func (d *Draft) EnterDrained(r *api.NodeRemoval) {
	if r.Phase != api.PhaseDrained {
		undo.Save(d.log, r)
		enter(r, api.PhaseDrained, d.now)
		r.Pods = 0
	}
}
