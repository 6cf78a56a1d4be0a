package state

import (
	"fmt"
	"slices"

	"sluice.dev/sluice/internal/api"
	"sluice.dev/sluice/internal/display"
	"sluice.dev/sluice/internal/plan/fit"
	"sluice.dev/sluice/internal/snapshot"
)

// An eviction cannot start a pod's successor first. A restart of its Deployment can: the node is
// tainted, so the rollout's surge pod goes elsewhere, and Kubernetes ends the old pod once that serves.

// RestartStatus says how a pod stands to a restart of its Deployment.
type RestartStatus int

// The values of a RestartStatus.
const (
	// RestartUnneeded: the pod is no lone replica that serves, or its owner accepts downtime.
	RestartUnneeded RestartStatus = iota
	// RestartPossible: a restart would keep it serving.
	RestartPossible
	// RestartDelayed: something is in the way that passes by itself, or that would refuse an eviction too.
	RestartDelayed
	// RestartUnderWay: its Deployment has been restarted, and it waits for its successor.
	RestartUnderWay
	// RestartImpossible: only an eviction would move it.
	RestartImpossible
)

// replicaSetCount is the line of a quota that a new revision counts against.
const replicaSetCount = "count/replicasets.apps"

// surgeIndex holds what RestartOf works out when it is first needed.
type surgeIndex struct {
	quotas *QuotaBook
	// asIs is the cluster without any of the plan's changes, and blocked what blocksSuccessor has found in it.
	asIs    *fit.Cluster
	blocked map[*snapshot.Pod]bool
}

// Surging returns nil unless the workload is a Deployment whose lone replica a restart would keep serving.
func (w *Workload) Surging() *snapshot.Surging {
	if w == nil || w.Controller == nil {
		return nil
	}
	return w.Controller.Surging
}

// RollingOut reports whether such a Deployment has pods of two templates.
func (w *Workload) RollingOut() bool { return w.Surging().Rolling || w.Existing > 1 }

// RestartOf says whether a pod would leave its node by a restart, and if that is impossible, why.
func (v *View) RestartOf(pod *snapshot.Pod, n *Node) (status RestartStatus, why string) {
	if pod.Owner.Kind != snapshot.KindReplicaSet || pod.Terminating || pod.AllowsDowntime || !n.Ready {
		return RestartUnneeded, ""
	}
	w := v.WorkloadOf(pod)
	if w.Surging() == nil || n.Pool != nil && !n.Pool.StartsFirst() {
		return RestartUnneeded, ""
	}
	// While its restart has a permit, a probe that fails for a moment does not get the pod evicted.
	permitted := w.Permit != nil && w.Permit.Restart != nil && slices.Contains(w.Permitted, pod)
	restarted := w.Surging().Supersedes(pod) || v.hasSurgePod(pod, n)
	serves := v.ServedBy(pod, n) != nil
	switch {
	case restarted && n.Forced() && !permitted:
		return RestartUnneeded, "" // the successor has had its time
	case restarted && (serves || permitted):
		return RestartUnderWay, ""
	case !serves:
		return RestartUnneeded, ""
	}
	if why := v.restartObstacle(w, pod, n); why != "" {
		return RestartImpossible, why
	}
	if why := v.quotaShortage(pod); why != "" {
		if v.restartsIn(pod.Namespace) {
			return RestartDelayed, "" // a restart gives back the quota that it has taken
		}
		return RestartImpossible, why
	}
	closed := func(pdb *snapshot.PDB) bool { return pdb.Allowed <= 0 && !n.Forced() }
	if w.Surging().Unobserved || slices.ContainsFunc(v.PDBsOf(pod), closed) {
		return RestartDelayed, ""
	}
	return RestartPossible, ""
}

// hasSurgePod reports whether a restart has made a pod's successor already. The
// cache may have that pod before it has the Deployment's new template.
func (v *View) hasSurgePod(pod *snapshot.Pod, n *Node) bool {
	if pod.Owner.Kind != snapshot.KindReplicaSet {
		return false
	}
	w := v.WorkloadOf(pod)
	return w != nil && slices.ContainsFunc(w.restarts, func(drain string) bool {
		return drain != "" && drain != pod.RestartedFor && (drain == w.Surging().RestartedFor || drain == n.DrainID)
	})
}

func (v *View) restartObstacle(w *Workload, pod *snapshot.Pod, n *Node) string {
	failure := v.FailureOf(api.RestartHolds, w.Object())
	claim := v.Survey.ExclusiveClaim(pod)
	switch surging := w.Surging(); {
	case surging.Paused:
		return "it is paused"
	case surging.Owner != "":
		return fmt.Sprintf("it is owned by a %s, whose operator would revert that", surging.Owner)
	case claim != "":
		return fmt.Sprintf("claim %s is not ReadWriteMany or ReadOnlyMany", claim)
	case failure.Active(v.Now) && !v.Timeless:
		return fmt.Sprintf("%s, and the next try is at %s", failure.Reason.Message, display.Time(failure.Until.Time))
	case w.RollingOut():
		return "it is in the middle of a rollout"
	case v.blocksSuccessor(pod, n):
		return "its pod affinity, anti-affinity or spread leaves the successor no node while the pod runs"
	}
	return ""
}

// quotaShortage names a quota that would refuse the surge pod, or its ReplicaSet.
func (v *View) quotaShortage(pod *snapshot.Pod) string {
	if !v.HasQuota(pod.Namespace) {
		return ""
	}
	if v.surges.quotas == nil {
		v.surges.quotas = NewQuotaBook(v.Survey.Quotas, v.PodsIn(func(string) bool { return true }))
	}
	if _, refusal := v.surges.quotas.allowed(pod, 1); refusal != nil {
		return refusal.Reason().Message
	}
	usedUp := func(c snapshot.Cap) bool { return c.Name == replicaSetCount && c.Used >= c.Hard }
	for _, q := range v.Survey.Quotas {
		if q.Namespace == pod.Namespace && slices.ContainsFunc(q.Caps, usedUp) {
			return fmt.Sprintf("%s in quota %s admits no further ReplicaSet", replicaSetCount, q.Name)
		}
	}
	return ""
}

// HasQuota reports whether a namespace has a ResourceQuota.
func (v *View) HasQuota(namespace string) bool {
	return slices.ContainsFunc(v.Survey.Quotas, func(q *snapshot.Quota) bool { return q.Namespace == namespace })
}

func (v *View) restartsIn(namespace string) bool {
	return slices.ContainsFunc(v.Ledger.Evictions, func(permit api.EvictionPermit) bool {
		return permit.Restart != nil && permit.Workload.Namespace == namespace
	})
}

// blocksSuccessor reports whether a pod's successor fits on another node only once the pod has
// gone. Capacity and host ports are each node's own, so only rules about other pods can do that.
func (v *View) blocksSuccessor(pod *snapshot.Pod, n *Node) bool {
	if pod.Shape.Peers == nil {
		return false
	}
	index := &v.surges
	if index.asIs == nil {
		index.asIs = fit.New(v.Survey.Snapshot, v.Survey.Nodes)
		index.blocked = map[*snapshot.Pod]bool{}
	}
	if blocked, known := index.blocked[pod]; known {
		return blocked
	}
	nodes := index.asIs.Nodes()
	own := nodes[slices.Index(v.Nodes, n)]
	fitsElsewhere := func() bool {
		probe := index.asIs.Probe(v.successorOf(pod))
		return slices.ContainsFunc(nodes, func(other *fit.Node) bool { return other != own && other.Ready && probe.Fits(other) })
	}
	index.blocked[pod] = false
	if !fitsElsewhere() {
		untouched := index.asIs.Checkpoint()
		index.asIs.Remove(own)
		index.blocked[pod] = fitsElsewhere()
		index.asIs.Rollback(untouched)
	}
	return index.blocked[pod]
}
