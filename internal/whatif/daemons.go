package whatif

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/plan/fit"
	"sluice.dev/sluice/internal/reason"
	"sluice.dev/sluice/internal/snapshot"
)

// daemonTolerations are those that the DaemonSet controller adds, as far as they matter on a Ready node.
var daemonTolerations = []corev1.Toleration{
	{Key: corev1.TaintNodeUnschedulable, Operator: corev1.TolerationOpExists},
	{Key: corev1.TaintNodeDiskPressure, Operator: corev1.TolerationOpExists},
	{Key: corev1.TaintNodeMemoryPressure, Operator: corev1.TolerationOpExists},
	{Key: corev1.TaintNodePIDPressure, Operator: corev1.TolerationOpExists},
}

// systemPriorities are the classes that every cluster has, and that files therefore lack.
var systemPriorities = map[string]int32{"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}

// daemonRollout is what has come of a DaemonSet.
type daemonRollout struct {
	Rollout
	next *snapshot.Pod
	// lacking holds, by node, why its pod is not there. No new node helps such a pod.
	lacking map[string]events.Reason
}

// rollOutDaemons gives each node the DaemonSet's new pod, if that fits or can preempt others. Those then wait for a node.
func (w *World) rollOutDaemons(of *workload, pods []*snapshot.Pod) daemonRollout {
	tolerant := *of
	tolerant.template = withDaemonTolerations(of.template)
	tolerant.earlier = withDaemonTolerations(of.earlier)
	r := w.revisionOf(&tolerant, slices.DeleteFunc(slices.Clone(pods), func(pod *snapshot.Pod) bool { return pod.Node == "" }))
	if priority := systemPriorities[of.template.Spec.PriorityClassName]; priority > r.next.Shape.Priority {
		shape := *r.next.Shape
		shape.Priority = priority
		r.next.Shape = w.interner.WithRequests(&shape, shape.Requests)
	}
	result := daemonRollout{Rollout: Rollout{Object: of.object(), Before: len(pods)}, next: r.next, lacking: map[string]events.Reason{}}
	present := map[string]*snapshot.Pod{}
	var gone, preempted []*snapshot.Pod
	for _, pod := range pods {
		present[pod.Node] = pod
		if pod.Node == "" && r.outdated(pod) {
			gone = append(gone, pod)
		}
	}

	cluster := fit.New(&w.snap, w.snap.Nodes)
	probe := cluster.Probe(r.next)
	var hosts []string
	for _, n := range cluster.Nodes() {
		old := present[n.Name]
		stays := old != nil && (of.keepsPods || !r.outdated(old))
		switch {
		case !n.Ready:
			continue
		case !stays && !probe.SuitsDevicesAside(n.Node):
			if old != nil {
				gone = append(gone, old)
			}
			continue
		}
		result.Wanted++
		if stays {
			result.Done++
			continue
		}
		result.Replaces = result.Replaces || old != nil
		if r.refusal != nil {
			result.lacking[n.Name] = reason.For(events.CodeCreationRefused, of.object(), "%v", r.refusal)
			continue
		}
		first := old
		if of.surge > 0 {
			first = nil // the old pod goes only once the new one runs
		}
		victims, fits := victimsFor(probe, r.next, n, first)
		if !fits {
			result.lacking[n.Name] = reason.For(events.CodeDaemonPodUnschedulable, of.object(), "")
			continue
		}
		result.Done++
		hosts, preempted = append(hosts, n.Name), append(preempted, victims...)
		if old != nil {
			gone = append(gone, old)
		}
	}

	w.remove(slices.Concat(gone, preempted))
	for _, node := range hosts {
		w.run(node, []*snapshot.Pod{r.next})
	}
	replaced := slices.DeleteFunc(preempted, func(pod *snapshot.Pod) bool { return pod.Owner.Kind == "" })
	w.create(edited(replaced, func(pod *snapshot.Pod) { pod.Node, pod.Unschedulable = "", true }))
	return result
}

func withDaemonTolerations(template *corev1.PodTemplateSpec) *corev1.PodTemplateSpec {
	if template == nil {
		return nil
	}
	tolerant := *template
	tolerant.Spec.Tolerations = slices.Concat(template.Spec.Tolerations, daemonTolerations)
	return &tolerant
}

// victimsFor returns the pods that must be preempted, lowest priority first, for one to fit on a node that old has left.
func victimsFor(probe *fit.Probe, pod *snapshot.Pod, n *fit.Node, old *snapshot.Pod) (victims []*snapshot.Pod, fits bool) {
	leaves := func(other *snapshot.Pod) bool { return other == old || slices.Contains(victims, other) }
	lower := slices.DeleteFunc(slices.Clone(n.Pods), func(other *snapshot.Pod) bool {
		return pod.Shape.NeverPreempts || other.DaemonOrMirror || other.Shape.Priority >= pod.Shape.Priority
	})
	slices.SortStableFunc(lower, func(a, b *snapshot.Pod) int { return cmp.Compare(a.Shape.Priority, b.Shape.Priority) })
	for !probe.FitsWithout(n, leaves) {
		if len(victims) == len(lower) {
			return nil, false
		}
		victims = lower[:len(victims)+1]
	}
	return victims, true
}

// result leaves out the nodes that have gone since.
func (d daemonRollout) result(w *World) (result Rollout, stuck []events.Stuck) {
	var nodes []string
	var why events.Reason
	for _, n := range w.snap.Nodes {
		if lacks, found := d.lacking[n.Name]; found {
			nodes, why = append(nodes, n.Name), lacks
		}
	}
	result = d.Rollout
	result.Wanted = result.Done + len(nodes)
	if len(nodes) == 0 {
		return result, nil
	}
	why.Message = cmp.Or(why.Message, "the DaemonSet's pod does not fit on "+display.Some(nodes, 3)+
		", and no new node would help; give it a higher priority, or smaller requests")
	return result, []events.Stuck{{Pod: d.next.Key(), Replicas: len(nodes), Reasons: []events.Reason{why}}}
}
