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

// State is where an object stands.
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

// The states of a Pool. A workload has that of its neediest pod, or Idle without any.
const (
	Steady   State = "Steady"
	Scaling  State = "Scaling"
	HeldBack State = "HeldBack"
	Idle     State = "Idle"
)

// Explanation says why an object is as it is. Its lists are never null.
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
	// Parts are the nodes of a Pool and the pods that it cannot take, or the pods of a workload.
	Parts []Part `json:"parts,omitempty"`
}

// Object is what to explain.
type Object struct {
	Kind            *kube.Kind
	Namespace, Name string
}

// Explain explains an object. Record is the History. The client is nil for a view of files.
func (v View) Explain(ctx context.Context, client *kube.Client, o Object, record []api.Removal) (*Explanation, error) {
	switch o.Kind {
	case kube.Nodes:
		return v.ExplainNode(o.Name, v.Scene.Survey.Node(o.Name) != nil, record)
	case kube.Pools:
		return v.explainPool(o.Name)
	case kube.Pods:
		return v.lookUpPod(ctx, client, o, record)
	}
	return v.explainWorkload(o)
}

// lookUpPod asks the cluster about a pod that the scene lacks, which may have finished or be new.
func (v View) lookUpPod(ctx context.Context, client *kube.Client, o Object, record []api.Removal) (*Explanation, error) {
	key := o.Namespace + "/" + o.Name
	for _, pod := range v.podsIn(o.Namespace) {
		if pod.Name == o.Name {
			return v.ExplainPod(key, pod, record)
		}
	}
	if client == nil {
		return v.ExplainPod(key, nil, record)
	}
	live := &corev1.Pod{}
	err := client.Get(ctx, kube.Pods, o.Namespace, o.Name, live)
	switch {
	case apierrors.IsNotFound(err):
		return v.ExplainPod(key, nil, record)
	case err != nil:
		return nil, err
	case snapshot.Finished(live):
		return v.beginPod(key, record).is(Finished, "has finished, so it needs no node and keeps none")
	}
	return v.ExplainPod(key, new(snapshot.Interner).PodOf(live), record)
}

func (v View) podsIn(namespace string) (pods []*snapshot.Pod) {
	lists := [][]*snapshot.Pod{v.Scene.Survey.Unbound, v.Scene.Survey.OnUnknownNodes}
	for _, n := range v.Scene.Survey.Nodes {
		lists = append(lists, n.Pods)
	}
	for _, list := range lists {
		for _, pod := range list {
			if pod.Namespace == namespace {
				pods = append(pods, pod)
			}
		}
	}
	return pods
}

func (v View) begin(object string, record []api.Removal, about func(api.Removal) bool) *Explanation {
	e := &Explanation{At: v.Plan.At, Object: object, Reasons: []events.Reason{}, Removals: []api.Removal{}}
	for _, r := range record {
		if about(r) {
			e.Removals = append(e.Removals, v.corrected(r))
		}
	}
	return e
}

func (v View) beginPod(key string, record []api.Removal) *Explanation {
	return v.begin("pod/"+key, record, func(r api.Removal) bool {
		return slices.Contains(r.Evicted, key) || slices.Contains(r.Restarted, key)
	})
}

// corrected allows for a pause or a release, which call drains off and do not write the History.
func (v View) corrected(r api.Removal) api.Removal {
	_, removal := v.removal(r.Node)
	if r.Fate == api.FateDraining && (removal == nil || removal.DrainID != r.Drain) {
		r.Fate = api.FateSpared
		r.Why = &api.Reason{Code: events.CodePaused, Message: "the Ledger no longer lists the drain, as after a pause or a release"}
	}
	return r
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
	switch p := v.pinned(name); {
	case p == nil:
	case p.OnlyWaits():
		return e.is(Kept, "is little used, and waits for the eviction windows of its pods", p.Reasons()...)
	case len(v.Wasteful()) > 0:
		return e.is(Kept, `is little used, and pinned: "sluice status" has the fixes`, p.Reasons()...)
	default:
		return e.is(Kept, "is little used and pinned, but would be needed anyway", p.Reasons()...)
	}
	if u := named(v.Plan.Unneeded, name, func(u events.Unneeded) string { return u.Node }); u != nil {
		e.RemovableAt = u.RemovableAt
		return e.is(Unneeded, "is not needed in pool "+u.Pool+", and waits out its delay")
	}
	if k := named(v.Plan.Kept, name, func(k events.Kept) string { return k.Node }); k != nil {
		return e.is(Kept, "stays", v.withAllBlockers(name, k.Reasons)...)
	}
	return e.is(Kept, "stays: the plan has not judged it, so it may just have registered")
}

// ExplainPod explains the pod with this namespace/name. It takes nil for one that does not exist.
func (v View) ExplainPod(key string, pod *snapshot.Pod, record []api.Removal) (*Explanation, error) {
	e := v.beginPod(key, record)
	switch {
	case pod == nil && len(e.Removals) == 0:
		return nil, fmt.Errorf("there is no pod %q that has yet to finish, and no record that Sluice evicted it", key)
	case pod == nil:
		last := e.Removals[len(e.Removals)-1]
		if slices.Contains(last.Restarted, key) {
			return e.is(Gone, "was replaced by a restart of its Deployment, to leave node "+last.Node, reasonOf(last.Reason))
		}
		return e.is(Gone, "was evicted from node "+last.Node, reasonOf(last.Reason))
	case pod.Node != "":
		var err error
		e.Node, err = v.ExplainNode(pod.Node, true, nil)
		if err != nil {
			return nil, err
		}
		return e.is(Bound, "is bound to node "+pod.Node)
	}
	state, summary, reasons := v.unbound(key, pod, v.growth())
	return e.is(state, summary, reasons...)
}

// unbound says where a pod without a node stands.
func (v View) unbound(key string, pod *snapshot.Pod, growth []events.Reason) (_ State, summary string, _ []events.Reason) {
	keyOf := func(s events.Stuck) string { return s.Pod }
	stuck, waiting := named(v.Plan.Stuck, key, keyOf), named(v.Plan.Waiting, key, keyOf)
	switch {
	case pod.Terminating:
		return Finished, "is being deleted, so it needs no node", nil
	case stuck != nil:
		return Stuck, "gets no node", stuck.Reasons
	case waiting != nil:
		return Waiting, "gets no node yet", waiting.Reasons
	case pod.Preempting():
		return HasRoom, "waits for the scheduler to preempt pods on node " + pod.Nominated, nil
	case !pod.Unschedulable:
		return Unscheduled, "has yet to be tried by its scheduler", nil
	case len(growth) > 0:
		return HasRoom, "fits the cluster once it has grown as below", growth
	}
	return HasRoom, "fits a node that is in service or starting; if it stays pending, the scheduler sees something that Sluice does not", nil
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
