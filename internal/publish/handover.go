package publish

import (
	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
)

func handoverRef(h *api.Handover) corev1.ObjectReference {
	return corev1.ObjectReference{APIVersion: api.GroupVersion.String(), Kind: kube.Handovers.Name, Name: h.Name, UID: h.UID}
}

// AddHaltedHandover takes in a takeover or release that was found waiting for a person.
func (r *Report) AddHaltedHandover(h *api.Handover) {
	r.now().recordEvent(handoverRef(h), corev1.EventTypeWarning, "HandoverHalted", h.Spec.Message)
}

// AddHandoverStep takes in a step of a takeover or release. After is nil if it has ended a release.
func (r *Report) AddHandoverStep(before, after *api.Handover, err error) {
	switch {
	case err != nil:
		r.log.Warn("handover step failed", "phase", before.Spec.Phase, "error", err)
		r.now().recordEventOnce(handoverRef(before), corev1.EventTypeWarning, "HandoverStepFailed",
			string(before.Spec.Phase), err.Error)
	case after == nil:
		r.log.Info("handover released")
	case after.Spec.Halted:
		r.log.Warn("handover halted", "phase", after.Spec.Phase, "error", after.Spec.Message)
		r.now().recordEvent(handoverRef(before), corev1.EventTypeWarning, "HandoverHalted", after.Spec.Message)
	case after.Spec.Phase != before.Spec.Phase:
		r.log.Info("handover advanced", "phase", after.Spec.Phase)
	}
}
