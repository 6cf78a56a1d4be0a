package pool

import (
	"slices"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/reason"
	"sluice.dev/sluice/internal/snapshot"
)

// OtherAutoscaler is a Cluster Autoscaler that could resize the pools too. Both would add
// nodes for one pod, and the smaller size, if it lands last, deletes a node undrained.
type OtherAutoscaler struct {
	events.Reason
	// StopsGrowth says that it is the operator's. Any tenant can run a pod that looks
	// like an autoscaler, and that stops only removals.
	StopsGrowth bool
}

// OtherAutoscaler returns one that can act, or nil. standby lists, as "namespace/name",
// those that wait for a Lease which Sluice holds.
func (s *Survey) OtherAutoscaler(standby []string) *OtherAutoscaler {
	search := autoscalerSearch{
		Snapshot: s.Snapshot, standby: standby, counts: snapshot.OperatorsNamespace, effect: "no pool is resized",
	}
	if why := search.run(); why != nil {
		return &OtherAutoscaler{Reason: *why, StopsGrowth: true}
	}
	search.counts = func(string) bool { return true }
	search.effect = "no node is removed"
	if why := search.run(); why != nil {
		return &OtherAutoscaler{Reason: *why}
	}
	return nil
}

type autoscalerSearch struct {
	*snapshot.Snapshot
	standby []string
	// counts chooses the namespaces to look in. An autoscaler that a takeover has recorded counts in any.
	counts func(namespace string) bool
	// effect says, for the message, what an autoscaler that is found prevents.
	effect string
}

// run looks at pods as well as Deployments. A Deployment's status does not count
// a pod that is terminating, yet that pod still acts.
func (s autoscalerSearch) run() *events.Reason {
	pods := s.autoscalerPods()
	for _, d := range s.Deployments {
		recorded := s.recorded(d)
		switch {
		case !recorded && !s.counts(d.Namespace):
		case recorded && slices.Contains(s.standby, d.Namespace+"/"+d.Name), !recorded && d.Ignored:
			pods = slices.DeleteFunc(pods, func(pod *snapshot.Pod) bool { return owns(d, pod) })
		case recorded && d.Replicas > 0:
			return scaledUpAgain(d)
		case d.Autoscaler && d.Replicas > 0:
			return s.running(d)
		case recorded || d.Autoscaler:
			if pod := s.boundPodOf(d); pod != nil {
				return s.stillThere(pod)
			}
		}
	}
	if len(pods) > 0 {
		return s.stillThere(pods[0])
	}
	return nil
}

func (s autoscalerSearch) autoscalerPods() []*snapshot.Pod {
	var pods []*snapshot.Pod
	for _, n := range s.Nodes {
		pods = append(pods, n.PodSummary().Autoscalers...)
	}
	for _, pod := range s.OnUnknownNodes {
		if pod.Autoscaler {
			pods = append(pods, pod)
		}
	}
	return slices.DeleteFunc(pods, func(pod *snapshot.Pod) bool { return !s.counts(pod.Namespace) })
}

// recorded reports whether a takeover has stopped this Deployment, or is to.
func (s autoscalerSearch) recorded(d *snapshot.Deployment) bool {
	same := func(a api.Autoscaler) bool { return a.Namespace == d.Namespace && a.Name == d.Name }
	return slices.ContainsFunc(s.Handovers, func(h *api.Handover) bool { return slices.ContainsFunc(h.Spec.Autoscalers, same) })
}

func (s autoscalerSearch) boundPodOf(d *snapshot.Deployment) *snapshot.Pod {
	namespace := []snapshot.Trait{snapshot.NamespaceTrait(d.Namespace)}
	for _, n := range s.Nodes {
		for pod := range n.PodsLike(namespace) {
			if owns(d, pod) {
				return pod
			}
		}
	}
	return nil
}

func owns(d *snapshot.Deployment, pod *snapshot.Pod) bool {
	return pod.Namespace == d.Namespace && d.Selector.Matches(pod.Labels.Set)
}

func scaledUpAgain(d *snapshot.Deployment) *events.Reason {
	return new(reason.For(events.CodeRivalAutoscaler, "deployment/"+d.Namespace+"/"+d.Name,
		"the autoscaler that Sluice took over from, %s/%s, is scaled up again, so no pool is resized: set its replicas to 0 in Git, "+
			"or stop Flux or Argo CD from reconciling it; `sluice release` hands back to it", d.Namespace, d.Name))
}

func (s autoscalerSearch) running(d *snapshot.Deployment) *events.Reason {
	return new(reason.For(events.CodeRivalAutoscaler, "deployment/"+d.Namespace+"/"+d.Name,
		"the Cluster Autoscaler %s/%s is running, so %s: run `sluice takeover`, or annotate its Deployment %s=true "+
			"if it serves other pools", d.Namespace, d.Name, s.effect, api.IgnoreAnnotation))
}

func (s autoscalerSearch) stillThere(pod *snapshot.Pod) *events.Reason {
	return new(reason.For(events.CodeRivalAutoscaler, reason.Pod(pod),
		"the Cluster Autoscaler's pod %s is still there, so %s until it is gone or annotated %s=true",
		pod.Key(), s.effect, api.IgnoreAnnotation))
}
