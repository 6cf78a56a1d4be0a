package pool

import (
	"slices"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/reason"
	"sluice.dev/sluice/internal/snapshot"
)

// UnfinishedHandover describes a takeover or release that is under way or has halted, if there is one.
func UnfinishedHandover(handovers []*api.Handover) *events.Reason {
	for _, h := range handovers {
		if !h.Spec.UnderWay() {
			continue
		}
		command, state := "takeover", "is in phase "+string(h.Spec.Phase)
		if h.Spec.Releasing() {
			command = "release"
		}
		if h.Spec.Halted {
			state = "has halted (" + h.Spec.Message + ")"
		}
		return new(reason.For(events.CodeHandoverUnfinished, "handover/"+h.Name,
			"a %s %s, and the cluster may have no autoscaler: unless it is running, run `sluice %s` again", command, state, command))
	}
	return nil
}

// ReturnedAutoscalers lists those that a finished takeover has stopped, and that have replicas again.
func (s *Survey) ReturnedAutoscalers() []api.Autoscaler {
	var returned []api.Autoscaler
	for _, h := range s.Handovers {
		for _, a := range h.Spec.Autoscalers {
			runs := func(d *snapshot.Deployment) bool {
				return d.Namespace == a.Namespace && d.Name == a.Name && d.Replicas > 0
			}
			if h.Spec.Phase == api.HandoverDone && slices.ContainsFunc(s.Deployments, runs) {
				returned = append(returned, a)
			}
		}
	}
	return returned
}
