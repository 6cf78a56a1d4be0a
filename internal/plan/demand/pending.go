package demand

import (
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/reason"
	"sluice.dev/sluice/internal/snapshot"
)

// pendingPods is the pods that exist and have no node.
type pendingPods struct{}

// Demand implements [Source].
func (pendingPods) Demand(c *state.Cluster) []Demand {
	demand := make([]Demand, 0, len(c.Survey.Unbound))
	for _, pod := range c.Survey.Unbound {
		if pod.Terminating || pod.DaemonOrMirror || refusalOf(&c.View, pod) != nil || c.Survey.GangOf(pod) != nil {
			continue
		}
		if !placeIfNominated(c, pod) && needsNode(c, pod, pod.Unschedulable || needsNoVerdict(&c.View, pod)) {
			demand = append(demand, Demand{Pod: pod, Count: 1})
		}
	}
	return demand
}

// needsNoVerdict reports whether a pod is demand before the scheduler has tried it.
// Another scheduler or a gang may hold it back for as long as they like, and Sluice's fit is known to be wrong for a refused one.
func needsNoVerdict(v *state.View, pod *snapshot.Pod) bool {
	return !pod.Shape.OtherScheduler && pod.Membership == nil && !pod.Shape.Expendable() && v.Refused(pod) == nil && !ignored(v, pod)
}

// ignored reports whether no scheduler has touched a pod for longer than a backlog or a volume's provisioning would explain.
// It asks for no pass at that time, which would be a write to the Ledger for each new pod.
func ignored(v *state.View, pod *snapshot.Pod) bool {
	return pod.Verdict == "" && pod.VerdictAt == 0 && !pod.Created.IsZero() && v.Now.Sub(pod.Created) >= v.Timing.ProvisionTimeout
}

// needsNode reports whether a waiting pod is demand, and lists one that is not. due says that it need not wait for the scheduler.
func needsNode(c *state.Cluster, pod *snapshot.Pod, due bool) bool {
	delayEnds := pod.Created.Add(pod.Delay)
	switch request := holdingBack(&c.View, pod); {
	case pod.Gated:
		c.ReportWaiting(entry(pod, reason.For(events.CodeSchedulingGated, "", "the pod has a scheduling gate")))
	case pod.Shape.Unsupported != "":
		c.ReportStuck(entry(pod, state.Unsupported(pod).Reason()))
	case !due:
	case request != nil:
		reportHeldBack(c, pod, request)
	case pod.Shape.Expendable():
		c.ReportStuck(entry(pod, reason.For(events.CodeExpendable, "",
			"the pod's priority, %d, is below %d", pod.Shape.Priority, snapshot.ExpendableBelow)))
	case pod.Delay > 0 && c.Await(delayEnds):
		c.ReportWaiting(entry(pod, reason.For(events.CodeScaleUpDelay, "",
			"the pod's annotation delays a scale-up until %s", display.Time(delayEnds))))
	default:
		return true
	}
	return false
}

func placeIfNominated(c *state.Cluster, pod *snapshot.Pod) (placed bool) {
	n := nominatedNode(c, pod)
	if n == nil {
		return false
	}
	// A gang's member holds its place while it waits for the others.
	if pod.Unschedulable && c.Fit.Probe(pod).Fits(n.Fit) && c.Survey.GangOf(pod) == nil {
		c.ExpectBinding(pod)
	}
	c.Fit.Place(pod, n.Fit)
	return true
}

// nominatedNode returns the node on which the scheduler holds capacity for a pod against others, or nil.
func nominatedNode(c *state.Cluster, pod *snapshot.Pod) *state.Node {
	if !pod.Preempting() {
		return nil
	}
	n := c.Node(pod.Nominated)
	if n == nil || n.Leaving() || !n.Ready || !c.Fit.Probe(pod).Suits(n.Node) {
		return nil
	}
	if pod.VerdictAt == 0 || c.Fit.Probe(pod).Fits(n.Fit) {
		return n
	}
	// The scheduler would wait for ever on a pod that is stuck in deletion.
	for _, ending := range n.PodSummary().Ending {
		givesUpAt := state.Latest(ending.Deadline, time.Unix(pod.VerdictAt, 0)).Add(state.BindTimeout)
		waiting := c.Await(givesUpAt)
		if !waiting {
			return nil
		}
	}
	return n
}

func entry(pod *snapshot.Pod, why events.Reason) events.Stuck {
	return Entries([]*snapshot.Pod{pod}, why)[0]
}
