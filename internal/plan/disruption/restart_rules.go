package disruption

import (
	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/reason"
	"sluice.dev/sluice/internal/snapshot"
)

// awaitsSuccessor names a pod whose Deployment has been restarted. Whatever the cause, it is neither
// evicted nor restarted again. Kubernetes ends it once the successor serves, also after the drain has ended.
func awaitsSuccessor(s *subject) *state.Block {
	for _, pod := range s.pods() {
		if status, _ := s.RestartOf(pod, s.node); status != state.RestartUnderWay {
			continue
		}
		w := s.WorkloadOf(pod)
		return state.Blockf(events.CodeRestarting, w.Object(),
			"%s was restarted, and pod %s stays until its successor is Ready; the pod annotation %s=true has it evicted",
			w, pod.Name, api.AllowDowntimeAnnotation)
	}
	return nil
}

// cannotRestart does not take a Deployment down to save money, unless its own rollout would.
func cannotRestart(s *subject) *state.Block {
	return firstUnrestartable(s, func(*state.Workload) bool { return false })
}

// staysUnrestartable lets an unneeded node keep its timer through a rollout. It
// also passes one of a pool that is above its maximum, which may yet go for that.
func staysUnrestartable(s *subject) *state.Block {
	if s.cause.Timed && s.pool.Surplus() > 0 {
		return nil
	}
	return firstUnrestartable(s, func(w *state.Workload) bool { return w.RollingOut() && !s.node.UnneededSince.IsZero() })
}

func firstUnrestartable(s *subject, mayPass func(*state.Workload) bool) *state.Block {
	if !s.cause.SavesMoney {
		return nil
	}
	for _, pod := range s.pods() {
		why := whyNoRestart(s, pod)
		if why == "" || mayPass(s.WorkloadOf(pod)) {
			continue
		}
		w := s.WorkloadOf(pod)
		return state.Blockf(events.CodeCannotRestart, w.Object(),
			"%s would be down without pod %s, and cannot be restarted: %s; the pod annotation %s=true waives this",
			w, pod.Name, why, api.AllowDowntimeAnnotation)
	}
	return nil
}

// whyNoRestart also holds against a pod that its last restart came to nothing: each uses up a revision of the rollback history.
func whyNoRestart(s *subject, pod *snapshot.Pod) string {
	status, why := s.RestartOf(pod, s.node)
	mayHaveReturned := status == state.RestartPossible && pod.RestartedFor != "" && pod.Shape.ToleratesDrain()
	if mayHaveReturned && s.FailureOf(api.PodsStayAway, reason.Node(s.node.Name)) != nil {
		return "it tolerates the taint " + api.DrainTaint + ", and a pod came back in the node's last drain"
	}
	return why
}
