package demand

import (
	"cmp"
	"slices"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/plan/state"
	"sluice.dev/sluice/internal/reason"
	"sluice.dev/sluice/internal/snapshot"
)

// ReportStuck reports pods that get no node, for these reasons. One that runs well
// on a retiring node is not stuck: the reasons are then why its node stays.
func ReportStuck(c *state.Cluster, pods []*snapshot.Pod, reasons ...events.Reason) {
	var plain []*snapshot.Pod
	for _, pod := range pods {
		switch refusal := refusalOf(&c.View, pod); {
		case pod.Node != "":
			c.Strand(c.Node(pod.Node), pod, reasons)
		case refusal != nil:
			own := append([]events.Reason{c.BackingOff(refusal.Object, refusal.Failure).Reason()}, reasons...)
			c.ReportStuck(Entries([]*snapshot.Pod{pod}, own...)...)
		default:
			plain = append(plain, pod)
		}
	}
	c.ReportStuck(Entries(plain, reasons...)...)
}

// ReportRest lists each pod that has long been without a node, and that no stage has listed.
func ReportRest(c *state.Cluster) {
	var listed map[string]bool
	for _, pod := range c.Survey.Unbound {
		refusal := refusalOf(&c.View, pod)
		if pod.Terminating || refusal == nil && !overdue(c, pod) {
			continue
		}
		if listed == nil {
			listed = c.ListedPods()
		}
		switch {
		case listed[pod.Key()]:
		case pod.DaemonOrMirror:
			reportDaemonPod(c, pod)
		case refusal != nil && refusal.NewNode != api.NewNodeUsed:
			ReportStuck(c, []*snapshot.Pod{pod})
		case longRefused(&c.View, pod):
			c.ReportStuck(entry(pod, whyWaiting(&c.View, pod)))
		default:
			c.ReportWaiting(entry(pod, whyWaiting(&c.View, pod)))
		}
	}
}

// overdue reports whether the scheduler has had its time for a pod.
func overdue(c *state.Cluster, pod *snapshot.Pod) bool {
	since := pod.Created
	switch {
	case pod.VerdictAt != 0:
		since = time.Unix(pod.VerdictAt, 0)
	case pod.Unschedulable:
		since = time.Time{}
	}
	due := since.Add(state.BindTimeout)
	if pod.DaemonOrMirror {
		return pod.Unschedulable && !c.Await(due)
	}
	// A pod from a manifest has no age, and others are only listed, which needs no pass.
	return !since.IsZero() && !c.Now.Before(due)
}

// longRefused reports whether a pod that seems to fit has waited for longer than a node takes to
// come, with none to show for it. It stays stuck while the scheduler has its last chance.
func longRefused(v *state.View, pod *snapshot.Pod) bool {
	since := time.Unix(pod.VerdictAt, 0)
	e := v.Expectation(api.PodsBind, state.BindingObject(pod))
	if !e.Open() || e.Failure != nil || pod.VerdictAt == 0 || v.Now.Sub(since) < v.Timing.ProvisionTimeout {
		return false
	}
	return len(v.Arriving()) == 0 && !slices.ContainsFunc(v.Pools, func(p *state.Pool) bool { return p.GrewAt.After(since) })
}

// reportDaemonPod is for a pod that only its own node can take. A new node would be no help.
func reportDaemonPod(c *state.Cluster, pod *snapshot.Pod) {
	n := c.Node(pod.Shape.PinnedTo())
	if n != nil && (n.Leaving() || !n.Ready) {
		return
	}
	object, node := "", "its node"
	if n != nil {
		object, node = reason.Node(n.Name), "node "+n.Name
	}
	c.ReportStuck(entry(pod, reason.For(events.CodeDaemonPodUnschedulable, object,
		"the DaemonSet's pod does not fit on %s, and no new node would help; give it a higher priority, or smaller requests: %.600s",
		node, cmp.Or(pod.Verdict, "the scheduler gives no reason"))))
}

func whyWaiting(v *state.View, pod *snapshot.Pod) events.Reason {
	switch {
	case !pod.Unschedulable:
		return reason.For(events.CodeAwaitingScheduler, "",
			"the scheduler has neither bound the pod nor found it unschedulable: %.600s", cmp.Or(pod.Verdict, "is it running?"))
	case pod.Preempting():
		return reason.For(events.CodeAwaitingScheduler, reason.Node(pod.Nominated),
			"the scheduler is preempting pods on node %s for it", pod.Nominated)
	case v.Expectation(api.PodsBind, state.BindingObject(pod)).Open() || len(v.Arriving()) == 0 && v.ExpectsBindings():
		return reason.For(events.CodeAwaitingScheduler, "",
			"such pods fit on a node in service, and the scheduler last said: %.600s", cmp.Or(pod.Verdict, "nothing"))
	case len(v.Arriving()) == 0:
		return reason.For(events.CodeObserveMode, "", "a pool would grow for it, but is in mode Observe")
	}
	return reason.For(events.CodeNodeStarting, "", "a node for it is on its way")
}
