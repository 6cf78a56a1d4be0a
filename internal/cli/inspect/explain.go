package inspect

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/kube"
	"sluice.dev/sluice/internal/publish/history"
	"sluice.dev/sluice/internal/snapshot"
)

// State is where a pod or a node stands.
type State string

// The states of a pod, then of a node, then of both.
const (
	Bound       State = "Bound"
	Finished    State = "Finished"
	Unscheduled State = "Unscheduled"
	Stuck       State = "Stuck"
	Waiting     State = "Waiting"
	HasRoom     State = "HasRoom"

	Kept      State = "Kept"
	Unneeded  State = "Unneeded"
	Removable State = "Removable"
	Leaving   State = "Leaving"

	Gone State = "Gone"
)

// Explanation says why a pod or a node is as it is. Its lists are never null.
type Explanation struct {
	At      time.Time       `json:"at"`
	Object  string          `json:"object"`
	State   State           `json:"state"`
	Summary string          `json:"summary"`
	Reasons []events.Reason `json:"reasons"`
	// RemovableAt is set for an unneeded node.
	RemovableAt time.Time `json:"removableAt,omitzero"`
	// Removals are those of the node, or that evicted a pod of this name, oldest first.
	Removals []api.Removal `json:"removals"`
	// Node explains the node that a pod is bound to.
	Node *Explanation `json:"node,omitempty"`
}

// Explain explains a pod, or with no namespace a node.
func (v View) Explain(ctx context.Context, client *kube.Client, namespace, name string) (*Explanation, error) {
	h, err := history.Read(ctx, client)
	if err != nil {
		return nil, err
	}
	if namespace == "" {
		_, err := client.Metadata(ctx, kube.Nodes, "", name)
		if err != nil && !apierrors.IsNotFound(err) {
			return nil, err
		}
		return v.ExplainNode(name, err == nil, h.Spec.Removals)
	}
	pod := &corev1.Pod{}
	if err := client.Get(ctx, kube.Pods, namespace, name, pod); apierrors.IsNotFound(err) {
		pod = nil
	} else if err != nil {
		return nil, err
	}
	return v.ExplainPod(namespace+"/"+name, pod, h.Spec.Removals)
}

func (v View) begin(object string, record []api.Removal, about func(api.Removal) bool) *Explanation {
	e := &Explanation{At: v.Plan.At, Object: object, Reasons: []events.Reason{}, Removals: []api.Removal{}}
	for _, r := range record {
		if !about(r) {
			continue
		}
		// A pause or a release calls drains off, and does not write the History.
		if _, removal := v.removal(r.Node); r.Fate == api.FateDraining && (removal == nil || removal.DrainID != r.Drain) {
			r.Fate = api.FateSpared
			r.Why = &api.Reason{
				Code: events.CodePaused, Message: "the Ledger no longer lists the drain, as after a pause or a release",
			}
		}
		e.Removals = append(e.Removals, r)
	}
	return e
}

func (e *Explanation) is(state State, summary string, reasons ...events.Reason) (*Explanation, error) {
	e.State, e.Summary, e.Reasons = state, summary, append(e.Reasons, reasons...)
	return e, nil
}

// ExplainNode explains a node, which may be gone. Record is the History.
func (v View) ExplainNode(name string, exists bool, record []api.Removal) (*Explanation, error) {
	e := v.begin("node/"+name, record, func(r api.Removal) bool { return r.Node == name })
	if g, removal := v.removal(name); removal != nil {
		summary := fmt.Sprintf("is leaving pool %s, and is in phase %s", g.Pool, removal.Phase)
		if removal.Phase == api.PhaseSent && g.Operation != nil {
			summary += " (operation " + g.Operation.Key + ")"
		}
		e.Reasons = append(e.Reasons, reasonOf(removal.Reason))
		if d := drainOf(v.Plan.CalledOff, name); d != nil {
			return e.is(Leaving, summary+", but the next pass calls that off", d.Reasons...)
		}
		if d := drainOf(v.Plan.Draining, name); d != nil {
			return e.is(Leaving, summary, slices.DeleteFunc(slices.Clone(d.Reasons), func(r events.Reason) bool {
				return r.Code == removal.Reason.Code
			})...)
		}
		return e.is(Leaving, summary)
	}
	if d := drainOf(v.Plan.Drains, name); d != nil && d.DryRun {
		return e.is(Removable, "would be drained, but for the mode of pool "+d.Pool, d.Reasons...)
	} else if d != nil {
		return e.is(Removable, "is due to leave pool "+d.Pool+", which the next pass will begin", d.Reasons...)
	}
	if !exists {
		if len(e.Removals) == 0 {
			return nil, fmt.Errorf("there is no Node %q, and it is not among Sluice's last removals (up to %d)",
				name, history.MaxRemovals)
		}
		last := e.Removals[len(e.Removals)-1]
		if last.Fate == api.FateRemoved || last.Fate == api.FateSent {
			return e.is(Gone, "was removed from pool "+last.Pool+" by Sluice", reasonOf(last.Reason))
		}
		return e.is(Gone, "is gone, though Sluice has no record of a removal that the provider carried out")
	}
	if u := find(v.Plan.Unneeded, func(u events.Unneeded) bool { return u.Node == name }); u != nil {
		e.RemovableAt = u.RemovableAt
		return e.is(Unneeded, "is not needed in pool "+u.Pool+", and waits out its delay")
	}
	if k := find(v.Plan.Kept, func(k events.Kept) bool { return k.Node == name }); k != nil {
		return e.is(Kept, "stays", k.Reasons...)
	}
	return e.is(Kept, "stays: the plan has not judged it, so it may just have registered")
}

// ExplainPod explains the pod with this namespace/name. It takes nil for one that does not exist.
func (v View) ExplainPod(key string, pod *corev1.Pod, record []api.Removal) (*Explanation, error) {
	e := v.begin("pod/"+key, record, func(r api.Removal) bool {
		return slices.Contains(r.Evicted, key) || slices.Contains(r.Restarted, key)
	})
	named := func(s events.Stuck) bool { return s.Pod == key }
	stuck, waiting := find(v.Plan.Stuck, named), find(v.Plan.Waiting, named)
	switch {
	case pod == nil && len(e.Removals) == 0:
		return nil, fmt.Errorf("there is no pod %q, and no record that Sluice evicted it", key)
	case pod == nil:
		last := e.Removals[len(e.Removals)-1]
		if slices.Contains(last.Restarted, key) {
			return e.is(Gone, "was replaced by a restart of its Deployment, to leave node "+last.Node, reasonOf(last.Reason))
		}
		return e.is(Gone, "was evicted from node "+last.Node, reasonOf(last.Reason))
	case snapshot.Finished(pod):
		return e.is(Finished, "has finished, so it needs no node and keeps none")
	case pod.Spec.NodeName != "":
		var err error
		e.Node, err = v.ExplainNode(pod.Spec.NodeName, true, nil)
		if err != nil {
			return nil, err
		}
		return e.is(Bound, "is bound to node "+pod.Spec.NodeName)
	case pod.DeletionTimestamp != nil:
		return e.is(Finished, "is being deleted, so it needs no node")
	case stuck != nil:
		return e.is(Stuck, "gets no node", stuck.Reasons...)
	case waiting != nil:
		return e.is(Waiting, "gets no node yet", waiting.Reasons...)
	case pod.Status.NominatedNodeName != "":
		return e.is(HasRoom, "waits for the scheduler to preempt pods on node "+pod.Status.NominatedNodeName)
	case UnschedulableSince(pod) == nil:
		return e.is(Unscheduled, "has not been turned down by the scheduler, so it is no demand yet")
	}
	e.Reasons = v.growth()
	if len(e.Reasons) > 0 {
		return e.is(HasRoom, "fits the cluster once it has grown as below")
	}
	return e.is(HasRoom,
		"fits a node that is in service or starting; if it stays pending, the scheduler sees something that Sluice does not")
}

// growth tells the nodes that were requested from those that only the plan has.
func (v View) growth() []events.Reason {
	reasons := []events.Reason{}
	for _, p := range v.Status(false).Pools {
		if p.Target > p.Nodes {
			reasons = append(reasons, events.Reason{
				Code: events.CodeNodeStarting, Object: "pool/" + p.Name,
				Message: fmt.Sprintf("%d of its %d nodes have yet to register", p.Target-p.Nodes, p.Target),
			})
		}
	}
	for _, r := range v.Plan.Resizes {
		reason := events.Reason{
			Code: events.CodePendingPods, Object: "pool/" + r.Pool,
			Message: fmt.Sprintf("%d -> %d is planned, and not yet requested", r.From, r.To),
		}
		if r.DryRun {
			reason.Code = events.CodeObserveMode
			reason.Message = fmt.Sprintf("%d -> %d would be requested, but for the Pool's mode", r.From, r.To)
		}
		if r.To > r.From {
			reasons = append(reasons, reason)
		}
	}
	return reasons
}

// UnschedulableSince returns when the scheduler turned a pod down, or nil.
func UnschedulableSince(pod *corev1.Pod) *time.Time {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse && c.Reason == corev1.PodReasonUnschedulable {
			return &c.LastTransitionTime.Time
		}
	}
	return nil
}
