package state

import (
	"fmt"
	"slices"
	"time"

	"sluice.dev/sluice/events"
	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/reason"
	"sluice.dev/sluice/internal/snapshot"
)

// Workload is the pods of one Deployment, or of another controller, counted.
type Workload struct {
	api.WorkloadRef
	// Controller is nil if the snapshot lacks it, or if it is of a custom kind.
	Controller *snapshot.Controller
	// Permit is its eviction permit in the Ledger that the plan began with, or nil.
	Permit *api.EvictionPermit
	// Permitted are the pods of that permit that have yet to go.
	Permitted []*snapshot.Pod

	// Existing counts the pods that are not terminating, and Terminating the others.
	Existing, Terminating int
	// NextAvailable is when one more will have been Ready for as long as a rollout would wait, or zero.
	NextAvailable time.Time
	// ByNode counts the pods of a Job that are not terminating.
	ByNode map[*Node]int

	// available counts the pods that have been Ready for that long.
	available int
	// restarts holds the restart annotation of each pod that is not terminating, if its Deployment surges.
	restarts []string
}

// workloadIndex finds a workload by its own name, or by the controller that its pods name.
type workloadIndex struct {
	byRef   map[api.WorkloadRef]*Workload
	byOwner map[snapshot.OwnerKey]*Workload
}

func (v *View) workloadIndex() *workloadIndex {
	if v.workloads != nil {
		return v.workloads
	}
	v.workloads = &workloadIndex{byRef: map[api.WorkloadRef]*Workload{}, byOwner: map[snapshot.OwnerKey]*Workload{}}
	for i := range v.Ledger.Evictions {
		permit := &v.Ledger.Evictions[i]
		ref := permit.Workload
		controller := v.Survey.Controller(ref.Kind, ref.Namespace, ref.Name)
		v.workloads.byRef[ref] = &Workload{WorkloadRef: ref, Controller: controller, Permit: permit}
	}
	for _, pod := range slices.Concat(v.Survey.Unbound, v.Survey.OnUnknownNodes) {
		v.countReplica(pod, nil)
	}
	for _, n := range v.Nodes {
		for _, pod := range n.Pods {
			v.countReplica(pod, n)
		}
	}
	return v.workloads
}

// PermitHolder returns the workload of one of the stored Ledger's eviction permits.
func (v *View) PermitHolder(permit api.EvictionPermit) *Workload {
	return v.workloadIndex().byRef[permit.Workload]
}

// WorkloadOf returns a pod's workload, or nil if it has none or goes with its node.
func (v *View) WorkloadOf(pod *snapshot.Pod) *Workload {
	if pod.DaemonOrMirror || pod.Owner.Kind == "" {
		return nil
	}
	index := v.workloadIndex()
	if w := index.byOwner[pod.OwnerKey()]; w != nil {
		return w
	}
	owner := pod.Owner
	controller := v.Survey.WorkloadOf(pod)
	if controller != nil {
		owner = snapshot.Owner{Kind: controller.Kind, Name: controller.Name}
	}
	ref := api.WorkloadRef{Kind: owner.Kind, Namespace: pod.Namespace, Name: owner.Name}
	if index.byRef[ref] == nil {
		index.byRef[ref] = &Workload{WorkloadRef: ref, Controller: controller}
	}
	index.byOwner[pod.OwnerKey()] = index.byRef[ref]
	return index.byRef[ref]
}

// countReplica takes in a pod. n is nil unless the pod is on a known node.
func (v *View) countReplica(pod *snapshot.Pod, n *Node) {
	w := v.WorkloadOf(pod)
	if w == nil {
		return
	}
	if pod.Terminating {
		w.Terminating++
		return
	}
	w.Existing++
	if w.Surging() != nil {
		w.restarts = append(w.restarts, pod.RestartedFor)
	}
	if w.Permit != nil && slices.Contains(w.Permit.Pods, pod.UID) {
		w.Permitted = append(w.Permitted, pod)
	}
	if n == nil {
		return
	}
	if w.Kind == snapshot.KindJob {
		if w.ByNode == nil {
			w.ByNode = map[*Node]int{}
		}
		w.ByNode[n]++
	}
	if !n.Ready || !pod.Ready() {
		return
	}
	if w.Controller != nil && w.Controller.MinReady > 0 {
		if at := time.Unix(pod.ReadySince, 0).Add(w.Controller.MinReady); v.Now.Before(at) {
			w.NextAvailable = api.Earliest(w.NextAvailable, at)
			return
		}
	}
	w.available++
}

// ServedBy returns the workload that would lose a Ready pod by this eviction, or nil if
// none would or its owner accepts that. A Job serves nobody, and has a rule of its own.
func (v *View) ServedBy(pod *snapshot.Pod, n *Node) *Workload {
	if !n.Ready || !pod.Ready() || pod.AllowsDowntime || pod.Shape.Expendable() || pod.Owner.Kind == snapshot.KindJob {
		return nil
	}
	w := v.WorkloadOf(pod)
	if n.forced && w != nil && v.outOfPatience(w) {
		return nil
	}
	return w
}

// outOfPatience reports whether a forced removal no longer waits for a workload to be whole. It still gives a successor its time.
func (v *View) outOfPatience(w *Workload) bool {
	return w.Missing() > 0 && (w.Permit == nil || !v.Now.Before(w.Permit.Since.Add(v.Timing.DrainTimeout/2)))
}

// SiblingsMoving reports whether a drain is moving pods of one of the node's workloads, whose successors are not overdue.
func (v *View) SiblingsMoving(n *Node) bool {
	return v.Now.Before(v.LastTurn(n).Add(v.Timing.DrainTimeout))
}

// LastTurn is when a workload on the node last got an eviction permit or used one, or zero.
func (v *View) LastTurn(n *Node) (at time.Time) {
	if len(v.Ledger.Evictions) == 0 {
		return at
	}
	for _, pod := range n.Pods {
		if w := v.WorkloadOf(pod); w != nil && w.Permit != nil {
			at = Latest(at, w.Permit.Since.Time)
		}
	}
	return at
}

// UnschedulableSibling returns a pod of the same controller that has found no node, or nil.
func (v *View) UnschedulableSibling(pod *snapshot.Pod) *snapshot.Pod {
	if v.unschedulable == nil {
		v.unschedulable = map[snapshot.OwnerKey]*snapshot.Pod{}
		for _, unbound := range v.Survey.Unbound {
			if unbound.Unschedulable && !unbound.Terminating && unbound.Owner.Kind != "" {
				v.unschedulable[unbound.OwnerKey()] = unbound
			}
		}
	}
	return v.unschedulable[pod.OwnerKey()]
}

// Wanted is how many pods the workload should have. Where no controller says, it
// should have what it had before Sluice evicted one.
func (w *Workload) Wanted() int {
	switch {
	case w.Controller != nil:
		return w.Controller.Replicas
	case w.Permit != nil:
		return w.Permit.Replicas
	}
	return w.available
}

// Missing is how many of those are not available.
func (w *Workload) Missing() int { return max(0, w.Wanted()-w.available) }

// Failing reports whether its controller cannot create pods.
func (w *Workload) Failing() bool { return w.Controller != nil && w.Controller.Failure != "" }

// Object names the workload in reasons.
func (w *Workload) Object() string { return reason.Object(w.Kind, w.Namespace, w.Name) }

// String names it in messages.
func (w *Workload) String() string { return w.Kind + " " + w.Namespace + "/" + w.Name }

// Shortage describes a workload that lacks pods.
func (w *Workload) Shortage() string {
	text := fmt.Sprintf("%s has %d of %s Ready", w, w.available, reason.Count(w.Wanted(), "pod"))
	if w.Failing() {
		text += fmt.Sprintf(", and cannot create more (%.300s)", w.Controller.Failure)
	}
	return text
}

// SuccessorMissing is the warning about a workload whose evicted pods are not replaced.
func (w *Workload) SuccessorMissing() *Block {
	return Blockf(events.CodeSuccessorMissing, w.Object(),
		"%s; none of its Ready pods is evicted until that is mended", w.Shortage())
}
