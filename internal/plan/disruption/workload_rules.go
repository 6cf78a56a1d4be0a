package disruption

import (
	"cmp"
	"fmt"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/reason"
	"sluice.dev/sluice/internal/snapshot"
)

// pdbClosed names a PodDisruptionBudget that allows none of the node's evictions.
// One is enough to start, since pods can leave one after another.
func pdbClosed(s *subject) *state.Block {
	for pod, pdb := range s.GuardedEvictions(s.pods()) {
		if pdb.Allowed <= 0 {
			return allowsNoEviction(pod, pdb)
		}
	}
	return nil
}

// pdbUsedUp is pdbClosed with the evictions that other drains need taken off first.
func pdbUsedUp(s *subject) *state.Block {
	for pod, pdb := range s.GuardedEvictions(s.pods()) {
		switch {
		case pdb.Allowed <= 0:
			return allowsNoEviction(pod, pdb)
		case pdb.Allowed <= s.Promised(pdb):
			return state.Blockf(events.CodePodDisruptionBudget, pdbObject(pdb),
				"other drains are using up PodDisruptionBudget %s, which covers pod %s", pdb.Name, pod.Key())
		}
	}
	return nil
}

func pdbStaysClosed(s *subject) *state.Block {
	if outwaitsDrains(s) {
		return nil
	}
	return pdbClosed(s)
}

func allowsNoEviction(pod *snapshot.Pod, pdb *snapshot.PDB) *state.Block {
	return state.Blockf(events.CodePodDisruptionBudget, pdbObject(pdb),
		"PodDisruptionBudget %s allows no eviction of pod %s", pdb.Name, pod.Key())
}

func pdbObject(pdb *snapshot.PDB) string {
	return "poddisruptionbudget/" + pdb.Namespace + "/" + pdb.Name
}

// outwaitsDrains reports whether an unneeded node keeps its timer because other drains are under
// way, or have just ended. The PodDisruptionBudgets that they have closed will open again, maybe late.
func outwaitsDrains(s *subject) bool {
	if s.node.UnneededSince.IsZero() {
		return false
	}
	if s.HadRemovals {
		return true
	}
	var shrank time.Time
	for i := range s.Ledger.Groups {
		shrank = state.Latest(shrank, s.Ledger.Groups[i].ShrankAt.Time)
	}
	return s.Now.Before(shrank.Add(s.Timing.DrainTimeout))
}

// workloadFailing names a workload that has a Ready pod on the node, and whose controller
// cannot create pods. It need lack none yet.
func workloadFailing(s *subject) *state.Block { return firstWorkload(s, (*state.Workload).Failing) }

// workloadShort names one that is failing, or else one that lacks pods.
func workloadShort(s *subject) *state.Block {
	if block := workloadFailing(s); block != nil {
		return block
	}
	return firstWorkload(s, func(w *state.Workload) bool { return w.Missing() > 0 })
}

// workloadStaysShort lets an unneeded node keep its timer through a shortage that may pass. Every rollout
// and scale-up makes one for a moment, and so do our own drains. The node then waits for its turn instead.
func workloadStaysShort(s *subject) *state.Block {
	if Requested(s.View, s.node) {
		return nil
	}
	since := s.node.UnneededSince
	patience := since.Add(s.pool.ScaleDown.After + s.Timing.DrainTimeout)
	if !since.IsZero() && (s.Now.Before(patience) || outwaitsDrains(s)) {
		return workloadFailing(s)
	}
	return workloadShort(s)
}

func firstWorkload(s *subject, blocks func(*state.Workload) bool) *state.Block {
	for _, pod := range s.pods() {
		w := s.ServedBy(pod, s.node)
		if w == nil || !blocks(w) {
			continue
		}
		block := state.Blockf(events.CodeWorkloadShort, w.Object(), "%s, so pod %s stays; the pod annotation %s=true waives this",
			w.Shortage(), pod.Name, api.AllowDowntimeAnnotation)
		if w.Failing() {
			block.Warning = w.SuccessorMissing()
		}
		return block.EndingAt(w.NextAvailable)
	}
	return nil
}

// siblingUnschedulable holds a node back while pods that were evicted for the same cause may be finding none.
func siblingUnschedulable(s *subject) *state.Block {
	if !s.cause.CapacityFirst {
		return nil
	}
	for _, pod := range s.node.Pods {
		if sibling := s.UnschedulableSibling(pod); sibling != nil && !pod.DaemonOrMirror {
			return state.Blockf(events.CodeWaitingForRoom, reason.Pod(sibling),
				"pod %s of the same workload has no node yet", sibling.Key())
		}
	}
	return nil
}

// wouldHoldUpRoll keeps the turn from a node whose drain could not start, for as long as one of its workloads
// is missing a pod. Where that is another drain's doing, it passes.
func wouldHoldUpRoll(s *subject) *state.Block {
	if s.SiblingsMoving(s.node) {
		return nil
	}
	return cmp.Or(siblingUnschedulable(s), workloadShort(s))
}

// jobCannotRetry names a pod whose eviction could fail its Job.
func jobCannotRetry(s *subject) *state.Block {
	for _, pod := range s.pods() {
		if pod.Owner.Kind != snapshot.KindJob || pod.Terminating || classOf(pod, s.node) != unwaivedPod || s.Abandoned(pod, s.node) {
			continue
		}
		job := s.WorkloadOf(pod)
		if job.Controller == nil {
			continue
		}
		if why := whyNoRetry(job, pod, s.node); why != "" {
			return state.Blockf(events.CodeJobCannotRetry, reason.Pod(pod),
				"an eviction could fail %s: %s; the node stays until the pod ends", job, why).
				WaivedBy("the pod annotation " + snapshot.SafeToEvictAnnotation + "=true, or " + orWaiver)
		}
	}
	return nil
}

// whyNoRetry counts the pods of other drains, and those that are ending: they use up the Job's retries too.
func whyNoRetry(job *state.Workload, pod *snapshot.Pod, on *state.Node) string {
	retries := job.Controller.Retries
	switch {
	case retries.Never != "":
		return retries.Never
	case pod.IndexFailures >= retries.PerIndex:
		return "the pod's index has used up its backoffLimitPerIndex"
	case job.Existing+job.Terminating <= retries.Left:
		return ""
	}
	failures := job.Terminating
	for n, pods := range job.ByNode {
		if n == on || n.Leaving() {
			failures += pods
		}
	}
	if failures <= retries.Left {
		return ""
	}
	return fmt.Sprintf("its backoffLimit allows %s, and draining would cause %d",
		reason.Count(max(0, retries.Left), "more failure"), failures)
}
