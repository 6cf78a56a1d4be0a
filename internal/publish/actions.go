package publish

import (
	"errors"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/internal/drain"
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
