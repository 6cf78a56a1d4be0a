package publish

import (
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/drain"
	"sluice.dev/sluice/internal/publish/history"
	"sluice.dev/sluice/internal/reason"
)

func (r roundReport) reportRefusedPDBs(refused []RefusedPDB) {
	for _, pdb := range refused {
		r.recordEvent(r.poolRef(pdb.Pool), corev1.EventTypeWarning, "ScaleDownFailed", pdb.Err.Error())
	}
}

func (r roundReport) reportDrainSteps(steps []DrainStep) {
	for _, step := range steps {
		node := step.Node.Name
		if step.Removal == nil && step.Err == nil {
			r.log.Info("taint lifted", "node", node, "drain", step.Node.DrainID)
		}
		r.recordEvictions(step)
		for _, pod := range step.Evicted {
			r.log.Info("pod evicted", "pod", pod.Key(), "node", node, "drain", step.Removal.DrainID)
			r.recordEvent(podRef(pod), corev1.EventTypeNormal, "ScaleDown", "evicted so that node "+node+" can be removed")
		}
		r.reportRestarts(step)
		switch {
		case step.Err == nil || errors.Is(step.Err, drain.ErrChanged):
		case errors.Is(step.Err, drain.ErrOtherAutoscaler) || errors.Is(step.Err, drain.ErrNoController):
			r.log.Warn("nothing evicted", "node", node, "error", step.Err)
			r.recordEvent(r.nodeRef(node, ""), corev1.EventTypeWarning, "ScaleDownFailed",
				"nothing is evicted: "+step.Err.Error())
		default:
			r.log.Warn("drain step failed", "node", node, "error", step.Err)
		}
	}
}

// reportRestarts leaves out the refused, of which the next plan warns. A
// restart has a precondition, so only one replica makes it, and sums are exact.
func (r roundReport) reportRestarts(step DrainStep) {
	for _, restart := range step.Restarts {
		if restart.Refusal != nil {
			continue
		}
		deployment, pod := restart.Deployment, restart.Pod
		r.log.Info("Deployment restarted", "deployment", deployment.Namespace+"/"+deployment.Name,
			"pod", pod.Key(), "node", pod.Node, "drain", step.Removal.DrainID)
		r.metrics.Restarted(step.Pool)

		about := objectRef(reason.Object(deployment.Kind, deployment.Namespace, deployment.Name))
		about.UID = restart.Seen.UID
		r.recordEvent(about, corev1.EventTypeNormal, "Restarted",
			fmt.Sprintf("restarted so that node %s can be removed; pod %s stays until its successor is Ready", pod.Node, pod.Name))

		entry := history.Entry(step.Pool, step.Removal, api.FateDraining, r.PlannedAt)
		entry.Restarted = []string{pod.Key()}
		r.removals = append(r.removals, entry)
	}
}
