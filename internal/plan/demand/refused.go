package demand

import (
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/snapshot"
)

// The scheduler may refuse a pod where it seems to fit. No node in service is then counted on for such pods.

// refusedDemand returns those of them that new nodes are to be added for: all, where a new
// node has helped before, and else one pod in the whole cluster, to find out.
func refusedDemand(c *state.Cluster) (pods []*snapshot.Pod) {
	trying := false
	for _, pod := range c.Survey.Unbound {
		e := refusalOf(&c.View, pod)
		switch {
		case e == nil:
		case c.Survey.GangOf(pod) != nil || holdingBack(&c.View, pod) != nil: // one node would show nothing
		case e.Open():
			trying = true
		case e.NewNode == api.NewNodeUsed:
			pods = append(pods, pod)
		case e.NewNode == "" && !trying:
			trying = true
			pods = append(pods, pod)
		}
	}
	return pods
}

// turnedDown keeps a workload's lacking pods from being demand, while no new node is known to help those that it has.
func turnedDown(v *state.View, s *shortfall) *state.Block {
	e := v.Refused(s.next[0].Pod)
	if e == nil || e.NewNode == api.NewNodeUsed {
		return nil
	}
	return v.BackingOff(e.Object, e.Failure)
}

// refusalOf returns the record of the scheduler's refusals, if the pod waits for a node and is among them.
func refusalOf(v *state.View, pod *snapshot.Pod) *api.Expectation {
	if !pod.Unschedulable || pod.Terminating || pod.DaemonOrMirror {
		return nil
	}
	return v.Refused(pod)
}
