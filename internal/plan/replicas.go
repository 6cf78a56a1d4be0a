package plan

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/snapshot"
)

// replicas are the pods of one workload, counted.
type replicas struct {
	api.WorkloadRef
	// controller is nil if the snapshot lacks it, or if it is of a custom kind.
	controller *snapshot.Controller
	// permit is its entry in the Ledger that the plan began with, or nil.
	permit *api.EvictionPermit

	// existing counts the pods that are not terminating, and terminating the others.
	existing, terminating int
	// available counts those that have been Ready for as long as a rollout would wait.
	available int
	// nextAvailable is when one more will have been, or zero.
	nextAvailable time.Time
	// permitted are the pods of its permit that have yet to go.
	permitted []*snapshot.Pod
	// byNode counts the pods of a Job that are not terminating.
	byNode map[*node]int
}

// replicaIndex finds a workload by its own name, or by the controller that its pods name.
type replicaIndex struct {
	byRef   map[api.WorkloadRef]*replicas
	byOwner map[workload]*replicas
}

// workloads counts the pods of every workload, the first time that a plan asks.
func (p *planner) workloads() *replicaIndex {
	if p.replicas != nil {
		return p.replicas
	}
	p.replicas = &replicaIndex{byRef: map[api.WorkloadRef]*replicas{}, byOwner: map[workload]*replicas{}}
	for i := range p.Ledger.Evictions {
		permit := &p.Ledger.Evictions[i]
		ref := permit.Workload
		p.replicas.byRef[ref] = &replicas{WorkloadRef: ref, controller: p.Survey.Controller(ref.Kind, ref.Namespace, ref.Name), permit: permit}
	}
	for _, pod := range slices.Concat(p.Survey.Unbound, p.Survey.OnUnknownNodes) {
		p.countReplica(pod, nil)
	}
	for _, n := range p.nodes {
		for _, pod := range n.Pods {
			p.countReplica(pod, n)
		}
	}
	return p.replicas
}

// replicasOf returns a pod's workload, or nil if it has none or goes with its node.
func (p *planner) replicasOf(pod *snapshot.Pod) *replicas {
	if pod.DaemonOrMirror || pod.Owner.Kind == "" {
		return nil
	}
	index, owner := p.workloads(), workload{pod.Namespace, pod.Owner}
	if r := index.byOwner[owner]; r != nil {
		return r
	}
	ref := api.WorkloadRef{Kind: pod.Owner.Kind, Namespace: pod.Namespace, Name: pod.Owner.Name}
	controller := p.Survey.WorkloadOf(pod)
	if controller != nil {
		ref.Kind, ref.Name = controller.Kind, controller.Name
	}
	if index.byRef[ref] == nil {
		index.byRef[ref] = &replicas{WorkloadRef: ref, controller: controller}
	}
	index.byOwner[owner] = index.byRef[ref]
	return index.byRef[ref]
}

// countReplica takes in a pod. n is nil unless the pod is on a known node.
func (p *planner) countReplica(pod *snapshot.Pod, n *node) {
	r := p.replicasOf(pod)
	if r == nil {
		return
	}
	if pod.Terminating {
		r.terminating++
		return
	}
	r.existing++
	if r.permit != nil && slices.Contains(r.permit.Pods, pod.UID) {
		r.permitted = append(r.permitted, pod)
	}
	if n == nil {
		return
	}
	if r.Kind == snapshot.KindJob {
		if r.byNode == nil {
			r.byNode = map[*node]int{}
		}
		r.byNode[n]++
	}
	if !n.Ready || !pod.Ready() {
		return
	}
	if r.controller != nil && r.controller.MinReady > 0 {
		if at := time.Unix(pod.ReadySince, 0).Add(r.controller.MinReady); p.Now.Before(at) {
			r.nextAvailable = api.Earliest(r.nextAvailable, at)
			return
		}
	}
	r.available++
}

// wanted is how many pods the workload should have. Where no controller says, it
// should have what it had before Sluice evicted one.
func (r *replicas) wanted() int {
	switch {
	case r.controller != nil:
		return r.controller.Replicas
	case r.permit != nil:
		return r.permit.Replicas
	}
	return r.available
}

func (r *replicas) missing() int { return max(0, r.wanted()-r.available) }

// failure is the controller's message while it cannot create pods.
func (r *replicas) failure() string {
	if r.controller == nil {
		return ""
	}
	return r.controller.Failure
}

func (r *replicas) object() string { return strings.ToLower(r.Kind) + "/" + r.Namespace + "/" + r.Name }

func (r *replicas) String() string { return r.Kind + " " + r.Namespace + "/" + r.Name }

// shortage describes a workload that lacks pods.
func (r *replicas) shortage() string {
	text := fmt.Sprintf("%s has %d of %s Ready", r, r.available, count(r.wanted(), "pod"))
	if failure := r.failure(); failure != "" {
		text += fmt.Sprintf(", and cannot create more (%.300s)", failure)
	}
	return text
}

// served returns the workload that would lose a Ready pod by this eviction, or nil
// if none would or its owner accepts that. A Job serves nobody, and has a rule of its own.
func (p *planner) served(pod *snapshot.Pod, n *node) *replicas {
	if !n.Ready || !pod.Ready() || pod.AllowsDowntime || pod.Shape.Expendable() || pod.Owner.Kind == snapshot.KindJob {
		return nil
	}
	return p.replicasOf(pod)
}

// shortWorkload names a workload that lacks pods, and has a Ready one on the node.
// One whose controller cannot create pods comes first, even if it lacks none yet. With failing set, no other counts.
func (p *planner) shortWorkload(n *node, failing bool) *events.Reason {
	if !failing {
		if why := p.shortWorkload(n, true); why != nil {
			return why
		}
	}
	for _, pod := range n.Pods {
		r := p.served(pod, n)
		if r == nil || r.failure() == "" && (failing || r.missing() == 0) {
			continue
		}
		p.wake(r.nextAvailable)
		if r.failure() != "" {
			p.warnOfSuccessors(r)
		}
		return because(events.CodeWorkloadShort, r.object(), "%s, so pod %s stays; the pod annotation %s=true waives this",
			r.shortage(), pod.Name, api.AllowDowntimeAnnotation)
	}
	return nil
}

func (p *planner) warnOfSuccessors(r *replicas) {
	p.warn(*because(events.CodeSuccessorMissing, r.object(), "%s; none of its Ready pods is evicted until that is mended", r.shortage()))
}

// onlyReplica says why a workload's one pod with persistent data must not be moved to
// save money: nothing serves until its volume has followed it and it has started again.
func (p *planner) onlyReplica(pod *snapshot.Pod, n *node) *events.Reason {
	if pod.Mounts == nil || len(pod.Mounts.PVCs) == 0 || pod.AllowsDowntime || n.ordered() {
		return nil
	}
	// The owner's own budget says what is acceptable, and holds the node if that is nothing.
	if slices.ContainsFunc(p.budgets.of(pod), func(b *snapshot.PDB) bool { return !b.Temporary }) {
		return nil
	}
	if r := p.replicasOf(pod); !r.alone() {
		return nil
	}
	return because(events.CodeOnlyReplica, podObject(pod),
		"the pod is its workload's only replica, and keeps data in claim %s; the pod annotation %s=true, or %s=true on the node, waives this",
		pod.Mounts.PVCs[0], api.AllowDowntimeAnnotation, api.RemoveAnnotation)
}

// alone reports whether the workload is known to have a single replica. Files that lack
// its controller show that only of a StatefulSet, whose pods all have one owner.
func (r *replicas) alone() bool {
	if r.controller != nil {
		return r.controller.Replicas == 1
	}
	return r.Kind == snapshot.KindStatefulSet && r.existing+r.terminating == 1
}
