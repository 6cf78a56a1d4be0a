package plan

import (
	"fmt"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/snapshot"
)

// jobAtRisk names a pod of the node whose eviction could fail its Job. The pods of
// other drains, and those that are ending, use up the Job's retries too.
func (p *planner) jobAtRisk(n *node) *events.Reason {
	for _, pod := range n.Pods {
		if pod.Owner.Kind != snapshot.KindJob || pod.Terminating || pod.DaemonOrMirror || pod.SafeToEvict || pod.Shape.Expendable() {
			continue
		}
		job := p.replicasOf(pod)
		if job.controller == nil {
			continue
		}
		if why := job.cannotRetry(pod, n); why != "" {
			return because(events.CodeJobCannotRetry, podObject(pod), "an eviction could fail %s: %s; the node stays until the pod ends, "+
				"unless the pod is annotated %s=true", job, why, snapshot.SafeToEvictAnnotation)
		}
	}
	return nil
}

func (r *replicas) cannotRetry(pod *snapshot.Pod, on *node) string {
	retries := r.controller.Retries
	if retries.Never != "" {
		return retries.Never
	}
	if pod.IndexFailures >= retries.PerIndex {
		return "the pod's index has used up its backoffLimitPerIndex"
	}
	if r.existing+r.terminating <= retries.Left {
		return ""
	}
	failures := r.terminating
	for n, pods := range r.byNode {
		if n == on || n.victim() != nil {
			failures += pods
		}
	}
	if failures <= retries.Left {
		return ""
	}
	return fmt.Sprintf("its backoffLimit allows %s, and draining would cause %d", count(max(0, retries.Left), "more failure"), failures)
}
