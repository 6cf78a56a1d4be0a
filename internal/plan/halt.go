package plan

import (
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/snapshot"
)

// Removals halt when unready nodes exceed both of these, as in the Cluster
// Autoscaler. So many at once are more likely a fault of the network or the
// control plane than of the machines.
const (
	breakerNodes   = 3
	breakerPercent = 45
)

// breaker says why no node may go, if much of the cluster is unready.
func (p *planner) breaker() *events.Reason {
	unready, total := 0, 0
	for _, n := range p.nodes {
		// Nodes that are starting, or that we have handed back, are unready for a known reason.
		if v := n.victim(); n.starting || v != nil && !v.Cancellable() {
			continue
		}
		if total++; !n.Ready {
			unready++
		}
	}
	if unready <= breakerNodes || unready*100 <= total*breakerPercent {
		return nil
	}
	return because(events.CodeClusterUnhealthy, "", "%d of %d nodes are not Ready, so none is removed", unready, total)
}

// standbyInterval is how often a pass renews the Lease that keeps an autoscaler on standby.
const standbyInterval = time.Minute

// findHalts looks for what stops orders cluster-wide, the health of nodes aside.
func (p *planner) findHalts() {
	order := p.Survey.PauseOrder()
	p.paused = order.Pauses(p.Ledger)
	p.out.Ledger.Paused = order.Recorded(p.Ledger)

	p.otherAutoscaler = otherAutoscaler(p.Survey.Snapshot, p.Ledger.Standby, operatorsNamespace, "no pool is resized")
	if len(p.Ledger.Standby) > 0 {
		p.wake(p.Now.Add(standbyInterval))
	}
	p.rival = p.otherAutoscaler
	if p.rival == nil {
		p.tenantAutoscaler = otherAutoscaler(p.Survey.Snapshot, p.Ledger.Standby, func(string) bool { return true }, "no node is removed")
		p.rival = p.tenantAutoscaler
	}
	// What the old autoscaler had sent may still land, and its taints are not cleared yet.
	if unfinished := UnfinishedHandover(p.Survey.Handovers); p.rival == nil && unfinished != nil {
		p.rival = because(events.CodeRivalAutoscaler, unfinished.Object, "a takeover or release is unfinished, so no node is removed")
	}
}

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
		return because(events.CodeHandoverUnfinished, "handover/"+h.Name,
			"a %s %s, and the cluster may have no autoscaler: unless it is running, run `sluice %s` again", command, state, command)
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

// operatorsNamespace reports whether an autoscaler in a namespace is taken to be the operator's.
// Any tenant can run a pod that looks like one, and that must not stop growth.
func operatorsNamespace(namespace string) bool {
	return namespace == metav1.NamespaceSystem || strings.Contains(namespace, "autoscaler")
}

// otherAutoscaler says why no pool is resized, if a Cluster Autoscaler could resize it too:
// both would add nodes for one pod, and the smaller size, if it lands last, deletes a node
// undrained. Its Deployment's status does not count a pod that is terminating, yet that pod
// still acts, so the pods themselves are looked for.
func otherAutoscaler(snap *snapshot.Snapshot, standby []string, counts func(namespace string) bool, effect string) *events.Reason {
	var pods []*snapshot.Pod
	for _, n := range snap.Nodes {
		pods = append(pods, n.PodSummary().Autoscalers...)
	}
	for _, pod := range snap.OnUnknownNodes {
		if pod.Autoscaler {
			pods = append(pods, pod)
		}
	}
	pods = slices.DeleteFunc(pods, func(pod *snapshot.Pod) bool { return !counts(pod.Namespace) })
	for _, d := range snap.Deployments {
		recorded := slices.ContainsFunc(snap.Handovers, func(h *api.Handover) bool {
			return slices.ContainsFunc(h.Spec.Autoscalers, func(a api.Autoscaler) bool { return a.Namespace == d.Namespace && a.Name == d.Name })
		})
		owns := func(pod *snapshot.Pod) bool {
			return pod.Namespace == d.Namespace && d.Selector.Matches(pod.Labels.Set)
		}
		object := "deployment/" + d.Namespace + "/" + d.Name
		switch {
		case !recorded && !counts(d.Namespace):
		case recorded && slices.Contains(standby, d.Namespace+"/"+d.Name):
			pods = slices.DeleteFunc(pods, owns)
		case recorded && d.Replicas > 0:
			return because(events.CodeRivalAutoscaler, object,
				"the autoscaler that Sluice took over from, %s/%s, is scaled up again, so no pool is resized: set its replicas to 0 in Git, "+
					"or stop Flux or Argo CD from reconciling it; `sluice release` hands back to it", d.Namespace, d.Name)
		case d.Ignored && !recorded:
			pods = slices.DeleteFunc(pods, owns)
		case d.Autoscaler && d.Replicas > 0:
			return because(events.CodeRivalAutoscaler, object,
				"the Cluster Autoscaler %s/%s is running, so %s: run `sluice takeover`, or annotate its Deployment %s=true "+
					"if it serves other pools", d.Namespace, d.Name, effect, api.IgnoreAnnotation)
		case recorded || d.Autoscaler:
			namespace := []snapshot.Trait{snapshot.NamespaceTrait(d.Namespace)}
			for _, n := range snap.Nodes {
				for pod := range n.PodsLike(namespace) {
					if owns(pod) {
						return stillRunning(pod, effect)
					}
				}
			}
		}
	}
	if len(pods) > 0 {
		return stillRunning(pods[0], effect)
	}
	return nil
}

func stillRunning(pod *snapshot.Pod, effect string) *events.Reason {
	return because(events.CodeRivalAutoscaler, podObject(pod),
		"the Cluster Autoscaler's pod %s is still there, so %s until it is gone or annotated %s=true", pod.Key(), effect, api.IgnoreAnnotation)
}

// inDoubt reports whether the provider takes no victims for the moment. That
// usually passes, so drains and timers wait for it rather than end. If nothing
// has changed for a provision timeout they end, as they hold room in other pools.
func (p *planner) inDoubt(pl *pool) bool {
	r := &pl.group.Reading
	return r.GrowOnly != nil && r.GrowOnly.Code == events.CodeMembersInDoubt && p.Now.Sub(r.ChangedAt.Time) < p.Timing.ProvisionTimeout
}

// cannotShrink says why a pool gives up no node, whichever it is.
func (p *planner) cannotShrink(pl *pool) *events.Reason {
	switch b := pl.group.ShrinkBackoff; {
	case pl.Spec.Mode == api.ModeGrowOnly:
		return because(events.CodeGrowOnly, pl.object, "pool %s is in mode GrowOnly", pl.Name)
	case pl.group.Reading.GrowOnly != nil && !p.inDoubt(pl):
		return new(about(pl.object, *pl.group.Reading.GrowOnly))
	case p.unhealthy != nil:
		return p.unhealthy
	case p.rival != nil && !pl.observed():
		return p.rival
	case b.Active(p.Now):
		p.wake(b.Until.Time)
		return new(about(pl.object, *backingOff(b)))
	}
	return nil
}
